// Package provider talks to identity providers: OpenID Connect, and plain
// OAuth 2 with a user endpoint.
package provider

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"golang.org/x/oauth2"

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
	// ChooseAccount has the provider ask who is there, even if it remembers someone.
	ChooseAccount bool
}

// A ClaimError means that the provider vouched for someone, but its claims do
// not say who in a way that can be used. Trying again would not help.
type ClaimError struct {
	Message string
	IDToken string // for signing out at the provider; set by Exchange only
}

func (e *ClaimError) Error() string { return e.Message }

// ErrRejected means that the provider refused a code or a refresh token.
var ErrRejected = errors.New("the provider answered invalid_grant")

// tokenError leaves out the reply's body, which may repeat what was sent.
func tokenError(err error) error {
	reply, ok := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case !ok:
		return fmt.Errorf("calling the token endpoint: %w", err)
	case reply.ErrorCode == "invalid_grant":
		return ErrRejected
	case reply.ErrorCode == "invalid_client" || reply.ErrorCode == "unauthorized_client":
		return fmt.Errorf("the token endpoint answered %s; check the client ID and secret", reply.ErrorCode)
	}
	return fmt.Errorf("the token endpoint answered %d %.64s", reply.Response.StatusCode, reply.ErrorCode)
}

// errUserDenied means that the access token is not good for the user endpoint.
var errUserDenied = errors.New("the user endpoint refused the access token")

func fetchUser(client *http.Client, request *http.Request) (claims, error) {
	reply, err := client.Do(request) //nolint:gosec // the operator configures the provider
	if err != nil {
		// Unwrapped, since the URL may hold the access token.
		return nil, fmt.Errorf("calling the user endpoint: %w", errors.Unwrap(err))
	}
	defer reply.Body.Close()
	if reply.StatusCode == http.StatusUnauthorized || reply.StatusCode == http.StatusForbidden {
		return nil, errUserDenied
	}
	if reply.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the user endpoint answered %d", reply.StatusCode)
	}
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		return nil, fmt.Errorf("reading from the user endpoint: %w", err)
	}
	user := object(body)
	if user == nil {
		return nil, errors.New("the user endpoint did not answer with a JSON object")
	}
	return user, nil
}
