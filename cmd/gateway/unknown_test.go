package main

import (
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestExplainSaysUnknownOnlyWhereAMissingFactCouldChangeTheVerdict(t *testing.T) {
	route := func(name string, rules ...string) string {
		return kit.Service(name, append(rules, "prefix: /"+name)...)
	}
	ask := askAbout(t, route("plain")+route("ops", "allow-groups: ops")+route("adults", "deny-groups: interns")+
		route("mail", "allow-email-domains: a.test, b.test")+route("books", "require-claims: team=audit")+
		route("bobs", "allow-users: bob")+route("noann", "allow-groups: ops", "deny-users: ann")+
		route("office", "allow-cidrs: 10.0.0.0/8", "allow-users: ann")+route("lobby", "public-cidrs: 10.0.0.0/8")+
		route("mixed", "allow-groups: ops, interns", "deny-groups: interns")+route("noeve", "deny-users: eve@a.test")+
		kit.Namespace("hr", "allow-groups: hr")+kit.Service("hr/pay", "host: pay.test"))
	const unknown, allow = "unknown (not_given)", "allow (admitted)"
	for words, want := range map[string][]string{
		"/plain --user ann":                      {allow},
		"/plain --user ann --allow-groups staff": {unknown, "their groups", "Add --group."},
		"/ops --user ann":                        {unknown, "Add --group."},
		"/ops --user ann --group ops":            {allow},
		"/ops --user ann --group sales":          {"deny (not_admitted)"},
		"/mixed --user ann":                      {unknown},
		"pay.test --user ann":                    {unknown},
		"/adults --user ann":                     {unknown},
		"/adults --user ann --group staff":       {allow},
		"/mail --user ann --group staff":         {unknown, "Add --email."},
		"/mail --user ann --email ann@c.test":    {"deny (not_admitted)"},
		"/noeve --user ann":                      {unknown, "Add --email."},
		"/books --user ann":                      {unknown, "Add --claim."},
		"/bobs --user ann":                       {"deny (not_admitted)"},
		"/noann --user ann":                      {"deny (denied)"},
		"/office --user ann":                     {unknown, "Add --from."},
		"/office --user ann --from 10.0.0.1":     {allow},
		"/office --user bob":                     {"deny (not_admitted)"},
		"/lobby":                                 {unknown, "Add --from."},
		"/lobby --user ann":                      {allow},
	} {
		kit.Contains(t, words+"\n"+ask("explain "+words), want...)
	}
}
