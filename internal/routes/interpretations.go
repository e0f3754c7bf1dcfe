package routes

import (
	"net/http"
	"reflect"
	"slices"

	"github.com/gateway/gateway/internal/request/urlpath"
)

// This file settles a path whose interpretations land on several routes, as "//api" does on "/" and "/api".

// resolve returns what match does, unless that is ambiguous and yet the same callers may pass by every
// interpretation. The route that nginx would choose then has the request.
func resolve(r requestView, match func(requestView) Selection) Selection {
	selected := match(r)
	if !selected.Ambiguous || urlpath.IsPlain(r.Path) {
		return selected
	}
	if selected.conditioned {
		r.looseAhead = looseValuesOf(r.Request)
	}
	r.interpretation = urlpath.Resolved(r.Path)
	chosen := match(r)
	if chosen.Route == nil || chosen.Ambiguous || chosen.climbsOnceStripped(r.Path) {
		return selected
	}
	isHarmless := func(path string) bool {
		r.interpretation = path
		return chosen.mayStandInFor(match(r), path)
	}
	if isHarmless(urlpath.Canonical(r.Path)) && urlpath.Agree(r.Path, isHarmless) {
		return chosen
	}
	return selected
}

// mayStandInFor reports whether the route may have a request that its app could read as a path with another selection.
func (s *Selection) mayStandInFor(other Selection, path string) bool {
	if other.Route == nil || other.Ambiguous || other.Public != s.Public {
		return false
	}
	own, its := s.Route.Rule, other.Route.Rule
	switch {
	case s.Route == other.Route:
		return s.Prefix == other.Prefix || own.Action.Rewrite == nil || s.takes(urlpath.Merged(path))
	case !own.admitsSameAs(its), !own.tellsSameAs(its), !own.Action.stopsAllThat(&its.Action):
		return false
	case !own.Action.sharesServiceWith(&its.Action):
		// No one may pass to the rest of an app that is published only in part, as by "/api/..;/admin".
		return s.takes(urlpath.Merged(path))
	}
	return own.Action.limitsAllThat(&its.Action) && (own.Action.sendsAllThat(&its.Action) || s.takes(urlpath.Merged(path)))
}

// sendsAllThat reports whether an app is sent by this action only what another would send it too.
// A rewrite or a Host of its own can publish only a part of the app, and so can a limit on the body.
func (a *Action) sendsAllThat(other *Action) bool {
	editsForOne := func(b WeightedBackend) bool { return !reflect.ValueOf(b.Option().Request).IsZero() }
	return a.Rewrite == nil && other.Rewrite == nil && slices.Equal(a.Parts().Request.Host, other.Parts().Request.Host) &&
		(other.MaxBody == 0 || 0 < a.MaxBody && a.MaxBody <= other.MaxBody) &&
		!slices.ContainsFunc(other.Backends, editsForOne)
}

// takes reports whether a canonical path meets the match that was selected.
func (s *Selection) takes(path string) bool {
	switch {
	case s.Pattern != nil:
		return s.Pattern.Matches(path)
	case s.Exact:
		return path == s.Prefix
	}
	return urlpath.Under(path, s.Prefix)
}

// admitsSameAs reports whether the same callers pass two working rules, stacked policies included.
func (r *Rule) admitsSameAs(other *Rule) bool {
	return !r.Broken() && !other.Broken() && (r.hasPoliciesOf(other) || r.keepsOut(other) && other.keepsOut(r))
}

// tellsSameAs reports whether two rules' apps are told of the same callers, in the same headers. A proof is made
// for one app, and behind forward-auth it is the front proxy that chooses which gets the request.
func (r *Rule) tellsSameAs(other *Rule) bool {
	own, its := r.Policy, other.Policy
	hasProof := func(p *Policy) bool { return p.Tells(Fact.IsProof) }
	return own.Auth == its.Auth && slices.Equal(own.Headers, its.Headers) &&
		(own.Auth != AuthOptional || reflect.DeepEqual(own.Allow, its.Allow)) &&
		!r.AnyPolicy(hasProof) && !other.AnyPolicy(hasProof)
}

// stopsAllThat reports false if another action keeps requests from every app, and this one may not.
func (a *Action) stopsAllThat(other *Action) bool {
	stops := func(answer Answer) bool { return answer.If == nil || answer.Status >= http.StatusBadRequest }
	own, its := a.Parts().Answers, other.Parts().Answers
	if slices.ContainsFunc(its, stops) {
		return reflect.DeepEqual(own, its)
	}
	return other.HasBackend()
}

func (a *Action) sharesServiceWith(other *Action) bool {
	return slices.ContainsFunc(a.Backends, func(own WeightedBackend) bool {
		isSame := func(its WeightedBackend) bool { return its.IsRegular() && its.key() == own.key() }
		return own.IsRegular() && slices.ContainsFunc(other.Backends, isSame)
	})
}

// limitsAllThat reports false if an app could be reached without another action's limits, or its edits of the header.
func (a *Action) limitsAllThat(other *Action) bool {
	own, its := a.Parts(), other.Parts()
	isLimited := len(its.Limits.Rates) > 0 || its.Limits.MaxPerAddress > 0
	return (!isLimited || reflect.DeepEqual(own.Limits, its.Limits)) &&
		(len(its.Request.Headers) == 0 || reflect.DeepEqual(own.Request.Headers, its.Request.Headers))
}
