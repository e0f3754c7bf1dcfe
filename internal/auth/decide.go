// Package auth decides who may reach a route, and what the app is told of them. Nothing else says yes: the
// proxy, forward-auth, TCP, subrequests, open streams, the portal and explain all ask its one Decider.
package auth

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/gateway/gateway/internal/auth/guard"
	"github.com/gateway/gateway/internal/cache"
	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/provider"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/session/seal"
)

// Config configures a Decider.
type Config struct {
	Members routes.Allow // who may sign in at all
	// Home is the host on which, and one label below which, sign-in comes before
	// any 404. It is empty if no one can sign in.
	Home string
	// CrossSiteCookies says that cookies are SameSite=None, so each route's origins must do that work.
	CrossSiteCookies bool

	// URL is the issuer of assertions, and an audience that a machine's token may have.
	URL       string
	Audiences []string // of JWTs, where a route does not say
	Keys      *seal.Keys
	Tokens    TokenStore // nil if no app may have the provider's tokens
	// JWTs, if set, finds the tokens to keep from apps, and Table the routes that serve their issuers.
	JWTs  *provider.Bearers
	Table func() *routes.Table

	Log     *slog.Logger
	Metrics *metrics.Metrics
}

// A Decider judges requests.
type Decider struct {
	Config
	decisions                   [reasonCount]metrics.Counter
	assertions                  *cache.Cache[assertionKey, assertion]
	checkers                    *guard.Checkers
	groupsTrimmed, proofMissing rate.Sometimes
}

// New returns a Decider.
func New(config Config) *Decider {
	a := &Decider{Config: config, assertions: newAssertionCache(), checkers: guard.NewCheckers()}
	a.groupsTrimmed.Interval = time.Minute
	a.proofMissing.Interval = time.Minute
	for reason := range reasonCount {
		a.decisions[reason] = config.Metrics.AuthOutcome(reason.String())
	}
	return a
}

// An Attempt is a request, with what the asker can find out about it.
type Attempt struct {
	Request *request.Request
	Who     Identifier
	// Proxy is nil unless the gateway carries the request itself. Guards that need it then stay pending.
	Proxy guard.Proxy
}

// Decide judges a request, given the route that the table selected for it. It calls
// no backend. Its verdict is Pending, and never Allow, while a guard has yet to be completed.
func (a *Decider) Decide(ctx context.Context, at Attempt, m routes.Selection) Decision {
	d := a.Suppose(ctx, at, m)
	d.renewalFirst()
	if d.Reason == Admitted && len(d.Route.Policy.Headers) > 0 {
		if i := slices.IndexFunc(m.Stacked, func(s routes.Selection) bool { return s.Route == d.Route }); i >= 0 {
			m = m.Stacked[i]
		}
		a.addProofs(ctx, at.Request, m, &d)
	}
	d.excuseLeaving(ctx)
	if d.Verdict() != Pending {
		a.decisions[d.Reason].Inc()
	}
	return d
}

// Suppose is Decide with nothing counted, and no proof for the app.
func (a *Decider) Suppose(ctx context.Context, at Attempt, m routes.Selection) Decision {
	d := a.signIn(ctx, at.Request, m, at.Who)
	for i := 0; i < len(m.Stacked) && d.Verdict() == Allow; i++ {
		next := a.signIn(ctx, at.Request, m.Stacked[i], at.Who)
		// The app is told of the caller by the first policy that has asked who that is.
		if next.Verdict() != Allow || d.Session == nil && next.Session != nil {
			d = next
		}
	}
	if d.Verdict() == Allow {
		d.OwnsAuthorization = a.ownsAuthorization(ctx, at.Request, &d)
		a.judgeGuards(at, &m, &d)
	}
	return d
}

// signIn judges who is calling by one policy. It asks who that is only where the answer matters.
// Until someone is known, no step may depend on whether a protected route exists.
func (a *Decider) signIn(ctx context.Context, r *request.Request, m routes.Selection, who Identifier) Decision {
	because := func(reason Reason) Decision { return Decision{Reason: reason, Route: m.Route} }
	var policy *routes.Policy // nil if there is none to go by
	if m.Route != nil && !m.Route.Broken() && !m.Ambiguous {
		policy = m.Route.Policy
	}

	switch {
	case policy != nil && (m.Public || policy.Auth == routes.AuthOptional || isFromPublicNetwork(r, policy)):
		if m.Public {
			return because(Public)
		}
		caller := a.identify(ctx, r, who, policy)
		if caller.Session == nil || a.judge(r, m, policy, caller) != Admitted {
			return Decision{Reason: Public, Route: m.Route, Cause: caller.Cause, renewalDue: caller.RenewalDue}
		}
		return caller.decision(Admitted, m.Route)
	case m.Route != nil && m.Route.IsOpenlyBroken() && !m.Ambiguous:
		return a.refuseOpenly(ctx, r, m.Route, who)
	case !a.Hides(r, m):
		// There is nothing to hide here, and maybe no way to sign in.
		if m.Ambiguous {
			return because(AmbiguousPath)
		}
		return because(missing(m))
	case r.IsPreflight():
		if policy != nil && slices.Contains(policy.Origins, r.Get("Origin")) && admitsAddress(policy, r) {
			return because(Preflight)
		}
		return because(CrossOrigin)
	}

	caller := a.identify(ctx, r, who, policy)
	if caller.Session == nil {
		return caller.decision(caller.Unknown, m.Route)
	}
	return caller.decision(a.judge(r, m, policy, caller), m.Route)
}

// refuseOpenly is for a broken route that has no sign-in. It asks who is there only since a member is told the mistake.
func (a *Decider) refuseOpenly(ctx context.Context, r *request.Request, route *routes.Route, who Identifier) Decision {
	if !route.FaultIsPublic {
		if caller := a.identify(ctx, r, who, nil); caller.Session != nil && a.IsMember(&caller.Session.Identity) {
			return caller.decision(BrokenRoute, route)
		}
	}
	return Decision{Reason: BrokenRoute, Route: route}
}

func isFromPublicNetwork(r *request.Request, policy *routes.Policy) bool {
	return request.InNetworks(policy.PublicCIDRs, r.Client) && admitsAddress(policy, r)
}

// DecideMember judges a request for one of our own pages, by the global rules alone.
func (a *Decider) DecideMember(ctx context.Context, r *request.Request, who Identifier) Decision {
	caller := a.identify(ctx, r, who, nil)
	d := caller.decision(Admitted, nil)
	switch {
	case caller.Session == nil:
		d.Reason = caller.Unknown
	case !a.IsMember(&caller.Session.Identity):
		d.Reason = NotAMember
	}
	d.renewalFirst()
	d.excuseLeaving(ctx)
	return d
}

// IsMember reports whether the global rules admit someone.
func (a *Decider) IsMember(id *session.Identity) bool { return admits(&a.Members, id) }

// Hides reports whether sign-in comes before a 404 on the request's host.
func (a *Decider) Hides(r *request.Request, m routes.Selection) bool {
	return m.Guarded || a.Home != "" && urlpath.IsAtOrJustBelow(r.Hostname, a.Home)
}

// judge applies the rules to someone who is known.
func (a *Decider) judge(r *request.Request, m routes.Selection, policy *routes.Policy, caller Caller) Reason {
	switch {
	case !a.IsMember(&caller.Session.Identity):
		return NotAMember
	case m.Ambiguous:
		return AmbiguousPath
	case m.Route == nil:
		return missing(m)
	case policy == nil:
		return BrokenRoute
	case caller.Credential == Cookie && a.refusesOrigin(r, policy):
		return CrossOrigin
	case !admits(&policy.Allow, &caller.Session.Identity):
		return NotAdmitted
	}
	return Admitted
}

func missing(m routes.Selection) Reason {
	if m.Partial {
		return NoRouteYet
	}
	return NoRoute
}

func admits(rules *routes.Allow, id *session.Identity) bool {
	if id.Machine != "" {
		return rules.AdmitsMachine(id.Machine)
	}
	return rules.Admits(id.User, id.EmailForDomainRules(), id.Groups)
}
