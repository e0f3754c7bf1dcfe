//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"golang.org/x/net/webdav"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// Service workers and the MCP SDK insist on HTTPS for all but loopback.
const loopbackHome, loopbackIssuer = "http://localhost", "127.0.0.1:5556"

func TestRealClientsWorkThroughAProtectedRoute(t *testing.T) {
	p := rig.NewProvider(t, rig.ProviderOptions{Issuer: "http://" + loopbackIssuer, Homes: []string{loopbackHome}})
	kit.Serve(t, kit.Listen(t, loopbackIssuer), p)
	kit.Serve(t, kit.Listen(t, rig.AppAddress), appForClients(t))
	manifests := kit.Endpoints("app", rig.AppAddress) +
		kit.Service("app", "prefix: /", "allow-groups: ops", "audiences: "+loopbackHome+"/mcp")
	flags := []string{"--url", loopbackHome, "--manifests", kit.WriteFile(t.TempDir(), "app.yaml", manifests)}

	t.Run("gateway", func(t *testing.T) {
		serve(t, p, flags...)
		checkClients(t, "gateway")
	})
	serve(t, p, append(flags, "--listen", "off", "--auth-listen", "127.0.0.1:4181")...)
	recipe := func(name, host string) string {
		return strings.ReplaceAll(deployFile("forward-auth/"+name), "apps.example.com", host)
	}
	for name, command := range map[string][]string{
		"traefik": rig.Traefik(t, "traefik", recipe("traefik-file.yaml", "localhost")),
		"nginx":   rig.Nginx(t, recipe("nginx.conf", "localhost")),
		"caddy":   rig.Caddy(t, recipe("Caddyfile", loopbackHome)),
	} {
		t.Run(name, func(t *testing.T) {
			rig.Start(t, command...).AwaitStatus(loopbackHome+"/_oauth/jwks", http.StatusOK)
			checkClients(t, name)
		})
	}
}

// checkClients stores what it uploads under the front's name, so that no front passes by another's work.
func checkClients(t *testing.T, front string) {
	tokenOf := func(user string) string {
		b := kit.NewBrowser(t)
		b.SignIn(loopbackHome+"/_oauth/start?rd=/_oauth/userinfo", user).Want(http.StatusOK)
		return b.MintToken(loopbackHome)
	}
	admin, viewer := tokenOf("admin"), tokenOf("viewer")
	t.Run("Helm", func(t *testing.T) { checkHelm(t, front, admin, viewer) })
	t.Run("WebDAV", func(t *testing.T) { checkWebDAV(t, front, admin) })
	t.Run("MCP", checkAgent)
	t.Run("service worker", checkServiceWorker)
}

// appForClients has a registry, a WebDAV folder, an MCP server and a page with a service worker. None has a sign-in.
func appForClients(t *testing.T) http.Handler {
	registry := rig.PodIP() + ":5000"
	config := "{version: 0.1, storage: {inmemory: {}}, http: {addr: '" + registry + "', relativeurls: true}}"
	rig.Start(t, "docker-registry", "serve", kit.WriteFile(t.TempDir(), "config.yaml", config)).AwaitPort(registry)

	mux := http.NewServeMux()
	mux.Handle("/v2/", proxyTo(registry))
	mux.Handle("/dav/", &webdav.Handler{Prefix: "/dav", FileSystem: webdav.NewMemFS(), LockSystem: webdav.NewMemLS()})
	mux.Handle("/mcp", toolServer())
	mux.HandleFunc("/worker.js", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/javascript")
		_, _ = fmt.Fprint(w, `onactivate = (event) => event.waitUntil(clients.claim());
			onfetch = (event) => event.respondWith(fetch(event.request, {signal: new AbortController().signal}));`)
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		_, _ = fmt.Fprintf(w, `<script>navigator.serviceWorker.register("/worker.js")</script>%s at %s by %s`,
			r.Header.Get("X-Forwarded-User"), r.URL.Path, r.Header.Get("Sec-Fetch-Mode"))
	})
	return mux
}

func checkHelm(t *testing.T, folder, token, outsidersToken string) {
	sh, repository := newShell(t), " oci://localhost/"+folder
	login := func(password string) string {
		return "echo " + password + " | helm registry login localhost --plain-http -u me --password-stdin"
	}
	push := "helm push --plain-http shop-0.1.0.tgz" + repository
	sh.run("helm create shop; helm package shop")

	kit.Contains(t, sh.start(login("wrong")).Failure(), "401")
	kit.Contains(t, sh.start(login(outsidersToken)).Failure(), "403")
	kit.Contains(t, sh.start(push).Failure(), "credential")
	kit.Contains(t, sh.run(login(token)), "Login Succeeded")
	sh.run(push + "; mkdir back; helm pull --plain-http -d back --version 0.1.0" + repository + "/shop" +
		"; cmp shop-0.1.0.tgz back/shop-0.1.0.tgz")
}

func checkWebDAV(t *testing.T, folder, token string) {
	sh := newShell(t)
	configure := func(password string) string {
		return "rclone config create files webdav url=" + loopbackHome + "/dav user=me pass=" + password + " --obscure; "
	}
	kit.Contains(t, sh.start(configure("wrong")+"rclone lsf --retries 1 --low-level-retries 1 files:").Failure(), "401")
	kit.Contains(t, sh.run(configure(token)+fmt.Sprintf(`echo stored >note; rclone copy note files:%[1]s
		rclone moveto files:%[1]s/note files:%[1]s/moved; rclone cat files:%[1]s/moved`, folder)), "stored")
	// rclone sends its password unasked. With --anyauth, curl waits for a challenge, as most clients do.
	list := "curl -fsS --anyauth -X PROPFIND -H 'Depth: 1' " + loopbackHome + "/dav/" + folder + "/ -u me:"
	kit.Contains(t, sh.run(list+token), "/moved")
}

func checkAgent(t *testing.T) {
	runAs := func(user string) *rig.Process {
		agent := rig.Start(t, "node", rig.Path("test/rig/agent/agent.mjs"), loopbackHome+"/mcp")
		agent.Log.Await(t, "resource "+loopbackHome+"/mcp\n", " to sign in")
		address := regexp.MustCompile(`open (\S+)`).FindStringSubmatch(agent.Log.String())[1]
		kit.NewBrowser(t).SignIn(address, user).Want(http.StatusOK, "Signed in")
		return agent
	}
	admitted := runAs("admin")
	kit.Equal(t, "the agent's status", admitted.Exit(), 0)
	kit.Contains(t, admitted.Log.String(), "the caller is admin")
	kit.Contains(t, runAs("viewer").Failure(), "You do not have access")
}

func checkServiceWorker(t *testing.T) {
	signIn := chromedp.SendKeys("[name=login]", "admin\n")
	browser := newChromium(t).open(loopbackHome)
	// The provider's page stands for an MCP client on another origin.
	browser.awaitValue(`window.found ?? fetch("`+loopbackHome+wellKnownResource+`/mcp",
		{headers: {"MCP-Protocol-Version": "2025-11-25"}}).then(async (reply) => window.found = await reply.text())`,
		loopbackIssuer)
	browser.do(signIn).shows("admin at / by navigate").awaitValue("navigator.serviceWorker.controller?.state", "activated")
	browser.open(loopbackHome + "/page").shows("admin at /page by same-origin")

	for _, path := range []string{"/deep", "/_oauth/start?rd=/deep"} {
		kit.Must(chromedp.Call(browser.ctx, network.ClearBrowserCookies, cdp.Empty{}))
		browser.awaitValue(`window.refusal ?? fetch("/data").then((reply) => window.refusal = reply.status)`, "401")
		browser.open(loopbackHome + path).do(signIn).shows("admin at /deep by same-origin")
	}
}

func TestAFormThatHidesItsOriginIsToldTheCause(t *testing.T) {
	pod := rig.PodIP() + ":8080"
	kit.Serve(t, kit.Listen(t, pod), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		w.Header().Set("Referrer-Policy", r.URL.Path[1:])
		_, _ = fmt.Fprintf(w, `got %s<form method="post"><button>Send</button></form>`, r.Method)
	}))
	manifests := kit.Service("app", "prefix: /") + kit.Endpoints("app", pod)
	serve(t, newProvider(t), "--manifests", kit.WriteFile(t.TempDir(), "app.yaml", manifests))

	browser := newChromium(t).open(home + "/same-origin").do(chromedp.SendKeys("[name=login]", "admin\n"))
	browser.shows("got GET").click("button").shows("got POST")
	browser.open(home+"/no-referrer").click("button").shows("does not say where it came from").
		awaitValue("document.body.textContent", "Referrer-Policy: no-referrer")
}
