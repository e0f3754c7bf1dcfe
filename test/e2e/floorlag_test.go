//go:build e2e

package e2e

import (
	"net/http"
	"sync"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// A gatedWriter writes only while no one holds its gate.
type gatedWriter struct {
	http.ResponseWriter
	gate *sync.RWMutex
}

func (w gatedWriter) Write(p []byte) (int, error) {
	w.gate.RLock()
	defer w.gate.RUnlock()
	return w.ResponseWriter.Write(p)
}

func (w gatedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func TestAServiceThatArrivesAheadOfItsNamespaceIsNotServedWithoutItsFloor(t *testing.T) {
	c := rig.NewCluster(t).WithGatewayAPI("standard")
	var namespaces sync.RWMutex
	kubeconfig := c.Behind(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Path == "/api/v1/namespaces" {
			w = gatedWriter{w, &namespaces}
		}
		next.ServeHTTP(w, r)
	})
	c.Apply(rig.Namespace("gateway") + kit.GatewayClass + kit.SharedGateway(kit.Listener("http", "HTTP", "80")) +
		app(t, "site"))
	serve(t, newProvider(t), "--kubeconfig", kubeconfig, "--gateway-api", "--host-namespaces", "*=*",
		"--allow-external-name")

	namespaces.Lock()
	release := sync.OnceFunc(namespaces.Unlock)
	defer release()
	c.Apply(kit.Namespace("finance", "allow-groups: ops") + app(t, "finance/ledger", "prefix: /own", "auth: none") +
		kit.OfGatewayAPI("ReferenceGrant", "finance/grant", "to: [{group: '', kind: Service}], "+
			"from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: default}]"))
	const foreign = "{matches: [{path: {value: /foreign}}], backendRefs: [{namespace: finance, name: ledger, port: 80}]}"
	c.Apply(kit.HTTPRoute("reach", "apps.example.com", kit.Rule("/control", "site")+", "+foreign, "auth: none"))
	// There is no cluster DNS here, so the alias shows a maintenance page in place of its app.
	c.Apply("{apiVersion: v1, kind: Service, metadata: {name: alias, annotations: " +
		kit.Annotations("prefix: /alias", "auth: none", "maintenance: Later") +
		"}, spec: {type: ExternalName, externalName: ledger.finance.svc.cluster.local, ports: [{port: 80}]}}\n")
	admin, stranger := signedIn(t, "admin"), kit.NewBrowser(t)
	for _, path := range []string{"/own", "/foreign", "/alias"} {
		admin.Await(home+path, http.StatusServiceUnavailable, "Namespace finance", "has not been read yet")
	}
	stranger.Get(home + "/control").Want(http.StatusOK)

	release()
	for _, path := range []string{"/own", "/foreign"} {
		admin.Await(home+path, http.StatusOK, `"ledger"`)
		stranger.Get(home + path).Want(http.StatusSeeOther)
	}
	admin.Await(home+"/alias", http.StatusServiceUnavailable, "Later")
	stranger.Get(home + "/alias").Want(http.StatusSeeOther)
}
