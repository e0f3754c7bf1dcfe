package auth

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/provider"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
)

// A Verdict is the outcome of Decide. The zero Verdict refuses the request.
type Verdict int

// The verdicts.
const (
	Deny   Verdict = iota // signing in would not help
	SignIn                // no usable identity was presented
	Allow
)

func (v Verdict) String() string { return [...]string{"deny", "sign-in", "allow"}[v] }

// A Reason says why a verdict was reached. The zero Reason refuses.
type Reason int

// The reasons.
const (
	NotAdmitted Reason = iota // by the route's rules
	NotAMember                // by the global rules
	WrongAddress
	CrossOrigin
	AmbiguousPath
	NoRoute
	NoRouteYet // a cluster that may have one has not been read
	BrokenRoute
	NoProvider
	Unavailable // the store or the provider could not say who this is
	SignedOut
	BadToken
	Admitted
	Public
	Preflight
	reasonCount
)

var reasonNames = [reasonCount]string{
	"not_admitted", "not_a_member", "wrong_address", "cross_origin", "ambiguous_path", "no_route", "no_route_yet", "broken_route",
	"no_provider", "unavailable", "signed_out", "bad_token", "admitted", "public", "preflight",
}

func (r Reason) String() string { return reasonNames[r] }

// A Decision is what to do with a request, and why.
type Decision struct {
	Reason Reason
	Route  *routes.Route // nil if no route takes the URL
	// Session is who asks, or nil. On an allowed request, the app is told.
	Session *session.Session
	// Bearer says that Session came from the Authorization header, which is
	// then ours and not the app's.
	Bearer bool
	cause  error
}

// Verdict returns what the decision comes to.
func (d *Decision) Verdict() Verdict {
	switch d.Reason {
	case Admitted, Public, Preflight:
		return Allow
	case SignedOut, BadToken:
		return SignIn
	default:
		return Deny
	}
}

// User returns the name of who asks, or "".
func (d *Decision) User() string {
	if d.Session == nil {
		return ""
	}
	return d.Session.User
}

// Decide judges a request, given the table's match for its URL.
func (g *Gate) Decide(ctx context.Context, r *request.Request, m routes.Match) Decision {
	d := g.decide(r, m, func() Decision { return g.identify(ctx, r) })
	g.outcomes[d.Reason].Inc()
	return d
}

// StillAllowed judges again a request that is under way, and counts nothing.
func (g *Gate) StillAllowed(ctx context.Context, r *request.Request, m routes.Match, was *Decision) bool {
	d := g.decide(r, m, func() Decision { return g.identify(ctx, r) })
	// The app goes on believing the identity that it was given.
	return d.Verdict() == Allow && (was.Session == nil || d.Session != nil || m.Public)
}

// Suppose judges a request as if it came with the session, which may be nil.
func (g *Gate) Suppose(r *request.Request, m routes.Match, s *session.Session) Decision {
	return g.decide(r, m, func() Decision { return Decision{Reason: SignedOut, Session: s} })
}

// member judges a request for one of our own pages, by the global rules alone.
func (g *Gate) member(ctx context.Context, r *request.Request) Decision {
	d := g.identify(ctx, r)
	if d.Session != nil {
		if d.Reason = NotAMember; admits(&g.Allow, &d.Session.Identity) {
			d.Reason = Admitted
		}
	}
	return d
}

// decide calls identify only where the answer matters. Until someone is known,
// no step may depend on whether a protected route exists.
func (g *Gate) decide(r *request.Request, m routes.Match, identify func() Decision) Decision {
	because := func(reason Reason) Decision { return Decision{Reason: reason, Route: m.Route} }
	var policy *routes.Policy // nil if there is none to go by
	if m.Route != nil && !m.Route.Broken() && !m.Ambiguous {
		policy = &m.Route.Policy
	}

	switch {
	case policy != nil && (m.Public || policy.Auth == routes.AuthOptional):
		if !policy.AdmitsAddress(r.Client) {
			return because(WrongAddress)
		}
		if m.Public {
			return because(Public)
		}
		d := identify()
		if d.Session == nil || g.judge(r, m, policy, &d) != Admitted {
			return Decision{Reason: Public, Route: m.Route, cause: d.cause}
		}
		d.Reason, d.Route = Admitted, m.Route
		return d
	case m.Route != nil && m.Route.FaultIsPublic && !m.Ambiguous:
		return because(BrokenRoute)
	case !g.Hides(r, m):
		// There is nothing to hide here, and maybe no way to sign in.
		if m.Ambiguous {
			return because(AmbiguousPath)
		}
		return because(missing(m))
	case r.IsPreflight():
		if policy != nil && slices.Contains(policy.Origins, r.Get("Origin")) && policy.AdmitsAddress(r.Client) {
			return because(Preflight)
		}
		return because(CrossOrigin)
	}

	d := identify()
	d.Route = m.Route
	if d.Session != nil {
		d.Reason = g.judge(r, m, policy, &d)
	}
	return d
}

// Hides reports whether sign-in comes before a 404 on the request's host.
func (g *Gate) Hides(r *request.Request, m routes.Match) bool {
	return m.Guarded || len(g.Providers) > 0 && g.underHome(r.Hostname)
}

// judge applies the rules to someone who is known.
func (g *Gate) judge(r *request.Request, m routes.Match, policy *routes.Policy, d *Decision) Reason {
	switch {
	case !admits(&g.Allow, &d.Session.Identity):
		return NotAMember
	case m.Ambiguous:
		return AmbiguousPath
	case m.Route == nil:
		return missing(m)
	case policy == nil:
		return BrokenRoute
	case !d.Bearer && g.refusesOrigin(r, policy):
		return CrossOrigin
	case !policy.AdmitsAddress(r.Client):
		return WrongAddress
	case !admits(&policy.Allow, &d.Session.Identity):
		return NotAdmitted
	}
	return Admitted
}

func missing(m routes.Match) Reason {
	if m.Partial {
		return NoRouteYet
	}
	return NoRoute
}

func admits(rules *routes.Allow, id *session.Identity) bool {
	return rules.Admits(id.User, id.EmailForDomainRules(), id.Groups)
}

// identify returns a Decision with a Session, or with the reason that it has none.
func (g *Gate) identify(ctx context.Context, r *request.Request) Decision {
	if len(g.Providers) == 0 {
		return Decision{Reason: NoProvider}
	}
	s, err := g.sessionOf(ctx, r)
	if err == nil {
		return Decision{Session: s}
	}
	scheme, token, _ := strings.Cut(r.Get("Authorization"), " ")
	switch {
	case !isSignedOut(err):
		return Decision{Reason: Unavailable, cause: err}
	case g.Bearers == nil || !strings.EqualFold(scheme, "Bearer"):
		return Decision{Reason: SignedOut, cause: err}
	}
	s, err = g.Bearers.VerifyBearer(ctx, strings.TrimSpace(token))
	switch {
	case errors.Is(err, provider.ErrUnavailable):
		return Decision{Reason: Unavailable, cause: err}
	case err != nil:
		return Decision{Reason: BadToken, cause: err}
	}
	return Decision{Session: s, Bearer: true}
}
