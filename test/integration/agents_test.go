package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/gateway/gateway/test/kit"
)

const agentRedirect, agentVerifier = "http://127.0.0.1:9/callback", "a-verifier-of-enough-characters-for-the-rfc-7636"

// An oauthAgent is a client of the gateway's authorization server.
type oauthAgent struct {
	*stack
	id string
}

type agentTokens struct {
	Access  string `json:"access_token"`
	Refresh string `json:"refresh_token"`
}

func (s *stack) register(redirects ...string) kit.Reply {
	metadata := fmt.Sprintf(`{"client_name": "Helper <b>", "redirect_uris": %s}`, kit.Must(json.Marshal(redirects)))
	return s.browser().Do(http.MethodPost, s.home+"/_oauth/register", strings.NewReader(metadata))
}

func (s *stack) newAgent() *oauthAgent { return s.newAgentAt("http://127.0.0.1/callback") }

func (s *stack) newAgentAt(redirect string) *oauthAgent {
	var client struct {
		ID string `json:"client_id"`
	}
	kit.Check(json.Unmarshal([]byte(s.register(redirect).Want(http.StatusCreated).Body), &client))
	return &oauthAgent{s, client.ID}
}

// withEdits sets each NAME=VALUE, and removes a name with no value.
func withEdits(values url.Values, edits []string) string {
	for _, edit := range edits {
		name, value, _ := strings.Cut(edit, "=")
		if values.Set(name, value); value == "" {
			values.Del(name)
		}
	}
	return values.Encode()
}

func (a *oauthAgent) page(resource string, edits ...string) string {
	return a.home + "/_oauth/authorize?" + withEdits(url.Values{
		"response_type": {"code"}, "client_id": {a.id}, "redirect_uri": {agentRedirect},
		"state": {"s&t"}, "resource": {resource},
		"code_challenge": {oauth2.S256ChallengeFromVerifier(agentVerifier)}, "code_challenge_method": {"S256"},
	}, edits)
}

func (a *oauthAgent) answerIn(reply kit.Reply) url.Values {
	a.t.Helper()
	location := reply.Want(http.StatusSeeOther).Location()
	kit.Contains(a.t, location, agentRedirect+"?")
	answer := kit.Must(url.Parse(location)).Query()
	kit.Equal(a.t, "state and iss", answer.Get("state")+" "+answer.Get("iss"), "s&t "+a.home)
	return answer
}

func (a *oauthAgent) code(b *kit.Browser, resource string) string {
	a.t.Helper()
	page := b.Visit(a.page(resource)).Want(http.StatusOK, "Let this agent in?")
	value := regexp.MustCompile(`name="value" value="([^"]+)"`).FindStringSubmatch(page.Body)[1]
	return a.answerIn(a.post("/_oauth/consent", "value="+value,
		append(slices.Clip(kit.Navigation), "Origin: null")...)).Get("code")
}

func (a *oauthAgent) post(path, form string, headers ...string) kit.Reply {
	return a.through(a.browser()).Do(http.MethodPost, a.home+path, strings.NewReader(form),
		append(headers, "Content-Type: application/x-www-form-urlencoded")...)
}

func (a *oauthAgent) redeem(code string, edits ...string) kit.Reply {
	return a.post("/_oauth/access-token", withEdits(url.Values{"grant_type": {"authorization_code"}, "client_id": {a.id},
		"code": {code}, "code_verifier": {agentVerifier}, "redirect_uri": {agentRedirect}}, edits))
}

func (a *oauthAgent) refresh(token string, edits ...string) kit.Reply {
	return a.post("/_oauth/access-token",
		withEdits(url.Values{"grant_type": {"refresh_token"}, "client_id": {a.id}, "refresh_token": {token}}, edits))
}

func tokensIn(reply kit.Reply) (tokens agentTokens) {
	kit.Check(json.Unmarshal([]byte(reply.Want(http.StatusOK).Body), &tokens))
	return tokens
}

func (a *oauthAgent) tokens(b *kit.Browser, resource string) agentTokens {
	return tokensIn(a.redeem(a.code(b, resource)))
}

func TestAnAgentsTokenOpensOneRouteAndReachesNoApp(t *testing.T) {
	t.Parallel()
	tools := func(groups string) string {
		return app(t, "tools", "prefix: /mcp", "allow-groups: "+groups, "identity-headers: X-Assertion=assertion")
	}
	others := app(t, "inner", "prefix: /mcp/inner") + app(t, "open", "prefix: /open", "auth: none") +
		app(t, "wiki", "subdomain: wiki") + kit.Namespace("default", "deny-users: nobody", "public-paths: /open")
	s := start(t, tools("staff")+others, "--oauth-server", "--access-log")
	a, b, out := s.newAgent(), s.signedIn("viewer"), s.browser()
	b.Visit(a.page(s.home+"/mcp")).Want(http.StatusOK, "Helper &lt;b&gt;", "Name not verified", "tools", "127.0.0.1:9")
	tokens := a.tokens(b, s.home+"/mcp")

	seen := s.replica("--oauth-server").through(out).Get(s.home+"/mcp/x", bearer(tokens.Access),
		"X-Forwarded-Client-Id: me").Seen()
	kit.Equal(t, "who", seen.User()+" "+seen.Header.Get("X-Forwarded-Client-Id"), "viewer "+a.id)
	kit.Contains(t, kit.Payload(seen.Header.Get("X-Assertion")), `"client_id":"`+a.id)
	kit.Omits(t, fmt.Sprint(seen.Header), "gwt_")
	kit.Omits(t, fmt.Sprint(b.Get(s.home+"/mcp", "X-Forwarded-Client-Id: me").Seen().Header), "Client-Id")
	for _, token := range []string{tokens.Access, tokens.Refresh} {
		kit.Omits(t, fmt.Sprint(out.Get(s.home+"/open", bearer(token)).Seen().Header), "gwt_")
	}
	for _, path := range []string{"/mcp/inner", "/nothing", "/_oauth/userinfo", "/_oauth/apps"} {
		out.Get(s.home+path, bearer(tokens.Access)).Want(http.StatusUnauthorized, "for another resource")
	}
	out.Get(s.on("wiki.apps.example.test")+"/", bearer(tokens.Access)).Want(http.StatusUnauthorized)
	out.Get(s.home+"/mcp", bearer(tokens.Refresh)).Want(http.StatusUnauthorized)
	out.Get(s.home+"/mcp/inner", bearer(strings.Replace(tokens.Access, "agent.", "", 1))).Want(http.StatusUnauthorized)
	out.Get(s.on("wiki.apps.example.test")+"/",
		bearer(a.tokens(b, s.on("wiki.apps.example.test")).Access)).Want(http.StatusOK)

	check := func(path string) kit.Reply {
		return s.check("/nginx", "X-Original-Method: POST", "X-Original-Url: "+s.home+path, bearer(tokens.Access))
	}
	kit.Equal(t, "the client", check("/mcp").Want(http.StatusOK).Header.Get("X-Forwarded-Client-Id"), a.id)
	check("/mcp/inner").Want(http.StatusUnauthorized)

	s.log.Await(t, `"credential":"agent"`, `"client_id":"`+a.id)
	kit.Omits(t, s.log.String(), tokens.Access[20:60], tokens.Refresh[20:60])
	s.apply(tools("ops") + others)
	kit.Eventually(t, func() error { return out.Get(s.home+"/mcp", bearer(tokens.Access)).Unless(http.StatusForbidden) })
	b.Visit(a.page(s.home + "/mcp")).Want(http.StatusForbidden)

	s.apply(app(t, "heir", "prefix: /mcp"))
	b.Await(s.home+"/mcp", http.StatusOK, "heir")
	out.Get(s.home+"/mcp", bearer(tokens.Access)).Want(http.StatusUnauthorized)
	a.refresh(tokens.Refresh).Want(http.StatusBadRequest, "another app")
}

func TestWhatEndsAnAgentsGrant(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "tools", "prefix: /mcp"), "--oauth-server")
	a, b, out := s.newAgent(), s.signedIn("viewer"), s.browser()
	resource := s.home + "/mcp"
	wantEnded := func(tokens agentTokens) {
		t.Helper()
		out.Get(resource, bearer(tokens.Access)).Want(http.StatusUnauthorized)
		a.refresh(tokens.Refresh).Want(http.StatusBadRequest, "invalid_grant")
	}
	control := a.tokens(b, resource)

	code := a.code(b, resource)
	tokens := tokensIn(a.redeem(code))
	other := s.newAgentAt("http://localhost/other")
	for _, edit := range []string{"code_verifier=other", "code_verifier=", "client_id=" + other.id,
		"redirect_uri=http://127.0.0.1:8/callback"} {
		a.redeem(code, edit).Want(http.StatusBadRequest, "invalid_grant")
	}
	a.refresh(tokens.Refresh, "resource="+s.home+"/other").Want(http.StatusBadRequest, "invalid_target")
	a.refresh(tokens.Access).Want(http.StatusBadRequest, "invalid_grant")
	out.Get(resource, bearer(tokens.Access)).Want(http.StatusOK)
	a.redeem(code).Want(http.StatusBadRequest, "used before")
	wantEnded(tokens)

	first := a.tokens(b, resource)
	second := tokensIn(a.refresh(first.Refresh, "resource="+resource))
	out.Get(resource, bearer(second.Access)).Want(http.StatusOK)
	a.refresh(first.Refresh).Want(http.StatusBadRequest, "used before")
	wantEnded(second)
	s.log.Await(t, "audit=token_reused")

	terminal, tokens := b.MintToken(s.home), a.tokens(b, resource)
	portal := b.Visit(s.home+"/_oauth/apps").Want(http.StatusOK, "Helper &lt;b&gt;", "A terminal")
	ids := regexp.MustCompile(`name="value" value="([^"]+)"`).FindAllStringSubmatch(portal.Body, -1)
	kit.Equal(t, "listed", len(ids), 3)
	kit.Omits(t, out.Visit(s.home+"/_oauth/apps", bearer(terminal)).Want(http.StatusOK).Body, "Helper")
	end := func(from *kit.Browser, id, site string) kit.Reply {
		return from.Do(http.MethodPost, s.home+"/_oauth/apps/end", strings.NewReader("value="+id),
			"Content-Type: application/x-www-form-urlencoded", "Sec-Fetch-Site: "+site)
	}
	end(s.signedIn("admin"), ids[0][1], "same-origin")
	end(b, ids[0][1], "same-site").Want(http.StatusForbidden)
	out.Get(resource, bearer(tokens.Access)).Want(http.StatusOK)
	end(b, ids[0][1], "same-origin").Want(http.StatusSeeOther)
	wantEnded(tokens)
	out.Get(resource, bearer(terminal)).Want(http.StatusOK)
	end(b, ids[1][1], "same-origin").Want(http.StatusSeeOther)
	out.Get(resource, bearer(terminal)).Want(http.StatusUnauthorized)

	out.Get(resource, bearer(control.Access)).Want(http.StatusOK)
	b.Visit(s.home+"/_oauth/logout", "Sec-Fetch-Site: same-origin")
	wantEnded(control)
}

func TestAnAgentsTokenEndsItsStreamAsItExpires(t *testing.T) {
	t.Parallel()
	events := backend(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	s := start(t, appAt("tools", events, "prefix: /mcp"), "--oauth-server", "--oauth-token-lifetime=2s")
	a := s.newAgent()
	tokens := a.tokens(s.signedIn("viewer"), s.home+"/mcp")
	conn := kit.Must(net.Dial("tcp", s.address))
	defer conn.Close()
	kit.Check(conn.SetDeadline(time.Now().Add(kit.Patience)))
	kit.Must(fmt.Fprintf(conn, "GET /mcp HTTP/1.1\r\nHost: apps.example.test\r\nConnection: close\r\n%s\r\n\r\n",
		bearer(tokens.Access)))
	answer, err := io.ReadAll(conn)
	kit.Contains(t, string(answer), "200 OK")
	kit.Equal(t, "timed out", os.IsTimeout(err), false)
	s.browser().Get(s.home+"/mcp", bearer(tokens.Access)).Want(http.StatusUnauthorized, "expired")
	tokensIn(a.refresh(tokens.Refresh))
}

func TestABadAuthorizationIsRefusedAndAStrangerLearnsNothing(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "tools", "prefix: /mcp")+app(t, "pay", "prefix: /pay", "require-acr: mfa"),
		"--oauth-server", "--oauth-clients=agent.test")
	a, b := s.newAgent(), s.signedIn("viewer")
	resource := s.home + "/mcp"
	for edit, want := range map[string]string{
		"resource=": "invalid_target", "resource=" + s.home + "/nothing": "invalid_target", "resource=" + resource +
			"#a": "invalid_target",
		"code_challenge=": "invalid_request", "code_challenge_method=plain": "invalid_request",
		"response_type=token": "unsupported_response_type",
	} {
		answer := a.answerIn(b.Get(a.page(resource, edit), kit.Navigation...))
		kit.Equal(t, edit, answer.Get("error")+answer.Get("code"), want)
	}
	for _, edit := range []string{"client_id=x", "redirect_uri=https://agent.test/callback",
		"redirect_uri=http://127.0.0.1:9/other"} {
		b.Visit(a.page(resource, edit)).Want(http.StatusBadRequest, "This agent cannot be let in")
	}
	b.Get(a.page(resource), "Sec-Fetch-Mode: cors").Want(http.StatusForbidden)
	b.Visit(a.page(resource)).Want(http.StatusOK, "error=access_denied")
	kit.Omits(t, b.Visit(a.page(s.home+"/pay")).Body, "Let this agent in?")

	for _, path := range []string{"/mcp", "/nothing"} {
		s.browser().Visit(a.page(s.home+path)).Want(http.StatusOK, `name="login"`)
	}
	s.register("https://agent.test/cb", "https://evil.test/cb").Want(http.StatusCreated, `["https://agent.test/cb"]`)
	for _, redirect := range []string{"https://evil.test/cb", "http://agent.test/cb", "javascript://agent.test/", ""} {
		s.register(redirect).Want(http.StatusBadRequest, "invalid_redirect_uri")
	}
}

func TestAClientsDocumentIsFetchedOnlyFromAListedHostAndWithinBounds(t *testing.T) {
	t.Parallel()
	listener := kit.Listen(t, "127.0.0.1:0")
	origin := "https://localhost:" + kit.Port(listener.Addr().String())
	var fetches atomic.Int64
	kit.Serve(t, kit.Issue("documents", "localhost", "127.0.0.1").Secure(listener),
		http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fetches.Add(1)
			id, name := origin+r.URL.Path, "Listed"
			switch r.URL.Path {
			case "/moved":
				http.Redirect(w, r, "/good", http.StatusFound)
			case "/copied":
				id = origin + "/good"
			case "/large":
				name = strings.Repeat("a", 20<<10)
			}
			_, _ = fmt.Fprintf(w, `{"client_id": %q, "client_name": %q, "redirect_uris": ["http://127.0.0.1/callback"]}`, id,
				name)
		}))
	s := start(t, app(t, "tools", "prefix: /mcp"), "--oauth-server", "--oauth-clients=localhost",
		"--oidc-ca-file", kit.WriteFile(t.TempDir(), "ca.pem", kit.CA().PEM))
	a, b, resource := &oauthAgent{s, origin + "/good"}, s.signedIn("viewer"), s.home+"/mcp"
	s.browser().Visit(a.page(resource))
	b.Visit(a.page(resource, "client_id=https://"+listener.Addr().String()+"/good")).Want(http.StatusBadRequest,
		"not in --oauth-clients")
	kit.Equal(t, "fetches", fetches.Load(), 0)
	for path, want := range map[string]string{"/moved": "no redirect is followed", "/copied": "not its own URL",
		"/large": "longer than 16 KiB"} {
		b.Visit(a.page(resource, "client_id="+origin+path)).Want(http.StatusBadRequest, want)
	}
	b.Visit(a.page(resource)).Want(http.StatusOK, "Listed, from localhost")
	tokens := a.tokens(b, resource)
	kit.Equal(t, "the client",
		s.browser().Get(resource, bearer(tokens.Access)).Seen().Header.Get("X-Forwarded-Client-Id"), a.id)
	kit.Equal(t, "fetches", fetches.Load(), 4)
	(&oauthAgent{s.replica("--oauth-server"), a.id}).refresh(tokens.Refresh).Want(http.StatusBadRequest, "invalid_client")
}

func TestAgentsFindTheGatewayAndAnAppKeepsItsOwnServer(t *testing.T) {
	t.Parallel()
	const server = "/.well-known/oauth-authorization-server"
	manifests := app(t, "site", "prefix: /", "public-paths: "+server) +
		app(t, "own", "subdomain: own", "public-paths: "+server+","+wellKnown)
	s, out := start(t, manifests, "--oauth-server"), kit.NewBrowser(t)
	out.Get(s.home+wellKnown+"/mcp").Want(http.StatusOK, `"authorization_servers":["`+s.home+`"]`)
	out.Get(s.home+server).Want(http.StatusOK, `"issuer":"`+s.home+`"`, `"S256"`,
		`"client_id_metadata_document_supported":false`)
	out.Get(s.checks+server).Want(http.StatusOK, `"issuer":"`+s.home+`"`)
	for _, address := range []string{s.home + server + "/app", s.on("own.apps.example.test") + server,
		s.on("own.apps.example.test") + wellKnown} {
		out.Get(address).Seen()
	}
	off := start(t, manifests)
	out.Get(off.home + server).Seen()
	off.register(agentRedirect).Want(http.StatusUnauthorized)
}
