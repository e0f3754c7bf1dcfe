//go:build e2e

package e2e

import (
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

func TestTheDemoInChromium(t *testing.T) {
	const demo = "http://localhost:8080"
	p := rig.Start(t, "TMPDIR="+t.TempDir(), binary, "demo").AwaitStatus(demo+"/status", http.StatusOK)
	b := newChromium(t)
	b.open(demo + "/status").shows("GET /status")
	b.open("http://127.0.0.1:8080/hello").shows("Choose where", "Staff", "Contractors").photograph("chooser")
	b.click(`a[href*="provider=oidc"]`).shows("admin", "viewer").photograph("sign-in")
	b.click("button[value=viewer]").shows("GET /\n", "X-Forwarded-User: viewer", "X-Forwarded-Prefix: /hello")
	b.open("http://wiki.localhost:8080/").shows("Wiki", "X-Forwarded-User: viewer")
	b.open(demo+"/nothing").shows("404", "Request ID").photograph("404")
	b.open(demo+"/slow").shows("504", "2s", "Request ID").photograph("504")
	b.open(demo+"/admin").shows("403", "signed in as viewer", "Request ID").photograph("403")

	clock := b.another().open(demo+"/clock").shows("It is ", ", viewer.")
	b.open(demo + "/admin").click(`nav a[href$="/logout"]`).shows("You are signed out")
	clock.shows("The socket was closed.")
	b = clock.open(demo + "/admin").click("button[value=admin]").shows("X-Forwarded-Groups: ops,staff")

	b.open(demo+"/payroll/march").shows("Confirm who you are").click("button[value=admin]").
		shows("GET /payroll/march", `"acr":"mfa"`)

	contractor := newChromium(t).open(demo+"/designs").click(`a[href*="provider=contractors"]`).
		click("button[value=casey]").shows("Designs", "X-Forwarded-User: contractors:casey")
	contractor.open(demo+"/admin").shows("403", "signed in as contractors:casey") // her group ops is not the staff's

	b.open(demo).shows("Signed in as admin", "Admin", "Running").photograph("portal").
		prefer("dark").photograph("portal-dark").prefer("light")
	b.do(chromedp.EmulateViewport(360, 740, chromedp.EmulateMobile)).photograph("portal-phone").
		awaitValue("document.documentElement.scrollWidth", "360").do(chromedp.EmulateViewport(1100, 640))
	b.do(chromedp.KeyEvent("SUBDOM"+kb.Enter)).awaitValue("location.host", "wiki.localhost")

	kit.Omits(t, kit.Must(chromedp.Run(b.open(demo).ctx, chromedp.Evaluate[string](titles))), "localhost")

	path := regexp.MustCompile(`Edit (\S+)`).FindStringSubmatch(p.Log.String())[1]
	mistyped := strings.Replace(kit.ReadFile(path), "gateway/timeout: 2s", "gateway/timeout: soon", 1)
	mistyped = regexp.MustCompile(`casey=\d{4}`).ReplaceAllString(mistyped, "casey=2020")
	kit.WriteFile(filepath.Dir(path), filepath.Base(path), mistyped)
	p.Log.Await(t, `"soon`)
	b.open(demo+"/slow").shows("503", `gateway/timeout is "soon"`).photograph("503")
	contractor.open(demo + "/designs").shows("Your access has ended").photograph("grant-ended")
	kit.Equal(t, "exit status", p.Stop(), 0)
}

func (b tab) signIn(user string) tab {
	b.t.Helper()
	return b.do(chromedp.SendKeys("input[name=login]", user+kb.Enter))
}

func TestAFragmentSurvivesSignInAndATenantsTextRunsNoScript(t *testing.T) {
	const script = `<script>top.document.title="ran"</script>`
	provider := newProvider(t)
	manifests := app(t, "ui", "prefix: /ui", "title: "+script,
		`description: <img src=x onerror="document.title='ran'">`,
		`icon: <svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="top.document.title='ran'">`+
			script+`<rect width="9" height="9"/></svg>`)
	serve(t, provider, "--keep-fragments", "--manifests", kit.WriteFile(t.TempDir(), "apps.yaml", manifests))
	b := newChromium(t)
	b.open(home+"/ui/?a=%26#/runs/7").signIn("viewer").awaitValue("location.href", home+"/ui/?a=%26#/runs/7")
	b.open(home).shows(script, "<img src=x").
		awaitValue("[document.images.length, document.images[0].naturalWidth, document.title]", "1,9,Your apps")
}

func TestJupyterLabRunsACellBehindAProtectedPrefix(t *testing.T) {
	ip, notebooks := rig.PodIP(), t.TempDir()
	kit.WriteFile(notebooks, "sum.ipynb", `{"nbformat": 4, "nbformat_minor": 4,
		"metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3"}},
		"cells": [{"cell_type": "code", "metadata": {}, "execution_count": null, "outputs": [],
			"source": "print('answer', 6 * 7)"}]}`)
	rig.Start(t, "jupyter-lab", "--allow-root", "--no-browser", "--ip", ip, "--port", "8080", "--notebook-dir", notebooks,
		"--ServerApp.base_url", "/jupyter", "--ServerApp.allow_remote_access", "True",
		"--IdentityProvider.token", "").AwaitPort(ip + ":8080")
	manifests := kit.Service("lab", "prefix: /jupyter") + kit.Endpoints("lab", ip+":8080")
	serve(t, newProvider(t), "--manifests", kit.WriteFile(t.TempDir(), "app.yaml", manifests))
	kit.NewBrowser(t).Get(home+"/jupyter/api/kernels", kit.Fetch...).Want(http.StatusUnauthorized)

	b := newChromium(t).open(home + "/jupyter/lab/tree/sum.ipynb").signIn("viewer").
		do(chromedp.WaitVisible(".jp-Cell .cm-content"))
	b.click(".jp-Cell .cm-content").shows("| Idle").
		click(`[data-command="notebook:run-cell-and-select-next"]`).shows("answer 42").photograph("jupyterlab")
}
