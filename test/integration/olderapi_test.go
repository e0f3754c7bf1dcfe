package integration

import (
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestATLSRouteOfAnOlderVersionTakesItsListenersHostname(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	named, unnamed, vault := s.reserve(), s.reserve(), kit.Listen(t, "127.0.0.1:0")
	kit.ServeRaw(kit.Issue("vault", "vault.example.test").Secure(vault), kit.Greeter("vault"))
	route := func(gateway string) string {
		rule := "{" + kit.To("vault") + "}"
		manifest := kit.Route("TLSRoute", gateway, gateway, "", rule+","+rule, "auth: none")
		return strings.Replace(manifest, "/v1", "/v1alpha2", 1)
	}
	s.start(sharedGateway+app(t, "site")+appAt("vault", vault.Addr().String())+route("named")+route("unnamed")+
		kit.HTTPRoute("site", "guarded.example.test", kit.Rule("/", "site"))+
		kit.Gateway("named", kit.Listener("tls", "TLS", kit.Port(named), `hostname: "*.example.test"`, passingThrough))+
		kit.Gateway("unnamed", kit.Listener("tls", "TLS", kit.Port(unnamed), passingThrough)), "--gateway-api")

	kit.Equal(t, "below the listener's wildcard", greetingOver(named, "vault.example.test"), "vault")
	kit.Equal(t, "a host with sign-in", greetingOver(named, "guarded.example.test"), "")
	kit.Equal(t, "the home host", greetingOver(named, homeHost), "")
	kit.Equal(t, "with no hostname at all", greetingOver(unnamed, "vault.example.test"), "")
	kit.Contains(t, s.problems(), "spec.hostnames is empty", "only the first of spec.rules")
}
