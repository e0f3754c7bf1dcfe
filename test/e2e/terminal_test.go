//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/cgi" //nolint:gosec // the fault was mended in Go 1.6.3
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// A shell is one person's terminal. Its browser only writes down the address that it is given.
type shell struct {
	t      *testing.T
	folder string
}

func newShell(t *testing.T) shell {
	s := shell{t, t.TempDir()}
	kit.Check(os.Symlink(binary, s.folder+"/gateway"))
	kit.Check(os.Chmod(kit.WriteFile(s.folder, "browser", "#!/bin/sh\necho \"opened $1\" >~/opened\n"), 0o700))
	return s
}

func (s shell) start(script string) *rig.Process {
	return rig.Start(s.t, "HOME="+s.folder, "BROWSER=browser", "PATH="+s.folder+":"+os.Getenv("PATH"),
		"GIT_TERMINAL_PROMPT=0", "sh", "-ec", "cd; "+script)
}

func (s shell) run(script string) string {
	s.t.Helper()
	p := s.start(script)
	kit.Equal(s.t, "the status of "+script, p.Exit(), 0)
	return p.Log.String()
}

func (s shell) token() string { return strings.TrimSpace(s.run("gateway token " + home)) }

func printedAddress(t *testing.T, login *rig.Process) string {
	login.Log.Await(t, "challenge=")
	return regexp.MustCompile(`http://\S+`).FindString(login.Log.String())
}

func gitServer(t *testing.T) string {
	root, pod := t.TempDir(), rig.PodIP()+":8080"
	rig.Run(t, "git", "init", "--bare", "--initial-branch=main", root+"/repo")
	kit.Serve(t, kit.Listen(t, pod), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		kit.Equal(t, "Authorization at the app", r.Header.Get("Authorization"), "")
		env := []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1",
			"REMOTE_USER=" + r.Header.Get("X-Forwarded-User")}
		backend := cgi.Handler{Path: kit.Must(exec.LookPath("git")), Args: []string{"http-backend"}, Root: "/git", Env: env}
		backend.ServeHTTP(w, r)
	}))
	return kit.Service("git", "prefix: /git") + kit.Endpoints("git", pod)
}

func TestAPersonAtATerminal(t *testing.T) {
	c := sessionCluster(t)
	c.Apply(gitServer(t))
	p := rig.NewProvider(t, rig.ProviderOptions{Homes: []string{home}, BackChannel: home})
	r := startReplicas(t, c, p, "--session-refresh", "1s")
	browser, sh, out := newChromium(t), newShell(t), kit.NewBrowser(t)
	awaitEverywhere := func(path, token string, status int) {
		t.Helper()
		for _, at := range both(out) {
			kit.Eventually(t, func() error { return at.Get(home+path, bearer(token)).Unless(status) })
		}
	}
	kit.Contains(t, sh.start("gateway token "+home).Failure(), "gateway login "+home)
	kit.Contains(t, sh.start("gateway login "+p.Issuer).Failure(), "cannot log in there")

	login := sh.start("gateway login " + home + "/some/page")
	address := printedAddress(t, login)
	out.Get("http://127.0.0.1:" + address[strings.LastIndex(address, "=")+1:] + "/?code=x").Want(http.StatusBadRequest)
	browser.open(address).do(chromedp.SendKeys("[name=login]", "admin\n")).shows("Let your terminal in?", "admin")
	browser.photograph("terminal").click("nav button").shows("Your terminal is signed in")
	kit.Equal(t, "login's status", login.Exit(), 0)
	login.Log.Await(t, "Signed in to "+home+" as admin")
	kit.Contains(t, kit.ReadFile(sh.folder+"/opened"), address)
	saved := kit.Must(filepath.Glob(sh.folder + "/.config/gateway/tokens/*"))
	kit.Equal(t, "the file's mode", kit.Must(os.Stat(saved[0])).Mode(), 0o600)
	first := sh.token()

	for _, replica := range []string{"127.0.0.1:80", addressB} {
		kit.Contains(t, sh.run(fmt.Sprintf(`gateway token %[1]s | sed 's/^/Authorization: Bearer /' |
			curl -fsS -H @- --connect-to ::%s %[1]s/admin`, home, replica)), `"X-Forwarded-User":["admin"]`)
	}
	seen := out.Get(home+"/", "X-Gateway-Token: "+first, "Authorization: token own").Seen()
	kit.Equal(t, "an app's own Authorization", seen.User()+" "+seen.Header.Get("Authorization"), "admin token own")

	kit.Contains(t, sh.start("git clone "+home+"/git/repo").Failure(), "could not read Username")
	kit.Contains(t, sh.run(`git config --global credential.helper '!gateway credential'
		git config --global user.name A; git config --global user.email a@example.test
		git clone `+home+`/git/repo one; cd one; echo pushed >file; git add file
		git commit -m file; git push origin HEAD:main
		cd; git -c http.curloptResolve=apps.example.com:80:127.0.0.2 clone `+home+`/git/repo two; cat two/file`), "pushed")
	kit.Equal(t, "what git is told of another site",
		sh.run(`printf 'protocol=https\nhost=apps.example.com\n\n' | gateway credential get`), "")

	operator := func(words ...string) string {
		command := append([]string{"GATEWAY_COOKIE_SECRET=" + rig.CookieSecret, binary}, words...)
		return rig.Run(t, append(command, "--kubeconfig", c.Kubeconfig)...)
	}
	kit.Omits(t, rig.Run(t, binary, "sessions", "list", "--kubeconfig", c.Kubeconfig), "staff")
	kit.Contains(t, operator("sessions", "list"), "REFRESHED", "  1  ", "ops,staff")
	kit.Contains(t, operator("explain", home+"/admin", "--user", "admin"), "allow (admitted)", "those of the session")
	p.SetAccount("admin", rig.Claims{"groups": []string{"staff"}})
	awaitEverywhere("/admin", first, http.StatusForbidden)
	kit.Contains(t, operator("explain", home+"/admin", "--user", "admin"), "not_admitted")

	sh.run("gateway logout " + home)
	awaitEverywhere("/", first, http.StatusUnauthorized)
	kit.Contains(t, sh.start("gateway token "+home).Failure(), "no token")

	// The browser is still signed in.
	login = sh.start("mkfifo code; gateway login --no-browser " + home + " <>code")
	browser.open(printedAddress(t, login)).click("nav button").shows("Paste this code")
	code := kit.Must(chromedp.Run(browser.ctx, chromedp.Evaluate[string](`document.querySelector(".detail").innerText`)))
	kit.Check(os.WriteFile(sh.folder+"/code", []byte(" "+code+"\r\n"), 0o600))
	kit.Equal(t, "login's status", login.Exit(), 0)
	kit.Between(t, "the bytes of the code", len(code), 20, 1000)
	second := sh.token()
	awaitEverywhere("/", second, http.StatusOK)
	kit.Contains(t, operator("sessions", "revoke", "--user", "admin"), "revoked 1 session")
	awaitEverywhere("/", second, http.StatusUnauthorized)
	kit.Contains(t, sh.start("gateway token "+home).Failure(), "no longer works")
	r.b.Log.Await(t, "audit=revoked user=admin")

	for _, signOut := range []string{home + "/_oauth/logout", p.Issuer + "/session/end"} {
		b := signedIn(t, "viewer")
		token := b.MintToken(home)
		awaitEverywhere("/", token, http.StatusOK)
		b.Follow(b.Submit(b.Visit(signOut, "Sec-Fetch-Site: same-origin"), "logout", "yes"))
		awaitEverywhere("/", token, http.StatusUnauthorized)
	}
	kit.Omits(t, r.a.Log.String()+r.b.Log.String()+login.Log.String(), "gwt_")
}

// stealCode is an app's script that tries each way to the code. It gives what it could read.
const stealCode = `(async () => {
	const address = "/_oauth/terminal?challenge=" + "a".repeat(43), read = [];
	const attempt = async (what) => { try { read.push(await what()) } catch { read.push("blocked") } };
	const loaded = async (test) => { while (!test()) await new Promise((done) => setTimeout(done, 10)) };
	await attempt(async () => {
		const accept = {headers: {Accept: "text/html"}};
		const page = new DOMParser().parseFromString(await (await fetch(address, accept)).text(), "text/html");
		const body = new URLSearchParams(new FormData(page.forms[0]));
		const reply = await fetch(page.forms[0].action, {...accept, method: "POST", body});
		return reply.url + await reply.text();
	});
	await attempt(async () => {
		const tab = open(address);
		await loaded(() => tab.location.href != "about:blank" && tab.document.readyState == "complete");
		return tab.document.body.innerHTML;
	});
	await attempt(async () => {
		const frame = Object.assign(document.createElement("iframe"), {src: address});
		await new Promise((done) => { frame.onload = done; document.body.append(frame) });
		return frame.contentDocument.body.innerHTML;
	});
	window.loot = read.map((text) => /[\w-]{200}/.test(text) ? "secret" : "nothing").join();
})()`

func TestAnAppsScriptCannotGetAToken(t *testing.T) {
	// Browsers say what a request is for on localhost, as over HTTPS, but not over other plain HTTP.
	for _, origin := range []string{home, "http://localhost"} {
		t.Run(origin, func(t *testing.T) {
			p, pod := rig.NewProvider(t, rig.ProviderOptions{Homes: []string{origin}}), rig.PodIP()+":8080"
			kit.Serve(t, kit.Listen(t, pod), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "text/html")
				_, _ = fmt.Fprintf(w, "<script>const steal = () => %s</script><button onclick=steal()>Play</button>", stealCode)
			}))
			manifests := kit.Service("app", "prefix: /") + kit.Endpoints("app", pod)
			serve(t, p, "--url", origin, "--manifests", kit.WriteFile(t.TempDir(), "app.yaml", manifests))
			browser := newChromium(t).open(origin).do(chromedp.SendKeys("[name=login]", "admin\n")).shows("Play")
			browser.click("button").awaitValue("window.loot", "nothing,nothing,nothing")
			browser.front().open(kit.TerminalPage(origin, "v")).click("nav button").shows("Paste this code")
			browser.awaitValue(`/[\w-]{200}/.test(document.body.innerText)`, "true")
		})
	}
}
