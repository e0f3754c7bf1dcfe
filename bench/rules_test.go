//go:build bench

package bench

import (
	"net/http"
	"testing"

	"github.com/gateway/gateway/internal/cli/devidp"
	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// BenchmarkAccessRules compares a route under a floor and two further rules with one that has only a group rule,
// on one gateway. The target is a relative CPU of at most 1.10.
func BenchmarkAccessRules(b *testing.B) {
	const origin = "http://" + host + ":8000"
	listener, backend := kit.Listen(b, rig.PodIP()+":5556"), startBackend(b)
	account := func(name, department string, groups ...string) devidp.Account {
		claims := devidp.Claims{"preferred_username": name, "department": department, "groups": groups}
		return devidp.Account{Name: name, Claims: claims}
	}
	p := devidp.New("http://"+listener.Addr().String(),
		account("ann", "finance", "staff", "engineering", "platform"),
		account("outsider", "finance", "staff", "platform"),
		account("intern", "finance", "staff", "engineering", "platform", "interns"),
		account("seller", "sales", "staff", "engineering", "platform"))
	kit.Serve(b, listener, p)
	routes := kit.Service("plain/app", "prefix: /plain", "allow-groups: platform") +
		kit.Namespace("floor", "allow-groups: engineering") +
		kit.Service("floor/app", "prefix: /floor", "allow-groups: platform",
			"deny-groups: interns, guests", "require-claims: department=audit|finance") +
		kit.Endpoints("plain/app", backend) + kit.Endpoints("floor/app", backend)
	g := rig.Serve(b, onProxyCore(gatewayCommand(p.Issuer, origin, "--listen", "127.0.0.1:8000",
		"--manifests", kit.WriteFile(b.TempDir(), "routes.yaml", routes),
		"--host-namespaces", host+"=plain,floor", "--keep-claims", "department")...)...)

	for _, name := range []string{"outsider", "intern", "seller"} { // shows that each rule is in force
		browser := kit.NewBrowser(b)
		browser.SignIn(origin+"/plain/small", name).Want(http.StatusOK)
		browser.Get(origin + "/floor/small").Want(http.StatusForbidden)
	}
	browser := kit.NewBrowser(b)
	browser.SignIn(origin+"/floor/small", "ann").Want(http.StatusOK)
	cookies := []string{"_gateway=" + browser.Cookie(origin, "_gateway")}
	at := func(name, path string) target {
		return target{
			name: name, url: origin + path, status: http.StatusOK, cookies: cookies, processes: []*rig.Process{g.Process},
		}
	}
	printComparison(b, []target{
		at("a group rule", "/plain/small"),
		at("and a floor, a deny rule and a claim", "/floor/small"),
	})
}
