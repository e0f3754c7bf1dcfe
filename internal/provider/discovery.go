package provider

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

const (
	// discoveryRetry keeps signed-out traffic from hammering a provider that is down.
	discoveryRetry = time.Second
	// discoveryMaxAge is also how long a key that was withdrawn is still trusted.
	discoveryMaxAge = time.Hour
)

// metadata is what discovery found.
type metadata struct {
	fetched   time.Time
	endpoint  oauth2.Endpoint
	userURL   string
	logoutURL string
	// authStyles are the ways to send the client secret, the likeliest first.
	authStyles []oauth2.AuthStyle
	// The callers of idTokens and logoutToken check the times themselves.
	idTokens     *oidc.IDTokenVerifier
	logoutToken  *oidc.IDTokenVerifier
	bearers      *oidc.IDTokenVerifier
	userInfoKeys oidc.KeySet
}

// Discover fetches the provider's metadata unless it is known already. Calling it
// is optional: each use of the provider does the same.
func (p *OIDC) Discover(ctx context.Context) error {
	_, err := p.metadata(ctx)
	return err
}

func (p *OIDC) metadata(ctx context.Context) (*metadata, error) {
	known := p.known.Load()
	if known != nil && time.Since(known.fetched) < discoveryMaxAge {
		return known, nil
	}
	done := p.discovering.DoChan("", func() (any, error) { return nil, p.rediscover() })
	if known != nil {
		return known, nil
	}
	select {
	case result := <-done:
		return p.known.Load(), result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// rediscover never runs twice at once, so lastTry and lastError need no lock.
func (p *OIDC) rediscover() error {
	if time.Since(p.lastTry) >= discoveryRetry {
		found, err := p.discover()
		p.lastError = err
		if err == nil {
			p.known.Store(found)
		}
		p.lastTry = time.Now()
	}
	return p.lastError
}

// fetchDocument fetches the discovery document. If the internal URL answers with
// another issuer, it toggles sendPublicHost and tries once more.
func (p *OIDC) fetchDocument() (*oidc.Provider, error) {
	ctx := oidc.ClientContext(context.Background(), p.client)
	found, err := oidc.NewProvider(ctx, p.config.Issuer)
	_, mismatch := errors.AsType[*oidc.IssuerMismatchError](err)
	if !mismatch || p.internal == nil {
		return found, err
	}
	before := p.transport.sendPublicHost.Load()
	p.transport.sendPublicHost.Store(!before)
	found, retryErr := oidc.NewProvider(ctx, p.config.Issuer)
	if retryErr != nil {
		p.transport.sendPublicHost.Store(before)
		return nil, err
	}
	return found, nil
}

func (p *OIDC) discover() (*metadata, error) {
	found, err := p.fetchDocument()
	if mismatch, ok := errors.AsType[*oidc.IssuerMismatchError](err); ok {
		return nil, fmt.Errorf("%w; the issuer must match exactly, final slash included", mismatch)
	}
	if err != nil {
		return nil, fmt.Errorf("discovery at %s: %.300s", p.config.Issuer, err.Error())
	}
	var document struct {
		KeysURL     string   `json:"jwks_uri"`
		LogoutURL   string   `json:"end_session_endpoint"`
		AuthMethods []string `json:"token_endpoint_auth_methods_supported"`
	}
	if err := found.Claims(&document); err != nil {
		return nil, fmt.Errorf("discovery at %s: %w", p.config.Issuer, err)
	}
	m := &metadata{
		fetched:   time.Now(),
		endpoint:  found.Endpoint(),
		userURL:   found.UserInfoEndpoint(),
		logoutURL: p.public(document.LogoutURL),
	}
	if m.endpoint.AuthURL == "" || m.endpoint.TokenURL == "" || document.KeysURL == "" {
		return nil, fmt.Errorf("discovery at %s: the document lacks authorization_endpoint, token_endpoint or jwks_uri",
			p.config.Issuer)
	}
	m.endpoint.AuthURL = p.public(m.endpoint.AuthURL)
	m.authStyles = authStyles(document.AuthMethods)

	through := func(keys *keyCache) context.Context {
		return oidc.ClientContext(context.Background(), newClient(keys))
	}
	forClient := &oidc.Config{ClientID: p.config.ClientID, SkipExpiryCheck: true}
	m.idTokens = found.VerifierContext(through(p.ownKeys), forClient)
	m.logoutToken = found.VerifierContext(through(p.throttledKeys), forClient)
	m.bearers = found.VerifierContext(through(p.throttledKeys), &oidc.Config{SkipClientIDCheck: true})
	m.userInfoKeys = oidc.NewRemoteKeySet(through(p.ownKeys), document.KeysURL)
	return m, nil
}

// authStyles returns the styles that the provider's methods allow. The standard's default is the header.
func authStyles(methods []string) []oauth2.AuthStyle {
	basic := slices.Contains(methods, "client_secret_basic")
	post := slices.Contains(methods, "client_secret_post")
	switch {
	case basic && post:
		return []oauth2.AuthStyle{oauth2.AuthStyleInHeader, oauth2.AuthStyleInParams}
	case post:
		return []oauth2.AuthStyle{oauth2.AuthStyleInParams}
	}
	return []oauth2.AuthStyle{oauth2.AuthStyleInHeader}
}

// public replaces the internal URL with the issuer in an endpoint that is meant for browsers:
// some providers build their metadata from the address at which it was asked for.
func (p *OIDC) public(endpoint string) string {
	u, err := url.Parse(endpoint)
	if err != nil || p.internal == nil {
		return endpoint
	}
	return rebase(u, p.internal, p.issuer).String()
}
