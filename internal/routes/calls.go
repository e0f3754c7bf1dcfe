package routes

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes/expand"
)

// An auth-url or a mirror may be on a host that the gateway serves, and a route then takes the call. Its owner
// says who may pass, or gets a copy of each request. So the namespace that answers is settled once, when the
// call is first seen, and recorded. No later route can take its place.

// calls are the URLs that rules call through the table.
type calls struct {
	seniority *seniority
	holdings  *holdings
	callers   map[Claim][]caller
	// uninvited are the objects that call another namespace's Service.
	uninvited map[SourceKey]*Declaration
	// served is the last table that was in force, or nil.
	served *Table
}

// A caller is one of a rule's calls.
type caller struct {
	source *Source
	// goesOutside says that the URL's own host is called if no route may answer.
	goesOutside, isCheck bool
	// isOnHost says that the rule itself is on the URL's host.
	isOnHost bool
}

// eachSubrequest calls do for each check and mirror of a declaration, which may be nil.
func eachSubrequest(declaration *Declaration, do func(rule *Rule, to *Subrequest, isCheck bool)) {
	if declaration == nil {
		return
	}
	for _, rule := range declaration.Rules {
		for to, isCheck := range rule.Subrequests {
			do(rule, to, isCheck)
		}
	}
}

// usesOwnHost reports whether the call goes to whichever host the request was for.
func (c *Subrequest) usesOwnHost() bool {
	return len(c.Host) == 1 && (c.Host[0].Source == expand.Host || c.Host[0].Source == expand.Hostname)
}

func (c *Subrequest) claimBy(namespace, host string) Claim {
	path, _, _ := strings.Cut(c.Target.Head(), "?")
	return Claim{Namespace: namespace, Kind: callClaimKind, Host: host, Path: "/" + strings.TrimPrefix(path, "/")}
}

func eachCall(declaration *Declaration, do func(Claim, caller)) {
	eachSubrequest(declaration, func(rule *Rule, to *Subrequest, isCheck bool) {
		isOnHost := to.usesOwnHost() || slices.ContainsFunc(rule.Matches, func(m Match) bool {
			return m.Host == to.Host.Head()
		})
		from := caller{&declaration.Source, to.Backend != nil, isCheck, isOnHost}
		if to.Routed && to.Host.IsFixed() {
			do(to.claimBy(from.source.Namespace, to.Host.Head()), from)
		}
		for _, m := range rule.Matches {
			if to.Routed && to.usesOwnHost() && !strings.HasPrefix(m.Host, "*") {
				do(to.claimBy(from.source.Namespace, m.Host), from)
			}
		}
	})
}

// replace takes in an edit of an object. Either declaration may be nil.
func (c *calls) replace(before, after *Declaration) {
	c.replaceUninvited(before, after)
	eachCall(before, func(claim Claim, from caller) {
		c.callers[claim] = slices.DeleteFunc(c.callers[claim], func(other caller) bool { return other == from })
		if len(c.callers[claim]) == 0 {
			delete(c.callers, claim)
		}
	})
	eachCall(after, func(claim Claim, from caller) {
		if !slices.Contains(c.callers[claim], from) {
			c.callers[claim] = append(c.callers[claim], from)
		}
	})
}

func (call Claim) request() *request.Request {
	return &request.Request{Method: "GET", Hostname: call.Host, Path: call.Path}
}

// routeOf returns the route that would take a client's request for the URL, or nil.
func (t *Table) routeOf(call Claim) *Route {
	if t == nil {
		return nil
	}
	return t.match(call.request()).Route
}

// entries gives each call its answerer.
func (c *calls) entries(t *Table) (entries []rankedEntry) {
	for claim := range c.callers {
		entry, isRecorded := c.seniority.entry(claim)
		if entry.Answerer == "" || !t.limits.MayUse(entry.Answerer, claim.Host) {
			entry.Answerer = c.answererOf(claim, t, !isRecorded)
		}
		if entry.Answerer != "" || isRecorded || !t.Partial {
			entries = append(entries, rankedEntry{Entry: entry, rank: c.seniority.rank(claim, 0)})
		}
	}
	return entries
}

// answererOf returns the namespace whose route now has a call's URL, if that can be trusted with it.
func (c *calls) answererOf(call Claim, t *Table, isNew bool) string {
	callers, selected := c.callers[call], t.match(call.request())
	if selected.Route == nil || callers[0].goesOutside && !t.Names(call.Host) {
		return ""
	}
	source := &selected.Route.ID.Source
	if source.Namespace == call.Namespace {
		// The app's own route may have the URL only for want of the one that is to answer.
		isApp := selected.Prefix == "/" && slices.ContainsFunc(callers, func(from caller) bool { return from.isOnHost })
		if isApp || selected.Route.Restricts() {
			return ""
		}
		return source.Namespace
	}
	if t.limits.names(source.Namespace, call.Host) {
		return source.Namespace
	}
	if !isNew || !t.Serves(call.Host) {
		return ""
	}

	// A newcomer that has nested under the host's holder, or under whoever answers other calls there, is not trusted.
	takesURL := func(namespace string) bool {
		return !slices.Contains([]string{"", call.Namespace, source.Namespace}, namespace) &&
			t.matchWithin(namespace, call.request()).Route != nil
	}
	answersOthers := func(e Entry) bool { return e.Kind == callClaimKind && e.Host == call.Host && takesURL(e.Answerer) }
	if takesURL(c.holdings.holderOver(source.Namespace, call.Host)) ||
		slices.ContainsFunc(c.seniority.record, answersOthers) {
		return ""
	}
	former := c.served.routeOf(call)
	isNoOlder := func(from caller) bool { return source.Created <= from.source.Created }
	if former != nil && former.ID.Source == *source || slices.ContainsFunc(callers, isNoOlder) {
		return source.Namespace
	}
	return ""
}

// problems tells each caller whose URL has a route that may not answer it.
func (c *calls) problems(t *Table) (problems []Outcome) {
	for _, call := range slices.SortedFunc(maps.Keys(c.callers), Claim.compare) {
		entry, _ := c.seniority.entry(call)
		route := t.routeOf(call)
		if route == nil || !t.Serves(call.Host) || route.ID.Source.Namespace == call.Namespace ||
			route.ID.Source.Namespace == entry.Answerer {
			continue
		}
		callers := slices.SortedFunc(slices.Values(c.callers[call]), func(a, b caller) int {
			return a.source.Precedence(b.source)
		})
		for _, from := range callers {
			problems = append(problems, from.problem(entry, route, t))
		}
	}
	return append(slices.Compact(problems), c.protectedProblems(t)...)
}

func (from caller) problem(call Entry, stranger *Route, t *Table) Outcome {
	problem := Outcome{Source: *from.source, Reason: ReasonIgnored}
	effect := fmt.Sprintf("the calls still go to namespace %q", call.Answerer)
	switch {
	case call.Answerer != "":
	case from.goesOutside && !t.hasRouteOlderThan(from.source, call.Host):
		effect = "the calls go to wherever DNS says that the host is"
	case from.isCheck:
		effect = "its requests are refused"
		problem.Reason, problem.StopsUpgrade = ReasonBroken, true
	default:
		effect = "nothing is mirrored"
	}
	problem.Message = fmt.Sprintf("it calls %s%s, which %s has taken, so %s. If that is meant to answer, "+
		"name its Service in the URL, or have the operator name namespace %q in --host-namespaces %s=…",
		call.Host, call.Path, stranger.ID.Source, effect, stranger.ID.Source.Namespace, call.Host)
	return problem
}

// hasRouteOlderThan reports whether the host was ours before an object was made. DNS then leads back to the gateway.
func (t *Table) hasRouteOlderThan(source *Source, host string) bool {
	for route := range t.namedHost("", host).routes {
		if route.ID.Source.Created <= source.Created {
			return true
		}
	}
	return false
}

// MatchCall finds the route that takes one of another route's calls. If there is none, it
// reports whether the call may go to its Backend instead.
func (t *Table) MatchCall(from *Route, to *Subrequest, r *request.Request) (selected Selection, goesOutside bool) {
	caller := &from.ID.Source
	entry, isRecorded := t.seniority.entry(to.claimBy(caller.Namespace, r.Hostname))
	if entry.Answerer != "" {
		return t.matchWithin(entry.Answerer, r), false
	}

	selected = t.Match(r)
	isOurs := t.Names(r.Hostname)
	if selected.Route == nil || to.Backend != nil && !isOurs {
		return Selection{}, to.Backend != nil && !isOurs
	}
	source := &selected.Route.ID.Source
	switch {
	case source.Namespace == caller.Namespace, t.limits.names(source.Namespace, r.Hostname):
	case !isRecorded && source.Created <= caller.Created:
		// A variable gives the host, so it could not be known ahead.
	default:
		return Selection{}, to.Backend != nil && !t.hasRouteOlderThan(caller, r.Hostname)
	}
	return selected, false
}

// names reports whether the operator gives a host to a namespace by its name, and not by a pattern.
func (l *Limits) names(namespace, host string) bool {
	listed, found := l.HostNamespaces[host]
	if !found {
		listed = l.HostNamespaces[urlpath.WildcardOf(host)]
	}
	return slices.Contains(listed, namespace)
}
