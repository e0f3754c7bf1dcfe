package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestAnAgentsTokenOpensOnlyThePathThatThePersonWasShown(t *testing.T) {
	t.Parallel()
	s := start(t, kit.IngressClass()+app(t, "shop")+
		kit.Ingress("shop", "shop.apps.example.test", []string{"/mcp", "/mcp/inner", "/admin"}, "auth: required")+
		app(t, "tools", "prefix: /mcp"), "--oauth-server")
	a, b, out, shop := s.newAgent(), s.signedIn("viewer"), s.browser(), s.on("shop.apps.example.test")
	token := bearer(a.tokens(b, shop+"/mcp").Access)
	for _, path := range []string{"/mcp", "/mcp/a%2Fb", "/mcp/a/../b"} {
		out.Get(shop+path, token).Want(http.StatusOK)
	}
	for _, path := range []string{"/admin", "/mcp/inner", "/mcp/..%2Fadmin"} {
		kit.Omits(t, out.Get(shop+path, token).Body, `"Backend"`)
	}

	tokens := a.tokens(b, s.home+"/mcp")
	s.apply(app(t, "tools", "prefix: /"))
	b.Await(s.home+"/other", http.StatusOK, `"Backend"`)
	out.Get(s.home+"/other", bearer(tokens.Access)).Want(http.StatusUnauthorized)
	a.refresh(tokens.Refresh).Want(http.StatusBadRequest, "invalid_grant")
}

func TestAPinnedCheckTakesAnAgentsTokenForItsOwnRouteAlone(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "site", "prefix: /", "prefix.tools: /mcp")+app(t, "other", "prefix: /other"), "--oauth-server")
	a, b := s.newAgent(), s.signedIn("viewer")
	site, tools := a.tokens(b, s.home+"/").Access, a.tokens(b, s.home+"/mcp").Access
	check := func(service, path, token string) kit.Reply {
		return s.check("/service/default/"+service+"/nginx",
			"X-Original-Method: POST", "X-Original-Url: "+s.home+path, bearer(token))
	}
	check("site", "/mcp", tools).Want(http.StatusOK)
	check("site", "/page", site).Want(http.StatusOK)
	check("site", "/page", tools).Want(http.StatusUnauthorized)
	check("site", "/mcp", site).Want(http.StatusUnauthorized)
	check("site", "/x/..%2Fmcp", site).Want(http.StatusUnauthorized)
	check("other", "/mcp", tools).Want(http.StatusUnauthorized)
}

func TestAWithdrawnHostsAgentCannotRefreshThoughItAlsoListsLoopback(t *testing.T) {
	t.Parallel()
	const hosted = "https://agent.test/cb"
	s := start(t, app(t, "tools", "prefix: /mcp"), "--oauth-server", "--oauth-clients=agent.test")
	var client struct {
		ID string `json:"client_id"`
	}
	kit.Check(json.Unmarshal([]byte(s.register(hosted, agentRedirect).Want(http.StatusCreated).Body), &client))
	a, b := &oauthAgent{s, client.ID}, s.signedIn("viewer")
	answer := b.Submit(b.Visit(a.page(s.home+"/mcp", "redirect_uri="+hosted)), "value", "").Want(http.StatusSeeOther)
	code := kit.NewRequest(http.MethodGet, answer.Location(), nil).URL.Query().Get("code")
	remote, local := tokensIn(a.redeem(code, "redirect_uri="+hosted)), a.tokens(b, s.home+"/mcp")
	remote = tokensIn(a.refresh(remote.Refresh))

	withdrawn := &oauthAgent{s.replica("--oauth-server"), a.id}
	withdrawn.refresh(remote.Refresh).Want(http.StatusBadRequest, "invalid_grant", "--oauth-clients")
	tokensIn(withdrawn.refresh(local.Refresh))
}

func TestAnAgentsNameIsVouchedForOnlyIfAccessGoesToAListedHost(t *testing.T) {
	t.Parallel()
	const hosted, doubt = "https://localhost/cb", "Name not verified"
	listener := kit.Listen(t, "127.0.0.1:0")
	id := "https://localhost:" + kit.Port(listener.Addr().String()) + "/agent"
	document := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"client_id": %q, "client_name": "Known", "redirect_uris": [%q, %q]}`,
			id, hosted, agentRedirect)
	})
	kit.Serve(t, kit.Issue("documents", "localhost").Secure(listener), document)
	s := start(t, app(t, "tools", "prefix: /mcp"), "--oauth-server", "--oauth-clients=localhost",
		"--oidc-ca-file", kit.WriteFile(t.TempDir(), "ca.pem", kit.CA().PEM))
	a, b, resource, portal := &oauthAgent{s, id}, s.signedIn("viewer"), s.home+"/mcp", s.home+"/_oauth/apps"

	b.Visit(a.page(resource)).Want(http.StatusOK, "Known", doubt)
	page := b.Visit(a.page(resource, "redirect_uri="+hosted)).Want(http.StatusOK, "Known")
	kit.Omits(t, page.Body, doubt)
	b.Submit(page, "value", "").Want(http.StatusSeeOther)
	b.MintToken(s.home)
	kit.Omits(t, b.Visit(portal).Want(http.StatusOK, "Known", "A terminal").Body, doubt)
	s.newAgent().tokens(b, resource)
	b.Visit(portal).Want(http.StatusOK, doubt)
}

func TestOnePersonsAgentsCannotRefreshWithoutEnd(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "tools", "prefix: /mcp"), "--oauth-server", "--oauth-clients=agent.test:8443")
	a := s.newAgent()
	tokens := a.tokens(s.signedIn("viewer"), s.home+"/mcp")
	kit.Eventually(t, func() error {
		reply := a.refresh(tokens.Refresh)
		if reply.Status == http.StatusOK {
			tokens = tokensIn(reply)
		}
		return reply.Unless(http.StatusServiceUnavailable, "too often")
	})
	a.tokens(s.signedIn("admin"), s.home+"/mcp")
	kit.Eventually(t, func() error { return a.refresh(tokens.Refresh).Unless(http.StatusOK) })

	s.register("https://agent.test:8443/cb").Want(http.StatusCreated)
	s.register("https://agent.test/cb").Want(http.StatusBadRequest)
}

func TestTheConsentPageSaysThatARouteIsATunnel(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "db", "prefix: /db", "tunnel: true")+app(t, "tools", "prefix: /mcp"), "--oauth-server")
	a, b := s.newAgent(), s.signedIn("viewer")
	b.Visit(a.page(s.home+"/db")).Want(http.StatusOK, "This is a tunnel")
	kit.Omits(t, b.Visit(a.page(s.home+"/mcp")).Want(http.StatusOK).Body, "This is a tunnel")
}
