package provider

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/gateway/gateway/internal/session"
)

// This file turns a code or a refresh token into an identity.

const (
	// clockLeeway is how far the provider's clock may be from ours.
	clockLeeway = 2 * time.Minute
	// notBeforeLeeway is what go-oidc allows for nbf.
	notBeforeLeeway = 5 * time.Minute
	// probeTimeout bounds a call to the user endpoint that a sign-in can do without.
	probeTimeout = 3 * time.Second
)

// Exchange implements Provider.
func (p *OIDC) Exchange(ctx context.Context, attempt Attempt, code string) (*session.Grant, error) {
	m, err := p.metadata(ctx)
	if err != nil {
		return nil, err
	}
	token, err := p.redeem(m, attempt.RedirectURI, func(config *oauth2.Config) (*oauth2.Token, error) {
		return config.Exchange(oidc.ClientContext(ctx, p.client), code, oauth2.VerifierOption(attempt.Verifier))
	})
	if err != nil {
		return nil, err
	}
	own, err := p.verifyIDToken(ctx, m, token, func(id *oidc.IDToken) bool { return id.Nonce == attempt.Nonce })
	if err != nil {
		return nil, err
	}
	var user claims
	if !p.config.Mapping.complete(own) {
		user, err = p.userInfo(ctx, m, token, text(own["sub"]), nil)
		if err != nil {
			return nil, err // going on could leave the person with fewer groups
		}
	} else if token.RefreshToken != "" {
		// A refresh may bring no ID token, and must then know which claims the user endpoint gives.
		probe, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		user, _ = p.userInfo(probe, m, token, text(own["sub"]), nil)
	}
	identity, err := p.config.Mapping.identity(own, user)
	if claim, ok := errors.AsType[*ClaimError](err); ok {
		claim.IDToken = rawIDToken(token)
	}
	if err != nil {
		return nil, err
	}
	if token.RefreshToken == "" {
		p.gaveNoRefresh.Store(true)
	}
	tokens := session.Tokens{
		ID:             rawIDToken(token),
		Refresh:        token.RefreshToken,
		SecretInBody:   p.secretInBody(),
		UserInfoClaims: p.config.Mapping.noteUserInfo(nil, user),
	}
	p.keepForApps(&tokens, token)
	return &session.Grant{
		Identity:        identity,
		ProviderSession: p.config.Mapping.qualify(text(own["sid"])),
		Tokens:          tokens,
		Authentication:  authenticationIn(own),
	}, nil
}

// Refresh implements session.Refresher. Only ctx bounds the call to the token
// endpoint, since a late answer still holds the only copy of the next token.
func (p *OIDC) Refresh(ctx context.Context, old session.Grant) (session.Grant, error) {
	m, err := p.metadata(ctx)
	if err != nil {
		return old, err
	}
	if old.Tokens.SecretInBody {
		p.workingStyle.CompareAndSwap(nil, new(oauth2.AuthStyleInParams))
	}
	withoutTimeout := oidc.ClientContext(ctx, &http.Client{Transport: p.transport})
	token, err := p.redeem(m, "", func(config *oauth2.Config) (*oauth2.Token, error) {
		return config.TokenSource(withoutTimeout, &oauth2.Token{RefreshToken: old.Tokens.Refresh}).Token()
	})
	if err != nil {
		return old, markEnded(err)
	}
	// The old refresh token is spent, whatever happens next.
	old.Tokens.Refresh = token.RefreshToken
	old.Tokens.SecretInBody = p.secretInBody()
	p.keepForApps(&old.Tokens, token)
	update := p.updateFromIDToken
	if rawIDToken(token) == "" {
		update = p.updateFromUserInfo
	}
	grant, err := update(ctx, m, token, old)
	if err != nil {
		return old, markEnded(err)
	}
	p.keepForApps(&grant.Tokens, token)
	return grant, nil
}

// markEnded adds session.ErrEnded to an error that another try would not mend.
func markEnded(err error) error {
	_, unusable := errors.AsType[*ClaimError](err)
	if unusable || errors.Is(err, ErrRejected) {
		return fmt.Errorf("%w: %w", session.ErrEnded, err)
	}
	return err
}

func (p *OIDC) updateFromIDToken(
	ctx context.Context, m *metadata, token *oauth2.Token, grant session.Grant,
) (session.Grant, error) {
	mapping := p.config.Mapping
	subject := mapping.bare(grant.Identity.Subject)
	own, err := p.verifyIDToken(ctx, m, token, func(id *oidc.IDToken) bool { return id.Subject == subject })
	if err != nil {
		return grant, err
	}
	var user claims
	if !mapping.complete(own) {
		user, err = p.userInfo(ctx, m, token, subject, grant.Tokens.UserInfoClaims)
		if err != nil {
			return grant, err
		}
	}
	grant.Tokens.ID = rawIDToken(token)
	grant.Tokens.UserInfoClaims = mapping.noteUserInfo(grant.Tokens.UserInfoClaims, user)
	grant.Identity, err = mapping.identity(own, user)
	return grant, err
}

// updateFromUserInfo handles a refresh that brought no ID token. A claim that the user
// endpoint has ever given for this session takes its value from there, and is lost if
// it is now missing. The others stay as the last ID token had them.
func (p *OIDC) updateFromUserInfo(
	ctx context.Context, m *metadata, token *oauth2.Token, grant session.Grant,
) (session.Grant, error) {
	old := grant.Identity
	mapping := p.config.Mapping
	user, err := p.userInfo(ctx, m, token, mapping.bare(old.Subject), grant.Tokens.UserInfoClaims)
	if err != nil || user == nil {
		grant.StaleGroups = len(old.Groups)+len(old.Claims) > 0
		return grant, err
	}
	grant.Tokens.UserInfoClaims = mapping.noteUserInfo(grant.Tokens.UserInfoClaims, user)
	// The ID token was verified when it came, and has been sealed since.
	kept := mapping.onlyInIDToken(unverified(grant.Tokens.ID, jwtPayload), user, grant.Tokens.UserInfoClaims)
	isStale := func(name string) bool { return len(texts(kept[name])) > 0 }
	grant.StaleGroups = slices.ContainsFunc(mapping.Groups, isStale) || slices.ContainsFunc(mapping.Keep, isStale)
	grant.Identity, err = mapping.identity(user, kept)
	grant.Identity.GroupsWithheld = old.GroupsWithheld && len(grant.Identity.Groups) == 0
	return grant, err
}

func rawIDToken(token *oauth2.Token) string {
	raw, _ := token.Extra("id_token").(string)
	return raw
}

// verifyIDToken returns the claims of the ID token in a reply from the token
// endpoint, if it is the one that was asked for.
func (p *OIDC) verifyIDToken(
	ctx context.Context, m *metadata, token *oauth2.Token, expected func(*oidc.IDToken) bool,
) (claims, error) {
	raw := rawIDToken(token)
	if raw == "" {
		return nil, errors.New("the provider sent no ID token; the client must be allowed the openid scope")
	}
	idToken, err := m.idTokens.Verify(ctx, raw)
	if err != nil {
		return nil, fmt.Errorf("verifying the ID token: %w", err)
	}
	var own claims
	err = idToken.Claims(&own)
	if err != nil {
		return nil, fmt.Errorf("reading the ID token: %w", err)
	}
	party := text(own["azp"])
	switch {
	case time.Since(idToken.Expiry) > clockLeeway:
		return nil, fmt.Errorf("the ID token expired at %v; check the provider's clock", idToken.Expiry.UTC())
	case time.Until(timeIn(own, "nbf")) > notBeforeLeeway:
		return nil, errors.New("the ID token is not valid yet; check the provider's clock")
	case !expected(idToken) || idToken.Subject == "" || party != "" && party != p.config.ClientID:
		return nil, &ClaimError{
			Message: "the provider sent an ID token whose nonce, sub or azp does not belong to this sign-in",
		}
	}
	return own, nil
}
