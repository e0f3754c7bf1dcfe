package integration

import (
	"net/http"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestAPublicRouteWithAMistakeSendsNoOneToSignIn(t *testing.T) {
	t.Parallel()
	const mistake = "limit-rps: many"
	manifests := ing(t, "shop", "shop.test", "/shop", mistake) +
		ing(t, "pattern", "pattern.test", "/a(.*)") +
		app(t, "twice", "host: twice.test", "auth: none", "prefix.a: /a", "prefix.b: /a") +
		app(t, "service", "host: service.test", "auth: none", "timeout: soon") +
		ing(t, "staff", "staff.test", "/", mistake, "gateway/auth: required") +
		ing(t, "typo", "typo.test", "/", "gateway/alow-groups: ops") +
		ing(t, "unsure", "unsure.test", "/", "gateway/auth: requird") +
		ing(t, "both", "both.test", "/", "gateway/allow-groups: ops") +
		app(t, "ruled", "allow-groups: ops") + kit.NginxIngress("ruled", "ruled.test", "/", mistake)
	s := start(t, manifests, "--ingress-auth", "none")
	s.lands("shop.test/other 404", "pattern.test/ab 503", "service.test/ 503", "twice.test/a 503",
		"staff.test/ 303", "typo.test/ 303", "unsure.test/ 303", "both.test/ 303", "ruled.test/ 303")
	page := s.get("shop.test/shop").Want(http.StatusServiceUnavailable, "not set up correctly")
	kit.Omits(t, page.Body, "limit-rps", "default/shop")
	kit.Contains(t, s.metrics(), `code="503",route="ingress/default/shop.shop:80"`)
	start(t, manifests, "--ingress-auth", "none", "--public-namespaces", "other").lands("shop.test/shop 303")

	s = moved(t, ing(t, "home", homeHost, "/app", mistake))
	s.get(homeHost + "/app").Want(http.StatusServiceUnavailable)
	s.signedIn("admin").Get(s.home+"/app").Want(http.StatusServiceUnavailable, "limit-rps")
}
