package auth

import (
	"context"
	"encoding/base64"
	"errors"
	"strings"

	"github.com/gateway/gateway/internal/provider"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/header"
)

// TokenPrefix begins every command-line token.
const TokenPrefix = "gwt_"

// jwtPrefix is how a JSON object begins, in base64.
const jwtPrefix = "eyJ"

// errAudience does not name the audiences that would do, which could show that a route exists.
var errAudience = errors.New("the token's audience is not accepted here; see gateway/audiences and --oidc-audiences, " +
	"where client_id:ID stands for a machine's token that has no audience")

// CookieOrToken identifies a request by X-Gateway-Token, else by its cookie, else by Authorization.
// So that header stays the app's own for a caller who has either of the others.
type CookieOrToken struct {
	Cookies     Identifier
	CommandLine func(ctx context.Context, r *request.Request, token string) Caller
	JWTs        *provider.Bearers
}

// Identify implements Identifier.
func (c *CookieOrToken) Identify(ctx context.Context, r *request.Request) Caller {
	if token := r.Get(header.Token); token != "" {
		return c.identifyToken(ctx, r, strings.TrimPrefix(token, "Bearer "))
	}
	caller := c.Cookies.Identify(ctx, r)
	if caller.Session != nil || caller.Unknown != SignedOut && caller.Unknown != Idle {
		return caller
	}
	if token, found := TokenIn(r.Get("Authorization")); found {
		caller = c.identifyToken(ctx, r, token)
		caller.InAuthorization = caller.Session != nil
	}
	return caller
}

func (c *CookieOrToken) identifyToken(ctx context.Context, r *request.Request, token string) Caller {
	if strings.HasPrefix(token, TokenPrefix) {
		return c.CommandLine(ctx, r, token)
	}
	bearer, err := c.JWTs.Verify(ctx, token)
	switch {
	case errors.Is(err, provider.ErrUnavailable):
		return Caller{Unknown: Unavailable, Cause: err}
	case err != nil:
		return Caller{Unknown: BadToken, Cause: err}
	}
	return Caller{Session: bearer.Session, Credential: JWT, Audiences: bearer.Audiences}
}

// TokenIn returns the bearer token in an Authorization header, or a Basic password that looks like a token.
func TokenIn(authorization string) (token string, found bool) {
	scheme, credentials := splitAuthorization(authorization)
	if strings.EqualFold(scheme, "Basic") {
		_, password, _ := strings.Cut(credentials, ":")
		return password, strings.HasPrefix(password, TokenPrefix) || strings.HasPrefix(password, jwtPrefix)
	}
	return credentials, strings.EqualFold(scheme, "Bearer")
}

// splitAuthorization decodes Basic credentials, as far as they go.
func splitAuthorization(authorization string) (scheme, credentials string) {
	scheme = strings.TrimSpace(authorization)
	if end := strings.IndexAny(scheme, " \t"); end >= 0 {
		scheme, credentials = scheme[:end], strings.TrimSpace(scheme[end:])
	}
	if strings.EqualFold(scheme, "Basic") {
		decoded, _ := base64.StdEncoding.DecodeString(credentials)
		credentials = string(decoded)
	}
	return scheme, credentials
}
