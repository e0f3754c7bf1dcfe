package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

// metadata is what discovery found.
type metadata struct {
	endpoint  oauth2.Endpoint
	userURL   string
	logoutURL string
	product   product
	// offersOffline says that offline_access is among the provider's scopes.
	offersOffline bool
	// namesIssuer says that each callback has the parameter iss, by RFC 9207.
	namesIssuer bool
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

func (p *OIDC) metadata(ctx context.Context) (*metadata, error) { return p.discovery.get(ctx) }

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
		KeysURL     string          `json:"jwks_uri"`
		LogoutURL   string          `json:"end_session_endpoint"`
		AuthMethods []string        `json:"token_endpoint_auth_methods_supported"`
		Scopes      json.RawMessage `json:"scopes_supported"`
		NamesIssuer json.RawMessage `json:"authorization_response_iss_parameter_supported"`
	}
	if err := found.Claims(&document); err != nil {
		return nil, fmt.Errorf("discovery at %s: %w", p.config.Issuer, err)
	}
	m := &metadata{
		endpoint:  found.Endpoint(),
		userURL:   found.UserInfoEndpoint(),
		logoutURL: p.public(document.LogoutURL),
	}
	if m.endpoint.AuthURL == "" || m.endpoint.TokenURL == "" || document.KeysURL == "" {
		return nil, fmt.Errorf("discovery at %s: the document lacks authorization_endpoint, token_endpoint or jwks_uri",
			p.config.Issuer)
	}
	m.endpoint.AuthURL = p.public(m.endpoint.AuthURL)
	m.product = productOf(p.config.Issuer, m.endpoint.AuthURL, document.KeysURL)
	m.offersOffline = slices.Contains(texts(document.Scopes), oidc.ScopeOfflineAccess)
	m.namesIssuer = text(document.NamesIssuer) == "true"
	m.authStyles = authStyles(document.AuthMethods)

	forClient := &oidc.Config{ClientID: p.config.ClientID, SkipExpiryCheck: true}
	m.idTokens = found.VerifierContext(p.ownKeys.context(), forClient)
	m.logoutToken = found.VerifierContext(p.throttledKeys.context(), forClient)
	m.bearers = found.VerifierContext(p.throttledKeys.context(), &oidc.Config{SkipClientIDCheck: true})
	m.userInfoKeys = oidc.NewRemoteKeySet(p.ownKeys.context(), document.KeysURL)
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
