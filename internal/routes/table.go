package routes

import "strings"

// A Table maps URLs to routes. It never changes once compiled.
type Table struct {
	// Routes are the routes that claim a URL, in order of precedence.
	Routes []*Route

	hosts  hosts
	pinned map[Object]pinned
}

// A Match is the table's answer for one URL.
type Match struct {
	Route *Route // nil if no route takes the URL
	// Prefix is the route's prefix or exact path that matched.
	Prefix string
	Exact  bool
	// Public says that the URL skips sign-in.
	Public bool
	// Ambiguous says that an app could read the path as one that belongs to
	// another route or policy. An ambiguous URL is never public.
	Ambiguous bool
	// Guarded says that something on this host needs sign-in.
	Guarded bool
}

// Match finds the route for a host name, as SplitHost gives it, and an escaped
// path. Its cost depends on the path's depth, not on the number of routes.
func (t *Table) Match(host, escaped string) Match {
	return t.hosts.find(host).match(escaped, nil)
}

// MatchService is Match for a check that is pinned to one Service, whose policy
// holds whatever the URL. Only if the Service's own routes differ in policy
// does the URL choose among them. A missing Service gives a broken route.
func (t *Table) MatchService(service Object, host, escaped string) Match {
	p, found := t.pinned[service]
	if !found {
		p.whole = &Route{Spec: Spec{
			Source: Source{Kind: "Service", Object: service},
			Fault:  "the check is pinned to this Service, which does not exist or is not enabled",
		}}
	}
	m := p.parts.find(host).match(escaped, p.whole)
	m.Guarded = true
	return m
}

// Serves reports whether some route names the host.
func (t *Table) Serves(host string) bool { return t.hosts.find(host) != noSite }

type pinned struct {
	whole *Route
	parts hosts
}

// hosts keeps wildcards under their parent's name, so that a look-up need not
// build a key.
type hosts struct{ full, wildcard map[string]*site }

// noSite stands for a host that no route names.
var noSite = &site{}

func (h *hosts) find(host string) *site {
	if s := h.full[host]; s != nil {
		return s
	}
	if s := h.wildcard[Parent(host)]; s != nil {
		return s
	}
	return noSite
}

// site returns the site of a configured host, adding it if it is new.
func (h *hosts) site(host string) *site {
	if h.full == nil {
		h.full, h.wildcard = map[string]*site{}, map[string]*site{}
	}
	sites := h.full
	if parent, found := strings.CutPrefix(host, "*."); found {
		sites, host = h.wildcard, parent
	}
	if sites[host] == nil {
		sites[host] = &site{}
	}
	return sites[host]
}

// A site is the routes of one host.
type site struct {
	paths   map[claim]*Route
	longest int // bytes in the longest path
	guarded bool
}

type claim struct {
	path  string
	exact bool
}

func (s *site) add(c claim, route *Route) {
	if s.paths == nil {
		s.paths = map[claim]*Route{}
	}
	s.paths[c] = route
	s.longest = max(s.longest, len(c.path))
	s.guarded = s.guarded || route.Broken() || !route.Policy.open()
}

func (s *site) match(escaped string, otherwise *Route) Match {
	find := func(path string) Match {
		route, c := s.find(path)
		if route == nil {
			route = otherwise
		}
		return Match{Route: route, Prefix: c.path, Exact: c.exact, Guarded: s.guarded,
			Public: route != nil && !route.Broken() && route.Policy.public(path)}
	}
	m := find(Canonical(escaped))
	if plain(escaped) {
		return m
	}
	type landing struct {
		route  *Route
		public bool
	}
	agree := Agree(escaped, func(path string) landing {
		other := find(path)
		return landing{other.Route, other.Public}
	})
	if !agree || m.Route != nil && m.Route.StripPrefix && climbs(Strip(escaped, m.Prefix)) {
		m.Ambiguous, m.Public = true, false
	}
	return m
}

func (s *site) find(path string) (*Route, claim) {
	if len(path) <= s.longest {
		if route := s.paths[claim{path, true}]; route != nil {
			return route, claim{path, true}
		}
	}
	return s.findPrefix(path)
}

func (s *site) findPrefix(path string) (*Route, claim) {
	if len(path) > s.longest {
		path = parentPath(path[:s.longest+1])
	}
	for {
		if route := s.paths[claim{path, false}]; route != nil {
			return route, claim{path, false}
		}
		if path == "/" {
			return nil, claim{}
		}
		path = parentPath(path)
	}
}

func parentPath(path string) string {
	if slash := strings.LastIndexByte(path, '/'); slash > 0 {
		return path[:slash]
	}
	return "/"
}
