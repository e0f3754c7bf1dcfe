package provider

import (
	"context"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"golang.org/x/time/rate"
)

const googleIssuer = "https://accounts.google.com"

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
	// Machines are the subjects whose tokens are machines', whatever other claims they have.
	Machines []string
	// KeepTokens keeps what apps may be given.
	KeepTokens bool
	// WantRefresh asks for a refresh token, where the provider gives none unasked.
	WantRefresh bool
	// LogoutURL, if set, takes the place of the discovered one. See CheckLogoutURL.
	LogoutURL string
}

// OIDC is an OpenID Connect provider. It is discovered on first use, because
// it may be down, or behind this very gateway.
type OIDC struct {
	config           OIDCConfig
	issuer, internal *url.URL
	transport        *backChannel
	client           *http.Client
	// workingStyle is how the client secret was last accepted, or nil.
	workingStyle atomic.Pointer[oauth2.AuthStyle]
	// gaveNoRefresh says that some sign-in has brought no refresh token.
	gaveNoRefresh atomic.Bool
	health        health

	// Anyone can send a token that forces a fetch of the keys, so those fetches
	// are throttled. Tokens from the token endpoint must not wait on that.
	ownKeys, throttledKeys *keyCache

	discovery discovered[metadata]
}

// NewOIDC returns a provider. It makes no call.
func NewOIDC(config OIDCConfig) (*OIDC, error) {
	issuer, err := url.Parse(config.Issuer)
	if err != nil {
		return nil, fmt.Errorf("issuer: %w", err)
	}
	config.Mapping.needsHostedDomain = config.Issuer == googleIssuer
	config.Mapping.issuer = config.Issuer
	p := &OIDC{config: config, issuer: issuer}
	p.discovery.fetch = p.discover
	if config.InternalURL != nil {
		p.internal = new(*config.InternalURL)
		if strings.Trim(p.internal.Path, "/") == "" {
			p.internal.Path = issuer.Path
		}
	}
	p.transport = newBackChannel(config.Roots, issuer, p.internal)
	p.client = newClient(p.transport)
	p.ownKeys = &keyCache{next: p.client.Transport, limit: rate.NewLimiter(rate.Inf, 0)}
	p.throttledKeys = newThrottledKeys(p.client.Transport)
	return p, nil
}

func (p *OIDC) oauth2(m *metadata, redirectURI string) *oauth2.Config {
	return &oauth2.Config{
		ClientID:     p.config.ClientID,
		ClientSecret: p.config.ClientSecret(),
		Endpoint:     m.endpoint,
		RedirectURL:  redirectURI,
		Scopes:       p.config.Scopes,
	}
}

// AuthURL implements Provider.
func (p *OIDC) AuthURL(ctx context.Context, attempt Attempt) (string, error) {
	m, err := p.metadata(ctx)
	if err != nil {
		return "", err
	}
	options := append(authOptions(attempt, p.config.AuthParams), oidc.Nonce(attempt.Nonce))
	if attempt.ChooseAccount {
		options = append(options, oauth2.SetAuthURLParam("prompt", p.chooseAccountPrompt(m.product)))
	}
	if who := attempt.Renews; who != nil {
		mapping := p.config.Mapping
		options = append(options, silentOptions(m.product, mapping.bare(who.Subject), mapping.bare(who.User))...)
	}
	options = append(options, p.demandOptions(m.product, attempt.Demand)...)
	config := p.oauth2(m, attempt.RedirectURI)
	if p.needsOfflineScope(m) && !attempt.OwnScopesOnly {
		config.Scopes = append(slices.Clip(config.Scopes), oidc.ScopeOfflineAccess)
	}
	if _, set := p.config.AuthParams["access_type"]; p.config.WantRefresh && m.product == google && !set {
		options = append(options, oauth2.AccessTypeOffline)
	}
	return config.AuthCodeURL(attempt.State, options...), nil
}

// needsOfflineScope reports whether to add offline_access. Where a refresh token comes without
// that scope, it would make one that outlives a sign-out at the provider.
func (p *OIDC) needsOfflineScope(m *metadata) bool {
	if !p.config.WantRefresh || !m.offersOffline || slices.Contains(p.config.Scopes, oidc.ScopeOfflineAccess) {
		return false
	}
	switch m.product {
	case dex, entra, okta:
		return true
	case keycloak: // it also fails the sign-in of anyone who lacks the role of that name
		return false
	default:
		return p.gaveNoRefresh.Load()
	}
}

// silentOptions ask for a sign-in with no page. Google and Entra let a browser
// hold several accounts, and must be told which one is meant.
func silentOptions(at product, subject, user string) []oauth2.AuthCodeOption {
	options := []oauth2.AuthCodeOption{oauth2.SetAuthURLParam("prompt", "none")}
	switch {
	case at == google:
		options = append(options, oauth2.SetAuthURLParam("login_hint", subject))
	case at == entra && strings.Contains(user, "@"):
		options = append(options, oauth2.SetAuthURLParam("login_hint", user))
	}
	return options
}

// chooseAccountPrompt returns the prompt that keeps the provider from reusing its
// session. Many providers do not know select_account, and Google does not know login.
// The configured prompts stay, since Google gives no refresh token without consent.
func (p *OIDC) chooseAccountPrompt(at product) string {
	choose := "login"
	if at == google {
		choose = "select_account"
	}
	prompts := []string{choose}
	for prompt := range strings.FieldsSeq(p.config.AuthParams["prompt"]) {
		// No other may stand beside none, and Entra takes only one.
		if prompt != choose && prompt != "none" && at != entra {
			prompts = append(prompts, prompt)
		}
	}
	return strings.Join(prompts, " ")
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
