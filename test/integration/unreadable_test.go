package integration

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

// These tests hold that what cannot be read, or can be read in two ways, is no way round a guard.

// deniedByServer is a filter whose auth server, from refusingServer, answers 402.
const deniedByServer = "filters: [{type: ExternalAuth, " +
	"externalAuth: {protocol: HTTP, backendRef: {name: judge, port: 80}, http: {}}}]"

func refusingServer(t *testing.T) string {
	return appAt("judge", backend(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusPaymentRequired)
	})))
}

// ruleToSite returns a rule for the Service "site", and a comma. Each of more is a field of the rule and its value.
func ruleToSite(match string, more ...string) string {
	return "{matches: [{" + match + "}], " + strings.Join(append(more, kit.To("site")), ", ") + "},"
}

func onPrefix(path string) string { return "path: {type: PathPrefix, value: '" + path + "'}" }
func onRegexp(text string) string { return "path: {type: RegularExpression, value: '" + text + "'}" }

func TestAnUnreadableMatchClosesWhatOtherRulesWouldServe(t *testing.T) {
	t.Parallel()
	const long = "/admin/a/public/prefix/that/is/longer"
	const badHeader = ", headers: [{type: RegularExpression, name: a, value: '(?!b)'}]"
	huge := ", headers: [{type: RegularExpression, name: a, value: '" + strings.Repeat(".{1000}", 140) + "'}]"
	cases := map[string]struct{ match, closed string }{
		"look-ahead":    {onRegexp("/admin/(?!open).*"), "/admin/x"},
		"long-prefix":   {onRegexp("/admin/(?!open).*"), long + "/x"},
		"hidden-choice": {onRegexp("/admin[(]|/secret(?!s)"), "/secret"},
		"header":        {onPrefix("/admin") + badHeader, "/admin/x"},
		"too-large":     {onRegexp("/admin/.*") + huge, "/admin/x"},
		"unknown-field": {onPrefix(long) + ", cookies: [a]", long},
	}
	public := ruleToSite(onPrefix("/")) + ruleToSite(onPrefix(long))
	manifests := app(t, "site") + refusingServer(t) + kit.HTTPRoute("sound", "sound.example.test",
		public+ruleToSite(onRegexp("/admin/[^o].*"), deniedByServer), "auth: none")
	for name, c := range cases {
		manifests += kit.HTTPRoute(name, name+".example.test", public+ruleToSite(c.match, deniedByServer), "auth: none")
	}
	s := startShared(t, manifests)

	s.browser().Get(s.on("sound.example.test") + "/admin/x").Want(http.StatusPaymentRequired)
	s.browser().Get(s.on("sound.example.test") + "/admin/open").Want(http.StatusOK)
	for name, c := range cases {
		host := s.on(name + ".example.test")
		reply := s.browser().Get(host + c.closed)
		if name == "unknown-field" { // which may have asked for sign-in
			reply.Want(http.StatusSeeOther)
			reply = s.browser().SignIn(host+c.closed, "admin")
		}
		reply.Want(http.StatusServiceUnavailable, "not set up correctly")
		if name != "hidden-choice" { // which could mean any path
			s.browser().Get(host + "/page").Want(http.StatusOK)
		}
	}
}

func TestOfTwoExpressionsTheStricterWins(t *testing.T) {
	t.Parallel()
	route := func(name, host, rules string, annotations ...string) string {
		return kit.HTTPRoute(name, host+".example.test", rules, annotations...)
	}
	guard := ruleToSite(onRegexp("/.*/admin"))
	s := startShared(t, app(t, "site")+
		route("a-older", "tie", guard)+route("b-open", "tie", ruleToSite(onRegexp("/[a-z]+/.*")), "auth: none")+
		route("c-open", "newer", ruleToSite(onRegexp("/[a-z]+/.*")), "auth: none")+route("d-newer", "newer", guard)+
		route("e-short", "head", guard+ruleToSite(onPrefix("/x")))+
		route("f-open", "head", ruleToSite(onRegexp("/x/.*")), "auth: none")+
		route("g-writes", "same", guard)+
		route("h-reads", "same", ruleToSite(onRegexp("/.*/admin")+", method: GET"), "auth: none"))

	for _, host := range []string{"tie", "newer", "head"} {
		s.browser().Get(s.on(host+".example.test") + "/x/admin").Want(http.StatusSeeOther)
		s.browser().Get(s.on(host+".example.test") + "/x/page").Want(http.StatusOK)
	}
	// For one and the same path the API does give an order.
	s.browser().Get(s.on("same.example.test") + "/x/admin").Want(http.StatusOK)
	s.browser().Do(http.MethodPost, s.on("same.example.test")+"/x/admin", nil).Want(http.StatusUnauthorized)
}

func TestAValueThatAnAppWouldFindMeetsItsGuard(t *testing.T) {
	t.Parallel()
	s := startShared(t, app(t, "site")+kit.HTTPRoute("open", homeHost, kit.Rule("/", "site"), "auth: none")+
		kit.HTTPRoute("guarded", homeHost, ruleToSite("queryParams: [{name: mode, value: admin}]")+
			ruleToSite("queryParams: [{name: run_as, value: root}]")+
			ruleToSite("headers: [{name: x-mode, value: admin}]")+
			ruleToSite("headers: [{name: x-pair, value: 'a, b'}]")))
	stranger := s.browser()

	for _, query := range []string{
		"mode[]=admin", "mode%5B0%5D=admin", "[mode]=admin", "+mode=admin", "mode=x,admin", "run.as=root", "run[as=root",
	} {
		stranger.Get(s.home + "/?" + query).Want(http.StatusSeeOther)
	}
	stranger.Get(s.home+"/", "X-Mode: x, admin").Want(http.StatusSeeOther)
	for _, query := range []string{"mode[]=user", "modes[]=admin", "a[mode]=admin", "mode=admin%23", "mode=x,y"} {
		stranger.Get(s.home + "/?" + query).Want(http.StatusOK)
	}
	stranger.Get(s.home+"/", "X-Mode: x, administrator").Want(http.StatusOK)

	for head, want := range map[string]int{
		"/?mode=admin# HTTP/1.1":               http.StatusBadRequest,
		"/page#x HTTP/1.1":                     http.StatusBadRequest,
		"/ HTTP/1.1\r\nX-Pair: a\r\nX-Pair: b": http.StatusUnauthorized,
		"/ HTTP/1.1\r\nX-Pair: a\r\nX-Pair: c": http.StatusOK,
	} {
		kit.Equal(t, head, statusOfRawGet(t, s, head), want)
	}
}

func statusOfRawGet(t *testing.T, s *stack, head string) (status int) {
	conn := kit.Must(net.Dial("tcp", s.address))
	defer conn.Close()
	kit.Must(fmt.Fprintf(conn, "GET %s\r\nHost: %s\r\nAccept: application/json\r\n\r\n", head, homeHost))
	kit.Must(fmt.Fscanf(conn, "HTTP/1.1 %d", &status))
	return status
}

func TestALineBreakInAPathIsNoWayRoundAnExpression(t *testing.T) {
	t.Parallel()
	ingress := func(name, annotations string, paths ...string) string {
		for i, path := range paths {
			paths[i] = "{path: '" + path + "', pathType: ImplementationSpecific, " +
				"backend: {service: {name: site, port: {number: 80}}}}"
		}
		return fmt.Sprintf("---\n{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: %s, annotations: {%s}}, "+
			"spec: {ingressClassName: gateway, rules: [{host: nginx.example.test, http: {paths: [%s]}}]}}\n",
			name, annotations, strings.Join(paths, ", "))
	}
	s := startShared(t, app(t, "site")+ingress("open", "gateway/auth: none", "/")+
		ingress("guarded", "nginx.ingress.kubernetes.io/use-regex: 'true'", "/users/.+/admin$", "/status$")+
		kit.HTTPRoute("open", "api.example.test", kit.Rule("/", "site"), "auth: none")+
		kit.HTTPRoute("guarded", "api.example.test",
			ruleToSite(onRegexp("/users/.+/admin"))+ruleToSite("path: {type: Exact, value: /status}")))

	for _, host := range []string{s.on("nginx.example.test"), s.on("api.example.test")} {
		for _, path := range []string{
			"/status", "/status%0A", "/status%0D%0A", "/status%20", "/sta%09tus", "/users/a%0Ab/admin", "/users/%0A/admin%0A",
		} {
			s.browser().Get(host + path).Want(http.StatusSeeOther)
		}
		s.browser().Get(host + "/users/a%0Ab/page%0A").Want(http.StatusOK)
	}
}

func TestAFieldOfANewerAPIClosesWhatItMightGuard(t *testing.T) {
	t.Parallel()
	listener := func(name string, more ...string) string {
		return kit.Listener(name, "HTTP", "80", append(more, "hostname: "+name+".example.test")...)
	}
	grant := kit.OfGatewayAPI("ReferenceGrant", "other/grant",
		"from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: default}], to: [{group: '', kind: Service}]")
	// The annotated Service would serve whatever the HTTPRoute let go of.
	sound := kit.GatewayClass + kit.WithListenerSets(kit.SharedGateway(listener("a"), listener("b"))) +
		kit.OfGatewayAPI("ListenerSet", "set",
			"parentRef: {namespace: gateway, name: gateway}, listeners: ["+listener("c")+"]") +
		app(t, "site", "host: a.example.test, b.example.test, c.example.test", "auth: none") + app(t, "other/far") + grant +
		kit.OfGatewayAPI("HTTPRoute", "site",
			"parentRefs: [{namespace: gateway, name: gateway}, {kind: ListenerSet, name: set}], "+
				"rules: ["+kit.Rule("/one", "site")+", {matches: [{path: {value: /two}}], "+
				"backendRefs: [{namespace: other, name: far, port: 80}]}]", "auth: none")
	const everything = "a/one a/two b/one b/two c/one c/two"
	for name, c := range map[string]struct{ before, added, field, closed string }{
		"a listener":  {"hostname: a.", deniedByServer, "spec.listeners[0].filters", "a/one a/two"},
		"a set's one": {"hostname: c.", deniedByServer, "spec.listeners[0].filters", "c/one c/two"},
		"a set":       {"parentRef: ", "guard: x", "spec.guard", "c/one c/two"},
		"a Gateway":   {"gatewayClassName:", "guard: x", "spec.guard", everything},
		"a class":     {"controllerName:", "guard: x", "spec.guard", everything},
		"a route":     {"parentRefs:", "guard: x", "spec.guard", everything},
		"a rule":      {kit.To("site"), "guard: x", "spec.rules[0].guard", "a/one b/one c/one"},
		"a backend":   {"name: far, port: 80", "guard: x", "spec.rules[1].backendRefs[0].guard", "a/two b/two c/two"},
		"a grant":     {"group: '', kind: Service", "selector: {}", "spec.to[0].selector", "a/two b/two c/two"},
		"a status":    {"spec: {parentRefs:", "status: {news: x}", "", ""},
		"affinity":    {kit.To("site"), "sessionPersistence: {news: x}", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, strings.Replace(sound, c.before, c.added+", "+c.before, 1), "--gateway-api")
			for place := range strings.FieldsSeq(everything) {
				host, path, _ := strings.Cut(place, "/")
				status := s.browser().Get(s.on(host+".example.test") + "/" + path).Status
				kit.Equal(t, place+" is closed", status != http.StatusOK, strings.Contains(c.closed, place))
			}
			kit.Contains(t, s.problems(), c.field)
		})
	}
}
