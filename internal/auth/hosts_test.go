package auth

import (
	"math/rand/v2"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/urlpath"
)

// ownSite says where a browser may be sent, in a form that leaves it no other reading.
var ownSite = regexp.MustCompile(`(?i)^https://([a-z0-9_-]+\.)*example\.test\.?(:443|:)?([/?#][!-~]*)?$`)

func returnChecker() func(t *testing.T, rd string) (accepted bool) {
	table, _ := routes.Compile(nil, routes.Limits{})
	g := New(Config{URL: &url.URL{Scheme: "https", Host: "apps.example.test"}, AllowedHosts: []HostPattern{{pattern: ".example.test"}},
		Table: func() *routes.Table { return table }, Metrics: metrics.New()})
	r := &request.Request{Scheme: "https", Hostname: "apps.example.test"}
	return func(t *testing.T, rd string) bool {
		to, _, err := g.returnURL(r, rd)
		if err == nil && !ownSite.MatchString(to) {
			t.Errorf("rd=%q leads to %q", rd, to)
		}
		return err == nil
	}
}

func TestRandomReturnURLsStayOnThisSite(t *testing.T) {
	starts := []string{"", "/", "https://", "https://app.example.test", "http://", "https:", "//", "javascript:"}
	pieces := []string{"/", "//", `\`, "@", ":", ".", "#", "?", "\t", "%09", "%2f", "%5c", " ", "。", "example.test", "other.test", "not", ":443", ":8443"}
	random, check, accepted := rand.New(rand.NewPCG(7, 8)), returnChecker(), 0
	for range 50_000 {
		rd := starts[random.IntN(len(starts))]
		for range random.IntN(6) {
			rd += pieces[random.IntN(len(pieces))]
		}
		if check(t, rd) {
			accepted++
		}
	}
	if accepted < 1000 {
		t.Errorf("only %d were accepted, which shows little", accepted)
	}
}

func FuzzReturnURL(f *testing.F) {
	for _, seed := range []string{"/a?b=c#d", "//other.test", `/\other.test`, "https://a.example.test@other.test", "https://notexample.test", "HTTPS://A.example.test:443"} {
		f.Add(seed)
	}
	check := returnChecker()
	f.Fuzz(func(t *testing.T, rd string) { check(t, rd) })
}

func FuzzRequestLine(f *testing.F) {
	f.Add("GET", "https://a.test/x?y")
	f.Add("GET", "https://a.test?y")
	f.Add("G T", "https://a.test/a b")
	f.Add("GET", "https://u@a.test/\r\nX: y")
	f.Fuzz(func(t *testing.T, method, address string) {
		r := &request.Request{Method: method}
		r.Scheme, r.Host, r.Target = urlpath.SplitURL(address)
		if r.Parse() == nil && (strings.ContainsAny(r.Method+r.Host+r.Target, " \t\r\n\x00") || r.Path+r.Query != r.Target || r.Path[0] != '/') {
			t.Errorf("%q %q passes as %+v", method, address, r)
		}
	})
}

func FuzzClientHeaders(f *testing.F) {
	f.Add("192.0.2.1, 10.0.0.1")
	f.Add(" admin,\r\nX: y%")
	f.Add("a=b; ;=; _gateway=c")
	f.Fuzz(func(t *testing.T, text string) {
		if got := request.ClientAddress([]string{text, "203.0.113.9, 10.0.0.1"}, []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}); got.String() != "203.0.113.9" {
			t.Errorf("the client's own %q makes its address %v", text, got)
		}
		item := headerText(text, true)
		if decoded, _ := url.PathUnescape(item); decoded != text || strings.ContainsAny(item, ",\r\n\x00") || strings.Trim(item, " \t") != item {
			t.Errorf("the group %q is sent as %q", text, item)
		}
		r := &request.Request{Header: map[string][]string{"Cookie": {text + "; ours=kept"}}}
		if _, found := r.Cookie("ours"); !found {
			t.Errorf("the cookies %q hide ours", text)
		}
	})
}
