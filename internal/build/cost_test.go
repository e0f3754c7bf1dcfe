package build

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/watch/manifest"
	"github.com/gateway/gateway/test/kit"
)

// These tests count the whole process's memory, so none of them is parallel.

// A cost is what a build took, in kB.
type cost struct{ allocated, kept int }

func (p *loggedPipeline) costOf(files ...*manifest.File) cost {
	kit.Check(p.Sources.SetFiles(files))
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	p.Build()
	runtime.GC()
	runtime.ReadMemStats(&after)
	runtime.KeepAlive(files)
	return cost{int(after.TotalAlloc-before.TotalAlloc) / 1000, (int(after.HeapAlloc) - int(before.HeapAlloc)) / 1000}
}

func (p *loggedPipeline) problems() string { return fmt.Sprint(p.Live.Table().Problems()) }

type costCase struct {
	name, manifests string
	urls, states    string
	problem         string // empty for none
}

// run has a public route for every host, which would serve whatever the object fails to close.
func (c costCase) run(t *testing.T) {
	t.Run(c.name, func(t *testing.T) {
		const maxKept, maxAllocated = 30_000, 250_000
		root := kit.Service("root", "host: *.test", "auth: none", "share-with: *") + kit.Service("it") + kit.Service("app")
		p := newLoggedPipeline(true)
		got := p.costOf(parseObjects(root + kit.GatewayClass + c.manifests))
		t.Logf("%+v", got)
		kit.Between(t, "kB kept", got.kept, -maxKept, maxKept)
		kit.Between(t, "kB allocated", got.allocated, 0, maxAllocated)
		kit.Equal(t, "states", p.states(strings.Fields(c.urls)...), c.states)
		if c.problem == "" {
			kit.Equal(t, "problems", p.problems(), "[]")
		}
		kit.Contains(t, p.problems(), c.problem)
		kit.Omits(t, p.log.String(), "panic")
	})
}

func sharedGateway() string {
	return kit.SharedGateway(kit.Listener("http", "HTTP", "80"), kit.Listener("https", "HTTPS", "443"))
}

func routeOfExpressions(n int, expression string) string {
	match := "{path: {type: RegularExpression, value: '" + expression + "'}}"
	rule := "{matches: [" + kit.Repeat(n, match, ", ") + "], " + kit.To("it") + "}"
	return sharedGateway() + kit.HTTPRoute("it", "h0.test", rule)
}

func TestLargeValuesAreSharedAndServed(t *testing.T) {
	const signIn = "gateway/auth: required"
	secret := kit.Secret("ca", "ca.crt", kit.Bundle(300_000), "auth", kit.Htpasswd(5000))
	ranges := "whitelist-source-range: " + kit.Networks(14_000)
	basic := []string{"auth-type: basic", "auth-secret: ca", signIn}
	snippet := "server-snippet: " + kit.Repeat(20, `if ($http_x ~ "^#[a-z]{900}") { return 403; }`, "\n")
	policy := kit.OfGatewayAPI("BackendTLSPolicy", "it", "targetRefs: [{group: '', kind: Service, name: it}], "+
		"validation: {hostname: it.test, "+
		"caCertificateRefs: [{group: '', kind: Secret, name: ca}, {group: '', kind: ConfigMap, name: b}]}")
	for _, c := range []costCase{
		{name: "Unicode classes in an Ingress", urls: "h0.test/99/é", states: "served",
			manifests: kit.NginxIngress("it", "h0.test", kit.Repeat(100, `/#/[\pL\pN_-]{1,255}$`, " "),
				"use-regex: true", signIn)},
		{name: "Unicode classes in an HTTPRoute", urls: "h0.test/14" + strings.Repeat("é", 900), states: "served",
			manifests: routeOfExpressions(15, `/#\pL{900}`)},
		{name: "as many usual expressions as paths", urls: "h0.test/some-app-999/x", states: "served",
			manifests: kit.NginxIngress("it", "h0.test", kit.Repeat(1000, "/some-app-#(/|$)(.*)", " "),
				"rewrite-target: /$2", signIn)},
		{name: "hosts times ranges", urls: "h999.test/", states: "served",
			manifests: secret + kit.IngressOfHosts("it", 1000, "", append(basic, ranges, "satisfy: any")...)},
		{name: "hosts times a bundle", urls: "h999.test/", states: "served",
			manifests: secret + kit.IngressOfHosts("it", 1000, "", "auth-tls-secret: ca", "proxy-ssl-secret: ca",
				"backend-protocol: HTTPS", signIn)},
		{name: "Ingresses times a Secret", urls: "h299.test/p299", states: "served",
			manifests: secret + kit.Ingresses(300, "default", "h#.test", append(basic, "auth-tls-secret: ca")...)},
		{name: "Ingresses times their Service's rules", urls: "h299.test/p299", states: "served",
			manifests: kit.Service("big/app", "allow-cidrs: "+kit.Networks(14_000)) +
				kit.Ingresses(300, "big", "h#.test", signIn)},
		{name: "Ingresses times a neighbour's snippet", urls: "h0.test/p299", states: "served",
			manifests: kit.NginxIngress("it", "h0.test", "/", snippet) + kit.Ingresses(300, "default", "h0.test", signIn)},
		{name: "HTTPRoutes times two bundles", urls: "h299.test/", states: "served",
			manifests: sharedGateway() + secret + kit.ConfigMap("b", "ca.crt", kit.CA().PEM) + policy +
				kit.Repeat(300, kit.HTTPRoute("r#", "h#.test", kit.Rule("/", "it")), "")},
	} {
		c.run(t)
	}
}

func TestAnObjectPastALimitIsClosedCheaply(t *testing.T) {
	const signIn = "gateway/auth: required"
	gateways := kit.Repeat(8, kit.Gateway("g#", kit.Repeat(64, kit.Listener("l#", "HTTP", "10#"), ", ")), "")
	everywhere := kit.OfGatewayAPI("HTTPRoute", "it", "parentRefs: [{namespace: gateway, name: gateway}, "+
		kit.Repeat(8, "{name: g#}", ", ")+"], hostnames: ["+kit.Repeat(16, "h#.test", ", ")+"], rules: ["+
		kit.Repeat(16, kit.Rule("/#", "it"), ", ")+"]")
	for _, c := range []costCase{
		{name: "hosts with no path", urls: "h0.test/ h9999.test/ other.test/", states: "closed closed public",
			manifests: kit.IngressOfSpec("it", "rules: ["+kit.Repeat(10_000, "{host: h#.test}", ", ")+"]"),
			problem:   "more than 1000 hosts; split it"},
		{name: "expressions of an Ingress", urls: "h0.test/199/x other.test/", states: "closed public",
			manifests: kit.NginxIngress("it", "h0.test", kit.Repeat(200, "/#/.{1000}", " "), "use-regex: true", signIn),
			problem:   "too large together, past the limit of 12 MiB"},
		{name: "expressions that are slow to parse", urls: "h0.test/99/x", states: "closed",
			manifests: kit.NginxIngress("it", "h0.test", kit.Repeat(100, "/#/"+strings.Repeat(`[B-\x{1E942}]`, 70), " "),
				"use-regex: true", signIn),
			problem: "too large together"},
		{name: "paths times a snippet", urls: "h0.test/ h999.test/ other.test/", states: "closed closed public",
			manifests: kit.IngressOfHosts("it", 1000, "",
				"configuration-snippet: more_set_headers "+kit.Repeat(1500, "a#:b", " ")+";"),
			problem: "Ingress default/it"},
		{name: "paths times aliases", urls: "h0.test/999 a19.test/999", states: "closed closed",
			manifests: kit.NginxIngress("it", "h0.test", kit.Repeat(1000, "/#", " "),
				"server-alias: "+kit.Repeat(20, "a#.test", ",")),
			problem: "hosts times its paths would take more than the limit of 12 MiB; split it"},
		{name: "routes times their defaults", urls: "h0.test/r499 h0.test/other", states: "closed public",
			manifests: kit.Service("many", append(strings.Split(kit.Repeat(500, "prefix.r#: /r#", "\n"), "\n"),
				"host: h0.test", "allow-cidrs: "+kit.Networks(14_000))...) + kit.Service("beside", "host: h0.test", "auth: none"),
			problem: "would take more than the limit of 12 MiB; split it"},
		{name: "routes times hosts", urls: "h0.test/r499 h999.test/r0", states: "closed closed",
			manifests: kit.Service("many", append(strings.Split(kit.Repeat(500, "prefix.r#: /r#", "\n"), "\n"),
				"host: "+kit.Repeat(1000, "h#.test", ","))...),
			problem: "hosts times its paths"},
		{name: "parents times listeners times hosts times rules", urls: "h15.test/15 other.test/", states: "closed public",
			manifests: sharedGateway() + gateways + everywhere, problem: "split it"},
		{name: "guards of other namespaces", urls: "h0.test/p32 h0.test/p33", states: "served closed",
			manifests: kit.Repeat(34, kit.Service("n#/app"), "") +
				strings.NewReplacer("namespace: n32,", "namespace: y,", "namespace: n33,", "namespace: z,").Replace(
					kit.Ingresses(34, "n#", "h0.test", "server-snippet: deny 10.0.0.1;", signIn)) +
				kit.Service("y/app") + kit.Service("z/app"),
			problem: "more than 32 other namespaces"},
	} {
		c.run(t)
	}
}

func TestNestedPrefixesAreSettledOnceEach(t *testing.T) {
	var paths []string
	for depth := range 200 {
		paths = append(paths, strings.Repeat("/a", depth+1))
	}
	p := newLoggedPipeline(false)
	got := p.costOf(parseObjects(kit.Service("it", "prefix: "+strings.Join(paths, ","))))
	kit.Between(t, "kB allocated", got.allocated, 0, 20_000)
	kit.Equal(t, "state", p.states("a.test/a/a"), "served")
}

// countIngresses counts those that are translated.
func countIngresses(t *testing.T) *int {
	count, sound := new(0), translators[routes.KindIngress]
	t.Cleanup(func() { translators[routes.KindIngress] = sound })
	translators[routes.KindIngress] = func(l *lookups, name routes.Object) *routes.Declaration {
		*count++
		return sound(l, name)
	}
	return count
}

func TestIngressesOnOneHostCostAboutAsMuchAsOnSeparateOnes(t *testing.T) {
	const n, rewrite = 300, "rewrite-target: /"
	translated := countIngresses(t)
	for _, namespace := range []string{"n0", "n#"} {
		services := kit.Repeat(n, kit.Service("n#/app"), "")
		apart := newLoggedPipeline(true).costOf(parseObjects(services + kit.Ingresses(n, namespace, "h#.test", rewrite)))
		p, crowd := newLoggedPipeline(true), parseObjects(services+kit.Ingresses(n, namespace, "h.test", rewrite))
		kit.Between(t, "kB allocated on one host", p.costOf(crowd).allocated, 0, 3*apart.allocated)

		*translated = 0
		p.costOf(crowd, parseObjects(kit.Service("z/it")+kit.NginxIngress("z/it", "h.test", "/new", rewrite)))
		kit.Between(t, "translations, for a newcomer that has no TLS of its own", *translated, 1, 2)
		*translated = 0
		p.costOf(crowd, parseObjects(kit.NginxIngress("n0/later", "h.test", "/later", rewrite)))
		kit.Equal(t, "translations, as it goes and another comes", *translated, 2)
	}
}

func TestAnEditOfASharedSecretReachesEachIngress(t *testing.T) {
	ingresses := kit.Service("app") + kit.Ingresses(2, "default", "h#.test", "auth-type: basic", "auth-secret: users")
	running := newReplica(true)
	for _, users := range []string{kit.Htpasswd(500), kit.Htpasswd(1), "", kit.Htpasswd(501)} {
		running.readAsIfFresh(t, ingresses+kit.Secret("users", "auth", users))
	}
}

func TestAnEndpointSliceHasOnlySoManyAddresses(t *testing.T) {
	ports := kit.Repeat(101, "{name: p#, port: 1#}", ", ")
	slice := "---\n{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv6, " +
		"metadata: {name: wide, labels: {kubernetes.io/service-name: it}}, " +
		"ports: [" + ports + "], endpoints: [" + kit.Repeat(1000, "{addresses: ['fd00::#']}", ", ") + "]}\n"
	service := strings.Replace(kit.Service("it", "prefix.a: /a", "port.a: p99", "prefix.b: /b", "port.b: p100"),
		"{name: http, port: 80}", ports, 1)
	p := newLoggedPipeline(false)
	p.apply(service + slice)
	kit.Equal(t, "within the limit", p.Live.EndpointCount(p.match("", "a.test", "/a").Route), 1000)
	kit.Equal(t, "past it", p.Live.EndpointCount(p.match("", "a.test", "/b").Route), 0)
	kit.Contains(t, p.log.String(), "EndpointSlice default/wide", "limit of 100000", "split it")
}

func TestValuesThatEachNeighbourWouldCopyAreBounded(t *testing.T) {
	const signIn = "gateway/auth: required"
	withSnippet := func(answers int) string {
		return kit.NginxIngress("app", "h0.test", "/app", signIn) + kit.NginxIngress("it", "h0.test", "/it", signIn,
			"server-snippet: "+kit.Repeat(answers, "rewrite ^/old#$ /new permanent;", "\n"))
	}
	withHeader := func(bytes int) string {
		return kit.ConfigMap("headers", "X-Long", strings.Repeat("x", bytes)) +
			kit.NginxIngress("it", "h0.test", "/it", "custom-headers: headers", signIn)
	}
	withNames := func(names int) string {
		return kit.Issue("many", strings.Fields(kit.Repeat(names, "h#.test", " "))...).Secret("default", "many") +
			kit.IngressOfHosts("it", 1, "tls: [{secretName: many}], ", signIn)
	}
	for _, c := range []costCase{
		{name: "a server snippet", manifests: withSnippet(100), urls: "h0.test/app", states: "served"},
		{name: "a long one", manifests: withSnippet(101), urls: "h0.test/app", states: "closed",
			problem: "more than 100 answers and headers"},
		{name: "headers", manifests: withHeader(30_000), urls: "h0.test/it", states: "served"},
		{name: "long ones", manifests: withHeader(33_000), urls: "h0.test/it", states: "closed", problem: "32 KiB together"},
		{name: "a certificate", manifests: withNames(1000), urls: "h0.test/", states: "served"},
		{name: "a wide one", manifests: withNames(1001), urls: "h0.test/", states: "served", problem: "limit of 1000 names"},
	} {
		c.run(t)
	}
}
