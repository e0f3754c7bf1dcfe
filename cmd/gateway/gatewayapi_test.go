package main

import (
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

var (
	sharedGateway = kit.GatewayClass + kit.SharedGateway(kit.Listener("https", "HTTPS", "443"))
	canary        = kit.Service("old") + kit.Service("new") + kit.HTTPRoute("shop", "shop.test",
		"{name: main, backendRefs: [{name: old, port: 80, weight: 9}, {name: new, port: 80, weight: 1}]},"+
			strings.Replace(kit.Rule("/", "new", "headers: [{name: x-canary, value: always}]"), "{", "{name: canary, ", 1),
		"allow-groups: ops")
)

func TestRoutesAndExplainKnowGatewayAPI(t *testing.T) {
	file := kit.WriteFile(t.TempDir(), "all.yaml", sharedGateway+canary+
		kit.Route("HTTPRoute", "orphan", "gateway", "orphan.test", kit.Rule("/", "old"))+
		kit.Gateway("own", kit.Listener("web", "HTTP", "8000"))+
		kit.Route("HTTPRoute", "lab", "own", "lab.test", kit.Rule("/", "old", "method: POST"), "auth: none"))
	ask := func(words string) string {
		return gateway(t, "", append(strings.Fields(words), "--gateway-api", "--manifests", file, "--url=https://a.test")...)
	}
	kit.Contains(t, ask("routes"), "httproute/default/shop.main", "header X-Canary=always", "groups ops", succeeded)
	kit.Contains(t, ask("routes"), "HTTPRoute default/orphan", "there is no Gateway default/gateway")
	kit.Contains(t, ask("explain orphan.test"), "gateway routes lists 1 problem")
	kit.Contains(t, gateway(t, "", "routes", "--manifests", file), "add --gateway-api")
	classless := kit.WriteFile(t.TempDir(), "own.yaml", kit.Gateway("own", kit.Listener("web", "HTTP", "80")))
	kit.Contains(t, gateway(t, "", "routes", "--gateway-api", "--manifests", classless), `no GatewayClass "gateway"`)
	kit.Contains(t, ask("routes -o json"), `"backend": "default/old:http"`, `"weight": 9`)
	for words, want := range map[string]string{
		"shop.test --user a --group ops":                      "shop.main",
		"shop.test --user a --group dev":                      "do not admit a",
		"shop.test --header x-canary:always":                  "shop.canary",
		"shop.test --header x-canary":                         "write NAME:VALUE",
		"http://lab.test:8000 --method post":                  "This path needs no sign-in",
		"http://lab.test:8000 --method post --on default/own": "This path needs no sign-in",
		"http://lab.test:8000 --user a":                       "none under",
		"http://lab.test:8001 --user a --method post":         "none under",
	} {
		kit.Contains(t, ask("explain "+words), want)
	}
}

func TestCheckKnowsGatewayAPI(t *testing.T) {
	typo := strings.Replace(canary, "allow-groups", "alow-groups", 1)
	for _, c := range []struct{ manifests, flags, want string }{
		{sharedGateway + canary, "--gateway-api", "ok: 2 routes in 1 file\n" + succeeded},
		{sharedGateway + canary, "", "are not read; add --gateway-api"},
		{sharedGateway + typo, "--gateway-api", "HTTPRoute default/shop: "},
		{typo, "--gateway-api", "did you mean gateway/allow-groups"},
		{canary, "--gateway-api", "the Gateway gateway/gateway, which is not in the input"},
		{canary, "--gateway-api", "it was checked as if on a shared one\nno problem in the rest: 2 routes"},
		{sharedGateway + strings.Replace(canary, "hostnames", "hostname", 1), "--gateway-api", `"spec.hostname"`},
		{sharedGateway + strings.Replace(canary, "name: old,", "name: odl,", 1), "--gateway-api", "no Service default/odl"},
		{sharedGateway + strings.ReplaceAll(canary, "k8s.io/v1", "k8s.io/v1beta1"), "--gateway-api", "ok: 2 routes"},
		{strings.Replace(sharedGateway, "HTTPS", "UDP", 1), "--gateway-api", "write HTTP, HTTPS, TLS or TCP"},
		{canary, "--gateway-api --gateway-auth maybe", `--gateway-auth is "maybe"`},
		{canary, "--gateway-api --gateway-controller-name ours", "write DOMAIN/PATH"},
	} {
		kit.Contains(t, gateway(t, c.manifests, strings.Fields("check - "+c.flags)...), c.want)
	}
}
