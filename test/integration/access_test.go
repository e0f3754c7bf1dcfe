package integration

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestEachAppHasItsOwnRules(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "lab", "prefix: /lab")+app(t, "admin", "prefix: /admin", "allow-groups: ops")+
		app(t, "own", "prefix: /own", "allow-users: viewer")+
		app(t, "mail", "prefix: /mail", "allow-email-domains: Example.test", "forward-groups: ops"))
	viewer, admin := s.signedIn("viewer"), s.signedIn("admin")
	viewer.Get(s.home + "/lab").Want(http.StatusOK)
	viewer.Visit(s.home+"/admin").Want(http.StatusForbidden, "signed in as viewer", "/_oauth/logout")
	admin.Get(s.home + "/admin").Want(http.StatusOK)
	viewer.Get(s.home + "/own").Want(http.StatusOK)
	admin.Get(s.home + "/own").Want(http.StatusForbidden)
	kit.Equal(t, "groups", admin.Get(s.home+"/mail").Seen().Header.Get("X-Forwarded-Groups"), "ops")
	kit.Contains(t, s.log.String(), "wanted_groups=[ops] received_groups=[staff]")
}

func TestGlobalRulesComeFirst(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "own", "prefix: /", "allow-users: viewer"), "--allow-groups", "ops")
	b := s.browser()
	b.SignIn(s.home+"/", "viewer").Want(http.StatusForbidden, "signed in as viewer")
	b.Get(s.home + "/").Want(http.StatusSeeOther)
}

func TestOptionalAndPublicPaths(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "blog", "prefix: /blog", "auth: Optional")+
		app(t, "api", "prefix: /api", "public-paths: /api/health/"))
	b := s.signedIn("admin")
	kit.Equal(t, "signed out", s.browser().Get(s.home+"/blog").Seen().User(), "")
	kit.Equal(t, "signed in", b.Get(s.home+"/blog").Seen().User(), "admin")
	s.browser().Get(s.home + "/api/health/live").Want(http.StatusOK)
	for _, path := range []string{"/api", "/api/healthy", "/api/health/../users", "/api/users?/api/health"} {
		s.browser().Get(s.home + path).Want(http.StatusSeeOther)
	}
}

func TestIdentityHeadersComeOnlyFromTheGateway(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "closed", "prefix: /closed")+app(t, "open", "prefix: /open", "auth: none"))
	b := s.signedIn("viewer")
	forged := []string{
		"X-Forwarded-User: forged", "X_Forwarded_User: forged", "X.Forwarded.User: forged", "x-forwarded-GROUPS: forged",
		"X-Forwarded-Host: forged", "X-Forwarded-For: forged", "X-Forwarded-Prefix: /forged", "Forwarded: for=forged",
		"X-Real-Ip: forged", "X-Request-Id: forged", "X-Private: forged",
		"Connection: X-Forwarded-User, X-Forwarded-Host, x-private", "Traceparent: 00-1-2-01", "Tracestate: a=b",
	}
	for path, user := range map[string]string{"/closed": "viewer", "/open": ""} {
		seen := b.Get(s.home+path, forged...).Seen()
		kit.Omits(t, fmt.Sprint(seen.Header), "forged")
		kit.Equal(t, "user", seen.User(), user)
		kit.Equal(t, "X-Forwarded-Host", seen.Header.Get("X-Forwarded-Host"), seen.Host)
		kit.Equal(t, "trace headers", seen.Header.Get("Traceparent")+" "+seen.Header.Get("Tracestate"), "00-1-2-01 a=b")
	}
	s.browser().Get(s.home+"/closed", "X-Forwarded-Uri: /open", "X-Original-Url: /open").Want(http.StatusSeeOther)
}

func TestOnlyTrustedProxiesNameTheClient(t *testing.T) {
	t.Parallel()
	manifests := app(t, "office", "prefix: /", "auth: none", "allow-cidrs: 192.0.2.0/24")
	direct, behind := start(t, manifests), start(t, manifests, "--trusted-proxies", "127.0.0.1")
	direct.browser().Get(direct.home+"/", "X-Forwarded-For: 192.0.2.7").Want(http.StatusForbidden)
	behind.browser().Get(behind.home+"/", "X-Forwarded-For: 192.0.2.7, 198.51.100.1").Want(http.StatusForbidden)
	seen := behind.browser().Get(behind.home+"/", "X-Forwarded-For: 192.0.2.7", "X-Forwarded-Proto: wss").Seen()
	kit.Equal(t, "chain", seen.Header.Get("X-Forwarded-For"), "192.0.2.7, 127.0.0.1")
	kit.Equal(t, "scheme", seen.Header.Get("X-Forwarded-Proto"), "https")
}

func TestPathTricksNeverEscapeAPublicPrefix(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "pub", "prefix: /pub", "auth: none", "strip-prefix: true")+app(t, "admin", "prefix: /admin"))
	b := s.signedIn("admin")
	for _, path := range []string{
		"/pub/../admin", "/pub/%2e%2e/admin", "/pub/..%2Fadmin", "/pub/..;/admin", `/pub/..\admin`,
		"/pub/%252e%252e/admin", "/pub/../pub/x", "/pub/a/../../x", "//admin",
	} {
		s.browser().Get(s.home + path).Want(http.StatusSeeOther)
		b.Get(s.home+path).Want(http.StatusBadRequest, "ambiguous")
	}
	s.browser().Get(s.home + "/pub../admin").Want(http.StatusSeeOther)
	b.Get(s.home + "/pub../admin").Want(http.StatusNotFound)
	s.browser().Get(s.home + "/%61dmin").Want(http.StatusSeeOther)
}

func TestAMistakeClosesOnlyItsOwnRoute(t *testing.T) {
	t.Parallel()
	for mistake, named := range map[string]string{
		"auth: requird":              "requird",
		"alow-groups: ops":           "gateway/allow-groups",
		"allow-groups:  ":            "empty",
		"allow-groups.other: ops":    "other",
		"timeout: soon":              "soon",
		"backend-ca-secret: missing": "missing",
	} {
		s := start(t, app(t, "site", "prefix: /", "auth: none")+app(t, "admin", "prefix: /admin", mistake))
		s.browser().Get(s.home + "/admin").Want(http.StatusSeeOther)
		s.signedIn("admin").Get(s.home+"/admin").Want(http.StatusServiceUnavailable, named)
		s.browser().Get(s.home + "/other").Want(http.StatusOK)
		kit.Contains(t, s.log.String(), "Service default/admin", named)
	}
}

func TestOurCookiesAreOutOfAnAppsReach(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "site", "prefix: /"))
	cookies := s.signedIn("admin").Cookies(s.home) + "; theme=dark; _gateway-login-X=1; __Host-gateway=2"
	set := url.Values{
		"Set-Cookie": {"_gateway=x", "__Host-gateway=x; Secure", "_gateway-login-A=x", "=_gateway=x", "theme=light"},
	}
	reply := s.browser().Get(s.home+"/reply?"+set.Encode(), cookies)
	kit.Equal(t, "sent to the app", reply.Seen().Header.Get("Cookie"), "theme=dark")
	kit.Equal(t, "set by the app", strings.Join(reply.Header["Set-Cookie"], " "), "theme=light")
}

func TestOtherOriginsCannotActWithTheCookie(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "api", "prefix: /", "allow-origins: https://ui.example.test"))
	b := s.signedIn("admin")
	sibling := []string{"Origin: https://wiki.example.test", "Sec-Fetch-Site: same-site"}
	listed := []string{"Origin: https://ui.example.test", "Sec-Fetch-Site: same-site"}
	b.Do("POST", s.home+"/", nil, sibling...).Want(http.StatusForbidden, "allow-origins")
	b.Do("POST", s.home+"/", nil, sibling[0]).Want(http.StatusForbidden)
	b.Get(s.home+"/ws", sibling[0], "Sec-WebSocket-Key: eA==").Want(http.StatusForbidden)
	b.Get(s.home+"/", sibling...).Want(http.StatusOK)
	b.Do("POST", s.home+"/", nil, listed...).Want(http.StatusOK)
	b.Do("POST", s.home+"/", nil, "Origin: "+s.home).Want(http.StatusOK)
	kit.Equal(t, "a socket to an app that checks Origin", kit.Ping(b.Socket(s.home+"/ws", "Origin: "+s.home)), nil)
}
