//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

func ingress(name, spec string, annotations ...string) string {
	return fmt.Sprintf("---\n{apiVersion: networking.k8s.io/v1, kind: Ingress, "+
		"metadata: {name: %s, annotations: %s}, spec: {%s}}\n",
		name, kit.Annotations(annotations...), spec)
}

func backend(service string) string { return "{service: {name: " + service + ", port: {number: 80}}}" }

// rule takes paths as "TYPE PATH SERVICE".
func rule(host string, paths ...string) string {
	for i, path := range paths {
		words := strings.Fields(path)
		paths[i] = fmt.Sprintf("{pathType: %s, path: %q, backend: %s}", words[0], words[1], backend(words[2]))
	}
	return fmt.Sprintf("{host: %q, http: {paths: [%s]}}", host, strings.Join(paths, ", "))
}

func rules(all ...string) string { return "rules: [" + strings.Join(all, ", ") + "]" }

const (
	ingressPath  = "/apis/networking.k8s.io/v1/namespaces/default/ingresses/"
	defaultClass = `---
{apiVersion: networking.k8s.io/v1, kind: IngressClass, spec: {controller: gateway.internal/gateway},
 metadata: {name: gateway, annotations: {ingressclass.kubernetes.io/is-default-class: "true"}}}
`
)

// TestIngressConformance restates the 30 cases of kubernetes-sigs/ingress-controller-conformance.
func TestIngressConformance(t *testing.T) {
	c := rig.NewCluster(t).WithControllers()
	c.Apply(defaultClass)
	g := serve(t, nil, "--kubeconfig", c.Kubeconfig, "--url", "https://apps.example.com",
		"--tls-listen", "127.0.0.1:443", "--ingress-auth", "none", "--publish-address", "127.0.0.1")
	b, cases := kit.NewBrowser(t), 0
	feature := func(name, spec string, services []string, check func()) {
		for _, service := range services {
			c.Pod(service, echo(t, service))
			c.Apply(rig.Service(service, service))
		}
		manifest := ingress(name, spec)
		c.Apply(manifest)
		g.Await(func() error {
			return cmp.Or(
				kit.Lacks(c.Get(ingressPath+name), `"ingress":[{"ip":"127.0.0.1"}]`),
				kit.Differ("has routes", g.Metric("gateway_routes") > 0, true),
			)
		})
		check()
		c.Delete(manifest)
		g.AwaitMetric("gateway_routes", 0)
	}
	// settled waits for a backend's first endpoint, and for no other reason.
	settled := func(method, address string) (reply kit.Reply) {
		kit.Eventually(t, func() error {
			reply = b.Follow(b.Do(method, address, nil))
			return kit.Differ(address+" has no endpoint", reply.Status == http.StatusServiceUnavailable, false)
		})
		return reply
	}
	expect := func(pairs ...string) {
		for _, pair := range pairs {
			cases++
			address, service, _ := strings.Cut(pair, " ")
			if reply := settled("GET", address); service == "404" {
				reply.Want(http.StatusNotFound)
			} else {
				kit.Equal(t, address, reply.Seen().Backend+" "+reply.Seen().Host, service+" "+strings.Split(address, "/")[2])
			}
		}
	}

	feature("default-backend", "defaultBackend: "+backend("echo-service"), []string{"echo-service"}, func() {
		for _, request := range []string{
			"GET my-host /",
			"GET my-host /sub-path",
			"POST some-host /",
			"PUT 127.0.0.1 /resource",
			"DELETE some-host /resource",
			"PATCH my-host /resource",
		} {
			cases++
			words := strings.Fields(request)
			reply := settled(words[0], "http://"+words[1]+words[2])
			seen := reply.Seen()
			parts := []string{
				seen.Method,
				seen.Host,
				seen.Target,
				seen.Backend,
				seen.Proto,
				reply.Proto,
				seen.Header.Get("User-Agent"),
			}
			kit.Equal(t, "request", strings.Join(parts, " "),
				request+" echo-service HTTP/1.1 HTTP/1.1 Go-http-client/1.1")
			for _, name := range []string{"Content-Length", "Content-Type", "Date", "Server"} {
				kit.Equal(t, name+" is set", reply.Header.Get(name) != "", true)
			}
		}
	})

	c.Apply(kit.Issue("foo", "foo.bar.com").Secret("default", "conformance-tls"))
	hostRules := rules(rule("*.foo.com", "Prefix / wildcard-foo-com"),
		strings.Replace(rule("foo.bar.com", "Prefix / foo-bar-com"), "number: 80", "name: http", 1))
	hostSpec := "tls: [{hosts: [foo.bar.com], secretName: conformance-tls}], " + hostRules
	feature("host-rules", hostSpec, []string{"wildcard-foo-com", "foo-bar-com"}, func() {
		g.AwaitMetric(`gateway_route_problems`, 0)
		kit.Eventually(t, func() error {
			return kit.Differ("certificate", kit.Served("127.0.0.1:443", "foo.bar.com"), "foo")
		})
		expect("https://foo.bar.com/ foo-bar-com", "http://foo.bar.com/ foo-bar-com", "http://bar.foo.com/ wildcard-foo-com",
			"http://baz.bar.foo.com/ 404", "http://foo.com/ 404", "http://subdomain.bar.com/ 404")
	})

	feature("path-rules", rules(rule("exact-path-rules", "Exact /foo foo-exact"),
		rule("prefix-path-rules", "Prefix /foo foo-prefix", "Prefix /aaa/bbb aaa-slash-bbb-prefix", "Prefix /aaa aaa-prefix"),
		rule("mixed-path-rules", "Prefix /foo foo-prefix", "Exact /foo foo-exact"),
		rule("trailing-slash-path-rules", "Prefix /aaa/bbb/ aaa-slash-bbb-slash-prefix", "Exact /foo/ foo-slash-exact")),
		[]string{
			"foo-exact", "foo-prefix", "aaa-slash-bbb-prefix", "aaa-prefix",
			"aaa-slash-bbb-slash-prefix", "foo-slash-exact",
		}, func() {
			const (
				exact  = "http://exact-path-rules"
				prefix = "http://prefix-path-rules"
				slash  = "http://trailing-slash-path-rules"
			)
			expect(exact+"/foo foo-exact", exact+"/foo/ 404", exact+"/FOO 404", exact+"/bar 404",
				prefix+"/foo foo-prefix", prefix+"/foo/ foo-prefix", prefix+"/foo/ foo-prefix",
				prefix+"/aaa/bbb aaa-slash-bbb-prefix", prefix+"/aaa/bbb/ccc aaa-slash-bbb-prefix",
				prefix+"/aaa/ccc aaa-prefix", prefix+"/FOO 404", prefix+"/aaaccc 404", "http://mixed-path-rules/foo foo-exact",
				slash+"/aaa/bbb aaa-slash-bbb-slash-prefix", slash+"/aaa/bbb/ aaa-slash-bbb-slash-prefix", slash+"/foo 404")
		})

	foreignSpec := "ingressClassName: some-invalid-class-name, " + rules(rule("foreign", "Prefix / echo-service"))
	c.Apply(ingress("foreign", foreignSpec) + rig.Service("many", "many"))
	for i := range 10 {
		c.Pod("many", echo(t, fmt.Sprint("pod-", i)))
	}
	feature("load-balancing", "defaultBackend: "+backend("many"), nil, func() {
		cases++
		kit.Eventually(t, func() error {
			pods := map[string]bool{}
			for range 100 {
				pods[settled("GET", "http://any-host/").Seen().Backend] = true
			}
			return kit.Differ("pods", len(pods), 10)
		})
	})
	cases++ // an Ingress made after it has had its address by now
	kit.Omits(t, c.Get(ingressPath+"foreign"), "127.0.0.1")
	kit.Equal(t, "cases", cases, 30)
}

func TestIngressStatusHasOneWriterAndNoIdleWrites(t *testing.T) {
	c := rig.NewCluster(t)
	c.Apply(app(t, "site") +
		"---\n{apiVersion: v1, kind: Service, metadata: {name: edge}, spec: {type: LoadBalancer, ports: [{port: 80}]}}\n" +
		ingress("first", rules(rule("first.test", "Prefix / site"))))
	for range 2 {
		serve(t, nil, "--kubeconfig", c.Kubeconfig, "--publish-service", "default/edge", "--listen", rig.PodIP()+":80")
	}
	await := func(name, address string) {
		kit.Eventually(t, func() error { return kit.Lacks(c.Get(ingressPath+name), address) })
	}
	publish := func(point string) {
		c.Call("PATCH", "/api/v1/namespaces/default/services/edge/status",
			`{"status": {"loadBalancer": {"ingress": [`+point+`]}}}`).Want(http.StatusOK)
	}
	publish(`{"ip": "192.0.2.1"}`)
	c.Apply(defaultClass) // adopts the Ingress that names no class
	await("first", "192.0.2.1")
	publish(`{"hostname": "lb.example.test"}`)
	await("first", "lb.example.test")
	c.Apply(kit.Service("site", "prefix: /site") + ingress("second", rules(rule("second.test", "Prefix / site"))))
	await("second", "lb.example.test")

	writes := 0.0
	for line := range strings.Lines(c.Get("/metrics")) {
		if strings.HasPrefix(line, "apiserver_request_total") &&
			kit.Lacks(line, `resource="ingresses"`, `subresource="status"`) == nil {
			var n float64
			kit.Must(fmt.Sscan(line[strings.LastIndex(line, " "):], &n))
			writes += n
		}
	}
	kit.Equal(t, "writes", writes, 3)
}

func TestIngressNginxAnnotationsAndTLSSecrets(t *testing.T) {
	const nginx = "nginx.ingress.kubernetes.io/"
	c := rig.NewCluster(t)
	on := func(host string) string { return rules(rule(host, "Prefix / site")) }
	secure := func(host string) string { return "tls: [{hosts: [" + host + "], secretName: shared}], " + on(host) }
	c.Apply(defaultClass + app(t, "site") + kit.Issue("unused").Secret("default", "unused") +
		ingress("limits", on("limits.test"), nginx+"proxy-read-timeout: 1", nginx+"proxy-body-size: 1k",
			nginx+"backend-protocol: GRPC", nginx+"limit-rate: 100") +
		ingress("office", on("office.test"), nginx+"whitelist-source-range: 192.0.2.0/24") +
		ingress("basic", on("basic.test"), nginx+"auth-type: basic") +
		ingress("strict", secure("strict.test")) + ingress("lax", secure("lax.test"), nginx+"ssl-redirect: false"))
	serve(t, nil, append(kit.Issue("default", "basic.test").Flags(t.TempDir()),
		"--kubeconfig", c.Kubeconfig, "--url", "https://apps.example.com",
		"--tls-listen", "127.0.0.1:443", "--ingress-auth", "none")...)
	b := kit.NewBrowser(t)
	kit.Equal(t, "protocol", b.Get("http://limits.test/").Seen().Proto, "HTTP/2.0")
	b.Get("http://limits.test/hang").Want(http.StatusGatewayTimeout)
	b.Do("PUT", "http://limits.test/", strings.NewReader(strings.Repeat("x", 1025))).Want(http.StatusRequestEntityTooLarge)
	b.Get("http://office.test/").Want(http.StatusForbidden)
	b.Visit("http://basic.test/").Want(http.StatusServiceUnavailable)
	b.Get("http://strict.test/").Want(http.StatusPermanentRedirect)
	b.Get("http://lax.test/").Want(http.StatusOK)
	awaitEvents(t, c,
		"Ingress default/limits SettingIgnored: "+nginx+"limit-rate",
		"Ingress default/basic RouteBroken: "+nginx+"auth-type",
		`secretName is "shared"`)

	for _, label := range []string{"issued", "renewed"} {
		c.Apply(kit.Issue(label, "strict.test", "lax.test").Secret("default", "shared"))
		kit.Eventually(t, func() error {
			return kit.Differ("certificate", kit.Served("127.0.0.1:443", "strict.test"), label)
		})
	}
	watches := func(scope string) string {
		return `apiserver_longrunning_requests{component="apiserver",group="",resource="secrets",scope="` +
			scope + `",subresource="",verb="WATCH",version="v1"} `
	}
	kit.Contains(t, c.Get("/metrics"), watches("resource")+"1")
	c.Delete(ingress("strict", "") + ingress("lax", ""))
	kit.Eventually(t, func() error { return kit.Lacks(c.Get("/metrics"), watches("resource")+"0") })
}

func TestNamingAnotherSecretNeverClosesARoute(t *testing.T) {
	c, ip := rig.NewCluster(t), rig.PodIP()
	certificate := kit.Issue("backend", "app.default.svc")
	kit.Serve(t, certificate.Secure(kit.Listen(t, ip+":8080")), kit.Echo("steady"))
	c.Apply(certificate.Secret("default", "ca-0") + certificate.Secret("default", "ca-1") +
		kit.Endpoints("app", ip+":8080") +
		kit.Service("app", "prefix: /steady", "auth: none", "backend-protocol: https", "backend-ca-secret: ca-0"))
	serve(t, nil, "--kubeconfig", c.Kubeconfig)
	b := kit.NewBrowser(t)
	underLoad(t, "Cookie: a=b", func() []string { return []string{"127.0.0.1:80"} }, func(func()) {
		for i := range 50 {
			c.Annotate("app",
				kit.Annotations(fmt.Sprint("backend-ca-secret: ca-", i%2), fmt.Sprint("exact: /", i), "prefix: /steady"))
			b.Await(fmt.Sprint(home, "/", i), http.StatusOK)
		}
	})
}
