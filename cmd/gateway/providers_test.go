package main

import (
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

const providersFile = `- name: contractors
  issuer: http://127.0.0.1:2
  clientID: gateway
  clientSecret: hunter2
  allow:
    groups: [acme]
`

func serveProviders(t *testing.T, text string) string {
	const flags = "serve --no-cluster --drain-delay 0s --url https://apps.test --oidc-issuer http://127.0.0.1:1 " +
		"--oidc-client-id id --allow-anyone --cookie-secret 0123456789abcdef0123456789abcdef " +
		"--machine-issuer ci=http://127.0.0.1:3 --providers"
	return gateway(t, "", append(strings.Fields(flags), kit.WriteFile(t.TempDir(), "providers.yaml", text))...)
}

func TestAMistakeInTheProvidersFileStopsTheStartWithItsLineAndNoSecret(t *testing.T) {
	kit.Contains(t, serveProviders(t, providersFile), succeeded)
	kit.Contains(t, serveProviders(t, "[]"), succeeded)
	with := func(old, replacement string) string { return strings.Replace(providersFile, old, replacement, 1) }
	and := func(more string) string { return providersFile + more + "\n" }
	const inLine = "- {name: a, issuer: http://127.0.0.1:2, clientID: a, allow: {anyone: true}, "
	for _, tt := range []struct{ text, line, fix string }{
		{"# to come\n", "it is empty", "write []"},
		{"providers:\n" + providersFile, "line 1", "write a list"},
		{and("- hunter2"), "line 7", "write keys with their values"},
		{with("  clientSecret", "\tclientSecret"), "line 3", "or the next, write UTF-8 that is indented with spaces"},
		{with("clientSecret: ", "clientSecret:"), "line 4", "a space after each colon"},
		{with("acme", "b\xfcro"), "line 6", "UTF-8"},
		{"- name: a: hunter2\n", "line 1", "quotes"},

		{with("contractors", "Contractors"), "line 1", "lower-case letters"},
		{with("contractors", "oidc"), "line 1", "choose another"},
		{with("contractors", "ci"), "line 1", "choose another"},
		{and(providersFile), "line 7", "choose another"},
		{and(with("contractors", "others")), "line 8", "list each issuer once"},
		{with(":2\n", ":1\n"), "line 2", "list each issuer once"},
		{with("http://", ""), "line 2", "starts with https://"},
		{with(":2\n", ":2/.well-known/openid-configuration\n"), "line 2", "leave out /.well-known/"},
		{with("  clientID: gateway\n", ""), "line 1", "clientID is required"},
		{and("  audiences: [gateway]"), "line 7", "remove it"},
		{and("  authParams: {state: hunter2}"), "line 7", "remove it"},
		{and("  clientSecretFile: /none"), "line 4", "remove one"},
		{with("clientSecret: hunter2", "clientSecretFile: /none"), "line 4", "open /none"},
		{and("  caFile: /none"), "line 7", "open /none"},

		{with("  allow:\n    groups: [acme]\n", ""), "line 1", "give it groups, users or emailDomains"},
		{and("    anyone: true"), "line 5", "remove it or them"},
		{and("    machines: [a]"), "line 5", "--machine-issuer"},
		{with("groups", "grups"), "line 6", "did you mean groups?"},
		{with("    groups", "  groups"), "line 5", "such as groups:"},
		{with("clientID", "client_id"), "line 3", "did you mean clientID?"},
		{and("  <<: {grupsClaim: roles}"), "line 7", "did you mean groupsClaim?"},
		{"- &a {<<: *a}", "line 1", "merge"},
		{and("  clientSecret: hunter2"), "line 7", "remove one"},
		{and("    groups: [b]\n  authParams: hunter2"), "line 7", "remove one"},
		{and("  authParams: hunter2"), "line 7", "authParams takes keys with their values"},
		{and("  trustUnverifiedEmail: hunter2"), "line 7", "takes true or false"},
		{with("hunter2", "[hunter2]"), "line 4", "clientSecret takes one text"},

		// YAML gives these characters a meaning, and a generated secret may have any of them.
		{with("hunter2", "*hunter2"), "line 4", "quotes"},
		{with("hunter2", "&hunter2"), "line 4", "quotes"},
		{with("hunter2", "!hunter2"), "line 4", "quotes"},
		{with("hunter2", "!hunter2 a"), "line 4", "quotes"},
		{with("hunter2", "#hunter2"), "line 4", "quotes"},
		{with("hunter2", "@hunter2"), "line 4", "quotes"},
		{with("hunter2", "!!int hunter2"), "line 1", "quotes"},
		{inLine + "clientSecret: a,hunter2}", "line 1", "the keys are"},
		{inLine + "clientSecret hunter2}", "line 1", "the keys are"},
		{inLine + "clientSecret:hunter2}", "line 1", "the keys are"},
	} {
		out := serveProviders(t, tt.text)
		kit.Contains(t, out, "providers.yaml: "+tt.line, tt.fix)
		kit.Omits(t, out, succeeded, "hunter2", "--oidc-")
	}
}

func TestTheProvidersFileIsReadAsEditorsSaveIt(t *testing.T) {
	ask := askAbout(t, kit.Service("app", "prefix: /app", "allow-providers: contractors"))
	for _, text := range []string{
		"\ufeff" + strings.ReplaceAll(providersFile, "\n", "\r\n"),
		"# ours\n---\n" + providersFile + "---\n",
		strings.Replace(providersFile, "[acme]", "other, acme", 1),
		strings.Replace(providersFile, "hunter2", `"*hunter2"`, 1),
		`[{"name": "contractors", "issuer": "https://a.test", "clientID": 123, "allow": {"groups": ["acme"]}}]`,
		"- &first {name: a, issuer: https://a.test, clientID: id, allow: {groups: [acme]}}\n" +
			"- {<<: *first, name: contractors, issuer: https://b.test}",
	} {
		explain := "explain /app --user contractors:bob --providers " + kit.WriteFile(t.TempDir(), "providers.yaml", text)
		kit.Contains(t, ask(explain+" --group acme"), "allow (admitted)")
		kit.Contains(t, ask(explain+" --group none"), "deny (not_a_member)")
	}
}
