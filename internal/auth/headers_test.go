package auth

import (
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/gateway/gateway/internal/request"
)

func FuzzClientHeaders(f *testing.F) {
	f.Add("192.0.2.1, 10.0.0.1")
	f.Add(" admin,\r\nX: y%")
	f.Add("a=b; ;=; _gateway=c")
	f.Fuzz(func(t *testing.T, text string) {
		trusted := []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}
		if got := request.ClientAddress([]string{text, "203.0.113.9, 10.0.0.1"}, trusted); got.String() != "203.0.113.9" {
			t.Errorf("the client's own %q makes its address %v", text, got)
		}
		item := headerText(text, true)
		decoded, _ := url.PathUnescape(item)
		if decoded != text || strings.ContainsAny(item, ",\r\n\x00") || strings.Trim(item, " \t") != item {
			t.Errorf("the group %q is sent as %q", text, item)
		}
		r := &request.Request{Header: map[string][]string{"Cookie": {text + "; ours=kept"}}}
		if _, found := r.Cookie("ours"); !found {
			t.Errorf("the cookies %q hide ours", text)
		}
	})
}
