//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

func TestTheManualsAgentsAreTheOnesThatAreRun(t *testing.T) {
	manual := kit.ReadFile(rig.Path("docs/agents.md"))
	for language, file := range map[string]string{
		"go": "test/e2e/agentrecipe_test.go",
		"js": "test/rig/agent/connect.mjs",
	} {
		recipe := regexp.MustCompile("(?s)```" + language + "\n(.+?)```").FindStringSubmatch(manual)[1]
		kit.Contains(t, kit.ReadFile(rig.Path(file)), recipe)
	}
}

type mcpAgent struct {
	redirect  string
	document  *auth.ClientIDMetadataDocumentConfig // nil to register
	askPerson func(address string) url.Values
	client    *http.Client
}

func (a *mcpAgent) connect(ctx context.Context, server string) (*mcp.ClientSession, error) {
	handler, err := auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		ClientIDMetadataDocumentConfig: a.document,
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{
			Metadata: &oauthex.ClientRegistrationMetadata{ClientName: "My agent", RedirectURIs: []string{a.redirect}},
		},
		AuthorizationCodeFetcher: func(_ context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			answer := a.askPerson(args.URL)
			if answer.Has("error") {
				return nil, fmt.Errorf("not let in: %s", answer.Get("error"))
			}
			return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, nil
		},
		Client: a.client,
	})
	if err != nil {
		return nil, err
	}
	transport := &mcp.StreamableClientTransport{Endpoint: server, OAuthHandler: handler, HTTPClient: a.client}
	return mcp.NewClient(&mcp.Implementation{Name: "my-agent"}, nil).Connect(ctx, transport, nil)
}
