package routes

import (
	"cmp"
	"strings"

	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes/expand"
)

// This file finds the route of a request on one virtual host.

// match selects the route for a request, or otherwise if the virtual host has none.
func (s *virtualHost) match(r requestView, otherwise *Route) Selection {
	if r.interpretation != "" {
		return s.matchCanonical(r.interpretation, r, otherwise)
	}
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
	if !agree || selected.climbsOnceStripped(escaped) {
		selected.Ambiguous = true
		selected.Public = false
	}
	return selected
}

func (s *Selection) climbsOnceStripped(escaped string) bool {
	return s.Route != nil && s.Route.Action.StripsPrefix() && urlpath.Climbs(urlpath.Strip(escaped, s.Prefix))
}

func (s *virtualHost) matchCanonical(path string, r requestView, otherwise *Route) Selection {
	selected := s.longestMatch(path, r)
	if len(s.expressions) > 0 {
		selected = s.matchExpressions(path, r, selected)
	}
	if r.only != "" {
		selected = s.matchLost(path, r, selected)
	}
	if closing := s.closedBy(path, r, selected); closing != nil {
		selected = Selection{Route: closing}
	}
	if selected.Route == nil && s.fallback != nil && s.mayFallBack(r) {
		selected = Selection{Route: s.fallback, Prefix: "/"}
	}
	route := cmp.Or(selected.Route, otherwise)
	selected.Route = route
	selected.Public = route != nil && !route.Broken() && route.Policy.public(path)
	selected.Guarded = s.guards > 0
	selected.conditioned = s.conditioned > 0
	selected.overlaps = s.hasOverlaps()
	return selected
}

// matchLost keeps a URL from a namespace's broader route when its stricter one has lost the path, as to a rule that
// takes only some of the requests for that.
func (s *virtualHost) matchLost(path string, r requestView, found Selection) Selection {
	for _, l := range s.lost[r.only] {
		m, next := l.match, Selection{Route: l.route, Prefix: l.match.Path, Exact: l.match.Kind == Exact, when: l.match.When}
		var takes bool
		switch m.Kind {
		case Prefix:
			takes = urlpath.Under(path, m.Path) && !found.Exact && len(m.Path) >= len(found.Prefix)
		case Exact:
			takes = path == m.Path
		case Regexp:
			takes, next.Prefix, next.Pattern = m.Patterns[0].Matches(path), "/", &m.Patterns[0]
		}
		if takes && found.Route != nil && m.When.holdFor(r) && !found.Route.keepsOut(l.route.Rule) {
			found = next
		}
	}
	return found
}

// mayFallBack is false, among one namespace's routes, for a fallback that only says that none has the path.
func (s *virtualHost) mayFallBack(r requestView) bool {
	isNotFound := !s.fallback.Action.HasBackend()
	return r.sees(s.fallback) && !s.fallbackShowsRoutes() && (r.only == "" || !isNotFound)
}

// fallbackShowsRoutes reports whether the fallback's 404 would tell anyone which paths are behind sign-in.
func (s *virtualHost) fallbackShowsRoutes() bool {
	return s.guards > 0 && !s.fallback.guards() && !s.fallback.Action.HasBackend()
}

// longestMatch finds the exact path, else the longest prefix.
func (s *virtualHost) longestMatch(path string, r requestView) Selection {
	whole := len(path) <= s.longest
	if !whole {
		path = parentPath(path[:s.longest+1])
	}
	for {
		held, _ := s.paths.Get(path)
		if whole {
			if c := held.take(true, r); c.route != nil {
				return Selection{Route: c.route, Prefix: path, Exact: true, when: c.when}
			}
		}
		if c := held.take(false, r); c.route != nil {
			return Selection{Route: c.route, Prefix: path, when: c.when}
		}
		if path == "/" {
			return Selection{}
		}
		path = parentPath(path)
		whole = false
	}
}

// connectionRoute returns the route of a virtual host on a TCP listener, or nil.
func (s *virtualHost) connectionRoute() *Route {
	held, _ := s.paths.Get("/")
	return held.prefix
}

func parentPath(path string) string {
	if slash := strings.LastIndexByte(path, '/'); slash > 0 {
		return path[:slash]
	}
	return "/"
}

// Match returns the one of the route's matches that was met, for people. A route that only closes a URL may have none.
func (s *Selection) Match(r *request.Request) (best Match, found bool) {
	for _, m := range s.Route.Won {
		isPath := m.Kind != Regexp && m.Path == s.Prefix && m.IsExact() == s.Exact && s.Pattern == nil ||
			m.Kind == Regexp && s.Pattern != nil && m.Path == s.Pattern.Text
		port, _, _ := strings.Cut(m.Listener, " ")
		isHost := m.Host == r.Hostname || strings.HasPrefix(m.Host, "*") &&
			strings.HasSuffix(r.Hostname, strings.TrimLeft(m.Host, "*."))
		isBetter := !found || m.Host == r.Hostname && best.Host != r.Hostname
		if isPath && isHost && isBetter && port == r.Listener && m.When == s.when {
			best, found = m, true
		}
	}
	return best, found
}

// Values returns what the route's texts are filled in from, given whether Authorization holds the gateway's credential.
func (s *Selection) Values(r *request.Request, hidesAuthorization bool) expand.Values {
	values := expand.Values{Request: r, HidesAuthorization: hidesAuthorization, Prefix: s.Prefix}
	if s.Pattern != nil && s.Pattern.Regexp != nil {
		values.Captures = s.Pattern.Regexp.FindStringSubmatch(urlpath.Normal(r.Path))
	}
	return values
}
