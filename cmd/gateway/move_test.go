package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/gateway/gateway/internal/inspect"
	"github.com/gateway/gateway/test/kit"
)

func TestCheckSaysWhatBecomesOfEachIngress(t *testing.T) {
	check := func(input string, flags ...string) string {
		usual := strings.Fields("check - --ingress-class nginx --ingress-dialect nginx")
		return gateway(t, strings.ReplaceAll(input, "ClassName: gateway", "ClassName: nginx"), append(usual, flags...)...)
	}
	movable := kit.NginxIngress("plain", "a.test", "/", "proxy-buffer-size: 8k", "no-such-key: 1",
		"auth-type: basic", "auth-secret: users") + kit.NginxIngress("slow", "b.test", "/", "limit-rate: 10") +
		strings.Replace(kit.NginxIngress("foreign", "c.test", "/"), "ClassName: gateway", "ClassName: traefik", 1)
	kit.Contains(t, check(movable, "--partial"), "Ingress default/plain: served with a difference\n", "only tunes nginx",
		"nor had it in ingress-nginx", `the Service "plain": it is not in the input`,
		"Ingress default/slow: served with a difference\n  difference: "+kit.NginxPrefix+"limit-rate", "--ingress-auth none",
		"0 served as they are, 2 with a difference, 0 refused, 1 of another class\n"+succeeded)
	kit.Contains(t, check(movable), "Ingress default/plain: refused", `no Secret "default/users"`, "error: 3 problems")
	kit.Contains(t, check(movable+kit.NginxIngress("typo", "d.test", "/", "gateway/icon: x"), "--partial"),
		"error: 1 problem")

	refused := movable + kit.NginxIngress("lua", "d.test", "/", "configuration-snippet: access_by_lua_block { }")
	text, failure, _ := strings.Cut(check(refused, "--partial", "-o", "json"), "error: ")
	var report inspect.Report
	kit.Check(json.Unmarshal([]byte(text), &report))
	kit.Equal(t, "totals", report.Totals, inspect.Totals{Different: 2, Refused: 1, Skipped: 1})
	kit.Contains(t, report.Ingresses[0].Problems[0], "line 1", "access_by_lua_block")
	kit.Equal(t, "failure", failure, "1 problem")
}

func TestCheckFindsAnAuthURLThatNothingServes(t *testing.T) {
	input := kit.Service("app") + kit.NginxIngress("app", "a.test", "/", "auth-url: https://sso.example.test/check")
	kit.Contains(t, gateway(t, input, "check", "-"), "neither a Service nor a host of this gateway", "error: 1 problem")
	kit.Contains(t, gateway(t, input+kit.Service("sso", "host: sso.example.test", "auth: none"), "check", "-"), succeeded)
}
