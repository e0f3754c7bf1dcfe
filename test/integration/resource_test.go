package integration

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/gateway/gateway/internal/cli/devidp"
	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/inspect"
	"github.com/gateway/gateway/internal/server"
	"github.com/gateway/gateway/test/kit"
)

const wellKnown = "/.well-known/oauth-protected-resource"

func TestResourceMetadataIsAtTheWellKnownPathUnlessARouteNamesIt(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "site", "prefix: /", "auth: none")+app(t, "mcp", "prefix: /mcp")+
		app(t, "own", "prefix: "+wellKnown+"/own", "auth: none")+
		app(t, "hidden", "prefix: "+wellKnown+"/hidden", "allow-origins: https://agent.test")+
		app(t, "wiki", "subdomain: wiki", "public-paths: "+wellKnown)+
		app(t, "shop", "host: shop.test", "auth: none"))
	b, admin := s.browser(), s.signedIn("admin")
	answers := map[string]bool{}
	for _, path := range []string{"", "/mcp", "/none", "/hidden"} {
		reply := b.Get(s.home+wellKnown+path, "Origin: https://agent.test").Want(http.StatusOK, s.idp.Issuer)
		kit.Contains(t, reply.Body, `"resource":"`+s.home+path+`"`)
		answers[strings.Replace(reply.Body, s.home+path, "", 1)+reply.Header.Get("Access-Control-Allow-Origin")] = true
	}
	kit.Equal(t, "different answers", len(answers), 1)
	b.Get(s.on("none.apps.example.test")+wellKnown+"/mcp").Want(http.StatusOK, s.idp.Issuer)
	admin.Get(s.home+wellKnown+"/mcp").Want(http.StatusOK, s.idp.Issuer)

	kit.Equal(t, "a protected route", admin.Get(s.home+wellKnown+"/hidden").Seen().Backend, "hidden")
	for address, want := range map[string]string{
		s.home + wellKnown + "/own":                         "own",
		s.home + wellKnown + "s":                            "site",
		s.on("wiki.apps.example.test") + wellKnown + "/mcp": "wiki",
		s.on("shop.test") + wellKnown + "/mcp":              "shop",
	} {
		kit.Equal(t, address, b.Get(address).Seen().Backend, want)
	}
}

func TestExplainKnowsWhoAnswersAtTheWellKnownPath(t *testing.T) {
	t.Parallel()
	file := kit.WriteFile(t.TempDir(), "routes.yaml", kit.Service("site", "prefix: /", "auth: none")+
		kit.Service("own", "prefix: "+wellKnown+"/own", "auth: none"))
	for path, want := range map[string]string{"/mcp": "The gateway answers this path itself", "/own": "default/own"} {
		var command inspect.Explain
		var printed bytes.Buffer
		args := []string{wellKnown + path, "--url", "https://a.test", "--manifests", file}
		parsed := kit.Must(kit.Must(kong.New(&command)).Parse(args))
		kit.Check(command.Run(t.Context(), parsed, &printed))
		kit.Contains(t, printed.String(), want)
	}
}

func TestAPageMayAskForResourceMetadataWithHeadersOfItsOwn(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "site", "prefix: /"))
	host := "Host: " + strings.TrimPrefix(s.home, "http://")
	for _, listener := range []string{s.home, s.checks} {
		for _, path := range []string{wellKnown + "/mcp", "/_oauth/resource/mcp"} {
			s.browser().Do("OPTIONS", listener+path, nil, host, "Origin: https://agent.test",
				"Access-Control-Request-Method: GET", "Access-Control-Request-Headers: mcp-protocol-version").
				Want(http.StatusNoContent).Has("Access-Control-Allow-Origin: *", "Access-Control-Allow-Headers: *")
			s.browser().Get(listener+path, host).Want(http.StatusOK, `"resource":"`+s.home+`/mcp"`)
		}
	}
}

func TestACheckOfTheWellKnownPathLeadsToTheMetadataAndAdmitsNoOne(t *testing.T) {
	t.Parallel()
	s := start(t, kit.Service("site", "prefix: /"))
	for name, check := range dialects {
		for _, listener := range []string{s.checks, s.checks + "/service/default/site", s.checks + "/service/default/none"} {
			reply := check(s.browser(), listener, "GET", s.home+wellKnown+"/mcp", "Accept: application/json")
			kit.Equal(t, name+" refuses", reply.Status >= 300, true)
			s.browser().Get(reply.Location()).Want(http.StatusOK, `"resource":"`+s.home+`/mcp"`)
		}
	}
}

func TestNoCheckIsAnsweredOnAPathThatAFrontProxySendsToTheGateway(t *testing.T) {
	t.Parallel()
	s := start(t, kit.Service("site", "prefix: /"))
	cookies := s.signedIn("admin").Cookies(s.home)
	for path, want := range map[string]int{
		"page":        http.StatusOK,
		wellKnown[1:]: http.StatusNotFound,
		"_oauthx":     http.StatusNotFound,
		"_OAUTH":      http.StatusNotFound,
	} {
		dialects["envoy"](s.browser(), s.checks+"/service/default/site", "GET", s.home+"/..%2F..%2F..%2F..%2F"+path, cookies).
			Want(want)
	}
}

func TestResourceScopesCanBeSetAndNeverListOfflineAccess(t *testing.T) {
	t.Parallel()
	for flag, want := range map[string]string{
		"--oidc-scopes=profile,offline_access":          `"scopes_supported":["openid","profile"]`,
		"--oidc-resource-scopes=api://tools/use,groups": `"scopes_supported":["api://tools/use","groups"]`,
	} {
		s := start(t, "", flag)
		s.browser().Get(s.home+wellKnown+"/mcp").Want(http.StatusOK, want)
		kit.Omits(t, s.browser().Get(s.home+"/", kit.Navigation...).Location(), "tools")
	}
	s := newStack(t)
	flags := kit.Must(config.ParseServe("--url", s.home, "--manifests", s.folder, "--allow-anyone",
		"--cookie-secret", cookieSecret, "--oidc-issuer", s.idp.Issuer, "--oidc-client-id", devidp.ClientID,
		"--oidc-resource-scopes", "tools,offline_access"))
	kit.Contains(t, fmt.Sprint(server.Serve(t.Context(), flags, s.env())), "--oidc-resource-scopes has offline_access")
}
