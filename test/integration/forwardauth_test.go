package integration

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func forwarded(method, address string) []string {
	scheme, rest, _ := strings.Cut(address, "://")
	host, target, _ := strings.Cut(rest, "/")
	return []string{
		"X-Forwarded-Method: " + method,
		"X-Forwarded-Proto: " + scheme,
		"X-Forwarded-Host: " + host,
		"X-Forwarded-Uri: /" + target,
	}
}

// A dialect sends a check to the listener, or to a pinned path on it.
type dialect func(b *kit.Browser, listener, method, address string, headers ...string) kit.Reply

var dialects = map[string]dialect{
	"traefik": func(b *kit.Browser, listener, method, address string, headers ...string) kit.Reply {
		return b.Get(listener+"/?from=client", slices.Concat(forwarded(method, address), headers)...)
	},
	"nginx": func(b *kit.Browser, listener, method, address string, headers ...string) kit.Reply {
		original := []string{"X-Original-Url: " + address, "X-Original-Method: " + method}
		return b.Get(listener+"/nginx", append(original, headers...)...)
	},
	"envoy": func(b *kit.Browser, listener, method, address string, headers ...string) kit.Reply {
		host, target, _ := strings.Cut(strings.TrimPrefix(address, "http://"), "/")
		return b.Do(method, listener+"/envoy/"+target, nil, append([]string{"Host: " + host}, headers...)...)
	},
}

func TestEveryDialectGivesTheProxysDecision(t *testing.T) {
	t.Parallel()
	s := start(t, kit.Service("lab", "prefix: /lab", "public-paths: /lab/pub", "allow-origins: https://ui.test")+
		kit.Service("admin", "prefix: /admin", "allow-groups: ops"))
	viewer := s.signedIn("viewer").Cookies(s.home)
	preflight := func(origin string) []string {
		return []string{"Origin: " + origin, "Access-Control-Request-Method: PUT"}
	}
	for name, check := range dialects {
		for _, c := range []struct {
			method, path  string
			headers       []string
			status, nginx int
			user          string
		}{
			{"GET", "/lab", nil, 303, 401, ""},
			{"GET", "/nothing", nil, 303, 401, ""},
			{"GET", "/lab", kit.Fetch, 401, 401, ""},
			{"GET", "/lab", []string{viewer}, 200, 200, "viewer"},
			{"GET", "/admin", []string{viewer}, 403, 403, ""},
			{"GET", "/nothing", []string{viewer}, 404, 403, ""},
			{"GET", "/lab/pub", []string{"X-Forwarded-User: admin"}, 200, 200, ""},
			{"GET", "/lab/pub", []string{"X_Forwarded_User: admin"}, 403, 403, ""},
			{"GET", "/lab", []string{viewer, "X.Forwarded.Groups: ops"}, 403, 403, ""},
			{"GET", "/lab/pub/../../admin", []string{viewer}, 400, 403, ""},
			{"OPTIONS", "/lab", preflight("https://ui.test"), 200, 200, ""},
			{"OPTIONS", "/lab", preflight("https://other.test"), 403, 403, ""},
			{
				"GET", "/lab",
				append(preflight("https://ui.test"), "X-Http-Method-Override: OPTIONS", "Sec-Fetch-Mode: cors"),
				401, 401, "",
			},
		} {
			if name == "nginx" {
				c.status = c.nginx
			}
			reply := check(s.browser(), s.checks, c.method, s.home+c.path, c.headers...).Want(c.status)
			if c.status == http.StatusOK {
				kit.Equal(t, name+": user", strings.Join(reply.Header["X-Forwarded-User"], "+"), c.user)
				kit.Equal(t, name+": identity headers", len(reply.Header["X-Forwarded-User"])+
					len(reply.Header["X-Forwarded-Email"])+len(reply.Header["X-Forwarded-Groups"]), 3)
			}
		}
	}
}

func TestADialectReadsOnlyItsOwnHeaders(t *testing.T) {
	t.Parallel()
	s := start(t, kit.Service("pub", "prefix: /pub", "auth: none")+kit.Service("admin", "prefix: /admin"))
	b, asNginx := s.browser(), []string{"X-Original-Url: " + s.home + "/pub", "X-Original-Method: GET"}
	dialects["traefik"](b, s.checks, "GET", s.home+"/admin", asNginx...).Want(http.StatusSeeOther)
	dialects["nginx"](b, s.checks, "GET", s.home+"/admin", forwarded("GET", s.home+"/pub")...).
		Want(http.StatusUnauthorized)
	dialects["envoy"](b, s.checks, "GET", s.home+"/admin", slices.Concat(asNginx, forwarded("GET", s.home+"/pub"))...).
		Want(http.StatusSeeOther)
	dialects["traefik"](b, s.checks, "GET", s.home+"/pub", "X-Forwarded-Uri: /admin").Want(http.StatusBadRequest)
	b.Get(s.checks+"/", asNginx...).Want(http.StatusBadRequest)
	b.Get(s.checks+"/nginx", forwarded("GET", s.home+"/pub")...).Want(http.StatusForbidden)
	kit.Contains(t, s.log.String(), "must send X-Forwarded-Method", "must send X-Original-URL")
	b.Get(s.checks+"/other", forwarded("GET", s.home+"/pub")...).Want(http.StatusNotFound)
}

func TestAPinnedCheckAppliesOneServicesPolicy(t *testing.T) {
	t.Parallel()
	s := start(t, kit.Service("pub", "prefix: /", "auth: none")+
		kit.Service("admin", "allow-groups: ops")+
		kit.Service("typo", "alow-groups: ops"))
	admin, viewer := s.signedIn("admin").Cookies(s.home), s.signedIn("viewer").Cookies(s.home)
	for name, check := range dialects {
		ask := func(service string, headers ...string) kit.Reply {
			return check(s.browser(), s.checks+"/service/default/"+service, "GET", s.home+"/any", headers...)
		}
		ask("admin", admin).Want(http.StatusOK)
		ask("admin", viewer).Want(http.StatusForbidden)
		ask("admin", kit.Fetch...).Want(http.StatusUnauthorized)
		for _, service := range []string{"missing", "typo"} {
			kit.Equal(t, name+" refuses "+service, ask(service, admin).Status >= 400, true)
		}
	}
}

func TestWithNoRouteSourceTheGlobalRulesDecide(t *testing.T) {
	t.Parallel()
	s := start(t, "", "--no-cluster")
	check := dialects["traefik"]
	check(s.browser(), s.checks, "GET", s.home+"/any").Want(http.StatusSeeOther)
	check(s.browser(), s.checks, "GET", s.home+"/any", s.signedIn("admin").Cookies(s.home)).Want(http.StatusOK)
	check(s.browser(), s.checks, "GET", "http://unknown.test/").Want(http.StatusForbidden, "--allowed-hosts")
}

func TestAWebSocketSchemeCountsAsItsHTTPScheme(t *testing.T) {
	t.Parallel()
	s := start(t, kit.Service("site", "prefix: /"))
	host := strings.TrimPrefix(s.home, "http://")
	ask := func(origin string) kit.Reply {
		return dialects["traefik"](s.browser(), s.checks, "GET", "wss://"+host+"/ws", s.signedIn("admin").Cookies(s.home),
			"Sec-WebSocket-Key: eA==", "Origin: "+origin)
	}
	ask("https://" + host).Want(http.StatusOK)
	ask("http://" + host).Want(http.StatusForbidden)
}

func TestOurOwnPagesNeverAllowACheck(t *testing.T) {
	t.Parallel()
	s := start(t, kit.Service("site", "prefix: /"))
	cookies := s.signedIn("admin").Cookies(s.home)
	for name, check := range dialects {
		for _, path := range []string{"", "/userinfo", "/apps", "/signed-out", "/fragment", "/other", "/../x"} {
			refused := check(s.browser(), s.checks, "GET", s.home+"/_oauth"+path, cookies).Status >= 300
			kit.Equal(t, name+" refuses "+path, refused, true)
		}
	}
	s.browser().Get(s.checks+"/_oauth/userinfo", "Host: "+strings.TrimPrefix(s.home, "http://"), cookies).
		Want(http.StatusOK, `"user":"admin"`)
}

func TestAFrontProxysQuirksAdmitNoOne(t *testing.T) {
	t.Parallel()
	s := start(t, kit.Service("site", "prefix: /", "auth: none", "prefix.admin: /admin", "auth.admin: required"))
	b := s.browser()
	// What nginx builds from "Host: apps.example.test?".
	dialects["nginx"](b, s.checks, "GET", s.home+"?/admin").Want(http.StatusForbidden)
	dialects["traefik"](b, s.checks, "POST", s.home+"/", "X-Gateway-Explain: true").
		Want(http.StatusServiceUnavailable, "did not reach the app")
}

func TestAFrontProxyMayBeBehindWhatEndsTLS(t *testing.T) {
	t.Parallel()
	s := start(t, kit.Service("site", "prefix: /"), "--url", "https://apps.example.test")
	reply := dialects["nginx"](s.browser(), s.checks, "GET", "http://apps.example.test/x")
	kit.Equal(t, "where to sign in", reply.Location(),
		"https://apps.example.test/_oauth/start?rd=https%3A%2F%2Fapps.example.test%2Fx")
}
