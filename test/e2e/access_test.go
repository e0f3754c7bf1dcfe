//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// Both fronts send /_oauth to replica A, and have replica B judge every other request.
// So no page is served by the replica that signed its visitor in.
const balancerIP, traefikIP = "127.0.0.3", "127.0.0.4"

var frontIPs = map[string]string{"through the proxy": balancerIP, "behind Traefik": traefikIP}

// A company has staff at oidc-provider, contractors at Glewlwyd, and one pod behind all of its Services.
type company struct {
	cluster     *rig.Cluster
	staff       *rig.Provider
	contractors *rig.Glewlwyd
	providers   string // the file
}

func TestAccessRules(t *testing.T) {
	c := newCompany(t)
	t.Run("two providers", c.testTwoProviders)
	t.Run("step-up", c.testStepUp)
	t.Run("floors", c.testFloors)
	t.Run("blocks", c.testBlocks)
	t.Run("people", c.testPeople)
	t.Run("beside the last release", c.testBesideTheLastRelease)
}

func newCompany(t *testing.T) *company {
	c := &company{
		cluster:     rig.NewCluster(t),
		staff:       rig.NewProvider(t, rig.ProviderOptions{Homes: []string{home}, BackChannel: home}),
		contractors: rig.NewGlewlwyd(t, home, "client_secret_basic"),
	}
	c.contractors.AddClient("partner", "partner-secret", home, "client_secret_basic")
	c.providers = kit.WriteFile(t.TempDir(), "providers.yaml", fmt.Sprintf(`
- {name: contractors, title: Contractors, issuer: %q, clientID: partner, clientSecret: partner-secret,
   scopes: [openid], trustUnverifiedEmail: true, allow: {anyone: true}}`, c.contractors.Issuer))
	c.cluster.Apply(deployFile("chart/crds/sessions.yaml") + onThePod("site", "prefix: /") +
		onThePod("live", "prefix: /live", "allow-providers: oidc, contractors", "allow-machines: kubernetes:default/*"))
	kit.Serve(t, kit.Listen(t, rig.AppAddress), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/live/page" {
			_, _ = fmt.Fprint(w, "<!doctype html><p>Live.</p>", socketPage)
			return
		}
		kit.Echo("pod")(w, r)
	}))
	startFronts(t)
	return c
}

func onThePod(object string, annotations ...string) string {
	return kit.Service(object, annotations...) + kit.Endpoints(object, rig.AppAddress)
}

func startFronts(t *testing.T) {
	kit.Serve(t, kit.Listen(t, balancerIP+":80"), &httputil.ReverseProxy{
		Transport: &http.Transport{DisableKeepAlives: true}, // the replicas come and go
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", addressB
			if strings.HasPrefix(r.In.URL.Path, "/_oauth") {
				r.Out.URL.Host = "127.0.0.1:80"
			}
		},
	})
	recipe := strings.NewReplacer(
		"gateway.gateway.svc:4181/service/default/app", "127.0.0.2:4181",
		"rule: Host(`apps.example.com`)\n", "rule: PathPrefix(`/`)\n",
	).Replace(deployFile("forward-auth/traefik-file.yaml"))
	rig.Start(t, rig.Traefik(t, "traefik", recipe, "--entrypoints.web.address="+traefikIP+":80")...).
		AwaitPort(traefikIP + ":80")
}

// start runs two replicas on an empty store.
func (c *company) start(t *testing.T, flags ...string) *replicas {
	c.cluster.Call("DELETE", sessionsPath, "").Want(http.StatusOK)
	r := &replicas{t: t, flags: slices.Concat([]string{
		"--kubeconfig", c.cluster.Kubeconfig, "--session-store", "kubernetes", "--session-refresh", "1h",
		"--providers", c.providers, "--oidc-title", "Staff", "--oidc-audiences", "api",
	}, flags)}
	c.serve(r)
	return r
}

func (c *company) serve(r *replicas) {
	at := func(ip string) *rig.Gateway {
		return serve(r.t, c.staff, slices.Concat(r.flags, []string{"--listen", ip + ":80", "--auth-listen", ip + ":4181"})...)
	}
	r.a, r.b = at("127.0.0.1"), at("127.0.0.2")
	kit.NewBrowser(r.t).Via("80", traefikIP+":80").Await(home+"/_oauth/userinfo", http.StatusUnauthorized)
}

func (c *company) restart(r *replicas) {
	r.a.Stop()
	r.b.Stop()
	c.serve(r)
}

// publish applies routes until the test ends.
func (c *company) publish(t *testing.T, manifests string) {
	c.cluster.Apply(manifests)
	t.Cleanup(func() { c.cluster.Delete(manifests) })
}

// command starts an operator's command, which has no cookie secret.
func (c *company) command(t *testing.T, words ...string) *rig.Process {
	return rig.Start(t, append([]string{"KUBECONFIG=" + c.cluster.Kubeconfig, binary}, words...)...)
}

func (c *company) run(t *testing.T, words ...string) string {
	t.Helper()
	return rig.Run(t, append([]string{"KUBECONFIG=" + c.cluster.Kubeconfig, binary}, words...)...)
}

func startAt(provider string) string {
	return home + "/_oauth/start?rd=/_oauth/userinfo&provider=" + provider
}

// employee signs an account of the staff in.
func employee(t *testing.T, account string) *kit.Browser {
	t.Helper()
	b := kit.NewBrowser(t)
	b.SignIn(startAt("oidc"), account).Want(http.StatusOK, `"user"`)
	return b
}

func (c *company) contractor(t *testing.T, account string) *kit.Browser {
	t.Helper()
	b := kit.NewBrowser(t)
	atProvider := b.Get(startAt("contractors"), kit.Navigation...).Location()
	b.Follow(c.contractors.Authorize(b, atProvider, account)).Want(http.StatusOK, `"contractors:`+account)
	return b
}

// jwt returns the header of a token that the staff's provider issues now.
func (c *company) jwt(account, user string) string {
	return bearer(c.staff.Sign(rig.Claims{"sub": account, "preferred_username": user, "aud": "api"}))
}

// everywhere is the browser at each replica's proxy, and behind Traefik.
func everywhere(b *kit.Browser) []*kit.Browser { return append(both(b), b.Via("80", traefikIP+":80")) }

// wantEverywhere asks as a page's script would, with one credential.
func wantEverywhere(t *testing.T, address, credential string, status int, parts ...string) {
	t.Helper()
	for _, at := range everywhere(kit.NewBrowser(t)) {
		at.Get(address, append([]string{credential}, kit.Fetch...)...).Want(status, parts...)
	}
}

// awaitEverywhere is wantEverywhere for a change that is on its way.
func awaitEverywhere(t *testing.T, address, credential string, status int, parts ...string) {
	t.Helper()
	for _, at := range everywhere(kit.NewBrowser(t)) {
		kit.Eventually(t, func() error {
			return at.Get(address, append([]string{credential}, kit.Fetch...)...).Unless(status, parts...)
		})
	}
}

func chromiumAt(t *testing.T, ip string) tab {
	return newChromium(t, chromedp.Flag("host-resolver-rules", "MAP *.example.com "+ip))
}

func (b tab) choose(provider string) tab {
	b.t.Helper()
	return b.shows("Choose where you have your account").click(`a.choice[href*="provider=` + provider + `"]`)
}

// servedTo waits for the pod's answer to a user.
func (b tab) servedTo(user string) tab {
	b.t.Helper()
	return b.shows(`"X-Forwarded-User":["` + user + `"]`)
}
