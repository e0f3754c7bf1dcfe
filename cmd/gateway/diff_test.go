package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gateway/gateway/internal/inspect"
	"github.com/gateway/gateway/internal/server"
	"github.com/gateway/gateway/test/kit"
)

func diff(t *testing.T, old, next string, flags ...string) string {
	folder := t.TempDir()
	words := []string{"diff", kit.WriteFile(folder, "old.yaml", old), kit.WriteFile(folder, "new.yaml", next)}
	return gateway(t, "", slices.Concat(words, []string{"--url=https://apps.test", "--settings=off"}, flags)...)
}

const someoneGains, noChange = "error: someone gains access", "No one gains or loses access."

func TestDiffSaysWhoGainsOrLosesWhat(t *testing.T) {
	ledger := func(annotations ...string) string {
		return kit.Service("finance/ledger", append(annotations, "prefix: /ledger")...)
	}
	const api = kit.GatewayClass
	shared := api + kit.SharedGateway(kit.Listener("https", "HTTPS", "443"))
	shop := kit.Service("shop") + kit.Service("admin")
	open := shop + kit.Ingress("shop", "shop.test", []string{"/"}, "auth: none")
	admin := func(annotations ...string) string {
		return kit.Ingress("admin", "shop.test", []string{"/admin"}, annotations...)
	}
	password := func(secret string) string {
		return admin("auth: none", kit.NginxPrefix+"auth-type: basic", kit.NginxPrefix+"auth-secret: "+secret)
	}
	canary := func(annotation string) string {
		return open + kit.Ingress("admin", "shop.test", []string{"/"}, kit.NginxPrefix+"canary: true",
			kit.NginxPrefix+annotation)
	}
	ofNginx := func(object string) string { return strings.Replace(object, "Name: gateway", "Name: nginx", 1) }
	on := func(parent string) string {
		return shop + kit.Route("HTTPRoute", "admin", parent, "shop.test", kit.Rule("/admin", "admin"))
	}
	for name, tt := range map[string]struct{ old, next, want string }{
		"a public path": {ledger(), ledger("public-paths: /ledger/export"),
			"+ apps.test/ledger/export becomes public, and leads to finance/ledger"},
		"a group": {ledger("allow-groups: finance"), ledger("allow-groups: finance,ops"),
			"+ the group ops gains finance/ledger at apps.test/ledger\n\n"},
		"a group that goes": {ledger("allow-groups: finance,ops"), ledger("allow-groups: finance"),
			"- the group ops loses finance/ledger at apps.test/ledger\n\n"},
		"readers who may write": {ledger("read-only-groups: ops"), ledger("allow-groups: ops"),
			"+ the group ops gains finance/ledger at apps.test/ledger (for writing)"},
		"a deny rule that goes": {ledger("deny-users: bob"), ledger(),
			"+ finance/ledger at apps.test/ledger drops the rule: not users bob"},
		"a wider network": {ledger("allow-cidrs: 10.1.0.0/16"), ledger("allow-cidrs: 10.0.0.0/8"),
			"+ finance/ledger at apps.test/ledger lets more"},
		"a typo": {ledger("allow-groups: ops"), ledger("allow-grups: ops"),
			"- the group ops loses finance/ledger at apps.test/ledger, as a mistake closes the route\n! Service finance/ledger"},
		"a guard that goes below a public root": {open + admin("allow-groups: ops"), open,
			"+ shop.test/admin becomes public"},
		"a route that shadows another": {shop + admin("allow-groups: ops"),
			shop + admin("allow-groups: ops") + kit.Ingress("shop", "shop.test", []string{"/admin/users"}),
			"+ everyone who may sign in gains default/shop at shop.test/admin/users"},
		"a second way": {ledger("allow-groups: finance"),
			ledger("allow-groups: finance") + kit.Ingress("finance/ledger", "side.test", []string{"/"}, "auth: none"),
			"+ side.test/ becomes public, and leads to finance/ledger; this is a second way"},
		"a floor": {ledger() + kit.Namespace("finance", "allow-groups: finance"),
			ledger() + kit.Namespace("finance",
				"allow-groups: finance,ops"), "+ the group ops gains finance/ledger at apps.test/ledger\n"},
		"a floor that narrows a new group": {ledger("allow-groups: a") + kit.Namespace("finance", "allow-groups: finance"),
			ledger("allow-groups: a,b") +
				kit.Namespace("finance", "allow-groups: finance"), "(if Namespace finance admits them too)"},
		"another part of the app": {ledger(), ledger("strip-prefix: true"), "the URL now leads to another path"},
		"an expression": {open + admin(), open +
			kit.Ingress("admin", "shop.test", []string{"/admin/[0-9]+"}, kit.NginxPrefix+"use-regex: true"),
			"+ shop.test/admin becomes public"},
		"a Service that is not in the input": {admin("allow-groups: a"), admin("allow-groups: a,b"),
			"+ the group b gains default/admin"},
		"a Secret that is not in the input": {shop + password("few"), shop + password("many"), "may let more callers in"},
		"Gateways that are not in the input": {on("net/inner"), on("net/outer"),
			"+ a gain at HTTPRoute default/admin cannot be ruled out"},
		"a Service behind a front proxy": {kit.Service("app", "enabled: true", "allow-groups: a"),
			kit.Service("app", "enabled: true",
				"allow-groups: a,b"), "+ the group b gains default/app at / behind a front proxy that names default/app"},
		"an equal HTTPRoute":                 {shop + admin(), shared + on("gateway/gateway"), noChange},
		"an equal HTTPRoute with no Gateway": {shop + admin(), on("gateway/gateway"), noChange},
		"an equal HTTPRoute on a Gateway's own port": {shop + admin(),
			api + kit.Gateway("default/own", kit.Listener("http", "HTTP", "80")) +
				on("default/own"), "= default/admin moves from the main"},
		"a canary that gets a weight": {canary("canary-weight: 0"), canary("canary-weight: 5"), "leads to default/admin"},
		"a canary that gets a header": {canary("canary-weight: 0"), canary("canary-by-header: X-Try"),
			"leads to default/admin"},
		"a canary that is opened": {canary("canary-by-header: X-Try"), canary("canary-weight: 5"),
			"+ the public may gain more of default/admin"},
		"a class that may be the server's": {ofNginx(admin("allow-groups: a")), ofNginx(admin()),
			"+ a gain at Ingress default/admin cannot"},
		"a snippet that refuses more": {shop + admin(), shop +
			admin(kit.NginxPrefix+"configuration-snippet: if ($request_method = POST) { return 403; }"), "- "},
		"an Ingress with no class": {shop, shop + strings.Replace(admin(), "  ingressClassName: gateway\n", "", 1),
			"gains default/admin"},
		"a class that is not in the input": {shop, kit.SharedGateway(kit.Listener("https", "HTTPS", "443")) +
			on("gateway/gateway"), "gains default/admin"},
		"a title": {ledger(), ledger("title: Ledger"), noChange},
		"a grant long past": {ledger("allow-groups: a"),
			ledger("allow-groups: a", "grants: bob=2020-01-01T00:00:00Z"), noChange},
		"a newcomer that claims the host": {open,
			open + kit.Service("a/app") + kit.Ingress("a/app", "shop.test", []string{"/"}), noChange},
		"a holder that leaves its host": {
			open + kit.Service("z/app") + kit.Ingress("z/app", "shop.test", []string{"/z"}),
			kit.Service("z/app") + kit.Ingress("z/app", "shop.test", []string{"/z"}), "gains z/app at shop.test/z"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			out := diff(t, tt.old, tt.next)
			kit.Contains(t, out, tt.want)
			if tt.want == noChange || tt.want[0] == '-' || tt.want[0] == '=' {
				kit.Contains(t, out, succeeded)
			} else {
				kit.Contains(t, out, someoneGains)
			}
		})
	}
}

func TestDiffCallsAGainPossibleWhereItCannotTryAllRequests(t *testing.T) {
	route := func(annotations ...string) string {
		var rules []string
		for i := range 14 {
			rules = append(rules, kit.Rule("/", "app", fmt.Sprintf("headers: [{name: X-%d, value: a}]", i)))
		}
		return kit.Service("app") + kit.HTTPRoute("app", "app.test", strings.Join(rules, ", "), annotations...)
	}
	kit.Contains(t, diff(t, route(), route("allow-groups: a")), "a gain at app.test cannot be ruled out", someoneGains)
	kit.Contains(t, diff(t, route(), route()), noChange)
}

func TestDiffReadsFoldersAndStandardInputAndNamesWhatItCannotRead(t *testing.T) {
	old, next := t.TempDir(), t.TempDir()
	rendered := strings.Replace(kit.Service("app", "prefix: /app"), "  namespace: default\n", "", 1)
	kit.Check(os.MkdirAll(next+"/chart/templates", 0o700))
	kit.WriteFile(next+"/chart/templates", "service.yaml", "# Source: chart/templates/service.yaml\n"+rendered)
	const want = "everyone who may sign in gains shop/app"
	kit.Contains(t, gateway(t, "", "diff", "--settings=off", "-n", "shop", old, next), want, "only the flags given")
	kit.Contains(t, gateway(t, rendered, "diff", "--settings=off", "-n", "shop", old, "-"), want)
	for _, tt := range []struct{ args, want string }{
		{old + " -", "has the program that writes it failed?"},
		{old + " " + old + "/none", "no such file"},
		{old + " " + kit.WriteFile(t.TempDir(), "bad.yaml", "a: [1"), "bad.yaml"},
		{old + " " + old + " --nonsense", "unknown flag"},
	} {
		err := run(t.Context(), strings.Fields("diff --settings=off "+tt.args), strings.NewReader(""),
			server.Env{Stdout: io.Discard})
		trouble, _ := errors.AsType[inspect.Trouble](err)
		kit.Contains(t, fmt.Sprint(trouble.Cause), tt.want)
	}
}

func TestWhatATenantWroteStaysTextInADiff(t *testing.T) {
	next := kit.Service("app", "prefix: /app", "allow-groups: a`[x](https://evil.test)@all<img>\u202e")
	kit.Contains(t, diff(t, "", next, "-o", "markdown"),
		"**Gains**\n\n- the group `` \"a`[x](https://evil.test)@all<img>\\u202e\" `` gains `default/app` at `apps.test/app`")
	kit.Omits(t, diff(t, "", next), "\u202e")
	kit.Contains(t, diff(t, "", next, "-o", "json"), `"gains": 1`, `"kind": "group"`, `"app": "default/app"`)
}
