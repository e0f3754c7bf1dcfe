//go:build e2e

package e2e

import (
	"fmt"
	"html"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// awaitPage loads a page until it has the status and the parts.
func awaitPage(t *testing.T, b *kit.Browser, address string, status int, parts ...string) {
	t.Helper()
	kit.Eventually(t, func() error { return b.Visit(address).Unless(status, parts...) })
}

func awaitRenewals(t *testing.T, g *rig.Gateway, count float64, load func()) {
	t.Helper()
	const renewed = `gateway_sign_ins_total{result="renewed"`
	want := g.Metric(renewed) + count
	kit.Eventually(t, func() error {
		load()
		return kit.Differ("enough renewals", g.Metric(renewed) >= want || t.Failed(), true)
	})
}

func TestOffboardingWithNoWorkingRefreshToken(t *testing.T) {
	c := sessionCluster(t)
	for name, tt := range map[string]struct {
		store        string
		refreshFails bool
	}{
		"the cookie store":         {"cookie", false},
		"no refresh token":         {"kubernetes", false},
		"a refresh that gives 500": {"kubernetes", true},
	} {
		t.Run(name, func(t *testing.T) {
			p := rig.NewProvider(t, rig.ProviderOptions{Homes: []string{home}, NoRefreshTokens: !tt.refreshFails})
			r := startReplicas(t, c, p, "--session-store", tt.store, "--session-refresh", "1s")
			intercept(p, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
				w.WriteHeader(http.StatusInternalServerError)
			})
			b := signedIn(t, "admin")
			r.restart()
			at := both(b)
			awaitRenewals(t, r.b, 1, func() { at[1].Visit(wiki+"/deep?a=1").Want(http.StatusOK, "/deep?a=1") })
			socket, token := b.Socket(home+"/admin/ws"), "Authorization: Bearer "+b.MintToken(home)
			if tt.store == "kubernetes" {
				kit.Equal(t, "a session and a token", strings.Count(c.Get(onlySessions), `"sealed"`), 2)
			}

			p.SetAccount("admin", rig.Claims{"groups": []string{"staff"}})
			awaitPage(t, b, home+"/admin", http.StatusForbidden)
			kit.AwaitClose(t, socket)
			at[1].Await(home+"/admin", http.StatusForbidden)
			kit.NewBrowser(t).Get(home+"/admin", token).Want(http.StatusForbidden)

			p.SetAccount("admin", nil)
			awaitPage(t, b, wiki+"/", http.StatusOK, `name="login"`)
			awaitSignedOut(b)
			kit.NewBrowser(t).Get(home+"/", token).Want(http.StatusUnauthorized)
		})
	}
}

func TestRenewalBehindEveryFront(t *testing.T) {
	p := newProvider(t)
	kit.Serve(t, kit.Listen(t, rig.AppAddress), kit.Echo("app"))
	policy := kit.Service("app", "prefix: /", "allow-groups: ops", "public-paths: /pub")
	g := serve(t, p, "--manifests", kit.WriteFile(t.TempDir(), "app.yaml", policy),
		"--listen", "off", "--auth-listen", "127.0.0.1:4181", "--session-refresh", "1s")
	for name, command := range map[string][]string{
		"traefik3": rig.Traefik(t, "traefik", deployFile("forward-auth/traefik-file.yaml")),
		"nginx":    rig.Nginx(t, deployFile("forward-auth/nginx.conf")),
		"caddy":    rig.Caddy(t, strings.Replace(deployFile("forward-auth/Caddyfile"), "\napps.example.com", "\n"+home, 1)),
	} {
		t.Run(name, func(t *testing.T) {
			rig.Start(t, command...).AwaitStatus(home+"/pub", http.StatusOK)
			p.SetAccount("admin", rig.Claims{"groups": []string{"ops"}})
			b := signedIn(t, "admin")
			awaitRenewals(t, g, 1, func() { b.Visit(home+"/deep?a=1").Want(http.StatusOK, "/deep?a=1") })
			p.SetAccount("admin", rig.Claims{"groups": []string{"staff"}})
			awaitPage(t, b, home+"/", http.StatusForbidden)
		})
	}
}

func TestARenewalInChromiumDisturbsNoTab(t *testing.T) {
	p := newProvider(t)
	manifests := pageApp(t, "wiki", "", "subdomain: wiki") +
		pageApp(t, "live", socketPage, "prefix: /live") + pageApp(t, "notes", formPage, "prefix: /notes")
	g := serve(t, p, "--manifests", kit.WriteFile(t.TempDir(), "apps.yaml", manifests), "--session-refresh", "1s")
	live := newChromium(t).open(home + "/live").signIn("admin").shows("socket open")
	notes := live.another().open(home + "/notes").shows("for admin").run(`document.forms[0].text.value = "draft"`)
	reader := live.another()
	awaitRenewals(t, g, 2, func() {
		reader.open("about:blank").open(wiki+"/deep?a=1#part").shows("wiki at /deep?a=1 for admin").
			awaitValue("location.hash", "#part")
	})
	notes.front().click("button").shows("for admin. text=draft")
	live.front().shows("socket open")
}

func TestARenewalAfterAFormPassesTheAppsFormActionPolicy(t *testing.T) {
	address := rig.PodIP() + ":8080"
	kit.Serve(t, kit.Listen(t, address), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			http.Redirect(w, r, "/saved", http.StatusSeeOther)
			return
		}
		w.Header().Set("Content-Security-Policy", "form-action 'self'")
		_, _ = fmt.Fprintf(w, "<!doctype html><p>at %s.</p>%s", html.EscapeString(r.URL.Path), formPage)
	}))
	manifests := kit.Service("notes", "prefix: /") + kit.Endpoints("notes", address)
	g := serve(t, newProvider(t), "--manifests", kit.WriteFile(t.TempDir(), "app.yaml", manifests),
		"--session-refresh", "3s")
	b := newChromium(t).open(home + "/").signIn("admin").shows("at /.")
	// A session that began later falls due later.
	witness := signedIn(t, "viewer")
	kit.Eventually(t, func() error { return witness.Get(home+"/", kit.Navigation...).Unless(http.StatusSeeOther) })
	b.click("button").shows("at /saved.")
	g.AwaitMetric(`gateway_sign_ins_total{result="renewed"`, 1)
}

func TestTheKubernetesStoreIsChosenWhereItCanBeUsed(t *testing.T) {
	c, p := rig.NewCluster(t), newProvider(t)
	c.Apply(app(t, "site", "prefix: /"))
	released := rig.Serve(t, slices.Concat([]string{
		rig.Path("bin/e2e/released"), "serve", "--url", home, "--listen", "127.0.0.1:80",
		"--cookie-secret", rig.CookieSecret, "--kubeconfig", c.Kubeconfig,
	}, p.Flags())...)
	early := signedIn(t, "admin")
	released.Stop()

	g := serve(t, p, "--kubeconfig", c.Kubeconfig)
	g.Log.Await(t, "sessions are kept in cookies", "CustomResourceDefinition")
	leaver := signedIn(t, "viewer")
	copied, token := leaver.Cookies(home), "Authorization: Bearer "+leaver.MintToken(home)
	g.Stop()

	c.Apply(deployFile("chart/crds/sessions.yaml"))
	g = serve(t, p, "--kubeconfig", c.Kubeconfig)
	late, out := signedIn(t, "viewer"), kit.NewBrowser(t)
	lateCopy := late.Cookies(home)
	early.Get(home + "/").Want(http.StatusOK)
	out.Get(home+"/", token).Want(http.StatusOK)
	for _, b := range []*kit.Browser{leaver, late} {
		b.Get(home + "/_oauth/logout").Want(http.StatusSeeOther)
	}
	g.Stop()

	serve(t, p, "--kubeconfig", c.Kubeconfig)
	early.Get(home + "/").Want(http.StatusOK)
	out.Get(home+"/", copied).Want(http.StatusSeeOther)
	out.Get(home+"/", lateCopy).Want(http.StatusSeeOther)
	out.Get(home+"/", token).Want(http.StatusUnauthorized)
	kit.Contains(t, rig.Run(t, "KUBECONFIG="+c.Kubeconfig, binary, "sessions", "revoke", "--all"), "revoked 1 session")
	early.Await(home+"/", http.StatusSeeOther)
}
