package routes

import (
	"maps"
	"slices"

	"github.com/tidwall/btree"
)

// A site is the routes of one host on one listener.
type site struct {
	generation  uint64
	paths       btree.Map[string, holders]
	closures    []closure    // by precedence
	expressions []expression // the highest rank last
	fallback    *Route
	// longest is at least the length of each path, and bounds the work of a look-up.
	longest      int
	guards       int // how many of its matches need sign-in
	conditioned  int // how many have Conditions
	certificates int // how many ask for a client certificate
	// namespaces counts the matches of each, on a wildcard or AnyHost. Elsewhere it is nil.
	namespaces map[string]int
}

func (s *site) copy(generation uint64) *site {
	next := *s
	next.generation = generation
	next.paths = *next.paths.Copy()
	next.closures = slices.Clone(s.closures)
	next.expressions = slices.Clone(s.expressions)
	next.namespaces = maps.Clone(s.namespaces)
	return &next
}

func (s *site) isEmpty() bool {
	return s.paths.Len()+len(s.closures)+len(s.expressions) == 0 && s.fallback == nil
}

// routes yields those that take traffic, some more than once.
func (s *site) routes(yield func(*Route) bool) {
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

func (s *site) add(m Match, route *Route) {
	s.count(m, route, 1)
	switch m.Kind {
	case Unreadable:
		at, _ := slices.BinarySearchFunc(s.closures, route, closure.precedence)
		s.closures = slices.Insert(s.closures, at, closure{route, m.Patterns})
	case Regexp:
		s.addExpression(expression{candidate{route, m.When}, &m.Patterns[0]})
	case Fallback:
		s.fallback = route
	default:
		s.setHolder(m, route, true)
	}
}

func (s *site) remove(m Match, route *Route) {
	s.count(m, route, -1)
	switch m.Kind {
	case Unreadable:
		s.closures = slices.DeleteFunc(s.closures, func(c closure) bool { return c.route == route })
	case Regexp:
		s.expressions = slices.DeleteFunc(s.expressions, func(e expression) bool { return e.route == route })
	case Fallback:
		s.fallback = nil
	default:
		s.setHolder(m, route, false)
	}
}

func (s *site) count(m Match, route *Route, step int) {
	if m.Kind == Unreadable || route.guards() {
		s.guards += step
	}
	if m.When != nil {
		s.conditioned += step
	}
	if g := route.Policy.Guards; g != nil && g.Certificate != nil {
		s.certificates += step
	}
	if s.namespaces == nil {
		return
	}
	namespace := route.ID.Source.Namespace
	s.namespaces[namespace] += step
	if s.namespaces[namespace] == 0 {
		delete(s.namespaces, namespace)
	}
}

func (s *site) setHolder(m Match, route *Route, present bool) {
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
