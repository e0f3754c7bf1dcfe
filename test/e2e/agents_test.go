//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	mcpauth "github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

const (
	agentsHome    = "https://apps.example.com"
	toolsURL      = agentsHome + "/mcp"
	agentDocument = "https://localhost:8444/agent.json"
)

// agentsBalancer ends TLS, and takes the replicas in turn for each request.
const agentsBalancer = `
upstream replicas { server 127.0.0.2:443; server 127.0.0.3:443; }
server {
  listen 127.0.0.1:443 ssl; ssl_certificate %s; ssl_certificate_key %s;
  location / {
    proxy_pass https://replicas; proxy_http_version 1.1; proxy_buffering off;
    proxy_ssl_server_name on; proxy_ssl_name $host;
    proxy_set_header Host $host;
  }
}`

func TestTheMCPSDKsSignInRefreshAndAreEnded(t *testing.T) {
	c, p := rig.NewCluster(t), rig.NewProvider(t, rig.ProviderOptions{Homes: []string{agentsHome}})
	pod, folder := rig.PodIP()+":8080", t.TempDir()
	kit.Serve(t, kit.Listen(t, pod), tellingToolServer())
	c.Apply(deployFile("chart/crds/sessions.yaml") +
		kit.Service("tools", "prefix: /mcp", "allow-groups: ops") + kit.Endpoints("tools", pod))
	serveAgentDocument(t)
	ca, certificate := kit.WriteFile(folder, "ca.pem", kit.CA().PEM), kit.Issue("home", "apps.example.com").Flags(folder)
	replica := func(t *testing.T, ip string) {
		serve(t, p, append([]string{"--url", agentsHome, "--listen", ip + ":80", "--tls-listen", ip + ":443",
			"--kubeconfig", c.Kubeconfig, "--session-store", "kubernetes", "--oidc-ca-file", ca,
			"--oauth-server", "--oauth-clients", "localhost", "--oauth-token-lifetime", "5s"}, certificate...)...)
	}
	typeScript := func(t *testing.T) *kit.Log {
		return &rig.Start(t, "NODE_EXTRA_CA_CERTS="+ca, "node", rig.Path("test/rig/agent/caller.mjs"), toolsURL).Log
	}

	t.Run("directly", func(t *testing.T) {
		replica(t, "127.0.0.1")
		replica(t, "127.0.0.2")
		// The person is at one replica, and the agents are at the other.
		browser := newChromium(t, chromedp.Flag("host-resolver-rules", "MAP apps.example.com 127.0.0.2"))
		first := startGoAgent(t, nil)
		browser.open(addressFor(t, first)).do(chromedp.SendKeys("[name=login]", "admin\n")).shows("Let this agent in?")
		checkLifeOfAgent(browser, first, "registered", "My agent", "Name not verified")
		checkLifeOfAgent(browser, typeScript(t), "", "My agent", "Name not verified")

		for _, agent := range []*kit.Log{startGoAgent(t, nil), typeScript(t)} {
			browser.open(addressFor(t, agent)).shows("Decline").click("nav a[href*=access_denied]").shows("Back at the agent")
			agent.Await(t, "stopped: ", "access_denied")
		}
		browser.open(agentsHome+"/_oauth/apps").shows("tools").awaitValue(countOfHolders, "0 listed")
	})
	t.Run("behind nginx", func(t *testing.T) {
		replica(t, "127.0.0.2")
		replica(t, "127.0.0.3")
		rig.Start(t, rig.Nginx(t, fmt.Sprintf(agentsBalancer, certificate[1], certificate[3]))...).AwaitPort("127.0.0.1:443")
		browser, first := newChromium(t), typeScript(t)
		browser.open(addressFor(t, first)).do(chromedp.SendKeys("[name=login]", "admin\n")).shows("Let this agent in?")
		checkLifeOfAgent(browser, first, "", "My agent", "Name not verified")

		agent := startGoAgent(t, &mcpauth.ClientIDMetadataDocumentConfig{URL: agentDocument})
		checkLifeOfAgent(browser, agent, "document", "Documented agent, from localhost", "Name not verified")
		kit.Contains(t, agent.String(), "client="+agentDocument+" ")
	})
}

const countOfHolders = `document.querySelectorAll(".holders li").length + " listed"`

// checkLifeOfAgent allows an agent, sees it refresh, and ends it. Of its consent page's texts, the name is first.
func checkLifeOfAgent(browser tab, agent *kit.Log, photograph string, texts ...string) {
	t := browser.t
	address := addressFor(t, agent)
	asked := kit.Must(url.Parse(address)).Query()
	look := func(page string) {
		if photograph != "" {
			browser.do(chromedp.EmulateViewport(340, 640)).
				awaitValue("document.documentElement.scrollWidth <= innerWidth", "true").
				photograph("agent-" + photograph + "-" + page + "-narrow")
			browser.do(chromedp.EmulateViewport(1100, 640)).photograph("agent-" + photograph + "-" + page)
		}
	}
	browser.open(address).shows(texts...).
		shows("admin", "apps.example.com/mcp", kit.Must(url.Parse(asked.Get("redirect_uri"))).Host)
	look("consent")
	browser.click("nav button").shows("Back at the agent")
	agent.Await(t, "user=admin client="+asked.Get("client_id")+" token=false refreshed=true")

	browser.open(agentsHome+"/_oauth/apps").shows("Agents and terminals", texts[0]).awaitValue(countOfHolders, "1 listed")
	look("portal")
	kit.Omits(t, agent.String(), "stopped: ", "token=true")
	browser.click(".holders button").awaitValue(countOfHolders, "0 listed")
	agent.Await(t, "stopped: ")
	// The TypeScript agent tells of the refused refresh. The Go agent asks for the person again, and what it then
	// stops with depends on whether its call or its stream was refused first.
	kit.Equal(t, "it stopped for want of a grant: "+agent.String(),
		regexp.MustCompile(`stopped: .*invalid_grant|(?s)asked again, .*stopped: `).MatchString(agent.String()), true)
}

func addressFor(t *testing.T, agent *kit.Log) string {
	agent.Await(t, " to sign in")
	return regexp.MustCompile(`open (\S+)`).FindStringSubmatch(agent.String())[1]
}

// tellingToolServer has no sign-in of its own. Its tool says who calls, and whether any header has a token.
func tellingToolServer() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "tools"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "whoami"},
		func(_ context.Context, r *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
			h := r.Extra.Header
			text := fmt.Sprintf("user=%s client=%s token=%t", h.Get("X-Forwarded-User"), h.Get("X-Forwarded-Client-Id"),
				h.Get("Authorization") != "" || strings.Contains(fmt.Sprint(h), "gwt_"))
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, nil
		})
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
}

func serveAgentDocument(t *testing.T) {
	listener := kit.Issue("agent", "localhost").Secure(kit.Listen(t, "127.0.0.1:8444"))
	kit.Serve(t, listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"client_id": %q, "client_name": "Documented agent", "token_endpoint_auth_method": "none",
			"redirect_uris": ["http://127.0.0.1/callback"]}`, agentDocument)
	}))
}

// A tokenWatcher notes when a second access token has been accepted.
type tokenWatcher struct {
	http.RoundTripper
	first     atomic.Pointer[string]
	refreshed atomic.Bool
}

func (w *tokenWatcher) RoundTrip(r *http.Request) (*http.Response, error) {
	reply, err := w.RoundTripper.RoundTrip(r)
	token, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if isBearer && err == nil && reply.StatusCode == http.StatusOK {
		if w.first.CompareAndSwap(nil, &token); *w.first.Load() != token {
			w.refreshed.Store(true)
		}
	}
	return reply, err
}

// startGoAgent does as test/rig/agent/caller.mjs, one call at a time, and logs alike.
func startGoAgent(t *testing.T, document *mcpauth.ClientIDMetadataDocumentConfig) *kit.Log {
	log, listener, answers := &kit.Log{}, kit.Listen(t, "127.0.0.1:0"), make(chan url.Values, 1)
	log.ShowOnFailure(t, "the Go agent")
	callback := http.NewServeMux()
	callback.HandleFunc("/callback", func(w http.ResponseWriter, r *http.Request) {
		answers <- r.URL.Query()
		_, _ = fmt.Fprint(w, "Back at the agent")
	})
	kit.Serve(t, listener, callback)
	var hasAsked atomic.Bool
	var previous url.Values
	askPerson := func(address string) url.Values {
		if hasAsked.Swap(true) {
			_, _ = fmt.Fprintln(log, "asked again, after the answer", previous.Get("error"))
			return url.Values{"error": {"asked_again"}}
		}
		_, _ = fmt.Fprintf(log, "open %s to sign in\n", address)
		select {
		case previous = <-answers:
			return previous
		case <-t.Context().Done():
			return nil
		}
	}
	watcher := &tokenWatcher{RoundTripper: kit.NewBrowser(t).Client.Transport}
	agent := mcpAgent{"http://" + listener.Addr().String() + "/callback", document, askPerson,
		&http.Client{Transport: watcher}}
	call := func() error {
		session, err := agent.connect(t.Context(), toolsURL)
		if err != nil {
			return err
		}
		defer func() { _ = session.Close() }()
		for {
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "whoami"})
			if err != nil {
				return err
			}
			_, _ = fmt.Fprintf(log, "%s refreshed=%t\n", result.Content[0].(*mcp.TextContent).Text, watcher.refreshed.Load())
			time.Sleep(300 * time.Millisecond)
		}
	}
	var running sync.WaitGroup
	running.Go(func() { _, _ = fmt.Fprintln(log, "stopped:", call()) })
	t.Cleanup(running.Wait)
	return log
}

// checkFrontWithAnAgent finds the server, and takes a token to the app, all through a front proxy.
func checkFrontWithAnAgent(t *testing.T, admin *kit.Browser) {
	out := kit.NewBrowser(t)
	var found struct {
		Authorize string `json:"authorization_endpoint"`
		Token     string `json:"token_endpoint"`
		Register  string `json:"registration_endpoint"`
		ClientID  string `json:"client_id"`
	}
	kit.Check(json.Unmarshal([]byte(out.Get(home+wellKnownServer).Want(http.StatusOK).Body), &found))
	registration := strings.NewReader(`{"redirect_uris": ["` + rig.AgentRedirect + `"]}`)
	kit.Check(json.Unmarshal([]byte(out.Do("POST", found.Register, registration).Want(http.StatusCreated).Body), &found))
	client := oauth2.Config{ClientID: found.ClientID, RedirectURL: rig.AgentRedirect,
		Endpoint: oauth2.Endpoint{AuthURL: found.Authorize, TokenURL: found.Token}}
	verifier := oauth2.GenerateVerifier()
	page := admin.Visit(client.AuthCodeURL("s", oauth2.S256ChallengeOption(verifier),
		oauth2.SetAuthURLParam("resource", home+"/mcp"))).Want(http.StatusOK, "Let this agent in?")
	answer := admin.Submit(page, "value", "").Want(http.StatusSeeOther)
	token := kit.Must(client.Exchange(context.WithValue(t.Context(), oauth2.HTTPClient, out.Client),
		kit.Must(url.Parse(answer.Location())).Query().Get("code"), oauth2.VerifierOption(verifier)))

	seen := out.Get(home+"/mcp", bearer(token.AccessToken)).Seen()
	kit.Equal(t, "who", seen.User()+" "+seen.Header.Get("X-Forwarded-Client-Id"), "admin "+found.ClientID)
	kit.Omits(t, fmt.Sprint(seen.Header), "gwt_")
	kit.Equal(t, "a browser's client", admin.Get(home+"/mcp").Seen().Header.Get("X-Forwarded-Client-Id"), "")
}

func TestTheChartTurnsOnTheAuthorizationServer(t *testing.T) {
	const on = "oauthServer.enabled=true,"
	kit.Omits(t, rig.Run(t, chartWith("replicas=2")...), "--oauth-")
	kit.Omits(t, rig.Run(t, chartWith("oauthServer=null")...), "--oauth-")
	kit.Contains(t, rig.Run(t, chartWith(on+"oauthServer.clients={a.test,*.b.test},oauthServer.tokenLifetime=1h")...),
		"- --oauth-server\n", "--oauth-clients=a.test,*.b.test", "--oauth-token-lifetime=1h")
	for values, want := range map[string]string{
		"oauthServer.clients={a.test}":              "set oauthServer.enabled=true",
		"oauthServer.enable=true":                   "enable",
		on + "oauthServer.clients={https://a.test}": "with no scheme or path",
		on + "oauthServer.tokenLifetime=15":         "from 1s to 1h",
		on + "oauthServer.tokenLifetime=61m":        "from 1s to 1h",
		on + "oidc.resourceScopes={mcp}":            "remove it",
	} {
		kit.Contains(t, rig.Start(t, chartWith(values)...).Failure(), want)
	}
}
