package integration

import (
	"net/http"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestABalancerCanProbeTheTrafficPortByAddress(t *testing.T) {
	t.Parallel()
	s, plain := startTLS(t, t.TempDir(), app(t, "site", "host: shop.test", "auth: none")+
		app(t, "any")+kit.Ingress("any", "", []string{"/"})+
		app(t, "own")+kit.Ingress("own", "", []string{"/servingz"}, "auth: none"))
	b, address := s.browser(), "127.0.0.1:"+kit.Port(plain)
	for _, path := range []string{"/healthz", "/readyz"} {
		kit.Equal(t, path, b.Get("http://"+address+path).Want(http.StatusOK).Body, "ok\n")
	}
	kit.Equal(t, "over TLS", b.Get(s.home+"/healthz", "Host: [::1]").Want(http.StatusOK).Body, "ok\n")
	kit.Contains(t, kit.Converse(t, address, "GET /healthz HTTP/1.0\r\n\r\n"), "200 OK")

	b.Get("http://" + address + "/metrics").Want(http.StatusPermanentRedirect)
	b.Get(s.home + "/healthz").Want(http.StatusSeeOther)
	kit.Equal(t, "by name", b.Get(s.home+"/healthz", "Host: shop.test").Seen().Backend, "site")
	kit.Equal(t, "a route's own path", b.Get("http://"+address+"/servingz").Seen().Backend, "own")
}

func TestTheAdminPortTakesAPROXYHeaderAndBelievesNone(t *testing.T) {
	t.Parallel()
	admin := strings.TrimPrefix(start(t, "").admin, "http://")
	status := func(header, path string) string {
		return statusesIn(kit.Converse(t, admin, header+"GET "+path+" HTTP/1.0\r\n\r\n"))
	}
	for _, header := range []string{
		"PROXY TCP4 127.0.0.1 127.0.0.1 1000 80\r\n",
		"\r\n\r\n\x00\r\nQUIT\n\x20\x00\x00\x00", // version 2, as a balancer sends it for its own probe
	} {
		kit.Equal(t, "a probe", status(header, "/readyz"), "200")
		kit.Equal(t, "what is only for loopback", status(header, "/debug/routes"), "403")
	}
	kit.Equal(t, "with no header", status("", "/debug/routes"), "200")
	kit.Equal(t, "with a malformed one", status("PROXY nonsense\r\n", "/readyz"), "")
}
