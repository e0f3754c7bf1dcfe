package routes

import (
	"cmp"
	"iter"
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
)

// ChallengePrefix is where ACME looks for the answer to an HTTP-01 challenge.
const ChallengePrefix = "/.well-known/acme-challenge/"

// A Table maps requests to routes. It never changes once it is built.
type Table struct {
	// Partial says that some cluster has not been read yet, so a URL with no
	// route may turn out to have one.
	Partial bool

	listeners map[string]*hosts
	// challenges are apart, or a solver would hide a wildcard's routes from its host.
	challenges *hosts
	ports      map[string]*Port // by name
	sources    *btree.BTreeG[keyed]
	offers     *btree.BTreeG[offer]
	// protected counts, by Backend.key, the routes of other kinds than Service that protect a backend.
	protected     *btree.Map[string, int]
	wholeProblems []Outcome // that no one source shows
	limits        Limits
	seniority     seniority
	generation    uint64
}

// A Selection is the table's answer for one request.
type Selection struct {
	Route *Route // nil if no route takes the request
	// Prefix is the route's prefix or exact path that matched.
	Prefix string
	Exact  bool
	// Pattern is the expression that matched, if one did.
	Pattern *Pattern
	// Stacked are the selections for the Policy's Check and the route's Stacked, which must allow the request too.
	Stacked []Selection
	// Public says that the URL skips sign-in.
	Public bool
	// Ambiguous says that an app could read the request as one for which
	// other rules on access hold. An ambiguous URL is never public.
	Ambiguous bool
	// Guarded says that something on this host needs sign-in.
	Guarded bool
	// Borrowed says that a check is pinned to a Service whose own routes do not take the URL.
	// Anyone may have pinned it, so its answer holds no proof.
	Borrowed bool
	// Partial is the table's.
	Partial bool

	when        *Conditions // that the request met
	conditioned bool        // some route on this host has any
	overlaps    bool        // see virtualHost.hasOverlaps
}

// Match finds the route for a request that has been parsed.
func (t *Table) Match(r *request.Request) Selection {
	selected := t.match(r)
	t.addStacked(&selected, r)
	return selected
}

// matchWithin is Match among the routes of one namespace.
func (t *Table) matchWithin(namespace string, r *request.Request) Selection {
	selected := resolve(requestView{Request: r, only: namespace}, t.matchChecked)
	t.addStacked(&selected, r)
	return selected
}

func (t *Table) match(r *request.Request) Selection {
	if solver := t.solverFor(r); solver != nil {
		return Selection{Route: solver, Prefix: r.Path, Exact: true, Public: true}
	}
	return resolve(requestView{Request: r}, t.matchOwn)
}

// matchOwn is matchChecked, but for a host on which namespaces overlap.
func (t *Table) matchOwn(r requestView) Selection {
	selected := t.matchChecked(r)
	if selected.overlaps && selected.Route != nil {
		// A neighbour may take requests from a namespace. It may not change which of that namespace's routes gets one.
		r.only = selected.Route.ID.Source.Namespace
		own := t.matchChecked(r)
		if own.Route != nil && !selected.Ambiguous {
			return own
		}
	}
	return selected
}

// solverFor returns the ACME solver that takes a request, or nil. One with a wildcard or no host
// does not answer for another's host, or its owner could be issued a certificate for that.
func (t *Table) solverFor(r *request.Request) *Route {
	if r.Listener != "" || !strings.HasPrefix(r.Path, ChallengePrefix) {
		return nil
	}
	solvers := t.challenges.find(r.Hostname, &t.limits)
	held, _ := solvers.paths.Get(r.Path)
	if held.exact == nil || held.exact.Broken() {
		return nil
	}
	named, _ := t.challenges.full.Get(r.Hostname)
	namespace := held.exact.ID.Source.Namespace
	isOwn := slices.Contains(t.limits.OwnNamespaces, namespace) || t.namedHost("", r.Hostname).namespaces.has(namespace)
	isHeld := t.Serves(r.Hostname) || t.seniority.inGrace[r.Hostname] != "" ||
		t.isNamedByOthers(r.Hostname, &solvers.namespaces)
	if solvers != named && !isOwn && isHeld {
		return nil
	}
	return held.exact
}

// matchChecked is matchAs, but lets no condition be a way round a guard.
func (t *Table) matchChecked(r requestView) Selection {
	r.seniority = &t.seniority
	selected := t.matchAs(r)
	if selected.conditioned {
		selected = checkConditions(r, selected, t.matchAs)
	}
	selected.Partial = t.Partial
	return selected
}

func (t *Table) matchAs(r requestView) Selection {
	port := t.Port(r.Listener)
	if port == nil {
		return t.virtualHostOf(r.Listener, r.Hostname).match(r, nil)
	}
	if section := port.Section(r.Hostname); section != nil && !section.Connections {
		return t.listeners[section.Listener].matchAll(r, &t.limits)
	}
	return Selection{}
}

// virtualHostOf returns the virtual host that takes a host on a listener.
// A wildcard, or a rule with no host, takes no name that
// another namespace holds: on another port, or in its grace. It would get that host's cookies.
func (t *Table) virtualHostOf(listener, host string) *virtualHost {
	h := t.listeners[listener]
	found := h.find(host, &t.limits)
	if len(t.listeners) == 1 && len(t.seniority.inGrace) == 0 || found == noVirtualHost || t.Port(listener) != nil {
		return found
	}
	_, isNamed := h.full.Get(host)
	if _, isListed := t.limits.namespacesOf(host); isNamed || isListed {
		return found
	}
	holder := t.seniority.inGrace[host]
	if found == h.any {
		holder = cmp.Or(holder, t.seniority.inGrace[urlpath.WildcardOf(host)])
	}
	if holder != "" && !found.namespaces.has(holder) || t.isNamedByOthers(host, &found.namespaces) {
		return keptHost
	}
	return found
}

// isNamedByOthers reports whether a listener of the flags has a host by
// its full name, and none of some namespaces there.
func (t *Table) isNamedByOthers(host string, some *namespaceCounts) bool {
	for name, h := range t.listeners {
		if named, isNamed := h.full.Get(host); isNamed && t.Port(name) == nil && !named.namespaces.includes(some) {
			return true
		}
	}
	return false
}

// Rematch is Match for a request that is under way on a route of another table.
// That route's present rule holds wherever the route now is. Only if it is gone may
// a route of its object with the same policy stand in, as when an Ingress changes backend.
func (t *Table) Rematch(former *Route, r *request.Request) Selection {
	selected := t.Match(r)
	heir := selected.Route
	if heir != nil && heir.ID == former.ID {
		return selected
	}
	if own := t.Route(former.ID); own != nil {
		present := t.Select(own, r)
		if heir != nil && !heir.Broken() && heir.ID.Source.Namespace == own.ID.Source.Namespace &&
			reflect.DeepEqual(own.Matches, former.Matches) { // its owner has put a narrower route there
			present.Stacked = slices.Concat(present.Stacked, []Selection{selected}, selected.Stacked)
		}
		return present
	}
	if heir != nil && heir.ID.Source == former.ID.Source && heir.hasPoliciesOf(former.Rule) {
		return selected
	}
	return Selection{}
}

// Route returns the route with the ID, or nil.
func (t *Table) Route(id RuleID) *Route {
	for _, route := range t.compiledOf(id.Source.SourceKey).routes {
		if route.ID == id {
			return route
		}
	}
	return nil
}

// Serves reports whether some HTTP route names the host. AnyHost names none.
func (t *Table) Serves(host string) bool {
	for listener, h := range t.listeners {
		if !h.tcp && t.namedHost(listener, host) != noVirtualHost {
			return true
		}
	}
	return false
}

// Names reports whether a route on the main listeners has the host by its full name.
func (t *Table) Names(host string) bool {
	h := t.listeners[""]
	if h == nil {
		return false
	}
	_, found := h.full.Get(host)
	return found
}

// AsksForCertificate reports whether some route on a listener's host checks the client's certificate.
func (t *Table) AsksForCertificate(listener, host string) bool {
	return t.listeners[listener].find(host, &t.limits).certificates > 0
}

// Routes yields every route, by the namespace and name of its source.
func (t *Table) Routes() iter.Seq[*Route] {
	return func(yield func(*Route) bool) {
		for source := range t.sources.Scan {
			for _, route := range source.routes {
				if !yield(route) {
					return
				}
			}
		}
	}
}

// OutcomesOf returns all that there is to say of one object.
func (t *Table) OutcomesOf(key SourceKey) []Outcome { return t.outcomes(t.compiledOf(key)) }

func (t *Table) outcomes(c *compiled) []Outcome {
	if c.Declaration == nil {
		return nil
	}
	all := slices.Concat(c.Outcomes, c.problems)
	for _, problem := range t.wholeProblems {
		if problem.Source == c.Source {
			all = append(all, problem)
		}
	}
	return all
}

// Problems returns the outcomes that someone should put right, by the precedence of their objects.
func (t *Table) Problems() []Outcome {
	var all []Outcome
	for source := range t.sources.Scan {
		for _, outcome := range t.outcomes(source.compiled) {
			if outcome.IsProblem() {
				all = append(all, outcome)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Outcome) int { return a.Source.Precedence(&b.Source) })
	return all
}

// keyed is a source in a table. The key is a field of its own so that a search need not make a whole compiled.
type keyed struct {
	key *SourceKey
	*compiled
}

// nothingCompiled stands for an object that declares nothing.
var nothingCompiled = &compiled{}

func (t *Table) compiledOf(key SourceKey) *compiled {
	found, _ := t.sources.Get(keyed{key: &key})
	return cmp.Or(found.compiled, nothingCompiled)
}
