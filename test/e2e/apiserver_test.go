//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

func TestASilentAPIServerIsAnOutage(t *testing.T) {
	c, p := rig.NewCluster(t), newProvider(t)
	c.Apply(deployFile("chart/crds/sessions.yaml") +
		app(t, "app", "prefix: /app") + app(t, "site", "prefix: /", "auth: none"))
	g := serve(t, p, "--kubeconfig", c.Kubeconfig, "--session-store", "kubernetes", "--session-grace", "2s")
	b := signedIn(t, "admin")
	g.AwaitMetric("gateway_watch_up", 2)

	kit.Check(c.Server.Process.Signal(syscall.SIGSTOP)) // its connections stay open
	began := time.Now()
	g.AwaitMetric("gateway_watch_up", 0)
	kit.Between(t, "time to notice", time.Since(began), 0, 15*time.Second)
	g.Log.Await(t, "the cluster cannot be read", "the session store cannot be read", "stopped answering")
	b.Await(home+"/app", http.StatusServiceUnavailable)
	b.Get(home + "/").Want(http.StatusOK)

	kit.Check(c.Server.Process.Signal(syscall.SIGCONT))
	b.Await(home+"/app", http.StatusOK)
	c.Annotate("app", kit.Annotations("prefix: /moved"))
	b.Await(home+"/moved", http.StatusOK, `"app"`)
	g.AwaitMetric("gateway_watch_up", 2)
}

// createTLSRoutes makes Services that each have a host and a Secret of their own.
func createTLSRoutes(c *rig.Cluster, namespace string, from, to int) {
	certificate := kit.Issue("own", "*.tls.test")
	var all errgroup.Group
	all.SetLimit(16)
	for i := from; i < to; i++ {
		name := fmt.Sprint("app-", i)
		secret := fmt.Sprintf(`{"metadata": {"name": %q}, "stringData": {"tls.crt": %q, "tls.key": %q}}`,
			name, certificate.PEM, certificate.KeyPEM)
		service := fmt.Sprintf(`{"metadata": {"name": %q, "annotations": %s},
			"spec": {"clusterIP": "None", "ports": [{"port": 80}]}}`,
			name, kit.Annotations("host: "+name+".tls.test", "tls-secret: "+name))
		all.Go(func() error {
			return cmp.Or(
				c.Call("POST", "/api/v1/namespaces/"+namespace+"/secrets", secret).Unless(http.StatusCreated),
				c.Call("POST", "/api/v1/namespaces/"+namespace+"/services", service).Unless(http.StatusCreated))
		})
	}
	kit.Check(all.Wait())
}

// secretCalls counts the lists of Secrets that the API server has answered, and the watches that are open.
func secretCalls(c *rig.Cluster) (lists, watches float64) {
	for line := range strings.Lines(c.Get("/metrics")) {
		switch {
		case !strings.Contains(line, `resource="secrets"`):
		case strings.Contains(line, `verb="LIST"`):
			lists += kit.Metric(line, "apiserver_request_total")
		default:
			watches += kit.Metric(line, "apiserver_longrunning_requests")
		}
	}
	return lists, watches
}

func TestReadyMeansThatEveryCertificateIsServed(t *testing.T) {
	const address, certificates = "127.0.0.1:443", "gateway_certificate_expiry_timestamp_seconds{"
	c := rig.NewCluster(t)
	start := func(t *testing.T, flags ...string) (g *rig.Gateway, served int) {
		g = serve(t, nil, append(flags, "--url", "https://apps.example.com", "--tls-listen", address)...)
		return g, strings.Count(kit.NewBrowser(t).Get(g.Admin+"/metrics").Body, certificates)
	}

	t.Run("with 5,000 Secrets, in a few calls", func(t *testing.T) {
		createTLSRoutes(c, "default", 0, 5000)
		listsBefore, watchesBefore := secretCalls(c)
		g, served := start(t, "--kubeconfig", c.Kubeconfig)
		kit.Equal(t, "certificates once ready", served, 5000)
		lists, _ := secretCalls(c)
		kit.Between(t, "lists", lists-listsBefore, 1, 120)
		g.Await(func() error {
			_, watches := secretCalls(c)
			return kit.Differ("watches", watches-watchesBefore, 1)
		})

		createTLSRoutes(c, "default", 5000, 5001)
		g.Await(func() error { return kit.Differ("a new one", kit.Served(address, "app-5000.tls.test"), "own") })
		c.Call("PATCH", "/api/v1/namespaces/default/secrets/app-7", `{"stringData": {"tls.crt": "junk"}}`).Want(http.StatusOK)
		awaitEvents(t, c, "default/app-7 SettingIgnored", "its last good certificate is served")
		kit.Equal(t, "after junk", kit.Served(address, "app-7.tls.test"), "own")
		kit.Equal(t, "Events", strings.Count(events(c), "\n"), 1)
	})

	t.Run("and where RBAC grants them only by name", func(t *testing.T) {
		const count = 150
		var names []string
		for i := range count - 1 {
			names = append(names, fmt.Sprint("app-", i))
		}
		c.Apply(rig.Namespace("narrow") + `---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: gateway, namespace: narrow}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: gateway, namespace: narrow}, rules: [
 {apiGroups: ["", discovery.k8s.io, networking.k8s.io], resources: [services, endpointslices, ingresses],
  verbs: [list, watch]},
 {apiGroups: [""], resources: [namespaces], verbs: [get]},
 {apiGroups: [""], resources: [secrets], resourceNames: [` + strings.Join(names, ",") + `], verbs: [list, watch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: gateway, namespace: narrow},
 roleRef: {kind: Role, name: gateway}, subjects: [{kind: ServiceAccount, name: gateway}]}
`)
		createTLSRoutes(c, "narrow", 0, count)
		kubeconfig := c.KubeconfigFor(c.Token("narrow", "gateway"), "narrow")
		g, served := start(t, "--kubeconfig", kubeconfig, "--namespaces", "narrow")
		kit.Equal(t, "certificates once ready, but for the one that is refused", served, count-1)
		g.Log.Await(t, "each takes a watch of its own")
	})
}
