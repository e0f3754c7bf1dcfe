package routes

import (
	"cmp"
	"slices"

	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
)

// Another object's policy is stacked on a route's own, and never merged with it. A request must pass each
// of them. So whatever that object says, it can only refuse more.

// Stack returns an object's policy as an item of Rule.Stacked.
func Stack(source Source, policy *Policy) *Route {
	return &Route{Rule: &Rule{ID: RuleID{Source: source}, Policy: policy}}
}

// Policies yields the rule's own policy, and then those that are stacked on it.
func (r *Rule) Policies(yield func(*Policy) bool) {
	if !yield(r.Policy) {
		return
	}
	for _, other := range r.Stacked {
		if !yield(other.Policy) {
			return
		}
	}
}

// AnyPolicy reports whether the rule's own policy, or one that is stacked on it, is such.
func (r *Rule) AnyPolicy(such func(*Policy) bool) bool {
	for policy := range r.Policies {
		if such(policy) {
			return true
		}
	}
	return false
}

// addStacked completes a selection with the other policies that the request must pass.
func (t *Table) addStacked(selected *Selection, r *request.Request) {
	if selected.Route == nil {
		return
	}
	if service := selected.Route.Policy.Check; service != nil {
		checked := t.MatchService(*service, r)
		selected.Stacked = slices.Concat(selected.Stacked, []Selection{checked}, checked.Stacked)
	}
	selected.addLayers(r)
	if selected.Route.Policy.IsTunnel { // every path opens the same tunnel, so none is public
		for i := range selected.Stacked {
			layer := &selected.Stacked[i]
			layer.Public = layer.Public && layer.Route.Policy.Auth == AuthNone
		}
	}
}

// addLayers adds a selection for each policy that is stacked on the route.
func (s *Selection) addLayers(r *request.Request) {
	s.Stacked = slices.Grow(s.Stacked, len(s.Route.Stacked))
	for _, other := range s.Route.Stacked {
		layer := selectionOf(other, r)
		layer.Borrowed = true
		s.Stacked = append(s.Stacked, layer)
	}
}

// Select returns the selection of a route whatever its matches, as for a connection or a card in the portal.
func (t *Table) Select(route *Route, r *request.Request) Selection {
	selected := selectionOf(route, r)
	t.addStacked(&selected, r)
	return selected
}

// Maintenance returns the answer of the route, or of the Service that it is checked by, if either is down for that.
func (s *Selection) Maintenance() *Answer {
	answer := s.Route.Action.Maintenance()
	for i := range s.Stacked {
		answer = cmp.Or(answer, s.Stacked[i].Maintenance())
	}
	return answer
}

// selectionOf selects a route whatever its matches.
func selectionOf(route *Route, r *request.Request) Selection {
	public := func(path string) bool { return !route.Broken() && route.Policy.public(path) }
	isPublic := public(urlpath.Canonical(r.Path)) &&
		(route.Policy.Auth == AuthNone || !r.IsConnection() && urlpath.Agree(r.Path, public))
	return Selection{Route: route, Guarded: true, Public: isPublic}
}

// SkipsSignIn reports whether the URL is public by every policy that holds for it.
func (s *Selection) SkipsSignIn() bool {
	for i := range s.Stacked {
		// A check never counts as public, so that no route shows whether the Service exists.
		if !s.Stacked[i].Public || s.Route.Policy.Check != nil {
			return false
		}
	}
	return s.Public
}
