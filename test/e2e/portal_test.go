//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// awaitCards waits until the portal's links, each with its health, are these.
func awaitCards(t *testing.T, b *kit.Browser, want string) {
	t.Helper()
	kit.Eventually(t, func() error {
		return kit.Differ("the cards", kit.Cards(b.Visit(home+"/_oauth/apps").Want(http.StatusOK).Body), want)
	})
}

func TestACardsHealthFollowsItsPods(t *testing.T) {
	c := rig.NewCluster(t).WithControllers()
	c.Apply(rig.Service("shop", "shop", "prefix: /shop"))
	serve(t, newProvider(t), "--kubeconfig", c.Kubeconfig)
	b, card := signedIn(t, "viewer"), "shop "+home+"/shop "
	awaitCards(t, b, card+"Not running\n")

	ip := rig.PodIP()
	pod := c.Pod("shop", ip)
	awaitCards(t, b, card+"Not answering\n")
	kit.Serve(t, kit.Listen(t, ip+":8080"), kit.Echo("shop"))
	awaitCards(t, b, card+"Running\n")

	const unready = `{"status": {"conditions": [{"type": "Ready", "status": "False"}]}}`
	c.Call("PATCH", rig.Objects(pod)[0].Path()+"/status", unready).Want(http.StatusOK)
	awaitCards(t, b, card+"Not running\n")
}

func TestThePortalListsEveryClusterAndWorksBehindTraefik(t *testing.T) {
	near, far, p, folder := rig.NewCluster(t), rig.NewCluster(t), newProvider(t), t.TempDir()
	near.Apply(app(t, "wiki", "prefix: /near") + app(t, "admin", "prefix: /admin", "allow-groups: ops"))
	far.Apply(kit.Service("wiki", "prefix: /far"))
	kit.WriteFile(folder, "far.yaml", kit.ReadFile(far.Kubeconfig))
	sources := []string{"--kubeconfig", near.Kubeconfig, "--clusters", folder}

	t.Run("as a proxy", func(t *testing.T) {
		serve(t, p, sources...)
		awaitCards(t, signedIn(t, "viewer"), "wiki "+home+"/near Running\nwiki "+home+"/far Not running\n")
	})
	t.Run("for checks alone, where health is not known", func(t *testing.T) {
		serve(t, p, append(sources, "--listen", "off", "--auth-listen", "127.0.0.1:4181")...)
		rig.Start(t, rig.Traefik(t, "traefik", deployFile("forward-auth/traefik-file.yaml"))...).
			AwaitStatus(home+"/_oauth/jwks", http.StatusOK)
		awaitCards(t, signedIn(t, "viewer"), "wiki "+home+"/near \nwiki "+home+"/far \n")
		newChromium(t).open(home+"/_oauth/apps").signIn("admin").shows("admin", "/far").
			do(chromedp.SendKeys("input[name=q]", "far")).awaitValue(titles, "[wiki]")
	})
}

// titles is the JavaScript for those of the cards.
const titles = `"[" + [...document.querySelectorAll(".apps strong")].map((title) => title.textContent).join("|") + "]"`

func oddApps(t *testing.T) string {
	var manifests strings.Builder
	for i, annotations := range [][]string{
		{"title: Grafana dashboards", "description: Charts for the group ops"},
		{"title: [prod] Grafana"},
		{"title: Grafana", `icon: <svg viewBox="0 0 9 9"><circle cx="4.5" cy="4.5" r="4"/></svg>`},
		{"title: Node 10"}, {"title: Node 2"}, {"title: Équipe"}, {"title: Café"},
		{"title: " + strings.Repeat("A very long title that goes on ", 5), "description: " + strings.Repeat("And on. ", 50)},
		{"title: لوحة القيادة", "description: تطبيق لعرض البيانات"},
		{"title: Mistyped", "timeout: soon"},
		{"title: Resting", "maintenance: Back at noon."},
	} {
		manifests.WriteString(app(t, fmt.Sprint("app", i), append(annotations, fmt.Sprint("prefix: /app", i))...))
	}
	return manifests.String() + kit.Service("docs", "prefix: /文档", "title: 文档") +
		app(t, "admin", "prefix: /admin", "allow-groups: ops") +
		app(t, "slow", "prefix: /slow", "timeout: 100ms", "portal: false")
}

// everyLook checks that nothing spills over at either width, and leaves a picture of each look.
func (b tab) everyLook(name string) tab {
	for _, look := range []struct {
		name  string
		width int64
	}{{"phone", 360}, {"desktop", 1100}} {
		b.do(chromedp.EmulateViewport(look.width, 640)).
			awaitValue("document.documentElement.scrollWidth <= innerWidth", "true")
		for _, scheme := range []string{"dark", "light"} {
			b.prefer(scheme).photograph(name + "-" + look.name + "-" + scheme)
		}
	}
	return b
}

func TestThePortalAndThePagesInChromium(t *testing.T) {
	serve(t, newProvider(t), "--manifests", kit.WriteFile(t.TempDir(), "apps.yaml", oddApps(t)))
	b := newChromium(t).open(home).signIn("viewer").shows("Signed in as viewer", "apps.example.com/文档").everyLook("apps")
	b.awaitValue(titles, "A very…|Café|Équipe|Grafana|Grafana dashboards|Mistyped|Node 2|Node 10|[prod] Grafana|Resting|")
	b.awaitValue("document.images[0].naturalWidth > 0", "true")
	b.awaitValue(`document.querySelector("[href$=app1] .icon").innerText`, "P")
	b.awaitValue(`getComputedStyle(document.querySelector("[href$=app8] strong")).direction`, "rtl")
	b.awaitValue(`document.querySelector("header button").getBoundingClientRect().top < 200`, "true")

	search := func(text string) tab { return b.open(home).do(chromedp.SendKeys("input[name=q]", text)) }
	search("ops group").awaitValue(titles, "[Grafana dashboards]")
	search("cafe").awaitValue(titles, "[Café]")
	search("example").shows("No app matches").awaitValue(titles, "[]")
	search("grafana").awaitValue(titles, "[Grafana|Grafana dashboards|[prod] Grafana]").photograph("search")
	search("Grafana"+kb.Enter).awaitValue("location.href", home+"/app2")
	b.run("history.back()").awaitValue("window.filter?.value + "+titles, "Grafana[Grafana|Grafana dashboards|[prod]")
	search("apps.example.com/app6").awaitValue(titles, "[Café]")

	// The Enter that confirms an input method's text opens nothing.
	search("node").awaitValue(titles, "[Node 2|Node 10]").awaitValue(`filter.dispatchEvent(
		new KeyboardEvent("keydown", {key: "Enter", isComposing: true, bubbles: true}))`, "true")
	b.do(chromedp.SendKeys("input[name=q]", " 10")).awaitValue(titles, "[Node 10]")

	for name, path := range map[string]string{
		"403": "/admin", "404": "/nothing", "503-stopped": "/文档", "503-mistake": "/app9", "504": "/slow/hang",
	} {
		b.open(home+path).shows("Error "+name[:3], "Your apps", "Request ID").everyLook(name)
	}
	b.open(home + "/slow/hang").click(`nav a[href=""]`).shows("Error 504 · slow").
		click(`nav a[href$="/apps"]`).shows("Café")
}
