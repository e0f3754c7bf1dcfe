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
	generation uint64
	paths      btree.Map[string, holders]
	closures   []closure // by precedence
	// longest is at least the length of each path, and bounds the work of a look-up.
	longest int
	guards  int // how many of its matches need sign-in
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
	next.namespaces = maps.Clone(s.namespaces)
	return &next
}

func (s *site) isEmpty() bool { return s.paths.Len() == 0 && len(s.closures) == 0 }

func (s *site) add(m Match, route *Route) {
	s.count(m, route, 1)
	if m.Kind != Unreadable {
		s.setHolder(m, route)
		return
	}
	at, _ := slices.BinarySearchFunc(s.closures, route, closure.precedence)
	s.closures = slices.Insert(s.closures, at, closure{route, m.Patterns})
}

func (s *site) remove(m Match, route *Route) {
	s.count(m, route, -1)
	if m.Kind != Unreadable {
		s.setHolder(m, nil)
		return
	}
	s.closures = slices.DeleteFunc(s.closures, func(c closure) bool { return c.route == route })
}

func (s *site) count(m Match, route *Route, step int) {
	if m.Kind == Unreadable || route.guards() {
		s.guards += step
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
	if closing := s.closedBy(path, selected); closing != nil {
		selected = Selection{Route: closing}
	}
	route := cmp.Or(selected.Route, otherwise)
	selected.Route = route
	selected.Public = route != nil && !route.Broken() && route.Policy.public(path)
	selected.Guarded = s.guards > 0
	return selected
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
