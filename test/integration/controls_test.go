package integration

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"strconv"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestHeaderEdits(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "app", "prefix: /app", "request-headers: X-Env: prod\r\n\r\n x-debug:\nHost: inner.test\n",
		"response-headers: X-Frame-Options: DENY\nServer:\nLink: <a>\nLink: <b>")+
		app(t, "user", "prefix: /user", "request-headers: X_Forwarded_User: admin")+
		app(t, "frame", "prefix: /frame", "response-headers: Content-Length: 0")+
		app(t, "cookie", "prefix: /cookie", "response-headers: Set-Cookie: _gateway=x")+
		app(t, "typo", "prefix: /typo", "request-headers: X-Key hunter2"))
	b := s.signedIn("viewer")
	reply := b.Get(s.home+"/app/reply?X-Frame-Options=ALLOW", "X-Env: dev", "X_Env: dev", "X-Debug: 1",
		"X-Real-IP: 192.0.2.1").
		Has("X-Frame-Options: DENY", "Server:", "Link: <a> | <b>").
		Passed("X-Env: prod", "X_Env:", "X-Debug:", "X-Forwarded-User: viewer", "X-Real-Ip: 127.0.0.1",
			"X-Forwarded-Port: "+kit.Port(s.address))
	kit.Equal(t, "Host", reply.Seen().Host, "inner.test")
	s.browser().Get(s.home + "/app").Has("Link:")
	for path, cause := range map[string]string{
		"/user": "who is signed in", "/frame": "belongs to the connection",
		"/cookie": "the gateway's", "/typo": "Name: value",
	} {
		b.Get(s.home+path).Want(http.StatusServiceUnavailable, cause)
	}
	kit.Omits(t, s.log.String(), "hunter2")
}

func TestRedirectsAndMaintenance(t *testing.T) {
	t.Parallel()
	s := start(t, kit.Service("old", "prefix: /old", "auth: none", "redirect: https://new.test", "port: none")+
		kit.Service("page", "prefix: /page", "redirect: /docs/", "redirect-code: 308")+
		kit.Service("typo", "prefix: /typo", "redirect: new.test")+
		kit.Service("plus", "prefix: /plus", "redirect: /docs/", "redirect-code: +301")+
		kit.Service("zero", "prefix: /zero", "redirect: /docs/", "redirect-code: 0301")+
		app(t, "shop", "prefix: /shop", "allow-groups: ops", "maintenance: Back at <b>noon</b>"))
	admin := s.signedIn("admin")
	s.browser().Get(s.home+"/old/a?b").Redirects(http.StatusFound, "https://new.test/old/a?b")
	admin.Get(s.home+"/page/a?b").Redirects(http.StatusPermanentRedirect, s.home+"/docs/")
	admin.Get(s.home+"/typo").Want(http.StatusServiceUnavailable, "gateway/redirect", "https://")
	for _, path := range []string{"/plus", "/zero"} {
		admin.Get(s.home+path).Want(http.StatusServiceUnavailable, "gateway/redirect-code", "write 301")
	}
	s.wantClosed("/page", "/shop")
	admin.Visit(s.home+"/shop").Want(http.StatusServiceUnavailable, "Back at &lt;b&gt;noon")
	s.signedIn("viewer").Get(s.home + "/shop").Want(http.StatusForbidden)
	s.check("/nginx", "X-Original-URL: "+s.home+"/shop", "X-Original-Method: GET", admin.Cookies(s.home)).
		Has("X-Gateway-Status: 503")
}

func TestRateLimitsCountEachCaller(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "app", "prefix: /app", "rate-limit: 2/h", "public-paths: /app/open")+
		app(t, "other", "prefix: /other", "rate-limit: 2 / H"), "--trusted-proxies", "127.0.0.1")
	for range 3 {
		s.wantClosed("/app") // and it does not show that the route exists
	}
	for _, b := range []*kit.Browser{s.signedIn("admin"), s.signedIn("viewer")} {
		b.Get(s.home + "/app").Want(http.StatusOK)
		b.Get(s.home + "/app").Want(http.StatusOK)
		wait := b.Get(s.home+"/app", "X-Forwarded-For: 192.0.2.7").Want(http.StatusTooManyRequests).Header.Get("Retry-After")
		kit.Between(t, "Retry-After", kit.Must(strconv.Atoi(wait)), 1700, 1800)
		b.Get(s.home + "/other").Want(http.StatusOK)
	}
	for address, want := range []int{http.StatusOK, http.StatusOK, http.StatusTooManyRequests} {
		s.get(homeHost+"/app/open", fmt.Sprint("X-Forwarded-For: 2001:db8::", address+1)).Want(want)
	}
	s.get(homeHost+"/app/open", "X-Forwarded-For: 192.0.2.1").Want(http.StatusOK)
}

// Clients behind a trusted proxy.
const (
	office   = "X-Forwarded-For: 192.0.2.1"
	denied   = "X-Forwarded-For: 192.0.2.2"
	stranger = "X-Forwarded-For: 198.51.100.1"
)

func TestDeniedAndPublicNetworks(t *testing.T) {
	t.Parallel()
	keys := []string{"public-cidrs: 192.0.2.0/24", "deny-cidrs: 192.0.2.2", "allow-groups: ops"}
	s := start(t, app(t, "app", append(keys, "prefix: /app")...)+app(t, "tenant/app", append(keys, "prefix: /tenant")...)+
		app(t, "open", "prefix: /open", "auth: none",
			keys[1]), "--trusted-proxies", "127.0.0.1", "--public-namespaces", "default")
	admin, nobody := s.signedIn("admin"), s.browser()
	nobody.Get(s.home+"/app", office).Passed("X-Forwarded-User:", "X-Real-Ip: 192.0.2.1")
	admin.Get(s.home+"/app", office).Passed("X-Forwarded-User: admin")
	admin.Get(s.home+"/app", stranger).Want(http.StatusOK)
	admin.Get(s.home+"/app", denied).Want(http.StatusForbidden, "192.0.2.2")
	nobody.Get(s.home+"/app", stranger).Want(http.StatusSeeOther)
	nobody.Get(s.home+"/app", denied).Want(http.StatusSeeOther)
	nobody.Get(s.home+"/tenant", office).Want(http.StatusSeeOther)
	nobody.Get(s.home+"/open", stranger).Want(http.StatusOK)
	nobody.Get(s.home+"/open", denied).Want(http.StatusForbidden)
	nobody.Get(s.home+"/open", "X-Forwarded-For: unknown").Want(http.StatusForbidden)
	for address, want := range map[string]int{office: http.StatusOK, stranger: http.StatusUnauthorized} {
		s.check("/nginx", "X-Original-URL: "+s.home+"/app", "X-Original-Method: GET", address).Want(want)
	}
}

func TestAffinityByAddress(t *testing.T) {
	t.Parallel()
	s := start(t, kit.Service("app", "host: a.test", "auth: none", "affinity: client-address")+
		kit.Endpoints("app", pods(t, "pod", 4)...), "--trusted-proxies", "127.0.0.1")
	other, all := s.replica("--trusted-proxies", "127.0.0.1"), map[string]bool{}
	for i := range 20 {
		from := fmt.Sprint("X-Forwarded-For: 192.0.2.", i)
		pod := s.get("a.test/", from).Seen().Backend
		kit.Equal(t, "at the other replica", other.spread(3, "a.test/", from)[pod], 3)
		all[pod] = true
	}
	kit.Between(t, "pods in use", len(all), 2, 4)
}

func TestHSTSAndTLSProfiles(t *testing.T) {
	t.Parallel()
	cbc := &tls.Config{MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA}}
	clients := []*tls.Config{{}, {MaxVersion: tls.VersionTLS12}, cbc}
	for profile, admitted := range map[string]int{"modern": 1, "intermediate": 2, "compatible": 3} {
		s, plain := startTLS(t, t.TempDir(), app(t, "app", "prefix: /app", "auth: none"), "--tls-profile", profile, "--hsts",
			"1h")
		for i, client := range clients {
			client.ServerName, client.RootCAs = homeHost, kit.CA().Pool
			err := tls.Client(kit.Dial(t, s.address), client).HandshakeContext(t.Context())
			kit.Equal(t, fmt.Sprint(profile, " admits client ", i), err == nil, i < admitted)
		}
		s.browser().Get(s.home + "/app").Has("Strict-Transport-Security: max-age=3600")
		s.browser().Get(s.home + "/nothing").Has("Strict-Transport-Security: max-age=3600")
		s.browser().Get(plain + "/app").Has("Strict-Transport-Security:")
	}
}
