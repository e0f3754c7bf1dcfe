package main

import (
	"encoding/csv"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/inspect"
	"github.com/gateway/gateway/test/kit"
)

func estate(t *testing.T) string {
	return "--manifests=" + kit.WriteFile(t.TempDir(), "all.yaml",
		kit.Namespace("finance", "allow-groups: finance,audit", "public-paths: /ledger/health")+
			kit.Service("finance/ledger", "prefix: /ledger", "allow-groups: finance", "read-only-groups: audit",
				"public-paths: /ledger/health,/ledger/export")+
			kit.Service("finance/pay", "prefix: /pay", "require-acr: mfa")+
			kit.Service("ops/wiki", "subdomain: wiki", "allow-cidrs: 10.0.0.0/8", "allow-machines: ci:*", "allow-groups: audit")+
			kit.Service("ops/typo", "subdomain: typo", "allow-grups: a")+
			kit.Service("shop")+kit.Ingress("shop", "shop.test", []string{"/"}, "auth: none"))
}

// rowOf returns the line of a table that has a cell, with one space between its cells.
func rowOf(table, cell string) string {
	for line := range strings.Lines(table) {
		if fields := strings.Fields(line); slices.Contains(fields, cell) {
			return strings.Join(fields, " ")
		}
	}
	return ""
}

func TestAccessListsEachURLWithAllItsRules(t *testing.T) {
	out := gateway(t, "", "access", estate(t), "--url=https://apps.test", "--allow-groups=staff")
	const floor = "; and by Namespace finance: sign-in; groups finance,audit"
	for url, want := range map[string]string{
		"apps.test/ledger/health": "PUBLIC apps.test/ledger/health finance/ledger everyone",
		"shop.test/":              "PUBLIC shop.test/ default/shop everyone",
		"apps.test/ledger/export": "apps.test/ledger/export finance/ledger everyone" + floor,
		"apps.test/ledger":        "apps.test/ledger finance/ledger sign-in; groups finance; read-only groups audit" + floor,
		"typo.apps.test/":         "typo.apps.test/ ops/typo no one (broken)",
	} {
		kit.Equal(t, url, rowOf(out, url), want)
	}
	kit.Contains(t, out, "Who may sign in at all: groups staff.", "only the flags given")
	kit.Contains(t, gateway(t, "", "access", estate(t)), "Who may sign in at all: unknown.")
}

func TestAccessNarrowsToOneCallerAndSaysWhatItCannotKnow(t *testing.T) {
	for caller, want := range map[string][3]string{
		"--user=ann --group=staff --group=finance": {"allow", "step-up", ""},
		"--user=al --group=staff --group=audit": {"read-only", "step-up",
			"unknown: it depends on the client's address"},
		"--user=al --group=staff --group=audit --from=10.0.0.1": {"read-only", "step-up", "allow"},
		"--user=al --group=finance":                             {"", "", ""},
		"--machine=ci:deploy --from=10.0.0.1":                   {"", "", "allow"},
		"--user=bob --from=192.0.2.1": {"unknown: it depends on their groups",
			"unknown: it depends on their groups", ""},
	} {
		flags := "access -o json --url=https://apps.test --allow-groups=staff --allow-machines=ci:* " + caller
		var list inspect.AccessList
		out := gateway(t, "", append(strings.Fields(flags), estate(t))...)
		kit.Check(json.Unmarshal([]byte(strings.TrimSuffix(out, succeeded)), &list))
		verdicts := map[string]string{}
		for _, row := range list.URLs {
			verdicts[row.URL] = row.Verdict
		}
		kit.Equal(t, caller, [3]string{verdicts["apps.test/ledger"], verdicts["apps.test/pay"], verdicts["wiki.apps.test/"]},
			want)
		kit.Equal(t, "a public URL", verdicts["shop.test/"], "allow")
	}
}

func TestNoCellOfTheCSVIsAFormula(t *testing.T) {
	file := kit.WriteFile(t.TempDir(), "all.yaml", kit.Service("=cmd|x/app", "prefix: /app")+
		kit.Service("app", "prefix: /a,=1", `allow-groups: a;=HYPERLINK("x"),@SUM(1),+1,-1`))
	out := strings.TrimSuffix(gateway(t, "", "access", "-o", "csv", "--manifests", file, "--host-namespaces=*=*"),
		succeeded)
	kit.Contains(t, out, "HYPERLINK", "=cmd")
	for _, separator := range ",;" {
		reader := csv.NewReader(strings.NewReader(out))
		reader.Comma, reader.LazyQuotes, reader.FieldsPerRecord = separator, true, -1
		for _, cell := range slices.Concat(kit.Must(reader.ReadAll())...) {
			kit.Equal(t, cell+" begins a formula", strings.IndexAny(strings.TrimLeft(cell, ` "`), "=+-@") == 0, false)
		}
	}
}

func TestSavedSettingsStandInForFlagsAndAFlagOverridesThem(t *testing.T) {
	var flags config.Serve
	kit.Must(kit.Must(kong.New(&flags)).Parse(strings.Fields("--url=https://apps.test --ingress-class=nginx " +
		"--ingress-auth=none --allow-groups=staff --cookie-secret=hunter2 " +
		"--oidc-client-secret=hunter2 --providers=/etc/hunter2")))
	object := flags.Publish(config.Facts{Proxies: true, Namespace: "edge", Issuer: "https://id.test"}).ConfigMap("gateway")
	object.APIVersion, object.Kind = "v1", "ConfigMap"
	saved := string(kit.Must(json.Marshal(object)))
	kit.Omits(t, saved, "hunter2")
	// A ConfigMap can set only the flags that are published.
	saved = strings.Replace(saved, `\"class\"`, `\"providers\": \"/none\", \"class\"`, 1)
	objects := kit.Service("shop") + kit.Service("app", "prefix: /app") +
		strings.Replace(kit.Ingress("shop", "shop.test", []string{"/"}), "Name: gateway", "Name: nginx", 1)
	run := func(words ...string) string {
		return gateway(t, "", append(words, "--settings", kit.WriteFile(t.TempDir(), "settings.json", saved),
			"--manifests", kit.WriteFile(t.TempDir(), "all.yaml", objects))...)
	}
	kit.Contains(t, run("routes"), "shop.test/", "apps.test/app",
		"the server's, from the ConfigMap edge/gateway-settings-gateway")
	kit.Contains(t, run("access"), "PUBLIC", "Who may sign in at all: groups staff.")
	kit.Omits(t, run("access", "--ingress-auth=required"), "PUBLIC")
	kit.Contains(t, run("access", "--allow-anyone"), "anyone with an account", "but for --allow-anyone.")
	kit.Contains(t, run("explain", "/app", "--group=guests"), "deny (not_a_member)")
	kit.Contains(t, run("explain", "/app", "--group=staff"), "allow (admitted)")
}
