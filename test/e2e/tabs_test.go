//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

const wiki = "http://wiki.apps.example.com"

// pageApp returns the manifests of an app with one page, which also shows who
// asks and what was posted. Below it, /ws is an echo socket.
func pageApp(t *testing.T, name, content string, annotations ...string) string {
	address := rig.PodIP() + ":8080"
	kit.Serve(t, kit.Listen(t, address), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/ws") {
			kit.Echo(name)(w, r)
			return
		}
		posted, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "text/html")
		if origin := r.Header.Get("Origin"); origin != "" {
			w.Header().Set("Access-Control-Allow-Origin", origin)
			w.Header().Set("Access-Control-Allow-Credentials", "true")
		}
		_, _ = fmt.Fprintf(w, "<!doctype html><p>%s at %s for %s. %s</p>%s",
			name, r.RequestURI, r.Header.Get("X-Forwarded-User"), posted, content)
	}))
	return kit.Service(name, annotations...) + kit.Endpoints(name, address)
}

const socketPage = `<output></output><script>
const socket = new WebSocket("/live/ws"), state = document.querySelector("output");
socket.onopen = () => state.value = "socket open";
socket.onclose = () => state.value = "socket closed";
</script>`

const formPage = `<form method="post"><input name="text"><button>Save</button></form>`

func (b tab) atProvider() tab { b.t.Helper(); return b.awaitValue("document.title", "Provider") }

func (b tab) signOut(origin string) tab {
	b.t.Helper()
	return b.open(origin + "/_oauth/logout").shows("Sign out?").click("button").
		click("button[name=logout]").shows("You are signed out")
}

func (b tab) run(script string) tab {
	kit.Must(chromedp.Run(b.ctx, chromedp.Evaluate[bool](script+"; true")))
	return b
}

func TestTabsInChromium(t *testing.T) {
	c, p := rig.NewCluster(t), newProvider(t)
	c.Apply(deployFile("chart/crds/sessions.yaml") + pageApp(t, "wiki", "", "subdomain: wiki") +
		pageApp(t, "live", socketPage, "prefix: /live") + pageApp(t, "notes", formPage, "prefix: /notes"))

	for _, store := range []string{"cookie", "kubernetes"} {
		t.Run("one sign-out ends three tabs with the "+store+" store", func(t *testing.T) {
			serve(t, p, "--kubeconfig", c.Kubeconfig, "--session-store", store)
			first := newChromium(t).open(wiki + "/").atProvider()
			second := first.another().open(home + "/live").atProvider()
			third := first.another().open(home + "/notes").atProvider()
			first.front().signIn("admin").shows("wiki at / for admin")
			second.front().signIn("admin").shows("socket open")
			third.front().signIn("admin").shows("notes at /notes for admin").signOut(home)
			second.front().shows("socket closed")
			first.front().open(wiki + "/").atProvider()
			third.front().open(home + "/notes").signIn("viewer").shows("for viewer").open(wiki + "/").shows("for viewer")
		})
	}

	serve(t, p, "--kubeconfig", c.Kubeconfig)
	t.Run("a callback that comes again, or with no cookie, reaches its page", func(t *testing.T) {
		b := newChromium(t)
		callbacks := b.watchCallbacks()
		b.open(wiki + "/deep?a=1").signIn("admin").shows("wiki at /deep?a=1 for admin")
		callback := <-callbacks
		b.open("about:blank").open(callback).shows("wiki at /deep?a=1 for admin")
		newChromium(t).open(callback).signIn("viewer").shows("wiki at /deep?a=1 for viewer")
	})

	for name, pages := range map[string]struct {
		count int
		path  func(int) string
	}{
		"twenty restored tabs each end on their own page": {20, func(i int) string { return fmt.Sprint("/tab/", i) }},
		"five tabs of one URL are no loop":                {5, func(int) string { return "/same" }},
	} {
		t.Run(name, func(t *testing.T) {
			b := newChromium(t)
			var tabs []tab
			for range pages.count {
				tabs = append(tabs, b.another())
			}
			for i, each := range tabs { // none waits for another
				each.run(fmt.Sprintf("setTimeout(() => location = %q, 200)", wiki+pages.path(i)))
			}
			for _, each := range tabs {
				each.atProvider()
			}
			for i, each := range tabs {
				each.front().signIn("admin").shows("wiki at " + pages.path(i) + " for admin")
			}
		})
	}

	t.Run("a form that is sent with no session can be sent again", func(t *testing.T) {
		b := newChromium(t).open(home + "/notes").signIn("admin").shows("notes at")
		b.do(chromedp.SendKeys("input[name=text]", "mine"))
		other := b.another().signOut(home)
		b.front().click("button").shows("Your form was not sent").photograph("form-not-sent")
		b.run("history.back()").awaitValue(`document.querySelector("input[name=text]")?.value`, "mine")
		b.click("button").shows("Your form was not sent")
		other.front().open(home + "/notes").signIn("admin").shows("notes at")
		b.front().do(chromedp.Reload()).shows("for admin. text=mine")
	})
}

func TestAPageFetchesFromAnotherSubdomainInChromium(t *testing.T) {
	_, recipe, _ := strings.Cut(kit.ReadFile(rig.Path("docs/apps.md")), "```js\n")
	recipe, _, _ = strings.Cut(recipe, "```")
	script := `<script type="module">` + strings.ReplaceAll(recipe, "https:", "http:") +
		`document.body.append(await reply.text())</script>`
	manifests := pageApp(t, "ui", script, "subdomain: ui") +
		pageApp(t, "api", "", "subdomain: api", "allow-origins: http://ui.apps.example.com")
	serve(t, newProvider(t), "--manifests", kit.WriteFile(t.TempDir(), "apps.yaml", manifests))
	newChromium(t).open("http://ui.apps.example.com/page").signIn("admin").shows("ui at /page", "api at /items for admin")
}

func TestOnlyAListedSiteFramesAnAppInChromium(t *testing.T) {
	const secure = "https://apps.example.com"
	framing := `<iframe src="` + secure + `/board"></iframe>` +
		`<script>onmessage = e => document.body.append(e.data)</script>` +
		`<script>onload = () => document.body.append("loaded. ")</script>`
	manifests := pageApp(t, "board", `<script>parent.postMessage(document.body.innerText, "*")</script>`,
		"prefix: /board", "allow-origins: https://listed.test") +
		pageApp(t, "site", framing, "host: listed.test, other.test", "auth: none")
	p := rig.NewProvider(t, rig.ProviderOptions{Homes: []string{secure}})
	g := serve(t, p, append(kit.Issue("all", "apps.example.com", "listed.test", "other.test").Flags(t.TempDir()),
		"--url", secure, "--tls-listen", "127.0.0.1:443", "--cookie-same-site", "none",
		"--manifests", kit.WriteFile(t.TempDir(), "apps.yaml", manifests))...)

	b := newChromium(t).open(secure + "/board").signIn("admin").shows("board at /board for admin")
	b.open("https://listed.test/").shows("board at /board for admin")
	b.open("https://other.test/").shows("loaded.")
	g.Log.Await(t, "reason=cross_origin")
	kit.Omits(t, kit.Must(chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))), "board at")
}
