package integration

import (
	"net/http"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func snippetSite(name, address string, annotations ...string) string {
	return appAt(name, address) + kit.NginxIngress(name, name+".test", "/", append(annotations, "gateway/auth: none")...)
}

func TestGzipInASnippetStandsBetweenTheFlagAndTheAnnotation(t *testing.T) {
	t.Parallel()
	address := backend(t, http.HandlerFunc(kit.Pages))
	s := start(t, snippetSite("stopped", address, "server-snippet: gzip off;")+
		snippetSite("forced", address, "configuration-snippet: gzip off;", "gateway/compress: true")+
		snippetSite("barred", address, "configuration-snippet: gzip on;", "gateway/compress: false")+
		snippetSite("typed", address, "configuration-snippet: gzip_types *; gzip_comp_level 9;"), "--compress")
	b := s.browser()
	for host, want := range map[string]string{"stopped": isPlain, "forced": isGzipped, "barred": isPlain} {
		b.Get(s.on(host+".test")+"/", takesGzip).Want(http.StatusOK).Has(want)
	}
	b.Get(s.on("typed.test")+"/?Content-Type=image/png", "Accept-Encoding: br").Has("Content-Encoding: br")
	b.Get(s.on("typed.test")+"/?Content-Type=text/event-stream", takesGzip).Want(http.StatusOK).Has(isPlain)
}

func TestExpiresLetsNoCacheShareAProtectedPageOrKeepARefusal(t *testing.T) {
	t.Parallel()
	address, expires := backend(t, http.HandlerFunc(kit.Pages)), "configuration-snippet: expires 1h; gzip on;"
	s := start(t, snippetSite("open", address, expires)+
		snippetSite("office", address, expires, "whitelist-source-range: 127.0.0.1")+
		appAt("judge", address)+snippetSite("guarded", address, expires,
		"auth-url: http://judge.default.svc.cluster.local/?status=401", "auth-signin: https://sso.test/"))
	b := s.browser()
	b.Get(s.on("open.test")+"/", takesGzip).Has("Cache-Control: max-age=3600", isGzipped)
	b.Get(s.on("open.test")+"/?Cache-Control=no-transform", takesGzip).Has("Cache-Control: max-age=3600", isPlain)
	b.Get(s.on("office.test") + "/").Has("Cache-Control: private, max-age=3600")
	refusal := b.Get(s.on("guarded.test")+"/", kit.Navigation...).Want(http.StatusFound).Has("Expires:")
	kit.Omits(t, refusal.Header.Get("Cache-Control"), "3600")
}

func TestAWrongGzipOrExpiresNamesItsLineAndTheFix(t *testing.T) {
	t.Parallel()
	cases := map[string][2]string{
		"switch":   {"gzip yes;", `\"gzip\": these arguments are not supported`},
		"length":   {"gzip_min_length many;", `\"gzip_min_length\": write a size such as 256`},
		"proxied":  {"gzip_proxied all;", `\"gzip_proxied\": write off, any`},
		"variable": {"expires $a;", `line 1, \"expires\": write off, epoch, max`},
		"long":     {"\nexpires 99999999999999999999y;", `line 2, \"expires\": write off`},
		"late":     {"\n\nexpires @25h;", `line 3, \"expires\": write off`},
	}
	address, manifests := backend(t, http.HandlerFunc(kit.Pages)), ""
	for name, c := range cases {
		manifests += snippetSite(name, address, "configuration-snippet: "+c[0])
	}
	s := start(t, manifests)
	for name, c := range cases {
		s.browser().Get(s.on(name+".test") + "/").Want(http.StatusServiceUnavailable)
		s.log.Await(t, c[1])
	}
}
