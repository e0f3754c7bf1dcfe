package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
)

// identify returns who is calling, by a policy that may be nil. A JWT for another audience names no one.
func (t *trial) identify(ctx context.Context, policy *routes.Policy) Caller {
	if !t.isKnown {
		t.caller, t.isKnown = t.Who.Identify(ctx, t.Request), true
		if t.caller.Session != nil {
			t.vet()
			t.checkStanding()
		}
		if t.caller.Agent != nil {
			t.checkAgent()
		}
	}
	if t.caller.Credential == JWT && !t.isForAudience(t.audiencesOf(policy)) {
		return Caller{Unknown: BadToken, Cause: errAudience}
	}
	return t.caller
}

// vet is done at each request, since the providers may have changed since the sign-in.
func (t *trial) vet() {
	s := t.caller.Session
	if vetted := t.Providers.Vet(&s.Identity); vetted != &s.Identity {
		t.caller.Session = new(*s)
		t.caller.Session.Identity = *vetted
		a, r := t.Decider, t.Request
		a.setApart.Do(func() { a.LogVetting(r, &s.Identity, vetted) })
	}
}

// LogVetting says what the directory has changed in an identity, if anything.
func (a *Decider) LogVetting(r *request.Request, given, vetted *session.Identity) {
	var names []string
	if given.User != vetted.User {
		names = append(names, given.User)
	}
	for i, group := range given.Groups {
		if group != vetted.Groups[i] {
			names = append(names, group)
		}
	}
	if len(names) > 0 {
		r.Log(a.Log, slog.LevelWarn, "a name has another provider's prefix, so no rule that names it admits this person",
			slog.String("user", vetted.User), slog.String("names", fmt.Sprintf("%.500s", strings.Join(names, ","))))
	}
	if given.Email != vetted.Email {
		r.Log(a.Log, slog.LevelInfo, "an address does not count, as its domain is not listed for its provider",
			slog.String("user", vetted.User), slog.String("email", given.Email))
	}
}

// A refusedToken is the Cause for a token that names its caller, but no longer counts.
type refusedToken struct {
	error
	name string
}

func (e *refusedToken) Unwrap() error { return e.error }

// CallerName returns, for a log, the person or the machine that asks or whose token was revoked, or "".
func (d *Decision) CallerName() string {
	if token, is := errors.AsType[*refusedToken](d.Cause); is && d.Session == nil {
		return token.name
	}
	return cmp.Or(d.Machine(), d.User())
}

func (t *trial) checkStanding() {
	if t.Standing == nil {
		return
	}
	switch err := t.Standing(t.caller.Session); {
	case err == nil:
	case errors.Is(err, session.ErrBlocked):
		t.isBlocked = true
	case errors.Is(err, session.ErrRevoked):
		t.caller = Caller{Unknown: Revoked, Cause: &refusedToken{err, t.caller.Session.Name()}}
	default:
		t.caller = Caller{Unknown: Unavailable, Cause: err}
	}
}

// isForAudience is given the audiences that the route lists.
func (t *trial) isForAudience(listed []string) bool {
	id, takesOwnURL := &t.caller.Session.Identity, false
	// A stranger can have an issuer sign any audience, and must not learn of a route by that.
	if len(listed) == 0 || !t.IsMember(id) {
		listed, takesOwnURL = t.audiencesFor(id.Provider), id.Machine != ""
	}
	return slices.ContainsFunc(t.caller.Audiences, func(audience string) bool {
		return slices.Contains(listed, audience) || takesOwnURL && t.isOwnURL(audience)
	})
}

// audiencesFor returns those of a provider's JWTs, where a route does not say.
func (a *Decider) audiencesFor(provider string) []string {
	if p := a.Providers.Named(provider); p != nil {
		return p.Audiences
	}
	return a.Audiences
}

func (a *Decider) isOwnURL(audience string) bool { return strings.TrimSuffix(audience, "/") == a.URL }
