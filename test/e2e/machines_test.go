//go:build e2e

package e2e

import (
	"context"
	"net/http"
	"net/url"
	"testing"

	mcpauth "github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

func bearer(token string) string { return "Authorization: Bearer " + token }

func wantMachine(t *testing.T, path, token, name string) {
	t.Helper()
	for _, at := range both(kit.NewBrowser(t)) {
		seen := at.Get(home+path, bearer(token)).Seen()
		kit.Equal(t, "who", seen.User()+"|"+seen.Header.Get("X-Forwarded-Machine"), "|"+name)
		at.Get(home+"/", bearer(token)).Want(http.StatusForbidden, name)
	}
}

func serviceAccount(name string) string {
	return "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: " + name + "}}\n"
}

func TestRealMachines(t *testing.T) {
	c, p := sessionCluster(t), newProvider(t)
	c.Apply(serviceAccount("deployer") + serviceAccount("other") + serviceAccount("gateway") +
		app(t, "api", "prefix: /api", "allow-machines: kubernetes:default/deployer, oidc:"+rig.MachineID) +
		app(t, "lax", "prefix: /lax", "allow-machines: *", "audiences: https://kubernetes.default.svc, lax"))

	t.Run("ServiceAccounts", func(t *testing.T) {
		// With no more rights than every ServiceAccount has, beside reading routes.
		c.Apply(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: routes}, rules: [
 {apiGroups: ["", discovery.k8s.io], resources: [namespaces, services, endpointslices], verbs: [list, watch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: routes},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: routes},
 subjects: [{kind: ServiceAccount, name: gateway, namespace: default}]}`)
		startReplicas(t, c, p, "--service-accounts", "--allow-machines", "kubernetes:default/*", "--ingress-class", "off",
			"--session-store", "cookie", "--kubeconfig", c.KubeconfigFor(c.Token("default", "gateway"), "default"))
		wantMachine(t, "/api", c.Token("default", "deployer", home), "kubernetes:default/deployer")
		b := kit.NewBrowser(t)
		b.Get(home+"/api", bearer(c.Token("default", "other", home))).Want(http.StatusForbidden)
		b.Get(home+"/api", bearer(c.Token("default", "deployer", "elsewhere"))).Want(http.StatusUnauthorized, "audience")
		b.Get(home+"/lax", bearer(c.Token("default", "other", "lax"))).Want(http.StatusOK)
		for _, audiences := range [][]string{nil, {"lax", "https://kubernetes.default.svc"}} {
			reply := b.Get(home+"/lax", bearer(c.Token("default", "other", audiences...))).Want(http.StatusUnauthorized)
			kit.Contains(t, reply.Header.Get("WWW-Authenticate"), "the API server")
		}
	})

	t.Run("client credentials from oidc-provider", func(t *testing.T) {
		startReplicas(t, c, p, "--allow-machines", "oidc:"+rig.MachineID)
		wantMachine(t, "/api", p.MachineToken(t, home), "oidc:"+rig.MachineID)
		kit.NewBrowser(t).Get(home+"/api", bearer(p.MachineToken(t, "http://other.test"))).Want(http.StatusUnauthorized)
	})

	t.Run("client credentials from Glewlwyd", func(t *testing.T) {
		g := rig.NewGlewlwyd(t, home, "client_secret_basic")
		startReplicas(t, c, p, append(g.Flags(),
			"--allow-machines", "oidc:"+rig.MachineID, "--oidc-audiences", rig.GlewlwydAudience)...)
		wantMachine(t, "/api", g.MachineToken(), "oidc:"+rig.MachineID)
	})
}

// toolServer is an MCP server whose one tool says who calls it.
func toolServer() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "tools"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "whoami"},
		func(_ context.Context, r *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
			user := &mcp.TextContent{Text: r.Extra.Header.Get("X-Forwarded-User")}
			return &mcp.CallToolResult{Content: []mcp.Content{user}}, nil, nil
		})
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
}

// alternating sends every other request for a host to the second replica.
type alternating struct {
	turns chan http.RoundTripper
}

func (a alternating) RoundTrip(r *http.Request) (*http.Response, error) {
	next := <-a.turns
	a.turns <- next
	return next.RoundTrip(r)
}

func TestAnMCPClientFindsTheProviderByItself(t *testing.T) {
	// The client insists on HTTPS for all but loopback.
	const local, issuer = "http://localhost", "http://127.0.0.1:5556"
	p := rig.NewProvider(t, rig.ProviderOptions{Issuer: issuer, Homes: []string{local}})
	kit.Serve(t, kit.Listen(t, "127.0.0.1:5556"), p)
	pod := rig.PodIP() + ":8080"
	kit.Serve(t, kit.Listen(t, pod), toolServer())
	manifests := kit.WriteFile(t.TempDir(), "app.yaml", kit.Endpoints("tools", pod)+
		kit.Service("tools", "prefix: /mcp", "allow-groups: ops", "audiences: "+local+"/mcp"))
	serve(t, p, "--url", local, "--manifests", manifests)
	serve(t, p, "--url", local, "--manifests", manifests, "--listen", addressB)
	replicas := alternating{make(chan http.RoundTripper, 2)}
	for _, at := range both(kit.NewBrowser(t)) {
		replicas.turns <- at.Client.Transport
	}
	client := &http.Client{Transport: replicas}

	connect := func(user string) (*mcp.ClientSession, error) {
		signIn := func(_ context.Context, args *mcpauth.AuthorizationArgs) (*mcpauth.AuthorizationResult, error) {
			back := kit.Must(url.Parse(kit.NewBrowser(t).SignIn(args.URL, user).URL)).Query()
			return &mcpauth.AuthorizationResult{Code: back.Get("code"), State: back.Get("state"), Iss: back.Get("iss")}, nil
		}
		handler := kit.Must(mcpauth.NewAuthorizationCodeHandler(&mcpauth.AuthorizationCodeHandlerConfig{
			PreregisteredClient:      &oauthex.ClientCredentials{ClientID: rig.AgentID},
			RedirectURL:              rig.AgentRedirect,
			AuthorizationCodeFetcher: signIn,
			Client:                   client,
		}))
		transport := &mcp.StreamableClientTransport{Endpoint: local + "/mcp", OAuthHandler: handler, HTTPClient: client}
		return mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(t.Context(), transport, nil)
	}
	session := kit.Must(connect("admin"))
	for range 2 {
		result := kit.Must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "whoami"}))
		kit.Equal(t, "the caller", result.Content[0].(*mcp.TextContent).Text, "admin")
	}
	kit.Check(session.Close())
	_, err := connect("viewer")
	kit.Equal(t, "someone outside the group is refused", err != nil, true)
}
