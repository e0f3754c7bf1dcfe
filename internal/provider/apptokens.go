package provider

import (
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"

	"github.com/gateway/gateway/internal/session"
)

const (
	// A token is renewed when renewMargin of it is left, or half of a short one.
	renewMargin = time.Minute
	// maxRenewWait is for a provider that does not say when its tokens expire.
	maxRenewWait = time.Hour
)

// keepForApps adds to tokens, which have their ID token already, what apps may be given.
func (p *OIDC) keepForApps(tokens *session.Tokens, reply *oauth2.Token) {
	tokens.Access = ""
	tokens.RenewAt = time.Time{}
	if !p.config.KeepTokens {
		return
	}
	if httpguts.ValidHeaderFieldValue(reply.AccessToken) {
		tokens.Access = reply.AccessToken
	}
	tokens.AccessExpires = reply.Expiry.UTC()
	tokens.IDExpires = timeIn(unverified(tokens.ID, jwtPayload), "exp") // it has been verified

	wait := min(maxRenewWait, renewWait(tokens.AccessExpires))
	if tokens.ID == rawIDToken(reply) { // if this refresh brought none, the next will not either
		wait = min(wait, renewWait(tokens.IDExpires))
	}
	tokens.RenewAt = time.Now().UTC().Add(wait)
}

func renewWait(expires time.Time) time.Duration {
	left := time.Until(expires)
	if left <= 0 {
		return maxRenewWait
	}
	return max(left/2, left-renewMargin)
}
