package routes

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"github.com/gateway/gateway/internal/urlpath"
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
	certificates int // how many ask for a client certificate
	// namespaces counts the matches of each, on a wildcard or AnyHost. Elsewhere it is nil.
	namespaces map[string]int
}

// holders are the routes that have one path. Either may be nil.
type holders struct{ prefix, exact *Route }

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
		s.addExpression(expression{route, &m.Patterns[0]})
	case Fallback:
		s.fallback = route
	default:
		s.setHolder(m, route)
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
		s.setHolder(m, nil)
	}
}

func (s *site) count(m Match, route *Route, step int) {
	if m.Kind == Unreadable || route.guards() {
		s.guards += step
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

func (s *site) setHolder(m Match, route *Route) {
	held, _ := s.paths.Get(m.Path)
	if m.IsExact() {
		held.exact = route
	} else {
		held.prefix = route
	}
	if held == (holders{}) {
		s.paths.Delete(m.Path)
		return
	}
	s.paths.Set(m.Path, held)
	s.longest = max(s.longest, len(m.Path))
}

// match selects the route for an escaped path, or otherwise if the site has none.
func (s *site) match(escaped string, otherwise *Route) Selection {
	selected := s.matchCanonical(urlpath.Canonical(escaped), otherwise)
	if urlpath.IsPlain(escaped) {
		return selected
	}
	type landing struct {
		route  *Route
		public bool
	}
	agree := urlpath.Agree(escaped, func(path string) landing {
		other := s.matchCanonical(path, otherwise)
		return landing{other.Route, other.Public}
	})
	strips := selected.Route != nil && selected.Route.Action.StripPrefix
	if !agree || strips && urlpath.Climbs(urlpath.Strip(escaped, selected.Prefix)) {
		selected.Ambiguous = true
		selected.Public = false
	}
	return selected
}

func (s *site) matchCanonical(path string, otherwise *Route) Selection {
	selected := s.longestMatch(path)
	if len(s.expressions) > 0 {
		selected = s.matchExpressions(path, selected)
	}
	if closing := s.closedBy(path, selected); closing != nil {
		selected = Selection{Route: closing}
	}
	if selected.Route == nil && s.fallback != nil && !s.fallbackShowsRoutes() {
		selected = Selection{Route: s.fallback, Prefix: "/"}
	}
	route := cmp.Or(selected.Route, otherwise)
	selected.Route = route
	selected.Public = route != nil && !route.Broken() && route.Policy.public(path)
	selected.Guarded = s.guards > 0
	return selected
}

// fallbackShowsRoutes reports whether the fallback's 404 would tell anyone which paths are behind sign-in.
func (s *site) fallbackShowsRoutes() bool {
	return s.guards > 0 && !s.fallback.guards() && s.fallback.Action.Backend.Service == Object{}
}

// longestMatch finds the exact path, else the longest prefix.
func (s *site) longestMatch(path string) Selection {
	whole := len(path) <= s.longest
	if !whole {
		path = parentPath(path[:s.longest+1])
	}
	for {
		held, _ := s.paths.Get(path)
		switch {
		case whole && held.exact != nil:
			return Selection{Route: held.exact, Prefix: path, Exact: true}
		case held.prefix != nil:
			return Selection{Route: held.prefix, Prefix: path}
		case path == "/":
			return Selection{}
		}
		path = parentPath(path)
		whole = false
	}
}

func parentPath(path string) string {
	if slash := strings.LastIndexByte(path, '/'); slash > 0 {
		return path[:slash]
	}
	return "/"
}
