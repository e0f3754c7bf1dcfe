package routes

import (
	"cmp"
	"reflect"
	"strings"

	"github.com/gateway/gateway/internal/urlpath"
)

// This file finds the route of a request on one site.

// match selects the route for a request, or otherwise if the site has none.
func (s *site) match(r reading, otherwise *Route) Selection {
	selected := s.matchPath(r, otherwise)
	if s.conditioned == 0 {
		return selected
	}
	other := s.matchPath(reading{r.Request, true}, otherwise)
	if other.Ambiguous || other.Route != selected.Route && !haveOnePolicy(other.Route, selected.Route) {
		selected.Ambiguous = true
		selected.Public = false
	}
	return selected
}

func haveOnePolicy(a, b *Route) bool {
	if a == nil || b == nil {
		return !cmp.Or(a, b).Restricts()
	}
	return reflect.DeepEqual(a.Policy, b.Policy)
}

func (s *site) matchPath(r reading, otherwise *Route) Selection {
	escaped := r.Path
	selected := s.matchCanonical(urlpath.Canonical(escaped), r, otherwise)
	if urlpath.IsPlain(escaped) {
		return selected
	}
	type landing struct {
		route  *Route
		public bool
	}
	agree := urlpath.Agree(escaped, func(path string) landing {
		other := s.matchCanonical(path, r, otherwise)
		return landing{other.Route, other.Public}
	})
	strips := selected.Route != nil && selected.Route.Action.StripPrefix
	if !agree || strips && urlpath.Climbs(urlpath.Strip(escaped, selected.Prefix)) {
		selected.Ambiguous = true
		selected.Public = false
	}
	return selected
}

func (s *site) matchCanonical(path string, r reading, otherwise *Route) Selection {
	selected := s.longestMatch(path, r)
	if len(s.expressions) > 0 {
		selected = s.matchExpressions(path, r, selected)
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
func (s *site) longestMatch(path string, r reading) Selection {
	whole := len(path) <= s.longest
	if !whole {
		path = parentPath(path[:s.longest+1])
	}
	for {
		held, _ := s.paths.Get(path)
		if whole {
			if route := held.take(true, r); route != nil {
				return Selection{Route: route, Prefix: path, Exact: true}
			}
		}
		if route := held.take(false, r); route != nil {
			return Selection{Route: route, Prefix: path}
		}
		if path == "/" {
			return Selection{}
		}
		path = parentPath(path)
		whole = false
	}
}

// connectionRoute returns the route of a site on a TCP listener, or nil.
func (s *site) connectionRoute() *Route {
	held, _ := s.paths.Get("/")
	return held.prefix
}

func parentPath(path string) string {
	if slash := strings.LastIndexByte(path, '/'); slash > 0 {
		return path[:slash]
	}
	return "/"
}
