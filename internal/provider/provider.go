// Package provider talks to identity providers: OpenID Connect, and plain
// OAuth 2 with a user endpoint.
package provider

import (
	"context"
	"errors"

	"github.com/gateway/gateway/internal/session"
)

// A Provider signs people in with the authorization code flow.
type Provider interface {
	// AuthURL returns where to send the browser.
	AuthURL(ctx context.Context, attempt Attempt) (string, error)
	// Exchange redeems the code that the browser brought back.
	Exchange(ctx context.Context, attempt Attempt, code string) (*session.Grant, error)
	// LogoutURL returns where a browser signs out, or "" if there is no such place.
	LogoutURL(ctx context.Context, idToken, returnTo, state string) string
}

// An Attempt is one sign-in under way.
type Attempt struct {
	RedirectURI string
	State       string
	Nonce       string
	Verifier    string // PKCE
	// ChooseAccount makes the provider ask for an account, even if it has a session.
	ChooseAccount bool
	// Renews, if set, is who is signed in. The provider is then asked to show no page.
	Renews *session.Identity
	// Demand is what the provider is asked for. Whether it complied is for the caller to check.
	Demand session.Demand
	// OwnScopesOnly asks for no scope beside the configured ones.
	OwnScopesOnly bool
}

// A ClaimError means that the provider vouched for someone, but its claims do
// not say who in a way that can be used. Trying again would not help.
type ClaimError struct {
	Message string
	IDToken string // for signing out at the provider; set by Exchange only
}

func (e *ClaimError) Error() string { return e.Message }

// ErrRejected means that the provider refused a code or a refresh token for good.
var ErrRejected = errors.New("the provider refused the code or refresh token")
