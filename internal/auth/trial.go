package auth

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gateway/gateway/internal/auth/guard"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
)

// A trial is the judging of who is calling, by each of a route's policies in turn.
type trial struct {
	*Decider
	Attempt
	route *routes.Route // whose policies they are; nil if there is none

	caller    Caller // once isKnown
	isKnown   bool
	isBlocked bool
	findings
}

// findings are what the policies that have admitted the caller have to add.
type findings struct {
	until  time.Time       // when time alone may change the verdict; zero for never
	owed   *session.Demand // the step-up that is still needed
	owedTo *routes.Route
	relied *session.Authentication // the first to meet a demand
	unmet  routes.Guard            // the caller guard that refused
}

// signIn judges who is calling by one policy. It asks who that is only where the answer matters.
// Until someone is known, no step may depend on whether a protected route exists.
func (t *trial) signIn(ctx context.Context, m *routes.Selection) Decision {
	r := t.Request
	because := func(reason Reason) Decision { return Decision{Reason: reason, Route: m.Route} }
	var policy *routes.Policy // nil if there is none to go by
	if m.Route != nil && !m.Route.Broken() && !m.Ambiguous {
		policy = m.Route.Policy
	}
	mayBeOpen := policy != nil && !policy.IsTunnel
	switch {
	case mayBeOpen && m.Public:
		return because(Public)
	case mayBeOpen && (policy.Auth == routes.AuthOptional || isFromPublicNetwork(r, policy)):
		return t.nameIfAdmitted(ctx, m)
	case m.Route != nil && m.Route.IsOpenlyBroken() && !m.Ambiguous:
		return t.refuseOpenly(ctx, m.Route)
	case !t.Hides(r, *m):
		// There is nothing to hide here, and maybe no way to sign in.
		if m.Ambiguous {
			return because(AmbiguousPath)
		}
		return because(missing(m))
	case r.IsPreflight():
		return because(t.judgePreflight(policy))
	}
	caller := t.identify(ctx, policy)
	if caller.Session == nil {
		return caller.decision(caller.Unknown, m.Route)
	}
	d := caller.decision(t.judge(m, policy), m.Route)
	d.Unmet = t.unmet
	return d
}

// refuseOpenly is for a broken route that has no sign-in. It asks who is there only since a member is told the mistake.
func (t *trial) refuseOpenly(ctx context.Context, route *routes.Route) Decision {
	if !route.FaultIsPublic {
		if caller := t.identify(ctx, nil); caller.Session != nil && t.judgeMember() == Admitted {
			return caller.decision(BrokenRoute, route)
		}
	}
	return Decision{Reason: BrokenRoute, Route: route}
}

func isFromPublicNetwork(r *request.Request, policy *routes.Policy) bool {
	return request.InNetworks(policy.PublicCIDRs, r.Client) && admitsAddress(policy, r)
}

// nameIfAdmitted is for a policy that lets everyone in, and tells the app of those whom its rules admit.
func (t *trial) nameIfAdmitted(ctx context.Context, m *routes.Selection) Decision {
	caller, before := t.identify(ctx, m.Route.Policy), t.findings
	if caller.Session != nil && t.judge(m, m.Route.Policy) == Admitted && t.owed == before.owed {
		return caller.decision(Admitted, m.Route)
	}
	t.findings = before
	return Decision{Reason: Public, Route: m.Route, Cause: caller.Cause, renewalDue: caller.RenewalDue}
}

// judgePreflight keeps from the app a preflight that only the route invites. It carries no
// credential, so a route could otherwise let anyone's OPTIONS through a floor.
func (t *trial) judgePreflight(policy *routes.Policy) Reason {
	origin := t.Request.Get("Origin")
	switch {
	case policy == nil || !admitsAddress(policy, t.Request):
		return CrossOrigin
	case slices.Contains(policy.Origins, origin):
		return Preflight
	case slices.Contains(t.originsOf(policy), origin):
		return PreflightAnswered
	}
	return CrossOrigin
}

// originsOf returns the route's own for a floor that lists none, and so has no say in them.
func (t *trial) originsOf(policy *routes.Policy) []string {
	if policy.IsFloor && len(policy.Origins) == 0 {
		return t.route.Policy.Origins
	}
	return policy.Origins
}

// audiencesOf returns the route's own for a floor that lists none. The policy may be nil.
func (t *trial) audiencesOf(policy *routes.Policy) []string {
	switch {
	case policy == nil:
		return nil
	case policy.IsFloor && len(policy.Audiences) == 0:
		return t.route.Policy.Audiences
	}
	return policy.Audiences
}

func (t *trial) judgeMember() Reason {
	switch {
	case t.isBlocked:
		return Blocked
	case !t.IsMember(&t.caller.Session.Identity):
		return NotAMember
	}
	return Admitted
}

// judge applies a policy's rules to someone who is known.
func (t *trial) judge(m *routes.Selection, policy *routes.Policy) Reason {
	switch member := t.judgeMember(); {
	case member != Admitted:
		return member
	case m.Ambiguous:
		return AmbiguousPath
	case m.Route == nil:
		return missing(m)
	case policy == nil:
		return BrokenRoute
	case t.sendsHTTPToTunnel(policy):
		return TunnelNotCarried
	case t.isBrowsersTunnel(policy):
		return TunnelNeedsToken
	case t.caller.Credential == Cookie && t.refusesOrigin(t.Request, t.originsOf(policy)):
		return CrossOrigin
	}
	reason := t.judgeAllow(&policy.Allow)
	for i := 0; i < len(policy.CallerGuards) && reason == Admitted; i++ {
		reason = t.judgeCaller(policy.CallerGuards[i], m.Route)
	}
	return reason
}

func missing(m *routes.Selection) Reason {
	if m.Partial {
		return NoRouteYet
	}
	return NoRoute
}

func admits(rules *routes.Allow, id *session.Identity) bool {
	if id.Machine != "" {
		return rules.AdmitsMachine(id.Machine)
	}
	return rules.Admits(id.Provider, id.User, id.EmailForDomainRules(), id.Groups)
}

func (t *trial) judgeAllow(rules *routes.Allow) Reason {
	id := &t.caller.Session.Identity
	if admits(rules, id) {
		return Admitted
	}
	isReader, granted := rules.LetsRead(id.Groups), rules.GrantedUntil(id.User)
	switch {
	case isReader && t.onlyReads():
		return Admitted
	case time.Now().Before(granted):
		t.endsAt(granted)
		return Admitted
	case isReader:
		return ReadOnly
	case !granted.IsZero():
		return GrantEnded
	}
	return NotAdmitted
}

func (t *trial) endsAt(at time.Time) {
	if t.until.IsZero() || at.Before(t.until) {
		t.until = at
	}
}

// judgeCaller only notes a step-up, which is asked for once every other rule has been passed.
func (t *trial) judgeCaller(g routes.Guard, of *routes.Route) Reason {
	s := t.caller.Session
	reason := Denied
	switch g := g.(type) {
	case *guard.StepUp:
		if s.Machine == "" {
			t.judgeSignIn(&g.Demand, of)
			return Admitted
		}
		reason = NotAdmitted // it has no sign-in to improve on
	case *guard.Claim:
		reason = MissingClaim
	}
	if onCaller, can := g.(guard.OnCaller); can && onCaller.Admits(s) {
		return Admitted
	}
	t.unmet = g
	return reason
}

func (t *trial) judgeSignIn(demand *session.Demand, of *routes.Route) {
	asOf := t.Began
	if asOf.IsZero() {
		asOf = time.Now()
	}
	met := demand.MetBy(t.caller.Session, asOf)
	switch {
	case met == nil && t.owed == nil:
		t.owed, t.owedTo = demand, of
	case met == nil:
		t.owed = t.owed.And(demand)
	case demand.MaxAge > 0 && time.Since(met.At) < demand.MaxAge:
		t.endsAt(met.At.Add(demand.MaxAge))
	}
	t.relied = cmp.Or(t.relied, met)
}

// conclude completes a decision in which every policy's sign-in has let the request on.
func (t *trial) conclude(d *Decision) {
	d.Until, d.authentication, d.StepUp = t.until, t.relied, t.owed
	if t.owed == nil || d.Refusal != nil {
		return
	}
	d.Reason, d.Floor, d.pending = StepUp, floorOrNil(t.owedTo), nil
}
