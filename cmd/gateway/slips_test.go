package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func objectOf(apiVersion, kind string) string {
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: shop}}\n", apiVersion, kind)
}

func TestCheckNamesTheRoutesOfOtherProxies(t *testing.T) {
	good := kit.Service("good", "prefix: /good")
	for kind, apiVersion := range map[string]string{
		"IngressRoute":   "traefik.io/v1alpha1",
		"Middleware":     "traefik.containo.us/v1alpha1",
		"VirtualService": "networking.istio.io/v1",
		"UDPRoute":       "gateway.networking.k8s.io/v1alpha2",
	} {
		want, object := kind+" default/shop: this kind is not read", objectOf(apiVersion, kind)
		kit.Contains(t, gateway(t, object, "check", "-"), want, "error: nothing in the input would be served")
		kit.Contains(t, gateway(t, good+object, "check", "-"), want, "no problem in the rest: 1 route", succeeded)
	}
	others := objectOf("networking.istio.io/v1", "DestinationRule") + objectOf("serving.knative.dev/v1", "Service") +
		objectOf("v1", "Endpoints") + objectOf("v1", "ServiceAccount") + objectOf("apps/v1", "Deployment")
	kit.Contains(t, gateway(t, good+others, "check", "-"), "ok: 1 route")
}

func TestASlipInAKindOrAMarkdownFenceIsNamed(t *testing.T) {
	good := kit.Service("good", "prefix: /good")
	for text, want := range map[string]string{
		objectOf("v1", "Service."):                           "write v1 and Service",
		objectOf("v1", "Sevrice"):                            "write v1 and Service",
		objectOf("networking.k8s.io/v1", "Ingres"):           "write networking.k8s.io/v1 and Ingress",
		objectOf("networking.k8s.oi/v1", "Ingress"):          "write networking.k8s.io/v1 and Ingress",
		objectOf("gateway.networking.k8s.io/v1", "HTPRoute"): "and HTTPRoute",

		"```yaml\n" + good + "```\n":          "line 1 is a Markdown fence",
		"Try this:\n\n~~~\n" + good + "~~~\n": "line 3 is a Markdown fence",
		good + "```\r\n":                      "line 9 is a Markdown fence",
	} {
		out := gateway(t, "", "routes", "--gateway-api", "--manifests", kit.WriteFile(t.TempDir(), "app.yaml", text))
		kit.Contains(t, out, "app.yaml: ", want)
		kit.Omits(t, out, succeeded)
	}
}

func TestCheckNotesAVariableInAFilter(t *testing.T) {
	check := func(filter string) string {
		rule := "{filters: [" + filter + "], " + kit.To("shop") + "}"
		manifests := kit.Service("shop") + kit.HTTPRoute("shop", "shop.test", rule)
		return gateway(t, manifests, "check", "-", "--gateway-api", "--partial")
	}
	const header = "{type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: X-Client-IP, value: '%s'}]}}"
	for _, value := range []string{"$remote_addr", "hunter2 ${host}", "%DOWNSTREAM_REMOTE_ADDRESS%", "%[src]"} {
		out := check(fmt.Sprintf(header, value))
		kit.Contains(t, out, "the header X-Client-IP seems to have a variable", succeeded)
		kit.Omits(t, out, "hunter2")
	}
	kit.Contains(t, check("{type: URLRewrite, urlRewrite: {path: {type: ReplaceFullPath, replaceFullPath: /$1}}}"),
		"the new path seems to have a variable")
	for _, value := range []string{"US$ 5", "$5.00", "%C3%A9%AB%CD"} {
		out := check(fmt.Sprintf(header, value))
		kit.Contains(t, out, succeeded)
		kit.Omits(t, out, "variable")
	}
}

func TestASlipInAKeyOfThePortalOnlyWarns(t *testing.T) {
	for key, want := range map[string]string{
		"descriptionn": "SettingIgnored", "titel": "SettingIgnored", "Icon": "SettingIgnored", "protal": "SettingIgnored",
		"title.none": "SettingIgnored",
		// These may have been meant for something else.
		"portl": "RouteBroken", "site": "RouteBroken", "alow-groups": "RouteBroken", "allow-groups.none": "RouteBroken",
	} {
		file := kit.WriteFile(t.TempDir(), "app.yaml", kit.Service("app", "prefix: /app", key+": text"))
		out := gateway(t, "", "routes", "--manifests", file)
		kit.Contains(t, out, want, "gateway/"+key)
		kit.Equal(t, key+" closes the route", strings.Contains(out, "RouteBroken"), want == "RouteBroken")
	}
}

func TestASecretThatIsIndentedTooFarIsRefusedAndNotShown(t *testing.T) {
	const entry = "- name: contractors\n  issuer: http://127.0.0.1:2\n  clientID: gateway\n  caFile: /none\n" +
		"  internalURL: http://127.0.0.1:2\n  allow:\n    emailDomains: a.test\n"
	refused := func(text, want string) {
		out := serveProviders(t, text)
		kit.Contains(t, out, "providers.yaml: "+want)
		kit.Omits(t, out, succeeded, "hunter2")
	}
	for _, stray := range []string{"clientSecret=hunter2", "clientSecret:hunter2", "hunter2"} {
		for i, line := range strings.Split(strings.TrimSpace(entry), "\n") {
			if line != "  allow:" {
				refused(strings.Replace(entry, line, line+"\n       "+stray, 1), fmt.Sprintf("line %d: the value", i+1))
			}
		}
	}
	refused(providersFile+"  title: Partners\n    clientSecret=hunter2\n", "line 7: the value")
	refused(providersFile+"  authParams:\n    clientSecret: hunter2\n", "line 8: authParams has a client secret")
	kit.Omits(t, serveProviders(t, providersFile+"  clientSecret=7: a\n"), succeeded, "=7")
	kit.Contains(t, serveProviders(t, providersFile+"  title: Our\n    partners\n  userClaim: user name\n"), succeeded)
}
