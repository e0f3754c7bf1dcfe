package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/gateway/gateway/internal/session"
)

// This file verifies the tokens that anyone may present.

const (
	// maxLogoutAge is how long a logout token with no exp is accepted.
	maxLogoutAge = 5 * time.Minute
	logoutEvent  = "http://schemas.openid.net/event/backchannel-logout"
)

// ErrUnavailable means that a token could not be checked, because the provider's
// metadata or keys could not be fetched.
var ErrUnavailable = errors.New("the issuer is not reachable")

// verifyPresented fails with ErrUnavailable if the token's key could not be fetched.
func verifyPresented(
	ctx context.Context, keys *keyCache, verifier *oidc.IDTokenVerifier, raw string,
) (*oidc.IDToken, claims, error) {
	token, err := verifier.Verify(ctx, raw)
	// go-oidc turns the cause into text, so the cache is asked what went wrong.
	if err != nil && (ctx.Err() != nil || keys.cannotJudge(raw)) {
		return nil, nil, fmt.Errorf("%w: its keys could not be fetched: %w", ErrUnavailable, err)
	}
	if err != nil {
		return nil, nil, err
	}
	var own claims
	err = token.Claims(&own)
	return token, own, err
}

// VerifyBearer returns whom a JWT from this issuer stands for.
func (p *OIDC) VerifyBearer(ctx context.Context, raw string) (*Bearer, error) {
	m, err := p.metadata(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	token, own, err := verifyPresented(ctx, p.throttledKeys, m.bearers, raw)
	if err != nil {
		return nil, err
	}
	if object(own["events"])[logoutEvent] != nil {
		return nil, errors.New("it is a logout token")
	}
	// Some providers give a client's own token no subject.
	subject := cmp.Or(token.Subject, text(own["client_id"]))
	client := cmp.Or(text(own["client_id"]), text(own["azp"]), text(own["cid"]), text(own["appid"]))
	identity, err := p.config.Mapping.identity(own)
	if err == nil && isClientsOwn(own, subject, client) {
		err = fmt.Errorf("the client %.100q got it for itself", client)
	}
	// A token that a client got for a person is that person's, whatever their subject.
	isForPerson := err == nil && client != ""
	if slices.Contains(p.config.Machines, subject) && !isForPerson {
		token.Audience = machineAudiences(own)
		return bearerOf(token, session.Identity{Machine: OwnIssuer + ":" + subject}), nil
	}
	if err != nil {
		return nil, fmt.Errorf("it is no person's, and --allow-machines does not name %s:%.100s; %w", OwnIssuer, subject, err)
	}
	// The gateway's ID tokens are in sign-out URLs, so no route may take its client ID for an audience.
	token.Audience = slices.DeleteFunc(token.Audience, func(audience string) bool { return audience == p.config.ClientID })
	bearer := bearerOf(token, identity)
	bearer.Session.ProviderSession = p.config.Mapping.qualify(text(own["sid"]))
	bearer.Session.Authentications = []session.Authentication{authenticationIn(own)}
	return bearer, nil
}

// isClientsOwn reports whether a token stands for its client, and not for a person who uses that client.
func isClientsOwn(own claims, subject, client string) bool {
	name := text(own["preferred_username"])
	isOfRFC9068 := subject == client
	isOfAuth0 := subject == client+"@clients"
	isOfKeycloak := strings.EqualFold(name, "service-account-"+client)
	isOfAuthentik := strings.HasPrefix(name, "ak-") && strings.HasSuffix(name, "-client_credentials")
	isOfEntra := text(own["idtyp"]) == "app" || own["tid"] != nil && text(own["oid"]) == subject
	return client != "" && (isOfRFC9068 || isOfAuth0 || isOfKeycloak || isOfAuthentik || isOfEntra)
}

// VerifyLogout returns the sessions that a back-channel logout token ends.
func (p *OIDC) VerifyLogout(ctx context.Context, raw string) (session.Selector, error) {
	m, err := p.metadata(ctx)
	if err != nil {
		return session.Selector{}, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	// go-oidc's VerifyLogout insists on exp, which many providers leave out.
	token, own, err := verifyPresented(ctx, p.throttledKeys, m.logoutToken, raw)
	if err != nil {
		return session.Selector{}, err
	}
	qualify := p.config.Mapping.qualify
	selected := session.Selector{ProviderSession: qualify(text(own["sid"])), Subject: qualify(token.Subject)}
	age := time.Since(token.IssuedAt)
	switch {
	case object(own["events"])[logoutEvent] == nil:
		err = fmt.Errorf("the logout token lacks the event %s", logoutEvent)
	case own["nonce"] != nil:
		err = errors.New("a logout token must not have a nonce")
	case text(own["jti"]) == "":
		err = errors.New("the logout token has no jti")
	case selected == session.Selector{}:
		err = errors.New("the logout token has neither sub nor sid")
	case own["exp"] != nil && time.Now().After(token.Expiry):
		err = &oidc.TokenExpiredError{Expiry: token.Expiry}
	case own["exp"] == nil && (age > maxLogoutAge || age < -clockLeeway):
		err = fmt.Errorf("the logout token has no exp, and no iat within the last %v", maxLogoutAge)
	}
	if err != nil {
		return session.Selector{}, err
	}
	return selected, nil
}
