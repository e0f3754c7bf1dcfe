package integration

import (
	"net/http"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

// The official suite covers what the API itself asks. These tests are of what the gateway adds: sign-in and tenancy.

var sharedGateway = kit.GatewayClass + kit.SharedGateway(kit.Listener("http", "HTTP", "80"))

func startShared(t *testing.T, manifests string, flags ...string) *stack {
	return start(t, sharedGateway+manifests, append(flags, "--gateway-api")...)
}

func (s *stack) problems() string { return s.browser().Get(s.admin + "/debug/routes").Body }

func TestAnHTTPRouteIsBehindSignInLikeAnyOther(t *testing.T) {
	t.Parallel()
	s := startShared(t, app(t, "shop")+app(t, "annotated", "prefix: /annotated")+
		kit.HTTPRoute("shop", "shop.example.test", kit.Rule("/", "shop")+","+kit.Rule("/cart", "shop"), "title: The shop")+
		kit.HTTPRoute("till", "shop.example.test", kit.Rule("/till", "shop"), "allow-groups: ops")+
		kit.HTTPRoute("open", homeHost, kit.Rule("/open", "shop"), "auth: none")+
		kit.Route("GRPCRoute", "stock", "gateway/gateway", "stock.example.test", "{"+kit.To("shop")+"}"))
	shop, viewer := s.on("shop.example.test"), s.browser()

	s.browser().Get(shop + "/").Want(http.StatusSeeOther)
	s.browser().Get(s.on("stock.example.test") + "/a.B/C").Want(http.StatusSeeOther)
	s.browser().Get(s.home + "/open").Want(http.StatusOK)
	kit.Equal(t, "user", viewer.SignIn(shop+"/cart", "viewer").Seen().User(), "viewer")
	viewer.Get(shop + "/till").Want(http.StatusForbidden)
	viewer.Get(s.home + "/annotated").Want(http.StatusOK)
	s.browser().SignIn(shop+"/till", "admin").Want(http.StatusOK)

	portal := viewer.Visit(s.home + "/").Want(http.StatusOK).Body
	kit.Equal(t, "cards of the shop", strings.Count(portal, ">The shop<"), 1)
	kit.Omits(t, portal, "/till", "stock")
	kit.Contains(t, s.metrics(), `route="httproute/default/till"`)

	for name, check := range dialects {
		t.Run(name, func(t *testing.T) {
			check(s.browser(), s.checks, "GET", shop+"/cart", viewer.Cookies(shop)).Want(http.StatusOK)
			check(s.browser(), s.checks, "GET", shop+"/till", viewer.Cookies(shop)).Want(http.StatusForbidden)
		})
	}
}

func TestAMistakeOnARouteOrItsGatewayLetsNoOneIn(t *testing.T) {
	t.Parallel()
	route := func(annotations ...string) string {
		return app(t, "site") + kit.HTTPRoute("site", homeHost, kit.Rule("/site", "site"), annotations...)
	}
	for name, c := range map[string]struct{ manifests, problem string }{
		"a misspelt rule": {sharedGateway + route("alow-groups: ops"), "gateway/allow-groups"},
		"a bad value":     {sharedGateway + route("auth: maybe"), "maybe"},
		"a Service's key": {sharedGateway + route("prefix: /x"), "gateway/prefix"},
		"a rule among the Gateway's labels": {
			strings.Replace(sharedGateway, "annotations:", "labels: {gateway/allow-groups: ops}, annotations:", 1) + route(),
			"in its labels",
		},
		"a rule for the Gateway's Service": {
			strings.Replace(sharedGateway, "spec: {gatewayC",
				"spec: {infrastructure: {annotations: {gateway/allow-cidrs: 10.0.0.0/8}}, gatewayC", 1) + route(),
			"in spec.infrastructure",
		},
		"expressions that would fill the memory": {
			sharedGateway + strings.Replace(route(), "path: {", "headers: [{type: RegularExpression, name: a, value: '"+
				strings.Repeat(".{1000}", 140)+"'}], path: {", 1),
			"too large together",
		},
		"a setting of a route on the Gateway": {
			strings.Replace(sharedGateway, `"gateway/shared"`, `"gateway/rate-limit":"1/s","gateway/shared"`, 1) + route(),
			"move it to the routes",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, c.manifests, "--gateway-api")
			b := s.signedIn("viewer")
			b.Get(s.home + "/site").Want(http.StatusServiceUnavailable)
			kit.Contains(t, s.problems(), c.problem)
			s.apply(sharedGateway + route())
			b.Await(s.home+"/site", http.StatusOK)
		})
	}
}

func TestAMatchCannotGetRoundAnotherRulesGuard(t *testing.T) {
	t.Parallel()
	const byHeader, byQuery = "headers: [{name: x-canary, value: 'yes'}]", "queryParams: [{name: debug, value: '1'}]"
	s := startShared(t, app(t, "main")+app(t, "side")+app(t, "other/theirs")+
		kit.HTTPRoute("a-main", homeHost, kit.Rule("/app", "main"), "allow-groups: ops")+
		kit.HTTPRoute("b-open", homeHost, kit.Rule("/app", "main", byQuery), "auth: none")+
		kit.HTTPRoute("c-wider", homeHost, kit.Rule("/app", "main", "headers: [{name: x-wide, value: '1'}]"))+
		kit.HTTPRoute("d-canary", homeHost, kit.Rule("/app", "side", byHeader), "allow-groups: ops")+
		kit.HTTPRoute("other/thief", homeHost, kit.Rule("/app", "theirs", "method: GET"), "allow-groups: ops")+
		kit.HTTPRoute("e-open", homeHost, kit.Rule("/mixed", "side"), "auth: none")+
		kit.HTTPRoute("f-closed", homeHost, kit.Rule("/mixed", "main", byQuery), "allow-groups: ops")+
		kit.HTTPRoute("g-forged", homeHost, kit.Rule("/who", "main", "headers: [{name: x-forwarded-user, value: admin}]")))
	admin, viewer, stranger := s.signedIn("admin"), s.signedIn("viewer"), s.browser()

	kit.Equal(t, "backend", admin.Get(s.home+"/app").Seen().Backend, "main")
	kit.Equal(t, "backend", admin.Get(s.home+"/app", "X-Canary: yes").Seen().Backend, "side")
	stranger.Get(s.home + "/app?debug=1").Want(http.StatusSeeOther)
	viewer.Get(s.home+"/app", "X-Wide: 1").Want(http.StatusForbidden)
	viewer.Get(s.home+"/app", "X-Canary: yes").Want(http.StatusForbidden)
	viewer.Get(s.home+"/who", "X-Forwarded-User: admin").Want(http.StatusServiceUnavailable)
	kit.Contains(t, s.problems(), "get round the rules of httproute/default/a-main", "HTTPRoute other/thief")

	// An app may read either value of a repeated parameter.
	stranger.Get(s.home + "/mixed?debug=0").Want(http.StatusOK)
	for _, query := range []string{"debug=1", "debug=0&debug=1", "debug=1&debug=0", "%64ebug=%31"} {
		stranger.Get(s.home + "/mixed?" + query).Want(http.StatusSeeOther)
	}
}

func TestTheOperatorsLimitsHoldOnEveryGateway(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	own, refused := kit.Port(s.reserve()), kit.Port(s.reserve())
	onOwn := func(object, host, prefix string, annotations ...string) string {
		return kit.Route("HTTPRoute", object, "team/own", host, kit.Rule(prefix, "site"), annotations...)
	}
	s.start(sharedGateway+app(t, "site")+app(t, "team/site")+
		kit.Gateway("team/own", kit.Listener("http", "HTTP", own))+
		kit.Gateway("rogue/own", kit.Listener("http", "HTTP", refused))+
		strings.Replace(kit.SharedGateway(kit.Listener("http", "HTTP", "80")), "namespace: gateway", "namespace: team", 1)+
		kit.HTTPRoute("good", "kept.example.test", kit.Rule("/good", "site"), "auth: none")+
		kit.HTTPRoute("team/host", "kept.example.test", kit.Rule("/host", "site"))+
		kit.HTTPRoute("team/open", homeHost, kit.Rule("/open", "site"), "auth: none")+
		onOwn("good-too", "kept.example.test", "/good", "auth: none")+
		onOwn("team/host-too", "kept.example.test", "/host")+
		onOwn("team/any-host", "", "/any")+
		onOwn("team/open-too", homeHost, "/open", "auth: none"),
		"--gateway-api", "--gateway-namespaces", "team", "--publish-service", "gateway/gateway",
		"--host-namespaces", "kept.example.test=default", "--public-namespaces", "default")

	b := s.signedIn("admin")
	b.Visit(s.on("kept.example.test") + "/_oauth/start?rd=/good").Want(http.StatusOK)
	for _, port := range []string{kit.Port(s.address), own} {
		s.browser().Get("http://kept.example.test:" + port + "/good").Want(http.StatusOK)
		b.Get("http://kept.example.test:" + port + "/host").Want(http.StatusNotFound)
		b.Get("http://kept.example.test:" + port + "/any").Want(http.StatusNotFound)
		s.browser().Get("http://" + homeHost + ":" + port + "/open").Want(http.StatusSeeOther)
	}
	b.Get("http://" + homeHost + ":" + own + "/any").Want(http.StatusOK)
	kit.Contains(t, s.problems(), "add it to --gateway-namespaces", `only a Gateway in namespace \"gateway\" may`)
	kit.Omits(t, s.log.String(), "Gateway rogue/own:")
}

func TestExternalAuthComesAfterSignInAndFailsClosed(t *testing.T) {
	t.Parallel()
	server := backend(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Cookie") != "":
			http.Error(w, "a cookie was sent", http.StatusInternalServerError)
		case r.URL.Path == "/check/app/yes":
			w.Header().Set("X-Plan", "gold")
			w.Header().Set("X-Other", "unlisted")
		case r.URL.Path == "/check/app/empty":
			w.WriteHeader(http.StatusNoContent)
		default:
			http.Error(w, "not today", http.StatusPaymentRequired)
		}
	}))
	rule := func(prefix, authService string) string {
		return "{matches: [{path: {value: " + prefix + "}}], " + kit.To("site") + ", filters: [{type: ExternalAuth, " +
			"externalAuth: {protocol: HTTP, backendRef: {name: " + authService + ", port: 80}, " +
			"http: {path: /check, allowedResponseHeaders: [X-Plan]}}}]}"
	}
	s := startShared(t, app(t, "site")+appAt("judge", server)+kit.Service("empty")+
		kit.HTTPRoute("site", homeHost, rule("/app", "judge")+","+rule("/down", "empty")+","+rule("/gone", "missing")))
	b := s.signedIn("viewer")

	s.browser().Get(s.home + "/app/yes").Want(http.StatusSeeOther)
	seen := b.Get(s.home+"/app/yes", "X-Plan: forged").Seen()
	kit.Equal(t, "the server's headers", strings.Join(seen.Header["X-Plan"], ",")+seen.Header.Get("X-Other"), "gold")
	b.Get(s.home+"/app/no").Want(http.StatusPaymentRequired, "not today")
	b.Get(s.home+"/app/empty").Want(http.StatusForbidden, "answered 204, and only 200 allows")
	b.Get(s.home+"/down").Want(http.StatusInternalServerError, "could not be checked")
	b.Get(s.home+"/gone").Want(http.StatusServiceUnavailable, "its auth server cannot be asked")
}

func TestWithTheFlagOffGatewayAPIIsPassedOverAndTheLogSaysSo(t *testing.T) {
	t.Parallel()
	s := start(t, sharedGateway+app(t, "site", "prefix: /site")+
		kit.HTTPRoute("site", homeHost, kit.Rule("/route", "site"))+kit.HTTPRoute("bad", homeHost, "{no: such}"))
	b := s.signedIn("viewer")
	b.Get(s.home + "/site").Want(http.StatusOK)
	b.Get(s.home + "/route").Want(http.StatusNotFound)
	s.log.Await(t, "add --gateway-api")
}

func TestNoKindOfMatchIsAWayRoundAGuard(t *testing.T) {
	t.Parallel()
	const marked, debug = "headers: [{name: x-c, value: '1'}]", "queryParams: [{name: debug, value: '1'}]"
	rule := func(kind, path, more string) string {
		return "{matches: [{path: {type: " + kind + ", value: '" + path + "'}, " + more + "}], " + kit.To("site") + "},"
	}
	const prefix, exact, regexp = "PathPrefix", "Exact", "RegularExpression"
	s := startShared(t, app(t, "site")+app(t, "other/site")+
		kit.HTTPRoute("guarded", homeHost, rule(prefix, "/exact", "")+rule(prefix, "/below", "")+rule(prefix, "/regexp", "")+
			rule(prefix, "/both", debug)+rule(prefix, "/query", debug)+rule(prefix, "/header", marked)+
			rule(prefix, "/method", "method: GET")+rule(exact, "/one", "")+rule(regexp, "/[a-z]+/admin", ""),
			"allow-groups: ops")+
		kit.HTTPRoute("open", homeHost, rule(exact, "/exact", marked)+rule(prefix, "/below/x", marked)+
			rule(regexp, "/regexp.*", marked)+rule(prefix, "/both", marked)+rule(prefix, "/query", "")+
			rule(prefix, "/header", "")+rule(prefix, "/method", "")+rule(regexp, "/one.*", "")+rule(prefix, "/site", ""),
			"auth: none")+
		kit.HTTPRoute("root", "root.example.test", rule(prefix, "/", ""), "allow-groups: ops")+
		kit.HTTPRoute("other/all", "root.example.test", rule(regexp, ".*", "")+rule(regexp, "/part/.*", ""), "auth: none"),
		oneTeam)
	stranger, admin := s.browser(), s.signedIn("admin")

	for _, path := range []string{"/exact", "/below/x", "/regexp", "/both?debug=1", "/one", "/site/admin"} {
		stranger.Get(s.home+path, "X-C: 1").Want(http.StatusSeeOther)
		admin.Get(s.home+path, "X-C: 1").Want(http.StatusOK)
	}
	tooMany := "debug=1" + strings.Repeat("&", 10_001)
	for _, query := range []string{tooMany, "debug=0&debug=1&debug=0", "debug=1;a=b", "DEBUG=1"} {
		stranger.Get(s.home + "/query?" + query).Want(http.StatusSeeOther)
	}
	stranger.Get(s.home+"/header", "X_c: 1").Want(http.StatusSeeOther)
	stranger.Do(http.MethodHead, s.home+"/method", nil).Want(http.StatusSeeOther)
	stranger.Get(s.on("root.example.test") + "/").Want(http.StatusSeeOther)

	for _, path := range []string{"/query?debug=0&debug=2;a", "/header", "/one/more", "/site/page"} {
		stranger.Get(s.home + path).Want(http.StatusOK)
	}
	stranger.Get(s.home+"/both", "X-C: 1").Want(http.StatusOK)
	stranger.Do(http.MethodPost, s.home+"/method", nil).Want(http.StatusOK)
	stranger.Get(s.on("root.example.test") + "/part/x").Want(http.StatusOK)
}

func TestNoListenerTakesAGuardOffAPath(t *testing.T) {
	t.Parallel()
	const host = "shop.example.test"
	both := []string{kit.Listener("http", "HTTP", "80"), kit.Listener("https", "HTTPS", "443")}
	routes := app(t, "site", "host: "+host, "auth: none") +
		kit.HTTPRoute("admin", host, kit.Rule("/admin", "site"), "allow-groups: ops")
	const own = "{name: shop, protocol: HTTPS, port: 443, hostname: " + host + "}"
	withSets := kit.WithListenerSets(kit.SharedGateway(both...))
	for name, c := range map[string]struct {
		manifests string
		status    int
	}{
		"one that does not take the route": {kit.SharedGateway(append(both, own)...) + routes, http.StatusServiceUnavailable},
		"a tenant's on a kept host": {withSets + routes + kit.OfGatewayAPI("ListenerSet", "rogue/set",
			"parentRef: {namespace: gateway, name: gateway}, listeners: ["+own+"]"), http.StatusOK},
		"HTTPS beside a route on HTTP alone": {kit.SharedGateway(both...) +
			strings.Replace(routes, "name: gateway}", "name: gateway, sectionName: http}", 1), http.StatusOK},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStack(t)
			main := s.reserve()
			s.home = "https://" + homeHost + ":" + kit.Port(main)
			s.start(kit.GatewayClass+c.manifests, append(kit.Issue("main", homeHost, host).Flags(t.TempDir()),
				"--tls-listen", main, "--gateway-api", "--host-namespaces", host+"=default")...)
			s.browser().Get(s.on(host) + "/").Want(http.StatusOK)
			s.browser().Get(s.on(host) + "/admin").Want(http.StatusSeeOther)
			dialects["traefik"](s.browser(), s.checks, "GET", "http://"+host+"/admin").Want(http.StatusSeeOther)
			s.browser().SignIn(s.on(host)+"/admin", "admin").Want(c.status)
		})
	}
}
