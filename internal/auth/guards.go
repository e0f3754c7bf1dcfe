package auth

import (
	"context"
	"slices"

	"github.com/gateway/gateway/internal/auth/guard"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
)

// This file applies the guards of a route's policies, once sign-in has let a request on.

// A pendingGuard is one that has yet to be completed, with the attempt that it is to learn into.
type pendingGuard struct {
	routes.Guard
	attempt *guard.Attempt
}

func (a *Decider) judgeGuards(at Attempt, m *routes.Selection, d *Decision) {
	for i := range m.Stacked {
		// What these learn is dropped, so that the backend is told nothing on another object's word.
		a.judgePolicy(at, m, m.Stacked[i].Route, d)
	}
	d.Evidence = a.judgePolicy(at, m, m.Route, d)
}

// judgePolicy returns nil if the policy has no guard. Of several refusals, the one that comes soonest stands.
func (a *Decider) judgePolicy(at Attempt, m *routes.Selection, of *routes.Route, d *Decision) *guard.Attempt {
	policy := of.Policy
	if len(policy.Guards) == 0 {
		return nil
	}
	attempt := &guard.Attempt{
		Values:   m.Values(at.Request, d.OwnsAuthorization),
		Proxy:    at.Proxy,
		Checkers: a.checkers,
	}
	for _, g := range policy.Guards {
		switch refusal := guard.Judge(g, attempt); {
		case refusal == guard.Pending:
			d.pending = append(d.pending, pendingGuard{g, attempt})
		case refusal != nil && (d.Refusal == nil || refusal.Stage < d.Refusal.Stage):
			d.refuse(refusal)
			d.Floor = floorOrNil(of)
		}
	}
	return attempt
}

func floorOrNil(route *routes.Route) *routes.Route {
	if route.Policy.IsFloor {
		return route
	}
	return nil
}

// Complete runs the guards that are pending, which need hashing or a call. Without
// the attempt's Proxy they cannot be run, and refuse. The verdict is then never Pending.
func (a *Decider) Complete(ctx context.Context, d *Decision) {
	if d.Verdict() != Pending {
		return
	}
	d.isCompleted = true
	for _, g := range d.pending {
		if refusal := guard.Complete(ctx, g.Guard, g.attempt); refusal != nil {
			d.refuse(refusal)
			d.Floor = nil // no floor has a guard that is slow
			break
		}
	}
	a.decisions[d.Reason].Inc()
}

// Recheck judges again a request that is under way, and returns the decision that its answer rests on.
// A pending guard is not run again. So it must ask no more than one that the request has passed.
func (a *Decider) Recheck(ctx context.Context, at Attempt, m routes.Selection, was *Decision) (Decision, bool) {
	d := a.Suppose(ctx, at, m)
	d.isCompleted = !slices.ContainsFunc(d.pending, func(g pendingGuard) bool {
		return !routes.AnyImplies(was.pending, g.Guard)
	})
	if d.Verdict() == Allow && isTunnel(was.Route) != isTunnel(m.Route) {
		d.Reason = NoRoute // of the kind that took the request
	}
	// The app goes on believing the identity that it was given.
	identityStands := was.Session == nil || d.Session != nil || m.SkipsSignIn()
	return d, d.Verdict() == Allow && identityStands
}

// admitsAddress reports false if the policy refuses a client before anything of its route shows.
func admitsAddress(policy *routes.Policy, r *request.Request) bool {
	return !slices.ContainsFunc(policy.Guards, func(g routes.Guard) bool {
		addresses, is := g.(*guard.Addresses)
		return is && addresses.Stage == guard.BeforeRoute && !addresses.Admits(r.Client)
	})
}

// IsRestricted reports whether a request was allowed for who sent it, or from where.
// A cache in front would give the answer to anyone. A mere list of denied addresses or bots leaves it public.
func IsRestricted(m routes.Selection, d *Decision) bool {
	policy := m.Route.Policy
	return d.Session != nil || !m.Public && !policy.Open() ||
		slices.ContainsFunc(policy.Guards, guard.KeepsStrangersOut) ||
		slices.ContainsFunc(m.Stacked, func(other routes.Selection) bool { return IsRestricted(other, d) })
}
