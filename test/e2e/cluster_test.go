//go:build e2e

package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

func TestAnnotateSignInAndReachTheApp(t *testing.T) {
	c, p := rig.NewCluster(t).WithControllers(), newProvider(t)
	grafana := echo(t, "grafana")
	c.Pod("grafana", grafana)
	c.Pod("other", echo(t, "other"))
	c.Apply(rig.Service("grafana", "grafana") + rig.Service("other", "other", "prefix: /other"))
	front := rig.PodIP() + ":8080"
	g := serve(t, p, "--kubeconfig", c.Kubeconfig, "--listen", front, "--auth-listen", "127.0.0.1:4181")
	rig.Start(t, rig.Traefik(t, "traefik", fmt.Sprintf(`http:
  middlewares: {auth: {forwardAuth: {address: "http://127.0.0.1:4181",
    authResponseHeaders: [X-Forwarded-User, X-Forwarded-Groups]}}}
  routers: {all: {rule: "PathPrefix(%s)", middlewares: [auth], service: grafana}}
  services: {grafana: {loadBalancer: {servers: [{url: "http://%s:8080"}]}}}`, "`/`", grafana))...).
		AwaitStatus(home+"/", http.StatusSeeOther)

	c.Annotate("grafana", kit.Annotations("prefix: /grafana", "timeout: 1s"))
	g.AwaitMetric("gateway_routes", 2)
	direct, viaTraefik := kit.NewBrowser(t).Via("80", front), kit.NewBrowser(t)
	for _, b := range []*kit.Browser{direct, viaTraefik} {
		b.Get(home + "/grafana").Want(http.StatusSeeOther)
		b.Get(home + "/unknown").Want(http.StatusSeeOther)
		b.SignIn(home+"/unknown", "admin").Want(http.StatusNotFound)
		seen := b.Await(home+"/grafana/d?x=1", http.StatusOK).Seen()
		saw := fmt.Sprint(seen.Backend, " ", seen.Target, " ", seen.User(), " ", seen.Header.Get("X-Forwarded-Groups"))
		kit.Equal(t, "what the pod saw", saw, "grafana /grafana/d?x=1 admin ops,staff")
	}
	direct.Await(home+"/other", http.StatusOK, `"other"`)
	began := time.Now()
	direct.Get(home+"/grafana/hang").Want(http.StatusGatewayTimeout, "limit of 1s")
	kit.Equal(t, "the timeout ran its course", time.Since(began) >= time.Second, true)

	kit.Contains(t, rig.Run(t, binary, "routes", "--kubeconfig", c.Kubeconfig, "--url", home),
		"apps.example.com/grafana  default/grafana  1")
	explained := rig.Run(t, "KUBECONFIG="+c.Kubeconfig, binary, "explain", home+"/grafana/x",
		"--user", "admin", "-o", "json")
	kit.Contains(t, explained, `"verdict": "allow"`)

	c.Annotate("grafana", `{"gateway/prefix": null}`)
	direct.Await(home+"/grafana", http.StatusNotFound)
	viaTraefik.Get(home + "/grafana").Want(http.StatusNotFound)
	kit.Equal(t, "exit status", g.Stop(), 0)
}

func TestProblemsBecomeOneEventEach(t *testing.T) {
	c := rig.NewCluster(t)
	c.Apply(rig.Namespace("later") +
		app(t, "first", "prefix: /db", "auth: none") +
		app(t, "typo", "prefix: /typo", "alow-groups: ops") +
		app(t, "secure", "prefix: /secure", "backend-protocol: https", "backend-ca-secret: missing") +
		app(t, "later/second", "prefix: /db", "auth: none"))
	before := c.Get("/api/v1/namespaces/default/services/typo")
	serve(t, nil, "--kubeconfig", c.Kubeconfig, oneTeam).Stop()
	g := serve(t, nil, "--kubeconfig", c.Kubeconfig, oneTeam)
	serve(t, nil, "--kubeconfig", c.Kubeconfig, oneTeam, "--listen", rig.PodIP()+":80")
	awaitEvents(t, c,
		"Service later/second RouteConflict",
		"Service default/typo RouteBroken: gateway/alow-groups",
		`RouteBroken: gateway/backend-ca-secret is "missing"`)
	b := kit.NewBrowser(t)
	kit.Equal(t, "the older Service", b.Get(home+"/db").Seen().Backend, "first")

	c.Apply(kit.Service("last", "prefix: /last", "timeout: soon"))
	awaitEvents(t, c, "default/last")
	kit.Equal(t, "Events", strings.Count(events(c), "\n"), 4)
	kit.Equal(t, "the Service", c.Get("/api/v1/namespaces/default/services/typo"), before)
	c.Delete(kit.Service("first"))
	b.Await(home+"/db", http.StatusOK, `"second"`)
	g.Stop() // so that the log is complete
	kit.Equal(t, "log lines", strings.Count(g.Log.String(), "alow-groups"), 1)
	kit.Equal(t, "Events in the end", strings.Count(events(c), "\n"), 4)
}

func TestMissingRBACIsNamed(t *testing.T) {
	c := rig.NewCluster(t)
	c.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: powerless}}")
	kubeconfig := c.KubeconfigFor(c.Token("default", "powerless"), "default")
	tool := rig.Start(t, binary, "routes", "--kubeconfig", kubeconfig)
	kit.Equal(t, "exit status", tool.Exit(), 1)
	tool.Log.Await(t, "missing RBAC: bind a ClusterRole", "verbs: [list, watch]")

	g := rig.Start(t, binary, "serve", "--url", home, "--kubeconfig", kubeconfig, "--namespaces", "default")
	kit.NewBrowser(t).Await("http://localhost:9090/readyz", http.StatusServiceUnavailable,
		"bind a Role in namespace default", "resources: [namespaces], verbs: [get]")
	kit.NewBrowser(t).Get("http://10.244.0.1:9090/debug/pprof/").Want(http.StatusForbidden)
	kit.NewBrowser(t).Get("http://localhost:8080/").Want(http.StatusServiceUnavailable, "starting")
	g.Log.Await(t, "resources: [services]")
	g.Log.Await(t, "resources: [endpointslices]")
	kit.Contains(t, rig.Start(t, binary, "sessions", "list", "--kubeconfig", c.Kubeconfig).Failure(),
		"apply its CustomResourceDefinition")
}

func TestNewTCPConnectionsFollowAFailover(t *testing.T) {
	c := rig.NewCluster(t).WithControllers()
	ips := map[string]string{"primary": rig.PodIP(), "replica": rig.PodIP()}
	for role, ip := range ips {
		kit.ServeRaw(kit.Listen(t, ip+":8080"), kit.Greeter(role))
		c.Pod(role, ip)
	}
	point := func(role string) {
		c.Apply(rig.Service("selected", role, "listener: selected", "auth: none") +
			kit.Service("managed", "listener: managed", "auth: none") + kit.Endpoints("managed", ips[role]+":8080") +
			kit.Service("legacy", "listener: legacy", "auth: none") +
			fmt.Sprintf("---\n{apiVersion: v1, kind: Endpoints, metadata: {name: legacy}, "+
				"subsets: [{addresses: [{ip: %s}], ports: [{name: http, port: 8080}]}]}", ips[role]))
		for _, address := range []string{"127.0.0.1:5001", "127.0.0.1:5002", "127.0.0.1:5003"} {
			kit.Eventually(t, func() error { return kit.Differ(address, kit.Converse(t, address, ""), role+"\nbye") })
			for range 10 {
				kit.Equal(t, address, kit.Converse(t, address, ""), role+"\nbye")
			}
		}
	}
	serve(t, nil, "--kubeconfig", c.Kubeconfig,
		"--listener", "selected=tcp://:5001,managed=tcp://:5002,legacy=tcp://:5003")
	point("primary")
	open := kit.Dial(t, "127.0.0.1:5001")
	lines := bufio.NewReader(open)
	kit.Equal(t, "greeting", kit.Must(lines.ReadString('\n')), "primary\n")
	point("replica")
	kit.Must(fmt.Fprintln(open, "still here"))
	kit.Equal(t, "an open connection", kit.Must(lines.ReadString('\n')), "still here\n")
}

func TestAnAPIServerThatHangsUpIsReported(t *testing.T) {
	ip := rig.PodIP()
	kit.Serve(t, kit.Listen(t, ip+":80"), http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		panic(http.ErrAbortHandler)
	}))
	kubeconfig := kit.Kubeconfig(t, ip)
	rig.Start(t, binary, "serve", "--url", home, "--kubeconfig", kubeconfig).Log.Await(t, "closed the connection")
}
