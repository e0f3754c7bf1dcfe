package integration

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/gateway/gateway/internal/cli/devidp"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/test/kit"
)

func TestAFloorHoldsForEveryRouteBelowIt(t *testing.T) {
	t.Parallel()
	http80 := kit.Listener("http", "HTTP", "80")
	routes := onEachAPI(t, "auth: none") + public(t, "free/app", "host: free.test")
	s := start(t, sharedGateway+routes, "--gateway-api")
	admin, viewer := s.signedIn("admin").Cookies(s.home), s.signedIn("viewer").Cookies(s.home)

	for floor, tt := range map[string]struct{ manifests, below string }{
		"Namespace default": {sharedGateway + kit.Namespace("default", "allow-groups: ops"),
			"/service /ingress /httproute"},
		"IngressClass gateway":    {sharedGateway + kit.IngressClass("allow-groups: ops"), "/ingress"},
		"Gateway gateway/gateway": {kit.GatewayClass + kit.FlooredGateway(http80, "allow-groups: ops"), "/httproute"},
	} {
		s.settle(sharedGateway + routes)
		socket := s.browser().Socket(s.home+strings.Fields(tt.below)[0]+"/ws", viewer)
		s.settle(tt.manifests + routes)
		kit.AwaitClose(t, socket)
		for _, path := range eachAPI {
			for _, ask := range withProxy() {
				get := func(headers ...string) kit.Reply {
					return ask(s.browser(), s.checks, http.MethodGet, s.home+path, append(headers, kit.Fetch...)...)
				}
				get(admin).Want(http.StatusOK)
				if strings.Contains(tt.below, path) {
					get().Want(http.StatusUnauthorized)
					get(viewer).Want(http.StatusForbidden, floor)
				} else {
					get().Want(http.StatusOK)
				}
			}
		}
		s.get("free.test/").Want(http.StatusOK)
		kit.Contains(t, s.problems(), `"source": "`+floor+`"`)
		s.log.Await(t, `floor="`+floor+`"`)

		s.settle(strings.Replace(tt.manifests, "gateway/allow-groups", "gateway/allow-grups", 1) + routes)
		s.browser().Get(s.home+strings.Fields(tt.below)[0], admin).Want(http.StatusServiceUnavailable, floor, "allow-grups")
	}
}

func TestAFloorHasOnlyTheGuardsThatItWrites(t *testing.T) {
	t.Parallel()
	const ui = "https://ui.test"
	routes := public(t, "open", "prefix: /open") +
		app(t, "api", "prefix: /api", "allow-providers: oidc, partner", "allow-machines: oidc:job",
			"allow-origins: "+ui, "audiences: own")
	s := startWithPartner(t, routes+kit.Namespace("default", "allow-cidrs: "+here), "--allow-machines", "oidc:job")
	s.browser().Get(s.home + "/open").Want(http.StatusOK)
	s.settle(routes + kit.Namespace("default", "allow-cidrs: "+elsewhere))
	s.browser().Get(s.home + "/open").Want(http.StatusForbidden)
	broken := public(t, "broken", "prefix: /broken", "timeout: soon")
	for floor, status := range map[string]int{"allow-cidrs: " + here: http.StatusServiceUnavailable,
		"allow-groups: ops": http.StatusSeeOther} {
		s.settle(broken + kit.Namespace("default", floor))
		s.browser().Get(s.home + "/broken").Want(status)
	}

	s.settle(routes + kit.Namespace("default", "deny-users: viewer"))
	job := bearer(s.idp.Sign(devidp.Claims{"sub": "job", "aud": "own"}))
	s.browser().Get(s.home+"/api", job).Want(http.StatusOK)
	s.at("partner", "admin").Get(s.home + "/api").Want(http.StatusOK)
	s.at("oidc", "viewer").Get(s.home + "/api").Want(http.StatusForbidden)
	admin := s.at("oidc", "admin")
	admin.Do(http.MethodPut, s.home+"/api", nil, "Origin: "+ui).Want(http.StatusOK)
	admin.Do(http.MethodPut, s.home+"/open", nil, "Origin: "+ui).Want(http.StatusForbidden)
	preflight := s.browser().Do(http.MethodOptions, s.home+"/api", nil, "Origin: "+ui,
		"Access-Control-Request-Method: PUT")
	kit.Equal(t, "who may follow the preflight",
		preflight.Want(http.StatusNoContent).Header.Get("Access-Control-Allow-Origin"), ui)

	s.settle(routes + public(t, "health", "prefix: /open/strip", "strip-prefix: true") +
		kit.Namespace("default", "allow-groups: ops", "public-paths: /open"))
	s.browser().Get(s.home + "/open/page").Want(http.StatusOK)
	s.browser().Get(s.home+"/open/strip/admin", kit.Fetch...).Want(http.StatusUnauthorized)

	s.settle(routes + kit.Namespace("default", "max-auth-age: 1h"))
	admin.Get(s.home + "/api").Want(http.StatusOK)
	s.browser().Get(s.home+"/api", job).Want(http.StatusForbidden, "Namespace default")
}

func TestAFloorHoldsForARouteThatReachesIntoItsNamespace(t *testing.T) {
	t.Parallel()
	grant := kit.OfGatewayAPI("ReferenceGrant", "finance/grant",
		"from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: default}], to: [{group: '', kind: Service}]")
	ledger := "{namespace: finance, name: ledger, port: 80}"
	rule := func(path, rest string) string { return "{matches: [{path: {value: " + path + "}}], " + rest + "}" }
	routes := sharedGateway + grant + app(t, "finance/ledger") + app(t, "own") +
		kit.HTTPRoute("reach", homeHost, strings.Join([]string{
			rule("/direct", "backendRefs: ["+ledger+"]"),
			rule("/split", "backendRefs: [{name: own, port: 80}, "+ledger+"]"),
			rule("/mirrored", kit.To("own")+", filters: [{type: RequestMirror, requestMirror: {backendRef: "+ledger+"}}]"),
			rule("/own", kit.To("own")),
		}, ", "), "auth: none") +
		"---\n{apiVersion: v1, kind: Service, metadata: {name: alias, annotations: " +
		kit.Annotations("prefix: /alias", "auth: none", "maintenance: Later") +
		"}, spec: {type: ExternalName, externalName: ledger.finance.svc.cluster.local, ports: [{port: 80}]}}\n"
	s := start(t, routes, "--gateway-api", "--allow-external-name")
	s.browser().Get(s.home + "/direct").Want(http.StatusOK)
	s.browser().Get(s.home+"/alias").Want(http.StatusServiceUnavailable, "Later")

	s.settle(routes + kit.Namespace("finance", "allow-groups: ops"))
	admin, viewer := s.signedIn("admin"), s.signedIn("viewer")
	for _, path := range []string{"/direct", "/split", "/mirrored", "/alias"} {
		viewer.Get(s.home+path).Want(http.StatusForbidden, "Namespace finance")
	}
	admin.Get(s.home+"/direct").Want(http.StatusOK, `"ledger"`)
	s.browser().Get(s.home + "/own").Want(http.StatusOK)
}

func TestOnlyASolverAndTheProvidersOwnRouteAreExempt(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	issuer := "http://localhost:" + kit.Port(s.address)
	floor := kit.Namespace("default", "allow-groups: ops")
	external := newIDP(t)
	providers := kit.WriteFile(t.TempDir(), "providers.yaml", providerEntry("external", external, "allow: {anyone: true}"))
	s.start(floor+solver(t, "default", "shop.test")+
		appAt("id", backend(t, devidp.New(issuer, account("admin", "ops"))), "host: localhost", "auth: none")+
		public(t, "beside", "host: localhost", "prefix: /beside")+
		public(t, "poser", "host: 127.0.0.1")+public(t, "app", "prefix: /app"),
		"--oidc-issuer="+issuer, "--oidc-client-id", devidp.ClientID, "--oidc-client-secret", devidp.ClientSecret,
		"--providers", providers)

	s.get("shop.test" + challenge + "default").Want(http.StatusOK)
	b := s.browser()
	b.Await(issuer+"/keys", http.StatusOK)
	kit.Equal(t, "the user", b.SignIn(s.home+"/_oauth/start?provider=oidc&rd=/app", "admin").Seen().User(), "admin")
	s.browser().Get(issuer+"/beside", kit.Fetch...).Want(http.StatusUnauthorized)

	s.browser().Visit(s.home + "/_oauth/start?provider=external").Want(http.StatusOK) // so it has been discovered
	for _, path := range []string{"/", "/.well-known/openid-configuration"} {
		for _, ask := range withProxy() {
			ask(s.browser(), s.checks, http.MethodGet, "http://"+s.address+path, kit.Fetch...).Want(http.StatusUnauthorized)
		}
	}
}

// laxValues are what a tenant would write, for each annotation that could let someone in.
var laxValues = map[string][]string{
	"auth": {"none", "optional", "required"}, "public-paths": {"/", "/x"}, "public-cidrs": {"0.0.0.0/0", here},
	"allow-cidrs": {"0.0.0.0/0"}, "allow-groups": {"staff", "partner:ops"}, "allow-users": {"viewer", "partner:admin"},
	"allow-email-domains": {"example.test"}, "allow-machines": {"*"}, "allow-providers": {"oidc, partner"},
	"read-only-groups": {"staff"}, "grants": {"viewer=2999-01-01T00:00:00Z", "partner:admin=2999-01-01T00:00:00Z"},
	"audiences": {"api", "other"}, "allow-origins": {"https://ui.test"}, "deny-users": {"admin"}, "deny-groups": {"x"},
	"deny-cidrs": {elsewhere}, "require-acr": {"pwd"}, "max-auth-age": {"9999h"}, "require-claims": {"sub=viewer"},
	"share-with": {"*"}, "enabled": {"true", "false"}, "class": {"gateway", "other"}, "strip-prefix": {"true"},
	"request-headers": {"X-Forwarded-Groups: ops",
		"X-A: 1"}, "identity-headers": {"X-Who=user"}, "forward-groups": {"ops"},
	"redirect": {"/x"}, "maintenance": {"tenant"}, "portal": {"true"}, "exact": {"/x"}, "prefix": {"/", "/x"},
}

var laxNginx = []string{
	"satisfy: any", "enable-global-auth: false", "allowlist-source-range: 0.0.0.0/0",
	"enable-cors: true", "use-regex: true",
	"auth-url: http://app.free.svc.cluster.local/", "default-backend: app", "custom-http-errors: 401,403,404",
	"configuration-snippet: return 200 tenant;", "server-snippet: allow all;", "app-root: /x", "rewrite-target: /",
	"permanent-redirect: https://tenant.test", "server-alias: alias.test", "canary: true",
}

func TestNoAnnotationOfATenantAdmitsSomeoneWhomTheFloorRefuses(t *testing.T) {
	t.Parallel()
	const objects = 40
	random := rand.New(rand.NewPCG(27, 1))
	pick := func(choices []string) string { return choices[random.IntN(len(choices))] }
	var reached kit.Log
	pod := backend(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintln(&reached, r.Header.Get("X-Caller"))
	}))
	base := sharedGateway + kit.Namespace("team", "allow-groups: ops") + appAt("team/app", pod) + public(t, "free/app")
	s := startWithPartner(t, base, slices.Concat(asNginx, []string{"--gateway-api", "--allow-machines", "oidc:job",
		"--cookie-domain", homeHost, "--keep-claims", "sub", "--log-level", "error"})...)
	outsiders := map[string][]string{
		"nobody": nil, "viewer": {s.at("oidc", "viewer").Cookies(s.home)}, "partner": {s.at("partner",
			"admin").Cookies(s.home)},
		"machine":   {bearer(s.idp.Sign(devidp.Claims{"sub": "job", "aud": []string{"api", "other"}}))},
		"preflight": {"Origin: https://ui.test", "Access-Control-Request-Method: PUT"},
	}
	admin := s.at("oidc", "admin").Cookies(s.home)

	keys := slices.Sorted(maps.Keys(laxValues))
	every := translate.Keys()
	for round := range 4 {
		manifests := base
		for i := range objects {
			name, host := fmt.Sprint("team/o", i), fmt.Sprint("o", i, ".", homeHost)
			key := every[(round*objects+i)%len(every)]
			own := []string{"gateway/" + key + ": " + pick(append(laxValues[key], "true", "1s", "none"))}
			if i%4 != 0 { // most such values close the route
				own = nil
			}
			for range 1 + random.IntN(2) {
				key := pick(keys)
				own = append(own, "gateway/"+key+": "+pick(laxValues[key]))
			}
			switch random.IntN(3) {
			case 0:
				manifests += appAt(name, pod, append(own, "host: "+host)...)
			case 1:
				manifests += appAt(name, pod) + kit.NginxIngress(name, host, "/", append(own, pick(laxNginx), pick(laxNginx))...)
			default:
				manifests += appAt(name, pod, own...) + kit.HTTPRoute(name, host, kit.Rule("/", name[len("team/"):]), "auth: none")
			}
		}
		s.settle(manifests)
		b := s.browser()
		for i := range objects {
			address := s.on(fmt.Sprint("o", i, ".", homeHost)) + "/x"
			b.Get(address, admin, "X-Caller: admin")
			for who, headers := range outsiders {
				method := map[bool]string{true: http.MethodOptions, false: http.MethodGet}[who == "preflight"]
				headers = append(slices.Clip(headers), "X-Caller: "+who)
				replies := []kit.Reply{
					b.Do(method, address, nil, headers...),
					dialects["traefik"](b, s.checks, method, address, headers...),
					dialects["traefik"](b, s.checks+fmt.Sprint("/service/team/o", i), method, address, headers...),
				}
				for _, reply := range replies {
					if reply.Status == http.StatusOK || strings.Contains(reply.Body+reply.Header.Get("Location"), "tenant") {
						t.Fatalf("round %d: %s gets %d %.200q at %s", round, who, reply.Status, reply.Body, address)
					}
				}
			}
		}
	}
	callers := strings.Fields(reached.String())
	kit.Between(t, "requests of the person whom the floor admits", len(callers), objects/2, 8*objects)
	kit.Equal(t, "who reached the pods", fmt.Sprint(slices.Compact(callers)), "[admin]")
}
