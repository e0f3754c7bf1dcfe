package provider

import (
	"context"
	"net/http"

	"golang.org/x/oauth2"

	"github.com/gateway/gateway/internal/session"
)

// OAuth is a plain OAuth 2 provider, whose user endpoint says who signed in.
type OAuth struct {
	config OAuthConfig
	client *http.Client
}

// OAuthConfig configures an OAuth provider.
type OAuthConfig struct {
	Client       oauth2.Config
	UserURL      string
	TokenInQuery bool // send the access token to the user endpoint as a parameter
	AuthParams   map[string]string
	Mapping      Mapping
}

// NewOAuth returns a provider. It makes no call.
func NewOAuth(config OAuthConfig) *OAuth {
	return &OAuth{config, newClient(newBackChannel(nil, nil, nil))}
}

func redirectTo(attempt Attempt) oauth2.AuthCodeOption {
	return oauth2.SetAuthURLParam("redirect_uri", attempt.RedirectURI)
}

// AuthURL implements Provider.
func (p *OAuth) AuthURL(_ context.Context, attempt Attempt) (string, error) {
	options := append(authOptions(attempt, p.config.AuthParams), redirectTo(attempt))
	return p.config.Client.AuthCodeURL(attempt.State, options...), nil
}

// Exchange implements Provider.
func (p *OAuth) Exchange(ctx context.Context, attempt Attempt, code string) (*session.Grant, error) {
	token, err := p.config.Client.Exchange(context.WithValue(ctx, oauth2.HTTPClient, p.client), code,
		oauth2.VerifierOption(attempt.Verifier), redirectTo(attempt))
	if err != nil {
		return nil, tokenError(err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.config.UserURL, nil)
	if err != nil {
		return nil, err
	}
	if p.config.TokenInQuery {
		query := request.URL.Query()
		query.Set("access_token", token.AccessToken)
		request.URL.RawQuery = query.Encode()
	} else {
		request.Header.Set("Authorization", "Bearer "+token.AccessToken)
	}
	body, err := fetchUser(p.client, request)
	if err != nil {
		return nil, err
	}
	user, err := parseUser(body)
	if err != nil {
		return nil, err
	}
	identity, err := p.config.Mapping.identity(user)
	return &session.Grant{Identity: identity}, err
}

// LogoutURL implements Provider. OAuth 2 has no sign-out.
func (*OAuth) LogoutURL(context.Context, string, string, string) string { return "" }
