//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/coder/websocket"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

const (
	ledger = "http://ledger.apps.example.com"
	// noCredential is a header that says nothing of who is calling.
	noCredential = "X-Caller: nobody"
)

// oneCookie spares a hand-off for each host.
const oneCookie = "--cookie-domain=apps.example.com"

func (c *company) setFloor(annotations ...string) {
	c.cluster.Apply(kit.Namespace("finance", annotations...))
}

func (c *company) testFloors(t *testing.T) {
	c.setFloor()
	c.publish(t, onThePod("finance/ledger", "subdomain: ledger", "auth: none"))

	t.Run("one takes effect live", func(t *testing.T) {
		c.setFloor()
		c.start(t, oneCookie)
		c.followFloor(t)
	})

	t.Run("a visitor is told whose rule it is", func(t *testing.T) {
		c.setFloor("allow-groups: ops")
		c.start(t)
		for _, ip := range frontIPs {
			b := chromiumAt(t, ip).open(ledger).choose("oidc").signIn("viewer").shows("403", "Namespace finance")
			b.signOut(ledger).open(ledger).signIn("admin").servedTo("admin")
		}
	})

	t.Run("no annotation of a tenant lifts one", c.tryToLiftAFloor)

	t.Run("a replica that may not read Namespaces stays unready, and says so", func(t *testing.T) {
		c.setFloor("allow-groups: ops")
		kubeconfig := c.grant("ClusterRole", "blind", "")
		g := rig.Start(t, slices.Concat([]string{binary, "serve", "--url", home, "--listen", "127.0.0.1:80",
			"--auth-listen", "127.0.0.2:4181", "--admin-listen", "127.0.0.1:9090", "--cookie-secret", rig.CookieSecret,
			"--kubeconfig", kubeconfig, "--session-store", "kubernetes"}, c.staff.Flags())...)
		b := kit.NewBrowser(t)
		b.Await("http://127.0.0.1:9090/readyz", http.StatusServiceUnavailable,
			"bind a ClusterRole", "resources: [namespaces]")
		g.Log.Await(t, "resources: [namespaces]")
		b.Get(ledger + "/").Want(http.StatusServiceUnavailable)
		b.Via("80", traefikIP+":80").Get(ledger + "/").Want(http.StatusServiceUnavailable)

		c.grant("ClusterRole", "blind", `{apiGroups: [""], resources: [namespaces], verbs: [list, watch]}`)
		g.AwaitStatus("http://127.0.0.1:9090/readyz", http.StatusOK)
		b.Get(ledger+"/", kit.Fetch...).Want(http.StatusUnauthorized)
		b.SignIn(ledger+"/", "admin").Passed("X-Forwarded-User: admin")
	})

	t.Run("a Role that may get its Namespace is enough", func(t *testing.T) {
		c.setFloor()
		kubeconfig := c.grant("Role", "own",
			`{apiGroups: [""], resources: [namespaces], resourceNames: [finance], verbs: [get]}`)
		r := c.start(t, oneCookie, "--kubeconfig", kubeconfig, "--namespaces", "finance")
		c.followFloor(t)
		r.a.Log.Await(t, "no right to read the IngressClass")
		kit.Omits(t, r.a.Log.String()+r.b.Log.String(), "missing RBAC")
	})
}

// followFloor sets, changes, spoils and removes the floor over a public route.
func (c *company) followFloor(t *testing.T) {
	c.cluster.Call("DELETE", "/api/v1/namespaces/finance/events", "").Want(http.StatusOK)
	viewersBrowser := employee(t, "viewer")
	admin, viewer := employee(t, "admin").Cookies(home), viewersBrowser.Cookies(home)
	wantEverywhere(t, ledger+"/", noCredential, http.StatusOK)
	var sockets []*websocket.Conn
	for _, at := range both(viewersBrowser) {
		sockets = append(sockets, at.Socket(ledger+"/ws"))
	}

	c.setFloor("allow-groups: ops")
	awaitEverywhere(t, ledger+"/", viewer, http.StatusForbidden, "Namespace finance")
	wantEverywhere(t, ledger+"/", noCredential, http.StatusUnauthorized)
	wantEverywhere(t, ledger+"/", admin, http.StatusOK)
	for _, socket := range sockets {
		kit.AwaitClose(t, socket)
	}

	c.setFloor("allow-grups: ops")
	awaitEverywhere(t, ledger+"/", admin, http.StatusServiceUnavailable, "Namespace finance", "allow-grups")
	awaitEvents(t, c.cluster, "Namespace finance/finance RouteBroken: gateway/allow-grups")
	c.setFloor()
	awaitEverywhere(t, ledger+"/", noCredential, http.StatusOK)
}

// grant gives a ServiceAccount in finance all that a gateway needs but Namespaces, and one more rule.
// The kind is Role or ClusterRole. It returns a kubeconfig file.
func (c *company) grant(kind, name, rule string) string {
	metadata := map[string]string{"Role": "namespace: finance, "}[kind] + "name: " + name
	c.cluster.Apply(fmt.Sprintf(`{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: finance, name: %[2]s}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: %[1]s, metadata: {%[3]s}, rules: [
 {apiGroups: ["", discovery.k8s.io, networking.k8s.io, gateway.internal], verbs: ["*"],
  resources: [services, endpointslices, ingresses, ingressclasses, configmaps, events, sessions]}, %[4]s]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: %[1]sBinding, metadata: {%[3]s},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: %[1]s, name: %[2]s},
 subjects: [{kind: ServiceAccount, namespace: finance, name: %[2]s}]}`, kind, name, metadata, rule))
	return c.cluster.KubeconfigFor(c.cluster.Token("finance", name), "finance")
}

// tenantsTries each open a route to someone outside ops, if there is no floor. The integration tests try all of them.
var tenantsTries = [][]string{
	{"gateway/auth: none"},
	{"gateway/auth: optional"},
	{"gateway/auth: required", "gateway/public-paths: /x"},
	{"gateway/auth: required", "gateway/public-cidrs: 127.0.0.0/8"},
	{"gateway/auth: required", "gateway/allow-users: admin, viewer"},
	{"gateway/auth: required", "gateway/allow-groups: ops, contractors:ops"},
	{"gateway/auth: required", "gateway/allow-providers: oidc, contractors"},
	{"gateway/auth: required", "gateway/allow-groups: ops", "gateway/read-only-groups: staff"},
	{"gateway/auth: required", "gateway/allow-groups: ops", "gateway/grants: viewer=2999-01-01T00:00:00Z"},
}

func (c *company) tryToLiftAFloor(t *testing.T) {
	var manifests string
	var addresses []string
	for i, annotations := range tenantsTries {
		service, ingress := fmt.Sprint("s", i), fmt.Sprint("i", i)
		manifests += onThePod("finance/"+service, append([]string{"subdomain: " + service}, annotations...)...) +
			onThePod("finance/"+ingress) +
			kit.NginxIngress("finance/"+ingress, ingress+".apps.example.com", "/",
				append([]string{"enable-global-auth: false"}, annotations...)...)
		addresses = append(addresses, "http://"+service+".apps.example.com/x", "http://"+ingress+".apps.example.com/x")
	}
	c.setFloor()
	c.publish(t, manifests)
	c.contractors.AddAccount("eve", "ops")
	c.start(t, append([]string{oneCookie}, asNginx...)...)
	admin := employee(t, "admin").Cookies(home)
	outsiders := []string{employee(t, "viewer").Cookies(home), c.contractor(t, "eve").Cookies(home)}
	b := kit.NewBrowser(t)
	for _, address := range addresses {
		getsIn := func(outsider string) bool { return b.Get(address, outsider).Status == http.StatusOK }
		kit.Equal(t, "with no floor, an outsider gets to "+address, slices.ContainsFunc(outsiders, getsIn), true)
	}

	c.setFloor("allow-groups: ops")
	awaitEverywhere(t, ledger+"/", noCredential, http.StatusUnauthorized)
	for _, address := range addresses {
		wantEverywhere(t, address, admin, http.StatusOK)
		wantEverywhere(t, address, noCredential, http.StatusUnauthorized)
		for _, outsider := range outsiders {
			wantEverywhere(t, address, outsider, http.StatusForbidden)
		}
	}
}
