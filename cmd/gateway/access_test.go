package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/gateway/gateway/internal/inspect"
	"github.com/gateway/gateway/test/kit"
)

// askAbout returns what runs a tool on manifests.
func askAbout(t *testing.T, manifests string) func(words string) string {
	file := kit.WriteFile(t.TempDir(), "all.yaml", manifests)
	return func(words string) string {
		source := []string{"--gateway-api", "--manifests", file, "--url=https://apps.test"}
		return gateway(t, "", append(strings.Fields(words), source...)...)
	}
}

func TestRoutesAndExplainNameTheSourceOfEachRule(t *testing.T) {
	ask := askAbout(t, kit.Namespace("team", "allow-groups: finance")+kit.IngressClass("deny-users: bob")+
		kit.GatewayClass+kit.FlooredGateway(kit.Listener("https", "HTTPS", "443"), "require-acr: mfa")+
		kit.Service("team/shop")+kit.Ingress("team/shop", "shop.test", []string{"/"}, "deny-groups: interns")+
		kit.HTTPRoute("team/lab", "lab.test", kit.Rule("/", "shop")))
	const (
		namespace = "and by Namespace team: sign-in; groups finance"
		class     = "and by IngressClass gateway: sign-in; not users bob"
		shared    = "and by Gateway gateway/gateway: sign-in; acr mfa"
	)
	kit.Contains(t, ask("routes"), "not groups interns", namespace, class, shared, succeeded)
	kit.Contains(t, ask("routes -o json"), `"source": "Namespace team"`, `"floor": true`, `"denyUsers": [`)
	kit.Contains(t, ask("explain shop.test"), "from Ingress team/shop", "not groups interns", namespace, class)
	kit.Omits(t, ask("explain shop.test"), shared)
	kit.Contains(t, ask("explain lab.test"), namespace, shared)
	kit.Omits(t, ask("explain lab.test"), class)

	for words, want := range map[string]string{
		"shop.test --user ann --group finance":          "admitted by ",
		"shop.test --user ann --group sales":            "not_admitted by Namespace team",
		"shop.test --user bob --group finance":          "denied by IngressClass gateway",
		"shop.test --user ann --group finance,interns":  "denied by ",
		"lab.test --user ann --group finance":           "step_up by Gateway gateway/gateway",
		"lab.test --user ann --group finance --acr mfa": "admitted by ",
	} {
		var e inspect.Explanation
		kit.Check(json.Unmarshal([]byte(strings.TrimSuffix(ask("explain -o json "+words), succeeded)), &e))
		kit.Equal(t, words, e.Reason+" by "+e.By, want)
	}
}

func TestExplainGivesTheReasonOfEachRuleOnPeople(t *testing.T) {
	route := func(name string, rules ...string) string {
		return kit.Service(name, append(rules, "prefix: /"+name)...)
	}
	ask := askAbout(t, route("plain")+
		route("payroll", "allow-groups: hr", "require-acr: mfa, key", "max-auth-age: 15m")+
		route("books", "require-claims: department=finance|audit, managed=true")+
		route("wiki", "allow-groups: ops", "read-only-groups: support", "deny-users: Eve")+
		route("db", "allow-groups: dba", "grants: ann=2999-01-31T18:00:00Z, bob=2020-01-31T18:00:00Z")+
		route("designs", "allow-groups: contractors:design")+route("typo", "allow-providers: contractor"))
	providers := " --providers " + kit.WriteFile(t.TempDir(), "providers.yaml",
		"- {name: contractors, issuer: https://partner.test, clientID: id, allow: {groups: [acme]}}")
	const admitted, hr = "allow (admitted)", "/payroll --user ann --group hr "
	for words, want := range map[string][]string{
		hr:                                 {"sign-in (step_up)", "Service default/payroll asks for", "Add --acr"},
		hr + "--acr password":              {"sign-in (step_up)"},
		hr + "--acr key --auth-age 20m":    {"sign-in (step_up)"},
		hr + "--acr key --auth-age 10m":    {admitted, "acr mfa,key; signed in within 15m"},
		"/payroll --user ann --group none": {"deny (not_admitted)"},

		"/books --user ann --claim department=audit --claim managed=true": {admitted, "only if --keep-claims"},
		"/books --user ann --claim department=audit":                      {"deny (missing_claim)", "managed=true"},
		"/books --user ann --claim department=sales --claim managed=true": {"deny (missing_claim)", `"sales"`},
		"/books --user ann --claim department":                            {"write NAME=VALUE"},

		"/wiki --user ann --group support":                            {admitted},
		"/wiki --user ann --group support --method post":              {"deny (read_only)"},
		"/wiki --user ann --group support --header Upgrade:websocket": {"deny (read_only)"},
		"/wiki --user eve --group ops":                                {"deny (denied)"},

		"/typo --user contractors:bob --group acme" + providers: {`has "contractor", which is not in --providers`},

		"/db --user ann":              {admitted, "until 2999-01-31T18:00:00Z"},
		"/db --user bob --group none": {"deny (grant_ended)", "31 Jan 2020"},

		"/designs --user contractors:bob --group design":                  {admitted, "With no --providers"},
		"/designs --user bob --group design":                              {"deny (not_admitted)"},
		"/plain --user contractors:bob":                                   {"deny (not_admitted)"},
		"/designs --user contractors:bob --group design,acme" + providers: {admitted, "The global rules and"},
		"/designs --user contractors:bob --group design" + providers: {
			"deny (not_a_member)", "the allow of contractors in --providers",
		},
		"/plain --user bob" + providers: {admitted, "None of the server's --allow- flags"},
	} {
		kit.Contains(t, words+"\n"+ask("explain "+words), want...)
	}
}

func TestCheckReportsABrokenFloorAndABadGrant(t *testing.T) {
	app := func(rules ...string) string { return kit.Service("team/app", append(rules, "prefix: /app")...) }
	const grant = "grants: ann=2030-01-31T18:00:00Z"
	good := kit.Namespace("team", "allow-groups: staff") + app("allow-groups: ops", grant)
	kit.Contains(t, gateway(t, good, "check", "-"), "ok: 1 route", succeeded)
	for manifests, want := range map[string][]string{
		kit.Namespace("team", "allow-cidrs: office") + app(): {
			`Namespace team: gateway/allow-cidrs`, `"office"`, "every route below it is closed",
			"Service team/app: the floor of Namespace team cannot be used",
		},
		kit.Namespace("team", "alow-groups: ops") + app():    {"Namespace team", "did you mean gateway/allow-groups?"},
		kit.Namespace("team", "allow-groups.a: ops") + app(): {"Namespace team", "remove the suffix"},
		kit.Namespace("team", grant) + app():                 {"Namespace team", "the grant would"},
		kit.IngressClass("max-auth-age: soon") + app():       {"IngressClass gateway", `"soon"`, "such as 15m"},
		app("allow-groups: ops", "grants: ann=friday"):       {"Service team/app", "ann=friday", "write USER=TIME"},
		app("allow-groups: ops", "grants: ann=2030-01-31"):   {"Service team/app", "write USER=TIME"},
		app(grant): {"Service team/app", "admits that person anyway"},
	} {
		out := gateway(t, manifests, "check", "-")
		kit.Contains(t, out, want...)
		kit.Omits(t, out, succeeded)
	}
	ask := askAbout(t, kit.Namespace("team", "allow-cidrs: office")+app())
	kit.Contains(t, ask("explain /app --user ann"), "deny (broken_route)", "the floor of Namespace team")
}
