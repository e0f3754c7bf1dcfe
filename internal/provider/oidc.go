package provider

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/maypok86/otter/v2"
	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/gateway/gateway/internal/session"
)

// OIDCConfig configures an OpenID Connect provider.
type OIDCConfig struct {
	Issuer       string
	InternalURL  *url.URL // if set, where the gateway itself reaches the issuer
	ClientID     string
	ClientSecret func() string  // asked at each use, since it may rotate
	Roots        *x509.CertPool // nil for the system's
	Scopes       []string
	AuthParams   map[string]string // more parameters for the sign-in URL
	Mapping      Mapping
	Audiences    []string // of the bearer tokens to accept
}

// OIDC is an OpenID Connect provider. It is discovered on first use, because
// it may be down, or behind this very gateway.
type OIDC struct {
	config           OIDCConfig
	issuer, internal *url.URL
	client           *http.Client

	// Anyone can send a token that forces a fetch of the keys, so those fetches
	// are throttled. Tokens from the token endpoint must not wait on that.
	ownKeys, throttledKeys *keyCache
	bearers                *otter.Cache[tokenDigest, bearer]

	known       atomic.Pointer[metadata]
	discovering singleflight.Group
	lastTry     time.Time
	lastError   error
}

// NewOIDC returns a provider. It makes no call.
func NewOIDC(config OIDCConfig) (*OIDC, error) {
	issuer, err := url.Parse(config.Issuer)
	if err != nil {
		return nil, fmt.Errorf("issuer: %w", err)
	}
	p := &OIDC{config: config, issuer: issuer, bearers: otter.Must(&otter.Options[tokenDigest, bearer]{MaximumSize: maxBearers})}
	if config.InternalURL != nil {
		p.internal = new(*config.InternalURL)
		if strings.Trim(p.internal.Path, "/") == "" {
			p.internal.Path = issuer.Path
		}
	}
	p.client = newClient(config.Roots, issuer, p.internal)
	p.ownKeys = &keyCache{next: p.client.Transport, limit: rate.NewLimiter(rate.Inf, 0)}
	p.throttledKeys = &keyCache{next: p.client.Transport, limit: rate.NewLimiter(rate.Every(5*time.Second), 3)}
	return p, nil
}

func (p *OIDC) oauth2(m *metadata, redirectURI string) *oauth2.Config {
	config := &oauth2.Config{ClientID: p.config.ClientID, ClientSecret: p.config.ClientSecret(),
		Endpoint: m.endpoint, RedirectURL: redirectURI, Scopes: p.config.Scopes}
	if config.ClientSecret == "" {
		config.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return config
}

// AuthURL implements Provider.
func (p *OIDC) AuthURL(ctx context.Context, attempt Attempt) (string, error) {
	m, err := p.metadata(ctx)
	if err != nil {
		return "", err
	}
	options := append(authOptions(attempt, p.config.AuthParams), oidc.Nonce(attempt.Nonce))
	return p.oauth2(m, attempt.RedirectURI).AuthCodeURL(attempt.State, options...), nil
}

func authOptions(attempt Attempt, params map[string]string) []oauth2.AuthCodeOption {
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(attempt.Verifier)}
	for name, value := range params {
		if value != "" {
			options = append(options, oauth2.SetAuthURLParam(name, value))
		}
	}
	return options
}

// Exchange implements Provider.
func (p *OIDC) Exchange(ctx context.Context, attempt Attempt, code string) (*session.Grant, error) {
	m, err := p.metadata(ctx)
	if err != nil {
		return nil, err
	}
	token, err := p.oauth2(m, attempt.RedirectURI).Exchange(oidc.ClientContext(ctx, p.client), code, oauth2.VerifierOption(attempt.Verifier))
	if err != nil {
		return nil, tokenError(err)
	}
	return p.grant(ctx, m, token, func(idToken *oidc.IDToken) bool { return idToken.Nonce == attempt.Nonce })
}

// Refresh implements session.Refresher.
func (p *OIDC) Refresh(ctx context.Context, old session.Grant) (session.Grant, error) {
	m, err := p.metadata(ctx)
	if err != nil {
		return old, err
	}
	token, err := p.oauth2(m, "").TokenSource(oidc.ClientContext(ctx, p.client), &oauth2.Token{RefreshToken: old.Tokens.Refresh}).Token()
	if err != nil {
		if err = tokenError(err); errors.Is(err, ErrRejected) {
			err = fmt.Errorf("%w: %w", session.ErrEnded, err)
		}
		return old, err
	}
	// The old refresh token is spent, whatever happens next.
	old.Tokens.Refresh = token.RefreshToken
	if rawIDToken(token) == "" {
		return old, nil
	}
	grant, err := p.grant(ctx, m, token, func(idToken *oidc.IDToken) bool { return idToken.Subject == old.Identity.Subject })
	if _, unusable := errors.AsType[*ClaimError](err); unusable {
		return old, fmt.Errorf("%w: %w", session.ErrEnded, err)
	}
	if err != nil {
		return old, err
	}
	grant.ProviderSession = old.ProviderSession
	return *grant, nil
}

func rawIDToken(token *oauth2.Token) string {
	raw, _ := token.Extra("id_token").(string)
	return raw
}

// grant verifies the ID token in a reply from the token endpoint, and that it
// is the one that was asked for.
func (p *OIDC) grant(ctx context.Context, m *metadata, token *oauth2.Token, expected func(*oidc.IDToken) bool) (*session.Grant, error) {
	raw := rawIDToken(token)
	if raw == "" {
		return nil, errors.New("the provider sent no ID token; the client must be allowed the openid scope")
	}
	idToken, err := m.idTokens.Verify(ctx, raw)
	if err != nil {
		return nil, fmt.Errorf("verifying the ID token: %w", err)
	}
	var own claims
	if err := idToken.Claims(&own); err != nil {
		return nil, fmt.Errorf("reading the ID token: %w", err)
	}
	if party := text(own["azp"]); !expected(idToken) || idToken.Subject == "" || party != "" && party != p.config.ClientID {
		return nil, &ClaimError{Message: "the provider sent an ID token whose nonce, sub or azp does not belong to this sign-in"}
	}
	sources := []claims{own}
	if m.userURL != "" && !p.config.Mapping.complete(own) {
		user, err := p.userClaims(ctx, m, token)
		switch {
		case errors.Is(err, errUserDenied): // the token is for another API
		case err != nil:
			return nil, err // going on could leave the person with fewer groups
		case text(user["sub"]) != idToken.Subject:
			return nil, &ClaimError{Message: "the provider's user endpoint speaks of another subject than its ID token"}
		default:
			sources = append(sources, user)
		}
	}
	identity, err := p.config.Mapping.identity(sources...)
	if err != nil {
		return nil, err
	}
	return &session.Grant{Identity: identity, ProviderSession: text(own["sid"]),
		Tokens: session.Tokens{ID: raw, Refresh: token.RefreshToken}}, nil
}

func (p *OIDC) userClaims(ctx context.Context, m *metadata, token *oauth2.Token) (claims, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, m.userURL, nil)
	if err != nil {
		return nil, err
	}
	token.SetAuthHeader(request)
	return fetchUser(p.client, request)
}

// LogoutURL implements Provider.
func (p *OIDC) LogoutURL(ctx context.Context, idToken, returnTo, state string) string {
	m, err := p.metadata(ctx)
	if err != nil || m.logoutURL == "" {
		return ""
	}
	u, err := url.Parse(m.logoutURL)
	if err != nil {
		return ""
	}
	query := u.Query()
	for name, value := range map[string]string{
		"client_id": p.config.ClientID, "id_token_hint": idToken, "post_logout_redirect_uri": returnTo, "state": state,
	} {
		if value != "" {
			query.Set(name, value)
		}
	}
	u.RawQuery = query.Encode()
	return u.String()
}
