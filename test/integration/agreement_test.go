package integration

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/coder/websocket"

	"github.com/gateway/gateway/internal/auth/guard"
	"github.com/gateway/gateway/internal/inspect"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/test/kit"
)

// This file asks every entry point the same question about every kind of guard. They must agree. One that cannot
// hash a password, make a call or see all of the request may say instead that it does not know, and must then refuse.

// A guardCase is a route with a guard, and a client of it.
type guardCase struct {
	name string
	kind routes.Guard // nil for the rules on people
	api  guardAPI
	// guard is annotations or, for an HTTPRoute, may be a rule's filters.
	guard   []string
	headers []string
	// admits is the true answer. isPending says that only the proxy can know it.
	admits, isPending bool
}

// A guardAPI is the object that has the guard.
type guardAPI int

const (
	onService guardAPI = iota
	onIngress
	onHTTPRoute
	onBackendService // stacked on an Ingress that leads to it
	onNamespace      // a floor under an Ingress
	onNeighbour      // stacked by another namespace's Ingress on the host
)

const (
	here, elsewhere = "127.0.0.0/8", "192.0.2.0/24"
	byAuthServer    = "filters: [{type: ExternalAuth, externalAuth: {protocol: HTTP, " +
		"backendRef: {name: judge, port: 80}, http: {allowedHeaders: [X-Answer]}}}]"
)

func guardCases() (cases []guardCase) {
	// pair adds a case that is admitted and one that is refused. They differ in the guard's value or in a header.
	pair := func(c guardCase, value, otherValue, header, otherHeader string) {
		for i, with := range [][2]string{{value, header}, {otherValue, otherHeader}} {
			one := c
			one.name, one.admits, one.guard = c.name+[]string{"-yes", "-no"}[i], i == 0, nil
			for _, line := range c.guard {
				one.guard = append(one.guard, strings.ReplaceAll(line, "VALUE", with[0]))
			}
			one.headers = []string{cmp.Or(with[1], "X-Nothing: 1")}
			cases = append(cases, one)
		}
	}
	of := func(name string, kind routes.Guard, api guardAPI, guard ...string) guardCase {
		return guardCase{name: name, kind: kind, api: api, guard: guard}
	}
	pending := func(c guardCase) guardCase { c.isPending = true; return c }

	for api, name := range []string{onService: "service", onIngress: "ingress", onHTTPRoute: "route",
		onBackendService: "backend", onNamespace: "floor"} {
		pair(of(name+"-cidrs", &guard.Addresses{}, guardAPI(api), "gateway/allow-cidrs: VALUE"), here, elsewhere, "", "")
		pair(of(name+"-people", nil, guardAPI(api), "gateway/auth: required", "gateway/allow-groups: VALUE"), "ops", "x", "",
			"")
	}
	for api, name := range map[guardAPI]string{onService: "service", onHTTPRoute: "route", onNamespace: "floor"} {
		caller := func(what string, kind routes.Guard, guard, admitted, refused string) {
			pair(of(name+"-"+what, kind, api, "gateway/auth: required", "gateway/"+guard+": VALUE"), admitted, refused, "", "")
		}
		caller("denied", &guard.Denied{}, "deny-groups", "x", "ops")
		caller("claim", &guard.Claim{}, "require-claims", "preferred_username=admin", "preferred_username=x")
		caller("acr", &guard.StepUp{}, "require-acr", "mfa", "key")
	}
	const (
		ranges   = "allowlist-source-range: VALUE"
		byMethod = "if ($request_method = VALUE) { return 403; }"
		byHeader = "if ($http_x_debug) { return 403; }"
	)
	pair(of("range", &guard.Addresses{}, onIngress, ranges), here, elsewhere, "", "")
	pair(of("range-cors", &guard.Addresses{}, onIngress, ranges, "enable-cors: true"), here, elsewhere, "", "")
	pair(of("deny-all", &guard.Addresses{}, onIngress, "configuration-snippet: allow VALUE; deny all;"), here, elsewhere,
		"", "")
	pair(of("neighbour-range", &guard.Addresses{}, onNeighbour, "server-snippet: allow VALUE; deny all;"), here,
		elsewhere, "", "")
	pair(of("snippet", &guard.Deny{}, onIngress, "configuration-snippet: "+byMethod), "PUT", "GET", "", "")
	pair(of("neighbour-snippet", &guard.Deny{}, onNeighbour, "server-snippet: "+byMethod), "PUT", "GET", "", "")
	pair(pending(of("header", &guard.Deny{}, onIngress, "configuration-snippet: "+byHeader)), "", "", "", "X-Debug: 1")

	basic, right, wrong := []string{"auth-type: basic", "auth-secret: users"}, kit.Basic("ann",
		"secret"), kit.Basic("ann", "x")
	pair(pending(of("password", &guard.Password{}, onIngress, basic...)), "", "", right, wrong)
	pair(pending(of("auth-url", &guard.AuthServer{}, onIngress, "auth-url: http://judge/")), "", "", "X-Answer: 200", "")
	pair(pending(of("excepted", &guard.Excepted{}, onIngress, "auth-url: http://judge/",
		"auth-snippet: if ($http_x_probe) { return 200; }")), "", "", "X-Probe: 1", "")
	pair(pending(of("external", &guard.AuthServer{}, onHTTPRoute, byAuthServer)), "", "", "X-Answer: 200", "")
	pair(pending(of("certificate", &guard.Certificate{}, onIngress, "auth-tls-secret: VALUE")), "ca", "other-ca", "", "")
	pair(pending(of("neighbour-certificate", &guard.Certificate{}, onNeighbour, "auth-tls-secret: VALUE")), "ca",
		"other-ca", "", "")

	either := slices.Concat(basic, []string{"satisfy: any", ranges})
	pair(pending(of("either-password", &guard.AnyOf{}, onIngress, either...)), elsewhere, elsewhere, right, wrong)
	pair(of("either-range", &guard.AnyOf{}, onIngress, either...), here, elsewhere, "", "")
	cases[len(cases)-1].isPending = true // the password may yet be right
	pair(of("both", &guard.Password{}, onIngress, append(basic, ranges)...), here, elsewhere, right, right)
	cases[len(cases)-2].isPending = true
	return cases
}

func (c *guardCase) host() string { return c.name + "." + homeHost }

// carriesTCP reports whether the case's API has a route for connections with the same guard.
func (c *guardCase) carriesTCP() bool { return c.api != onHTTPRoute || c.guard[0] != byAuthServer }

// manifests returns the case's routes, with or without its guard.
// One more, of an Ingress, asks the first as its auth-url.
func (c *guardCase) manifests(isGuarded bool, app, greeter string) string {
	keys, name := []string{"gateway/auth: none"}, "team/"+c.name
	if c.api == onNamespace {
		name = c.name + "/" + c.name
	}
	if isGuarded {
		keys = append(keys, c.guard...)
	}
	tcp, tcpHost, passes := name+"-tcp", c.name+".tcp.test", "ssl-passthrough: true"
	all := appAt(name+"-caller", app) + kit.NginxIngress(name+"-caller", c.name+".caller.test", "/",
		"auth-url: https://"+c.host()+"/", "gateway/portal: false")
	switch c.api {
	case onService:
		return all + appAt(name, app, append(keys, "host: "+c.host())...) +
			appAt(tcp, greeter, append(keys, "listener: tcp", "sni: "+tcpHost)...)
	case onIngress:
		return all + appAt(name, app) + kit.NginxIngress(name, c.host(), "/", keys...) +
			appAt(tcp, greeter) + kit.NginxIngress(tcp, tcpHost, "/", append(keys, passes)...)
	case onBackendService:
		return all + appAt(name, app, keys...) + kit.NginxIngress(name, c.host(), "/") +
			appAt(tcp, greeter, keys...) + kit.NginxIngress(tcp, tcpHost, "/", passes)
	case onNamespace:
		return all + kit.Namespace(c.name, keys[1:]...) + appAt(name, app) + kit.NginxIngress(name, c.host(), "/") +
			appAt(tcp, greeter) + kit.NginxIngress(tcp, tcpHost, "/", passes)
	case onNeighbour:
		for i, host := range []string{c.host(), tcpHost} {
			object := fmt.Sprint("other/", c.name, i)
			all += appAt(object, app) + kit.NginxIngress(object, host, "/theirs", append(keys, "gateway/portal: false")...)
		}
		return all + appAt(name, app) + kit.NginxIngress(name, c.host(), "/") +
			appAt(tcp, greeter) + kit.NginxIngress(tcp, tcpHost, "/", passes)
	}
	var filters []string
	if keys[len(keys)-1] == byAuthServer {
		keys, filters = keys[:1], keys[1:]
	}
	return all + appAt(name, app) + kit.HTTPRoute(name, c.host(), ruleTo("/", c.name, filters...), keys...) +
		appAt(tcp, greeter) + kit.Route("TLSRoute", tcp, "gateway/gateway", tcpHost, "{"+kit.To(c.name+"-tcp")+"}", keys...)
}

func TestEveryKindOfGuardHasACase(t *testing.T) {
	t.Parallel()
	covered := map[string]bool{}
	for _, c := range guardCases() {
		covered[strings.TrimPrefix(fmt.Sprintf("%T", c.kind), "*guard.")] = true
	}
	var kinds []string
	judge := regexp.MustCompile(`(?m)^func \(\w* ?\*?(\w+)\) (?:Judge\(|Admits\(s \*session)`)
	for _, path := range kit.Must(filepath.Glob("../../internal/auth/guard/*.go")) {
		for _, found := range judge.FindAllStringSubmatch(kit.ReadFile(path), -1) {
			kinds = append(kinds, found[1])
			kit.Equal(t, "guard."+found[1]+" has a case in guardCases", covered[found[1]], true)
		}
	}
	kit.Contains(t, strings.Join(kinds, " "), "Addresses", "Password", "StepUp")
}

// An agreement is a gateway with the routes of all cases.
type agreement struct {
	*stack
	tcp    string // the address of the named listener
	flags  []string
	client *kit.Certificate
	cookie string
	// all returns the manifests.
	all func(isGuarded bool) string
	// only returns those of one case.
	only func(c guardCase) string
}

func startAgreement(t *testing.T, cases []guardCase) *agreement {
	ca := kit.NewCA("clients", nil)
	a := &agreement{stack: newStack(t), client: ca.IssueClient("ann")}
	app, greeter := backend(t, kit.Echo("app")), rawBackend(t, kit.Greeter("greeted"))
	common := kit.GatewayClass +
		kit.SharedGateway(kit.Listener("https", "HTTPS", "443"), kit.Listener("tcp", "TLS", "81", passingThrough)) +
		appAt("team/judge", backend(t, &authServer{})) + kit.Secret("team/users", "auth", annsLine)
	for _, namespace := range []string{"team", "other"} {
		common += kit.Secret(namespace+"/ca", "ca.crt", ca.PEM) +
			kit.Secret(namespace+"/other-ca", "ca.crt", kit.NewCA("x", nil).PEM)
	}
	a.only = func(c guardCase) string { return common + c.manifests(true, app, greeter) }
	a.all = func(isGuarded bool) string {
		all := common
		for _, c := range cases {
			all += c.manifests(isGuarded, app, greeter)
		}
		return all
	}
	a.home, a.tcp = strings.Replace(a.home, "http:", "https:", 1), a.reserve()
	a.flags = slices.Concat(asNginx, []string{oneTeam, "--gateway-api", "--listener", "tcp=tcp://" + a.tcp})
	a.start(a.all(false), slices.Concat(a.flags, kit.Issue("file", homeHost, "*."+homeHost).Flags(t.TempDir()),
		[]string{"--listen", a.reserve(), "--tls-listen", a.address, "--cookie-domain", homeHost},
		[]string{"--keep-claims", "preferred_username"})...)
	admin := account("admin", "ops", "staff")
	admin.Claims["acr"] = "mfa"
	a.idp.SetAccounts(admin)
	a.cookie = a.signedIn("admin").Cookies(a.home)
	return a
}

// visitor has a certificate, and headersOf signs it in.
func (a *agreement) visitor() *kit.Browser {
	b := a.through(a.browser())
	b.TLS().InsecureSkipVerify, b.TLS().Certificates = true, []tls.Certificate{a.client.Pair}
	return b
}

func (a *agreement) headersOf(c guardCase) []string { return append(slices.Clip(c.headers), a.cookie) }

func (a *agreement) explain(c guardCase) string {
	var command inspect.Explain
	manifests := kit.WriteFile(a.t.TempDir(), "routes.yaml", a.only(c))
	args := append(slices.Clip(a.flags), a.on(c.host()), "--url", a.home, "--manifests", manifests, "-o", "json",
		"--user", "admin", "--group", "ops", "--acr", "mfa", "--claim", "preferred_username=admin", "--header", c.headers[0],
		"--from", "127.0.0.1")
	parsed := kit.Must(kit.Must(kong.New(&command)).Parse(args))
	var printed bytes.Buffer
	var explanation inspect.Explanation
	kit.Check(command.Run(a.t.Context(), parsed, &printed))
	kit.Check(json.Unmarshal(printed.Bytes(), &explanation))
	return explanation.Verdict
}

func (a *agreement) connects(c guardCase) bool {
	address := a.address
	if c.api == onService || c.api == onHTTPRoute {
		address = a.tcp
	}
	return strings.HasPrefix(kit.Converse(a.t, address, string(kit.ClientHello(c.name+".tcp.test"))), "greeted")
}

func TestEveryEntryPointAgreesOnEveryGuard(t *testing.T) {
	t.Parallel()
	cases := guardCases()
	a := startAgreement(t, cases)
	earlier := map[string]*websocket.Conn{}
	for _, c := range cases {
		earlier[c.name] = a.visitor().Socket(a.on(c.host())+"/ws", a.headersOf(c)...)
		kit.Equal(t, c.name+": TCP, with no guard", a.connects(c), true)
	}
	const sentinel = "sentinel.example"
	sentinelRoute := public(t, "team/sentinel", "host: "+sentinel)
	a.settle(a.all(true) + sentinelRoute)

	fromHere := []string{"X-Forwarded-For: 127.0.0.1"}
	staying := map[string]*websocket.Conn{}
	for _, c := range cases {
		address, headers, isKnown := a.on(c.host())+"/", a.headersOf(c), !c.isPending
		agrees := func(who string, got, want bool) {
			t.Helper()
			kit.Equal(t, c.name+": "+who+" admits", got, want)
		}
		agrees("the proxy", a.visitor().Get(address, headers...).Status == http.StatusOK, c.admits)

		checks := []string{"/"}
		switch c.api {
		case onService, onBackendService:
			checks = append(checks, "/service/team/"+c.name)
		case onNamespace:
			checks = append(checks, "/service/"+c.name+"/"+c.name)
		}
		for _, path := range checks {
			reply := a.check(path, slices.Concat(forwarded(http.MethodGet, address), headers, fromHere)...)
			agrees("the check "+path, reply.Status == http.StatusOK, c.admits && isKnown)
			kit.Equal(t, c.name+": the check does not know", strings.Contains(reply.Body, "cannot be checked here"), !isKnown)
		}

		verdict := map[bool]string{true: "allow", false: "deny"}[c.admits]
		_, canStepUp := c.kind.(*guard.StepUp)
		if canStepUp && !c.admits {
			verdict = "sign-in"
		}
		kit.Equal(t, c.name+": explain", a.explain(c), map[bool]string{true: verdict, false: "unknown"}[isKnown])

		cards := kit.Cards(a.visitor().Visit(a.home+"/_oauth/apps", headers...).Want(http.StatusOK).Body)
		agrees("the portal", strings.Contains(cards, "//"+c.host()), c.admits || !isKnown || canStepUp) // the app will ask

		// No one is signed in to a subrequest or a connection, and a connection shows only its address.
		called := a.visitor().Get(a.on(c.name+".caller.test"), c.headers...).Status == http.StatusOK
		_, isOnCaller := c.kind.(guard.OnCaller)
		agrees("a subrequest", called, c.admits && isKnown && c.kind != nil && !isOnCaller)
		if _, isOnAddresses := c.kind.(*guard.Addresses); c.carriesTCP() {
			agrees("TCP", a.connects(c), c.admits && isOnAddresses)
		}

		// A stream still has its headers, but has shown no certificate, and is not asked for a password.
		_, isDeny := c.kind.(*guard.Deny)
		_, isExcepted := c.kind.(*guard.Excepted)
		if c.admits && (isKnown || isDeny || isExcepted) {
			staying[c.name+", from before"] = earlier[c.name]
		} else {
			kit.AwaitClose(t, earlier[c.name])
		}
		if c.admits {
			staying[c.name] = a.visitor().Socket(address+"ws", headers...)
		}
	}

	// Those that were admitted outlast two more rounds of checks, each of which closes another socket.
	for range 2 {
		a.settle(a.all(true) + sentinelRoute)
		socket := a.visitor().Socket(a.on(sentinel) + "/ws")
		a.settle(a.all(true))
		kit.AwaitClose(t, socket)
	}
	for name, socket := range staying {
		kit.Equal(t, name+": an admitted socket", kit.Ping(socket), nil)
	}
}
