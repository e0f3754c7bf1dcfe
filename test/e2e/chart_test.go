//go:build e2e

package e2e

import (
	"bufio"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// runPod runs a rendered chart's pod, and forwards ports 80 and 443 to it as kube-proxy would.
func runPod(t *testing.T, c *rig.Cluster, namespace, rendered string) *rig.Gateway {
	for _, port := range regexp.MustCompile(`port: (80|443), targetPort: (\d+)`).FindAllStringSubmatch(rendered, -1) {
		kit.ServeRaw(kit.Listen(t, "127.0.0.1:"+port[1]), forwardTo("127.0.0.1:"+port[2]))
	}
	return c.RunChart(t, namespace, rendered, "127.0.0.1")
}

func forwardTo(address string) func(net.Conn, *bufio.Reader) {
	return func(client net.Conn, from *bufio.Reader) {
		if server, err := net.Dial("tcp", address); err == nil {
			go func() { _, _ = from.WriteTo(server); _ = server.Close() }()
			_, _ = bufio.NewReader(server).WriteTo(client)
		}
	}
}

const restrictedNamespace = "---\n{apiVersion: v1, kind: Namespace, " +
	"metadata: {name: %s, labels: {pod-security.kubernetes.io/warn: restricted}}}\n"

// peers are the values that a port for checks and a ServiceMonitor require.
const peers = "networkPolicy.checksFrom[0].ipBlock.cidr=10.1.0.0/16," +
	"networkPolicy.metricsFrom[0].ipBlock.cidr=10.2.0.0/16"

func TestEachChartModeWorksWithItsOwnRights(t *testing.T) {
	const public = "https://apps.example.com"
	c, p := rig.NewCluster(t), rig.NewProvider(t, rig.ProviderOptions{Homes: []string{public, home}})
	c.Apply(rig.OpenKinds("monitoring.coreos.com", "v1", "ServiceMonitor") +
		rig.OpenKinds("traefik.io", "v1alpha1", "Middleware") +
		deployFile("network-policy.yaml"))
	install := func(t *testing.T, mode, values string) *rig.Gateway {
		rendered := rig.Run(t, rig.HelmTemplate("--namespace", mode, "--set",
			"mode="+mode+",oidc.issuer="+p.Issuer+",oidc.clientID=gateway,existingSecret=s,allow.groups={staff},"+
				"session.refresh=200ms,serviceMonitor.enabled=true,traefikMiddleware.enabled=true,"+peers+","+
				`hostNamespaces.apps\.example\.com={namespace,edge,forward-auth},`+values)...)
		c.Apply(fmt.Sprintf(restrictedNamespace, mode) + rendered +
			app(t, mode+"/site", "prefix: /"+mode) + kit.Service(mode+"/typo", "prefx: /typo"))
		g := runPod(t, c, mode, rendered)
		awaitEvents(t, c, mode+"/typo")
		checkClaimsRights(t, c, mode)
		return g
	}
	useSession := func(t *testing.T, g *rig.Gateway, address string) {
		b := kit.NewBrowser(t)
		kit.Equal(t, "user", b.SignIn(address, "viewer").Seen().User(), "viewer")
		g.Await(func() error {
			b.Get(address).Want(http.StatusOK)
			return kit.Differ("refreshed", g.Metric(`gateway_session_refreshes_total{result="ok"`) > 0, true)
		})
		b.Get(address[:strings.LastIndex(address, "/")] + "/_oauth/logout").Want(http.StatusSeeOther)
		g.AwaitMetric("gateway_sessions", 0)
	}
	obeysFloor := func(t *testing.T, namespace, address string) {
		c.Apply(kit.Namespace(namespace, "deny-users: viewer"))
		b := kit.NewBrowser(t)
		b.SignIn(address, "viewer")
		b.Await(address, http.StatusForbidden, "Namespace "+namespace)
		b.Get(address[:strings.LastIndex(address, "/")] + "/_oauth/logout").Want(http.StatusSeeOther)
		c.Apply(kit.Namespace(namespace))
	}

	for _, mode := range []string{"namespace", "edge"} {
		t.Run(mode, func(t *testing.T) {
			g := install(t, mode, "url="+public+",tls.secretName=tls,service.type=ClusterIP")
			useSession(t, g, public+"/"+mode)
			host := mode + ".test"
			secret := kit.Issue(mode, host).Secret(mode, "own")
			spec := "ingressClassName: gateway, tls: [{secretName: own}], " + rules(rule(host, "Prefix / site"))
			site := ingress("site", spec, "auth: none")
			c.Apply(secret + strings.Replace(site, "{name: site,", "{name: site, namespace: "+mode+",", 1))
			kit.NewBrowser(t).Await("https://"+host+"/", http.StatusOK)
			g.Await(func() error {
				return kit.Lacks(c.Get("/apis/networking.k8s.io/v1/namespaces/"+mode+"/ingresses/site"), `"ip":"10.96.`)
			})
			if mode == "edge" {
				checkMonitoring(t, c, g)
			}
			obeysFloor(t, mode, public+"/"+mode)
		})
	}
	t.Run("forward-auth", func(t *testing.T) {
		c.Apply(kit.Service("app"))
		kit.Serve(t, kit.Listen(t, rig.AppAddress), kit.Echo("app"))
		g := install(t, "forward-auth", "url="+home)
		rig.Start(t, rig.Traefik(t, "traefik", deployFile("forward-auth/traefik-file.yaml"))...).
			AwaitStatus(home+"/", http.StatusSeeOther)
		useSession(t, g, home+"/app")
		obeysFloor(t, "default", home+"/app") // the check is pinned to a Service there
	})
}

// checkClaimsRights holds that the gateway may keep its record of contested hosts, and change no other ConfigMap.
func checkClaimsRights(t *testing.T, c *rig.Cluster, namespace string) {
	may := func(verb, name string) bool {
		review := fmt.Sprintf(`{"spec": {"user": "system:serviceaccount:%s:gateway", "resourceAttributes":
			{"namespace": %[1]q, "resource": "configmaps", "verb": %q, "name": %q}}}`, namespace, verb, name)
		reply := c.Call("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review).Want(http.StatusCreated)
		return strings.Contains(reply.Body, `"allowed":true`)
	}
	kit.Equal(t, "it may create", may("create", ""), true)
	for _, verb := range []string{"get", "list", "watch", "update"} {
		kit.Equal(t, "it may "+verb+" its record", may(verb, "gateway-claims-gateway"), true)
		kit.Equal(t, "it may "+verb+" another", may(verb, "gateway-claims-other"), false)
	}
}

// checkMonitoring has a gateway export every kind of metric, and compares the dashboard and alerts.
func checkMonitoring(t *testing.T, c *rig.Cluster, g *rig.Gateway) {
	b := kit.NewBrowser(t)
	c.Apply(kit.Service("edge/down", "prefix: /down", "auth: none"))
	b.Await("https://apps.example.com/down", http.StatusServiceUnavailable, "not running")
	exported := b.Get(g.Admin + "/metrics").Body
	dashboard, alerts := deployFile("monitoring/dashboard.json"), deployFile("monitoring/alerts.yaml")
	for _, name := range regexp.MustCompile(`gateway_\w+`).FindAllString(dashboard+alerts, -1) {
		kit.Equal(t, name+" is exported", regexp.MustCompile(`(?m)^`+name+`[{ ]`).MatchString(exported), true)
	}
	var board struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	kit.Check(json.Unmarshal([]byte(dashboard), &board))
	queries := "groups:\n- name: dashboard\n  rules:\n"
	for i, panel := range board.Panels {
		for j, target := range panel.Targets {
			expr := strings.ReplaceAll(target.Expr, "$__rate_interval", "1m")
			queries += fmt.Sprintf("  - {record: panel_%d_%d, expr: %q}\n", i, j, expr)
		}
	}
	folder := t.TempDir()
	checked := rig.Run(t, "promtool", "check", "rules", rig.Path("deploy/monitoring/alerts.yaml"),
		kit.WriteFile(folder, "queries.yaml", queries))
	kit.Contains(t, checked, "SUCCESS")
	rig.Run(t, "sh", "-c", `promtool check metrics <"$0"`, kit.WriteFile(folder, "metrics", exported))
}

// chartWith returns the command that renders the plain manifests' values, with some more.
func chartWith(more string) []string {
	return rig.HelmTemplate("--values", rig.Path("deploy/manifests/values.yaml"), "--set", more)
}

func TestTheChartTakesWhatPlatformTeamsSet(t *testing.T) {
	usual := rig.Run(t, chartWith("replicas=2")...)
	kit.Contains(t, usual, "runAsNonRoot: true", "  replicas: 2")
	kit.Omits(t, usual, "runAsUser", "runAsGroup", "fsGroup")

	digest := "sha256:" + strings.Repeat("0", 64)
	rendered := rig.Run(t, append(chartWith("image.digest="+digest), "--namespace", "gateway", "--values",
		kit.WriteFile(t.TempDir(), "values.yaml", `
commonLabels: {team: edge, app.kubernetes.io/name: other}
podLabels: {tier: front}
affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
  {nodeSelectorTerms: [{matchExpressions: [{key: edge, operator: Exists}]}]}}}
serviceAccount: {name: ours, annotations: {role: front}}
autoscaling: {enabled: true, maxReplicas: 5}
podSecurityContext: {runAsUser: 1000}
securityContext: {readOnlyRootFilesystem: false}
service: {loadBalancerIP: 192.0.2.1, loadBalancerClass: example.com/lb,
  nodePorts: {https: 30443}, ipFamilyPolicy: PreferDualStack}
tls: {profile: modern, hsts: 8760h}
session: {sameSite: none}
oidc: {logoutURL: "https://id.example.com/out"}
hostNamespaces: {apps.example.com: [a, "team-*"], "*.example.com": [c], "*": ["*"]}
proxyProtocol: true
trustedProxies: [10.0.0.0/8]
trustedForwarders: [192.0.2.0/24]
trustedIdentityHeaders: [Remote-User]
networkPolicy: {metricsFrom: [{podSelector: {}}]}
publicNamespaces: [a, b]
gatewayAPI: {enabled: true}
serviceMonitor: {enabled: true, labels: {team: watchers}}
`))...)
	c := rig.NewCluster(t).WithGatewayAPI("standard")
	c.Apply(rig.OpenKinds("monitoring.coreos.com", "v1", "ServiceMonitor") +
		fmt.Sprintf(restrictedNamespace, "gateway") + rendered)
	for _, object := range rig.Objects(rendered) {
		if object.Kind != "CustomResourceDefinition" {
			kit.Contains(t, c.Get(object.Path()), `"team":"`, `"app.kubernetes.io/name":"gateway"`)
		}
	}
	const in = "/namespaces/gateway/"
	kit.Contains(t, c.Get("/apis/apps/v1"+in+"deployments/gateway"), `"team":"edge","tier":"front"`, `"key":"edge"`,
		`"serviceAccountName":"ours"`, `"runAsUser":1000,"runAsNonRoot":true`, `"readOnlyRootFilesystem":false`, "@"+digest)
	kit.Contains(t, c.Get("/api/v1"+in+"services/gateway"),
		`"nodePort":30443`, `"loadBalancerIP":"192.0.2.1"`, `"example.com/lb"`, `"PreferDualStack"`)
	kit.Contains(t, c.Get("/api/v1"+in+"serviceaccounts/ours"), `"role":"front"`)
	kit.Contains(t, c.Get("/apis/autoscaling/v2"+in+"horizontalpodautoscalers/gateway"), `"maxReplicas":5`)
	kit.Omits(t, rendered, "\n  replicas:")
	kit.Contains(t, rendered, "--host-namespaces=*=*", "--host-namespaces=apps.example.com=a,team-*",
		"--trusted-forwarders=192.0.2.0/24", "--trusted-identity-headers=Remote-User")
	c.RunChart(t, "gateway", rendered, rig.PodIP()).MayLackRights = true // its provider is not there
}

func TestChartNamesWhatIsMissingAndRendersAlike(t *testing.T) {
	kit.Contains(t, rig.Start(t, rig.HelmTemplate()...).Failure(),
		"url:", "oidc.issuer:", "oidc.clientID:", "existingSecret:", "allow.groups")
	for values, want := range map[string]string{
		"tls.secretName=":  "tls.external",
		"alow.anyone=true": "alow",
		"listeners[0].name=a,listeners[0].protocol=tcp,listeners[0].port=9090": "another containerPort",
		"listeners[0].name=A,listeners[0].protocol=tcp,listeners[0].port=2222": "small letters",
		"image.repository=registry.test:5000/gateway:v1":                       "image.tag",
		"image.digest=abc":                                       "write sha256:",
		"url=https://a.test/path":                                "with no path",
		"session.lifetime=7d":                                    "a week is 168h",
		"session.idle=30":                                        "write a duration",
		"mode=namespace,ingressClass.annotations.a=b":            "would be lost",
		"ingressClass.create=false,ingressClass.annotations.a=b": "would be lost",
		"session.refresh=5":                                      "write a duration",
		"machines.issuers={github}":                              "write NAME=URL",
		"service.nodePorts.web=30080":                            "the Service's ports are: http, https",
		"serviceAccount.create=false":                            "set serviceAccount.name",
		"mode=forward-auth,gatewayAPI.enabled=true":              "set mode to edge or namespace",
		"mode=forward-auth":                                      "networkPolicy.checksFrom:",
		"traefikMiddleware.enabled=true":                         "networkPolicy.checksFrom:",
		"serviceMonitor.enabled=true":                            "networkPolicy.metricsFrom:",
		"networkPolicy.trafficFrom[0].cidr=10.0.0.0/8":           "cidr",
		"class=Staff":                                            "small letters",
		"trustedForwarders={192.0.2.1}":                          "only for proxyProtocol",
		"trustedIdentityHeaders={Remote-User}":                   "needs trustedProxies",
	} {
		refusal := rig.Start(t, chartWith(values)...).Failure()
		kit.Contains(t, refusal, want)
		kit.Omits(t, refusal, "pattern")
	}
	kit.Contains(t, rig.Run(t, chartWith("session.refresh=0")...), "--session-refresh=0")
	kit.Contains(t, rig.Run(t, chartWith("tls.secretName=,tls.external=true")...), "port: 443, targetPort: 8080")
	values := []string{"--values", rig.Path("deploy/manifests/values.yaml")}
	rig.Run(t, append([]string{"helm", "lint", "--strict", rig.Path("deploy/chart")}, values...)...)
	if rig.Run(t, rig.Path("scripts/render-manifests")) != deployFile("manifests/gateway.yaml") {
		t.Error("deploy/manifests/gateway.yaml is not what the chart renders; run make manifests")
	}
	kit.Contains(t, rig.Run(t, "sh", "-c", `"$0" | "$1" check -`, rig.Path("scripts/render-manifests"), binary), "ok:")
}

func TestPlatformExampleFromAColdStart(t *testing.T) {
	const public, id = "https://platform.example.com", "0123456789abcdef0123456789abcdef"
	c := rig.NewCluster(t).WithControllers()
	rendered := rig.Run(t, rig.HelmTemplate("--namespace", "default",
		"--values", rig.Path("deploy/examples/platform/values.yaml"),
		"--set", `oidc.caConfigMap=ca,hostNamespaces.platform\.example\.com={default}`)...)
	c.Apply(rendered)
	g := runPod(t, c, "default", rendered)
	b := kit.NewBrowser(t)
	b.Get(public+"/hub").Want(http.StatusServiceUnavailable, "provider")

	p := rig.NewProvider(t, rig.ProviderOptions{Issuer: public + "/auth/realms/nebari", Homes: []string{public}})
	pod := func(app string, port int) net.Listener {
		ip := rig.PodIP()
		c.Pod(app, ip)
		return kit.Listen(t, fmt.Sprint(ip, ":", port))
	}
	kit.Serve(t, pod("keycloak", 8080), p)
	for app, port := range map[string]int{
		"hub":          8000,
		"conda-store":  5000,
		"grafana":      3000,
		"argo":         2746,
		"dask-gateway": 8000,
		"minio":        9000,
	} {
		kit.Serve(t, pod(app, port), kit.Echo(app))
	}
	kit.ServeRaw(pod("ssh", 8022), kit.Greeter("ssh"))
	kit.ServeRaw(pod("sftp", 8023), kit.Greeter("sftp"))
	c.Apply(deployFile("examples/platform/services.yaml"))
	for path, want := range map[string]string{
		"/":                "hub /",
		"/hub/login":       "hub /hub/login",
		"/user/a/lab":      "hub /user/a/lab",
		"/services/x":      "hub /services/x",
		"/conda-store/api": "conda-store /conda-store/api",
		"/monitoring/d":    "grafana /monitoring/d",
		"/argo/workflows":  "argo /workflows",
		"/gateway/api/v1":  "dask-gateway /api/v1",
		":9080/bucket":     "minio /bucket",
	} {
		seen := b.Await(public+path, http.StatusOK).Seen()
		kit.Equal(t, path, seen.Backend+" "+seen.Target, want)
	}
	for port, name := range map[string]string{"8022": "ssh", "8023": "sftp"} {
		kit.Eventually(t, func() error { return kit.Differ(name, kit.Converse(t, "127.0.0.1:"+port, "x"), name+"\nxbye") })
	}
	b.Get("http://platform.example.com/hub").Want(http.StatusPermanentRedirect)

	dashboard, serverName, ip := public+"/gateway/clusters/default."+id+"/status", "daskgateway-default."+id, rig.PodIP()
	kit.Serve(t, kit.Listen(t, ip+":8787"), kit.Echo("dashboard"))
	kit.ServeRaw(kit.Issue("scheduler", serverName).Secure(kit.Listen(t, ip+":8786")), kit.Greeter("scheduler"))
	c.Pod("dask-"+id, ip)
	c.Apply(deployFile("examples/platform/dask-cluster.yaml"))
	kit.Eventually(t, func() error {
		return kit.Differ("certificate", kit.Served("127.0.0.1:8786", serverName), "scheduler")
	})
	scheduler := tls.Client(kit.Dial(t, "127.0.0.1:8786"), &tls.Config{ServerName: serverName, RootCAs: kit.CA().Pool})
	kit.Equal(t, "scheduler", kit.Must(bufio.NewReader(scheduler).ReadString('\n')), "scheduler\n")
	b.Await(dashboard, http.StatusSeeOther)
	seen := b.SignIn(dashboard, "viewer").Seen()
	kit.Equal(t, "dashboard", seen.Backend+" "+seen.Target+" "+seen.User(), "dashboard /status viewer")
	b.Get(public + "/nothing").Want(http.StatusNotFound)
	kit.Equal(t, "problems", g.Metric("gateway_route_problems"), 0)

	c.Delete(deployFile("examples/platform/dask-cluster.yaml"))
	b.Await(dashboard, http.StatusOK, `"dask-gateway"`)
	kit.Equal(t, "the scheduler is reached", kit.Served("127.0.0.1:8786", serverName) == "scheduler", false)
	c.Annotate("keycloak", kit.Annotations("auth: required"))
	awaitEvents(t, c, "default/keycloak IssuerGuarded")
}
