package routes

import (
	"maps"
	"slices"

	"github.com/tidwall/btree"
)

// A virtualHost is the routes of one host on one listener.
type virtualHost struct {
	generation  uint64
	paths       btree.Map[string, holders]
	closed      []closedPaths // by precedence
	expressions []expression  // the highest rank last
	fallback    *Route
	// longest is at least the length of each path, and bounds the work of a look-up.
	longest      int
	guards       int // how many of its matches need sign-in
	conditioned  int // how many have Conditions
	certificates int // how many ask for a client certificate
	namespaces   namespaceCounts
	// lost are the matches that other routes have won, by namespace. See Route.Lost.
	lost map[string][]lostMatch
}

type lostMatch struct {
	route *Route
	match *Match
}

// namespaceCounts counts the matches of each namespace. Most virtual hosts have one, and so need no map.
type namespaceCounts struct {
	first      string
	firstCount int
	others     map[string]int
}

func (n *namespaceCounts) add(namespace string, step int) {
	switch {
	case namespace == n.first || n.firstCount+len(n.others) == 0:
		n.first = namespace
		n.firstCount += step
	case n.others[namespace]+step == 0:
		delete(n.others, namespace)
	case n.others == nil:
		n.others = map[string]int{namespace: step}
	default:
		n.others[namespace] += step
	}
}

func (n *namespaceCounts) has(namespace string) bool {
	return namespace == n.first && n.firstCount > 0 || n.others[namespace] > 0
}

func (n *namespaceCounts) includes(other *namespaceCounts) bool {
	for namespace := range other.all {
		if !n.has(namespace) {
			return false
		}
	}
	return true
}

func (n *namespaceCounts) all(yield func(string) bool) {
	if n.firstCount == 0 || yield(n.first) {
		maps.Keys(n.others)(yield)
	}
}

// hasOverlaps reports whether one namespace's route could bear on which of another's takes a request.
func (s *virtualHost) hasOverlaps() bool {
	isShared := min(s.namespaces.firstCount, 1)+len(s.namespaces.others) > 1
	return len(s.lost) > 0 || isShared && len(s.expressions)+s.conditioned > 0
}

// setLost adds or removes a match that a route has lost.
func (s *virtualHost) setLost(m *Match, route *Route, present bool) {
	namespace := route.ID.Source.Namespace
	all := slices.DeleteFunc(slices.Clone(s.lost[namespace]), func(l lostMatch) bool { return l.match == m })
	step := -1
	if present {
		step = 1
		at, _ := slices.BinarySearchFunc(all, route, func(l lostMatch, r *Route) int { return l.route.ID.Precedence(&r.ID) })
		all = slices.Insert(all, at, lostMatch{route, m})
	}
	s.count(*m, route, step)
	if s.lost == nil {
		s.lost = map[string][]lostMatch{}
	}
	s.lost[namespace] = all
	if len(all) == 0 {
		delete(s.lost, namespace)
	}
}

func (s *virtualHost) copy(generation uint64) *virtualHost {
	next := *s
	next.generation = generation
	next.paths = *next.paths.Copy()
	next.closed = slices.Clone(s.closed)
	next.expressions = slices.Clone(s.expressions)
	next.namespaces.others = maps.Clone(s.namespaces.others)
	next.lost = maps.Clone(s.lost)
	return &next
}

func (s *virtualHost) isEmpty() bool {
	return s.paths.Len()+len(s.closed)+len(s.expressions)+len(s.lost) == 0 && s.fallback == nil
}

// routes yields those that take traffic, some more than once.
func (s *virtualHost) routes(yield func(*Route) bool) {
	all := []*Route{s.fallback}
	for _, held := range s.paths.Values() {
		all = append(all, held.prefix, held.exact)
		if held.narrow != nil {
			for _, c := range slices.Concat(held.narrow.prefix, held.narrow.exact) {
				all = append(all, c.route)
			}
		}
	}
	for _, e := range s.expressions {
		all = append(all, e.route)
	}
	for _, route := range all {
		if route != nil && !yield(route) {
			return
		}
	}
}

func (s *virtualHost) add(m Match, route *Route) {
	s.count(m, route, 1)
	switch m.Kind {
	case Unreadable:
		at, _ := slices.BinarySearchFunc(s.closed, route, closedPaths.precedence)
		s.closed = slices.Insert(s.closed, at, closedPaths{route, m.Patterns})
	case Regexp:
		s.addExpression(expression{candidate{route, m.When}, &m.Patterns[0], keyOf(&m)})
	case Fallback:
		s.fallback = route
	default:
		s.setHolder(m, route, true)
	}
}

func (s *virtualHost) remove(m Match, route *Route) {
	s.count(m, route, -1)
	switch m.Kind {
	case Unreadable:
		s.closed = slices.DeleteFunc(s.closed, func(c closedPaths) bool { return c.route == route })
	case Regexp:
		s.expressions = slices.DeleteFunc(s.expressions, func(e expression) bool { return e.route == route })
	case Fallback:
		s.fallback = nil
	default:
		s.setHolder(m, route, false)
	}
}

func (s *virtualHost) count(m Match, route *Route, step int) {
	if route.guards() {
		s.guards += step
	}
	if m.When != nil {
		s.conditioned += step
	}
	if route.AnyPolicy((*Policy).AsksForCertificate) {
		s.certificates += step
	}
	s.namespaces.add(route.ID.Source.Namespace, step)
}

func (s *virtualHost) setHolder(m Match, route *Route, present bool) {
	held, _ := s.paths.Get(m.Path)
	holder := route
	if !present {
		holder = nil
	}
	switch {
	case m.When != nil:
		held.narrow = held.narrow.with(candidate{route, m.When}, m.IsExact(), present)
	case m.IsExact():
		held.exact = holder
	default:
		held.prefix = holder
	}
	if held == (holders{}) {
		s.paths.Delete(m.Path)
		return
	}
	s.paths.Set(m.Path, held)
	s.longest = max(s.longest, len(m.Path))
}
