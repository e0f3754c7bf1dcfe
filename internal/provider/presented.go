package provider

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gateway/gateway/internal/session"
)

// This file verifies the tokens that anyone may present.

const (
	maxBearers = 10_000
	// bearerRecheck bounds how long a cached token outlives its signing key.
	bearerRecheck = 5 * time.Minute
	logoutEvent   = "http://schemas.openid.net/event/backchannel-logout"
)

// ErrUnavailable means that a token could not be judged, as the provider's
// metadata is not to be had.
var ErrUnavailable = errors.New("the provider is not reachable")

type tokenDigest [sha256.Size]byte

type bearer struct {
	session *session.Session
	until   time.Time
}

// VerifyBearer returns who a JWT from this issuer stands for, if it is meant
// for one of the configured audiences. The session has no ID.
func (p *OIDC) VerifyBearer(ctx context.Context, raw string) (*session.Session, error) {
	digest := sha256.Sum256([]byte(raw))
	if known, found := p.bearers.GetIfPresent(digest); found && time.Now().Before(known.until) {
		return known.session, nil
	}
	m, err := p.metadata(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	token, err := m.bearers.Verify(ctx, raw)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(token.Audience, func(audience string) bool { return slices.Contains(p.config.Audiences, audience) }) {
		return nil, fmt.Errorf("its audience %q is not in --oidc-audiences", token.Audience)
	}
	var own claims
	if err := token.Claims(&own); err != nil {
		return nil, err
	}
	if object(own["events"])[logoutEvent] != nil {
		return nil, errors.New("it is a logout token")
	}
	identity, err := p.config.Mapping.identity(own)
	if err != nil {
		return nil, err
	}
	s := &session.Session{Identity: identity, Expires: token.Expiry}
	p.bearers.Set(digest, bearer{s, time.Now().Add(min(time.Until(token.Expiry), bearerRecheck))})
	return s, nil
}

// VerifyLogout returns the sessions that a back-channel logout token ends.
func (p *OIDC) VerifyLogout(ctx context.Context, raw string) (session.Selector, error) {
	m, err := p.metadata(ctx)
	if err != nil {
		return session.Selector{}, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	token, err := m.logoutToken.VerifyLogout(ctx, raw)
	if err != nil {
		return session.Selector{}, err
	}
	return session.Selector{ProviderSession: token.SessionID, Subject: token.Subject}, nil
}
