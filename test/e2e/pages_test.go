//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// editor returns an app whose form no browser may keep. It echoes what is posted, or hangs up on "crash".
func editor(t *testing.T) string {
	pod := rig.PodIP() + ":8080"
	kit.Serve(t, kit.Listen(t, pod), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		posted, _ := io.ReadAll(r.Body)
		if string(posted) == "text=crash" {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Cache-Control", "no-store")
		_, _ = fmt.Fprintf(w, "<!doctype html><p>Editor. %s<form method=post><input name=text><button>Save</button>", posted)
	}))
	return kit.Service("editor", "subdomain: wiki", "title: Team wiki") + kit.Endpoints("editor", pod)
}

func TestOurPagesLeadOnInChromium(t *testing.T) {
	manifests := editor(t) + app(t, "people-ops/pay", "prefix: /pay", "title: Payroll", "allow-groups: ops")
	serve(t, newProvider(t), "--manifests", kit.WriteFile(t.TempDir(), "apps.yaml", manifests))
	b := newChromium(t).open(home + "/pay").signIn("viewer")
	b.shows("Payroll belongs to the namespace people-ops").everyLook("403-owner")

	write := func(text string) tab { return b.open(wiki).do(chromedp.SendKeys("[name=text]", text)) }
	write("crash").click("button").shows("Error 502", "may have got your form").everyLook("502-form")

	write("mine")
	other := b.another().signOut(wiki).everyLook("signed-out")
	b.front().click("button").shows("Your form was not sent").everyLook("form-not-sent")
	other.front().click("nav a").signIn("viewer").shows("Editor").awaitValue("location.href", wiki)
	b.front().do(chromedp.Reload()).shows("Editor. text=mine")

	b.open(home + "/_oauth/signed-out").shows("still signed in").everyLook("still-signed-in").
		click("nav a").shows("Team wiki")
}

func TestLoggingInATerminalInChromium(t *testing.T) {
	p, sh := newProvider(t), newShell(t)
	groups := kit.RandomGroups(94) // nearly a full cookie, with room for chance in how well it compresses
	p.SetAccount("admin", rig.Claims{"groups": groups})
	serve(t, p, "--manifests", kit.WriteFile(t.TempDir(), "apps.yaml", editor(t)))

	login := sh.start("gateway login " + home)
	b := newChromium(t).open(printedAddress(t, login)).signIn("viewer").shows("Let your terminal in?")
	b.everyLook("terminal").click("nav a").shows("was not let in").everyLook("terminal-declined")
	kit.Contains(t, login.Failure(), "declined")

	// pasteInto takes the code through the clipboard, and by way of an app's form.
	pasteInto := func(login *rig.Process, user string) {
		b.open(printedAddress(t, login)).signIn(user).click("nav button").shows("Paste this code")
		b.everyLook("terminal-code-" + user).click("nav button").shows("Copied")
		b.open(wiki).click("[name=text]")
		kit.Must(chromedp.Call(b.ctx, input.DispatchKeyEvent,
			input.DispatchKeyEventParams{Type: "keyDown", Commands: []string{"paste"}}))
		code := kit.Must(chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.forms[0].text.value`)))
		kit.Between(t, "the bytes of the code", len(code), 20, 1000)
		kit.Check(os.WriteFile(sh.folder+"/code", []byte(code+"\n"), 0o600))
		kit.Equal(t, "login's status", login.Exit(), 0)
		kit.NewBrowser(t).Get(home+"/_oauth/userinfo", bearer(sh.token())).Want(http.StatusOK, `"user":"`+user)
	}
	sh.run("mkfifo code")
	for user, program := range map[string]string{"viewer": "gateway", "admin": rig.Path("bin/e2e/released")} {
		b.signOut(home)
		pasteInto(sh.start(program+" login --no-browser "+home+" <>code"), user)
	}
}
