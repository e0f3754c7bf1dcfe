//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// An apiRelease gives the version at which a channel of Gateway API serves each kind that differs between
// releases. It is empty if the kind is not there.
type apiRelease struct {
	release, channel                            string
	grant, backendTLSPolicy, tlsRoute, tcpRoute string
}

// Those of one channel are in the order of upgrades.
var apiReleases = []apiRelease{
	{"v1.2.1", "standard", "v1beta1", "", "", ""},
	{"v1.4.1", "standard", "v1beta1", "v1", "", ""},
	{rig.CurrentGatewayAPI, "standard", "v1", "v1", "v1", "v1"},
	{"v1.2.1", "experimental", "v1beta1", "v1alpha3", "v1alpha2", "v1alpha2"},
	{"v1.4.1", "experimental", "v1beta1", "v1", "v1alpha3", "v1alpha2"},
	{rig.CurrentGatewayAPI, "experimental", "v1", "v1", "v1", "v1"},
}

func atVersion(version, manifest string) string {
	return strings.Replace(manifest, "gateway.networking.k8s.io/v1,", "gateway.networking.k8s.io/"+version+",", 1)
}

// An apiTrial tries one release. Its name is that of its namespace, of its backends, and of its hosts.
type apiTrial struct {
	apiRelease
	t       *testing.T
	cluster *rig.Cluster
	replica *rig.Gateway
	name    string
}

func TestTheChartAndItsRoutesWorkOnEachReleaseOfGatewayAPI(t *testing.T) {
	c := rig.NewCluster(t)
	values := "url=https://apps.example.com,tls.secretName=tls,oidc.issuer=" + newProvider(t).Issuer +
		",oidc.clientID=gateway,allow.anyone=true,listeners[0].name=raw,listeners[0].protocol=tcp,listeners[0].port=5432," +
		`gatewayAPI.enabled=true,gatewayAPI.shared.annotations.cert-manager\.io/cluster-issuer=acme`
	passthrough := "name=pass,port=443,protocol=TLS,hostname=*.pass.test,tls.mode=Passthrough," +
		"allowedRoutes.namespaces.from=All"
	for field := range strings.SplitSeq(passthrough, ",") {
		values += ",gatewayAPI.shared.listeners[0]." + field
	}
	// One replica runs throughout, as it would while a cluster's CRDs are upgraded.
	var replica *rig.Gateway
	for i, r := range apiReleases {
		t.Log(r.release, r.channel)
		if i > 0 && r.channel != apiReleases[i-1].channel {
			removeGatewayAPI(t, c)
		}
		c.Apply(rig.GatewayAPIDefinitions(r.release, r.channel))
		if replica == nil {
			replica = c.InstallChart(values, 1)[0]
			replica.MayLackRights = true // its log is checked below
		} else {
			c.InstallChart(values, 0)
		}
		apiTrial{r, t, c, replica, fmt.Sprint("trial-", i)}.run()
	}
	for line := range strings.Lines(replica.Log.String()) {
		// For a moment after a CRD changes, the API server refuses to list its kind.
		if !strings.Contains(line, "storage is (re)initializing") {
			kit.Omits(t, line, "forbidden", "RBAC", `"level":"ERROR"`, "cannot be brought up to date")
		}
	}
}

func removeGatewayAPI(t *testing.T, c *rig.Cluster) {
	definitions := rig.GatewayAPIDefinitions(rig.CurrentGatewayAPI, "standard")
	c.Delete(definitions)
	for _, definition := range rig.Objects(definitions) {
		kit.Eventually(t, func() error { return c.Call("GET", definition.Path(), "").Unless(http.StatusNotFound) })
	}
}

func (a apiTrial) run() {
	a.cluster.Apply(rig.Namespace(a.name) + rig.Namespace(a.name+"-backend"))
	a.tryGrant()
	a.trySolver()
	if a.backendTLSPolicy != "" {
		a.tryBackendTLSPolicy()
	}
	if a.tlsRoute != "" {
		a.tryConnections()
	}
	awaitObject(a.t, a.cluster, kit.GatewayClass, `"reason":"Accepted","status":"True"`)
	awaitObject(a.t, a.cluster, kit.SharedGateway(), `"cert-manager.io/cluster-issuer":"acme"`,
		`"reason":"Accepted","status":"True"`)
	if a.release == "v1.2.1" && a.channel == "experimental" {
		a.tryUnreadFields()
	}
}

func (a apiTrial) browser() *kit.Browser {
	return kit.NewBrowser(a.t).Via("80", a.replica.IP()+":8080")
}

func (a apiTrial) url(path string) string { return "http://" + a.name + ".test" + path }

func (a apiTrial) awaitAccepted(manifest string) {
	a.t.Helper()
	awaitObject(a.t, a.cluster, manifest, `"status":"True","type":"Accepted"`, `"status":"True","type":"ResolvedRefs"`)
}

func (a apiTrial) grantWith(more string) string {
	return atVersion(a.grant, kit.OfGatewayAPI("ReferenceGrant", a.name+"-backend/grant", more+
		"from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: "+a.name+"}], "+
		`to: [{group: "", kind: Service}]`))
}

func (a apiTrial) tryGrant() {
	rule := "{backendRefs: [{namespace: " + a.name + "-backend, name: site, port: 80}]}"
	route := kit.HTTPRoute(a.name+"/site", a.name+".test", rule, "auth: none")
	a.cluster.Apply(app(a.t, a.name+"-backend/site") + route)
	awaitObject(a.t, a.cluster, route, `"reason":"RefNotPermitted"`)
	a.browser().Await(a.url("/"), http.StatusInternalServerError)

	applyOnceKnown(a.t, a.cluster, a.grantWith(""))
	a.browser().Await(a.url("/"), http.StatusOK)
	a.awaitAccepted(route)
}

func (a apiTrial) trySolver() {
	route := kit.SolverRoute("gateway", "gateway/gateway", a.name+".test", a.name)
	a.cluster.Apply(app(a.t, "gateway/"+kit.SolverService) + route)
	a.browser().Await(a.url("/.well-known/acme-challenge/"+a.name), http.StatusOK, kit.SolverService)
	a.awaitAccepted(route)
}

// secureApp returns the manifests of a Service whose pod speaks only TLS.
func (a apiTrial) secureApp(name, host string) string {
	address, object := rig.PodIP()+":8080", a.name+"/"+name
	kit.Serve(a.t, kit.Issue(name, host).Secure(kit.Listen(a.t, address)), kit.Echo(name))
	return kit.Service(object) + kit.Endpoints(object, address)
}

func (a apiTrial) tryBackendTLSPolicy() {
	ca := fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: ca}, data: {ca.crt: %q}}\n",
		a.name, kit.CA().PEM)
	policy := atVersion(a.backendTLSPolicy, kit.OfGatewayAPI("BackendTLSPolicy", a.name+"/vault",
		`targetRefs: [{group: "", kind: Service, name: vault}],
  validation: {hostname: vault.test, caCertificateRefs: [{group: "", kind: ConfigMap, name: ca}]}`))
	a.cluster.Apply(a.secureApp("vault", "vault.test") + ca + policy +
		kit.HTTPRoute(a.name+"/vault", a.name+".test", kit.Rule("/vault", "vault"), "auth: none"))
	a.awaitAccepted(policy)
	a.browser().Await(a.url("/vault"), http.StatusOK, `"vault"`)
}

func (a apiTrial) tryConnections() {
	route := func(version, kind, host, service string) string {
		rule := "{" + kit.To(service) + "}"
		return atVersion(version, kit.Route(kind, a.name+"/"+service, "gateway/gateway", host, rule, "auth: none"))
	}
	host := a.name + ".pass.test"
	passed, raw := route(a.tlsRoute, "TLSRoute", host, "passed"), route(a.tcpRoute, "TCPRoute", "", a.name)
	a.cluster.Apply(a.secureApp("passed", host) + app(a.t, a.name+"/"+a.name) + passed + raw)
	a.awaitAccepted(passed)
	a.awaitAccepted(raw)
	kit.NewBrowser(a.t).Via("443", a.replica.IP()+":8443").Await("https://"+host, http.StatusOK, `"passed"`)
	kit.NewBrowser(a.t).Await("http://"+a.replica.IP()+":5432", http.StatusOK, `"`+a.name+`"`)
	a.cluster.Delete(passed + raw) // the next trial needs their listeners
}

// tryUnreadFields tries a field that the API has since dropped, and one that is added to a kind of an older version.
func (a apiTrial) tryUnreadFields() {
	// For a second, a watch that is open still has the old schema, and sends the grant without its new field.
	addToSchema(a.cluster, "referencegrants", "only", "spec")
	applyOnceKnown(a.t, a.cluster, a.grantWith("only: reads, "))
	a.browser().Await(a.url("/"), http.StatusInternalServerError)

	const clients = `tls: {options: {a: b},
  frontendValidation: {caCertificateRefs: [{group: "", kind: ConfigMap, name: ca}]}}`
	shared := kit.SharedGateway(kit.Listener("https", "HTTPS", "443", clients))
	b, home := kit.NewBrowser(a.t).Via("443", a.replica.IP()+":8443"), "https://apps.example.com/vault"
	a.cluster.Apply(kit.HTTPRoute(a.name+"/home", "apps.example.com", kit.Rule("/vault", "vault"), "auth: none"))
	b.Await(home, http.StatusOK)
	a.cluster.Apply(shared)
	b.Await(home, http.StatusSeeOther) // only those who sign in are told why it is closed
	awaitObject(a.t, a.cluster, shared, "spec.listeners[0].tls.frontendValidation", "spec.tls.frontend in its place")
}
