package main

import (
	"fmt"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestCheckWarnsOfAMachineThatTheGatewayDoesNotAdmit(t *testing.T) {
	check := func(item string, flags ...string) string {
		return gateway(t, kit.Service("app", "prefix: /app", "allow-machines: "+item), append(flags, "-")...)
	}
	flags := []string{"check", "--allow-machines", "ci:team/*,oidc:nightly"}
	for _, item := range []string{"ci:team/job", "ci:team/a*", "ci:*", "*", "oidc:nightly", "oidc:n*"} {
		kit.Contains(t, check(item, flags...), "ok: 1 route")
	}
	for _, item := range []string{"ci:team", "ci:other/*", "cj:team/job", "oidc:nightly2", "oidc:nightly2*"} {
		kit.Contains(t, check("ci:team/job, "+item, flags...), fmt.Sprintf("has %q, which no pattern", item), "1 problem")
		kit.Contains(t, check(item, "check"), "ok: 1 route")
	}
}

func TestCheckNamesAMisspeltProvider(t *testing.T) {
	providers := kit.WriteFile(t.TempDir(), "providers.yaml", providersFile)
	for rule, want := range map[string]string{
		"deny-users: contracters:bob":   "did you mean contractors?",
		"deny-groups: contractor:temps": "did you mean contractors?",
		"deny-users: odic:bob":          "did you mean oidc?",
		"allow-providers: partners":     `has "partners", which is not in --providers; write one of oidc, contractors`,

		"deny-users: Contractors:bob, oidc:ann, eve": "ok: 1 route",
		"deny-groups: system:masters":                "ok: 1 route",
		"allow-providers: oidc, contractors":         "ok: 1 route",
	} {
		manifests := kit.Service("app", "prefix: /app", rule)
		kit.Contains(t, gateway(t, manifests, "check", "-", "--providers", providers), want)
		kit.Contains(t, gateway(t, manifests, "check", "-"), "ok: 1 route")
	}
}
