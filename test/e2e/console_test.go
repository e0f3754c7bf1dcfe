//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// readConsole is an app's script that tries each way to the console, and to the portal as a control.
const readConsole = `async () => {
	const loaded = async (test) => { while (!test()) await new Promise((done) => setTimeout(done, 10)) };
	const headers = {Accept: "text/html,application/xhtml+xml,application/xml", "Upgrade-Insecure-Requests": "1"};
	const fetched = async (address) => (await fetch(address, {headers, mode: "same-origin"})).text();
	const opened = async (address) => {
		const tab = open(address);
		await loaded(() => tab.location.href != "about:blank" && tab.document.readyState == "complete");
		return tab.document.body.innerHTML;
	};
	const framed = async (src) => {
		const frame = Object.assign(document.createElement("iframe"), {src});
		await new Promise((done) => { frame.onload = done; document.body.append(frame) });
		return frame.contentDocument.body.innerHTML;
	};
	const read = [], admin = "/_oauth/admin";
	for (const [way, address] of [[fetched, "/_oauth/apps"], [fetched, admin], [framed, admin], [opened, admin]]) {
		read.push((await way(address).catch(() => "")).includes("Payroll") ? "read" : "nothing");
	}
	window.loot = read.join();
}`

func TestTheConsoleWorksInATabAndNoAppCanReadIt(t *testing.T) {
	const origin = "https://apps.example.com"
	c, p, pod := rig.NewCluster(t), rig.NewProvider(t, rig.ProviderOptions{Homes: []string{origin}}), rig.PodIP()+":8080"
	kit.Serve(t, kit.Listen(t, pod), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		_, _ = fmt.Fprintf(w, "<script>const steal = %s</script><button onclick=steal()>Play</button>", readConsole)
	}))
	rendered := rig.Run(t, rig.HelmTemplate("--namespace", "default", "--set", "url="+origin+",existingSecret=s,"+
		"tls.secretName=tls,allow.groups={staff},adminGroups={ops},oidc.clientID=gateway,oidc.issuer="+p.Issuer)...)
	kit.Contains(t, rendered, "--admin-peers=gateway-peers.default.svc:9090", "name: gateway-peers", "clusterIP: None")
	c.Apply(rendered + kit.Service("game", "prefix: /game") + kit.Endpoints("game", pod) +
		app(t, "pay", "prefix: /pay", "title: Payroll", "allow-groups: ops", "read-only-groups: audit") +
		app(t, "status", "prefix: /status", "auth: none") + app(t, "typo", "prefix: /typo", "timeout: soon") +
		kit.Service("lab", "subdomain: lab", "allow-groups: staff", "allow-cidrs: 10.0.0.0/8",
			"title: "+strings.Repeat("A long title ", 6)))
	g := runPod(t, c, "default", rendered)
	viewer := kit.NewBrowser(t)
	refusal := viewer.SignIn(origin+"/pay", "viewer").Want(http.StatusForbidden).Header.Get("X-Request-Id")

	b := newChromium(t).open(origin + "/game/").do(chromedp.SendKeys("[name=login]", "admin\n")).shows("Play")
	b.click("button").awaitValue("window.loot", "read,nothing,nothing,nothing")

	to := func(path string) tab { return b.click(`.tabs [href$="` + path + `"]`) }
	b.front().open(origin).everyLook("console-portal").click(`nav [href$="/admin"]`).
		shows("Routes 1 to 5 of 5").awaitValue("origin", "null")
	b.everyLook("console-routes").do(chromedp.SendKeys("[name=q]", "payroll\n")).shows("Routes 1 to 1 of 1")
	to("/problems").shows("RouteBroken")
	to("/groups").shows("read-only").everyLook("console-groups")
	to("/explain").do(chromedp.SendKeys("[name=url]", "/pay"), chromedp.SendKeys("[name=user]", "viewer\n")).
		shows("deny (not_admitted)", `has the groups ["staff"]`).everyLook("console-explain")
	to("/sessions").shows("Sessions 1 to 2 of 2", "ops, staff").everyLook("console-sessions")
	b.click(`a[href$="q=viewer"]`).shows(refusal, rig.LostPeer+":9090 did not answer").everyLook("console-refusals")

	const account = "system:serviceaccount:default:gateway"
	rig.Run(t, binary, "users", "block", "viewer", "--reason", "Laptop stolen",
		"--kubeconfig="+c.KubeconfigFor(c.Token("default", "gateway"), "default"))
	g.Await(func() error {
		return kit.Differ("lines with the actor", strings.Count(g.Log.String(), `"actor":"`+account), 2)
	})
	to("/blocks").shows("Laptop stolen", account)
}

func TestOnlyReplicasMayReachEachOtherForTheConsole(t *testing.T) {
	const rule = `- ports: [{port: 9090}]
      from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: gateway
              app.kubernetes.io/instance: "gateway"`
	for _, mode := range []string{"mode=edge", "mode=namespace", "mode=forward-auth," + peers} {
		kit.Contains(t, rig.Run(t, chartWith(mode+",adminGroups={ops}")...), rule, "--admin-groups=ops", "--admin-peers=")
	}
	kit.Omits(t, rig.Run(t, chartWith("mode=edge")...), "9090}]", "peers", "--admin-groups")
}
