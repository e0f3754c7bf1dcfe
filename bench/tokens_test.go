//go:build bench

package bench

import (
	"net/http"
	"testing"

	"github.com/gateway/gateway/internal/cli/devidp"
	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// BenchmarkTokens compares the kinds of credential, and the price of an assertion, on one gateway.
func BenchmarkTokens(b *testing.B) {
	const origin = "http://" + host + ":8000"
	listener, backend := kit.Listen(b, rig.PodIP()+":5556"), startBackend(b)
	claims := devidp.Claims{"preferred_username": "ann", "groups": []string{"staff", "engineering", "platform"}}
	p := devidp.New("http://"+listener.Addr().String(), devidp.Account{Name: "ann", Claims: claims})
	kit.Serve(b, listener, p)
	routes := kit.Service("app", "prefix: /", "allow-groups: staff", "allow-machines: oidc:job") +
		kit.Service("signed", "prefix: /signed", "identity-headers: X-Assertion=assertion") +
		kit.Endpoints("app", backend) + kit.Endpoints("signed", backend)
	g := rig.Serve(b, onProxyCore(gatewayCommand(p.Issuer, origin, "--listen", "127.0.0.1:8000",
		"--manifests", kit.WriteFile(b.TempDir(), "routes.yaml", routes),
		"--oidc-audiences", "api", "--allow-machines", "oidc:job")...)...)

	browser := kit.NewBrowser(b)
	browser.SignIn(origin+"/", "ann").Want(http.StatusOK)
	cookie := "_gateway=" + browser.Cookie(origin, "_gateway")
	with := func(name, path, cookie string, headers ...string) target {
		return target{
			name:      name,
			url:       origin + path,
			status:    http.StatusOK,
			headers:   headers,
			cookies:   []string{cookie},
			processes: []*rig.Process{g.Process},
		}
	}
	withToken := func(name, token string) target { return with(name, "/small", "a=b", "Authorization: Bearer "+token) }
	person := devidp.Claims{"aud": "api", "preferred_username": "ann", "groups": claims["groups"]}
	printComparison(b, []target{
		with("cookie", "/small", cookie),
		withToken("command-line token", browser.MintToken(origin)),
		withToken("a person's JWT", p.Sign(person)),
		withToken("a machine's JWT", p.Sign(devidp.Claims{"aud": "api", "sub": "job"})),
		with("cookie, with an assertion", "/signed/small", cookie),
	})
}
