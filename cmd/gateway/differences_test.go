package main

import (
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func checkMove(t *testing.T, manifests string, flags ...string) string {
	usual := strings.Fields("check - --partial --ingress-dialect nginx --ingress-auth none")
	return gateway(t, manifests, append(usual, flags...)...)
}

func TestCheckNamesEachDifferenceFromIngressNginx(t *testing.T) {
	with := func(keys ...string) string { return kit.NginxIngress("app", "a.test", "/", keys...) }
	const same = "default/app: served as it is"
	kit.Contains(t, checkMove(t, with("proxy-buffer-size: 8k", "proxy-read-timeout: 90", "proxy-send-timeout: 90",
		"proxy-body-size: 8m", "enable-cors: true", "denylist-source-range: 192.0.2.1", "rewrite-target: /x",
		"configuration-snippet: proxy_set_header X-A b;")), same, succeeded)
	sharing := kit.NginxIngress("app", "b.test", "/", "affinity: cookie")
	sharing = strings.Replace(sharing, "name: app,", "name: sticky,", 1)
	const asks = "auth-url: https://sso.test/"
	for want, manifests := range map[string]string{
		"ignores a time":        with("proxy-read-timeout: 1800s"),
		"the longer of the two": with("proxy-send-timeout: 600"),
		"but not in ingress":    with("ingress.kubernetes.io/proxy-body-size: 8m"),
		"past 1073741824 bytes": with("proxy-body-size: 0"),
		"gets a new cookie":     with("affinity: cookie"),
		"IPv6 /64":              with("limit-rps: 5"),
		"Vary: Origin":          with("enable-cors: true", "cors-allow-origin: https://b.test"),
		"marked private":        with("whitelist-source-range: 10.0.0.0/8"),
		"plain HTTP":            with("auth-tls-secret: default/ca"),
		"$nowhere is not":       with(asks, "auth-signin: https://sso.test/?a=$nowhere"),
		"then gets once":        with("configuration-snippet: proxy_set_header X-Forwarded-For $remote_addr;"),
		"does not reach all":    with() + sharing,
		"takes X-Role from": with(asks, "auth-response-headers: X-Role", "gateway/auth: required",
			"gateway/allow-groups: ops"),
	} {
		kit.Contains(t, checkMove(t, manifests), "default/app: served with a difference", want, succeeded)
	}
	kit.Contains(t, checkMove(t, with(), "--ingress-auth", "required"), "difference: it needs the gateway's sign-in")
}

func TestCheckRefusesEndpointsThatAreNames(t *testing.T) {
	manifests := kit.Service("app", "prefix: /app") +
		strings.Replace(kit.Endpoints("app", "db.example.test:80"), "IPv4", "FQDN", 1)
	kit.Contains(t, gateway(t, manifests, "check", "-"), "of type FQDN", "--allow-external-name", "error: 1 problem")
	kit.Contains(t, gateway(t, manifests, "check", "-", "--allow-external-name"), "ok: 1 route")
}

func TestCheckNamesAnErrorBackendThatARouteProtects(t *testing.T) {
	manifests := kit.Service("app", "prefix: /app", "error-backend: wiki") + kit.Service("wiki")
	wiki := func(auth string) string { return kit.Ingress("wiki", "wiki.test", []string{"/"}, "auth: "+auth) }
	kit.Contains(t, gateway(t, manifests+wiki("required"), "check", "-"),
		"Service default/app: gateway/error-backend has no effect", "protects Service default/wiki", "error: 1 problem")
	kit.Contains(t, gateway(t, manifests+wiki("none"), "check", "-"), "ok: 2 routes")
}

func TestASharedSecretIsNamedWithItsNamespace(t *testing.T) {
	manifests := kit.NginxIngress("app", "a.test", "/", "auth-type: basic", "auth-secret: common/users")
	for _, pattern := range []string{"*", "com*", "common/*", "common/users"} {
		kit.Contains(t, checkMove(t, manifests, "--shared-secrets", pattern), succeeded)
	}
	kit.Contains(t, checkMove(t, manifests, "--shared-secrets", "common/user"), "default/app: refused")
	kit.Contains(t, checkMove(t, manifests, "--shared-secrets", "*/users"), `--shared-secrets has "*/users"`)
}
