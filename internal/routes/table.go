package routes

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/urlpath"
)

// ChallengePrefix is where ACME looks for the answer to an HTTP-01 challenge.
const ChallengePrefix = "/.well-known/acme-challenge/"

// A Table maps URLs to routes. It never changes once compiled.
type Table struct {
	// Routes are the routes that claim a URL, in order of precedence.
	Routes []*Route

	// Partial says that some cluster has not been read yet, so a URL with no
	// route may turn out to have one.
	Partial bool

	listeners map[string]*hosts
	// challenges are apart, or a solver would hide a wildcard's routes from its host.
	challenges   hosts
	pinned       map[Object]pinned
	certificates map[string]*Certificate
	limits       Limits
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
	// Partial is the table's.
	Partial bool
}

// Match finds the route for a host name, as SplitHost gives it, and an escaped
// path. Its cost depends on the path's depth, not on the number of routes.
func (t *Table) Match(listener, host, escaped string) Match {
	if listener == "" && strings.HasPrefix(escaped, ChallengePrefix) {
		if route := t.challenges.find(host).paths[claim{escaped, true}]; route != nil && !route.Broken() {
			return Match{Route: route, Prefix: escaped, Exact: true, Public: true}
		}
	}
	m := t.listeners[listener].find(host).match(escaped, nil)
	m.Partial = t.Partial
	return m
}

// Successor returns the route of this table that stands for one of another table, or nil.
func (t *Table) Successor(former *Route) *Route {
	i, found := slices.BinarySearchFunc(t.Routes, former.Spec, func(route *Route, wanted *Spec) int {
		return Precedence(route.Spec, wanted)
	})
	if !found {
		return nil
	}
	return t.Routes[i]
}

// Rematch is Match for a request that is under way on a route of another table.
// That route's present rule holds wherever the route now is. Only if it is gone
// may a route of its object with the same policy stand in, as when an Ingress changes backend.
func (t *Table) Rematch(former *Route, listener, host, escaped string) Match {
	m, own := t.Match(listener, host, escaped), t.Successor(former)
	switch {
	case m.Route == nil || m.Route.Source != former.Source:
	case own != nil && m.Route.Name == own.Name, own == nil && reflect.DeepEqual(m.Route.Policy, former.Policy):
		return m
	}
	if own == nil {
		return Match{}
	}
	public := func(path string) bool { return !own.Broken() && own.Policy.public(path) }
	return Match{Route: own, Guarded: true, Public: public(urlpath.Canonical(escaped)) && urlpath.Agree(escaped, public)}
}

// MatchTCP finds the route of a TCP listener for a TLS server name, which is
// empty unless the listener RoutesByName.
func (t *Table) MatchTCP(listener, serverName string) *Route {
	return t.listeners[listener].find(serverName).paths[claim{"/", false}]
}

// RoutesByName reports whether a TCP listener picks its route by TLS server name.
func (t *Table) RoutesByName(listener string) bool { return t.listeners[listener].named() }

// MatchService is Match for a check that is pinned to one Service, whose policy
// holds whatever the URL. Only if the Service's own routes differ in policy
// does the URL choose among them. A missing Service gives a broken route.
func (t *Table) MatchService(service Object, host, escaped string) Match {
	p, found := t.pinned[service]
	if !found {
		p.whole = &Route{Spec: &Spec{
			Source: Source{Kind: KindService, Object: service},
			Fault:  "the check is pinned to this Service, which does not exist or is not enabled",
		}}
	}
	m := p.parts.find(host).match(escaped, p.whole)
	m.Guarded = true
	return m
}

// Serves reports whether some HTTP route names the host. AnyHost names none.
func (t *Table) Serves(host string) bool {
	for _, h := range t.listeners {
		if s := h.find(host); !h.tcp && s != noSite && s != h.any {
			return true
		}
	}
	return false
}

type pinned struct {
	whole *Route
	parts *hosts // nil if the URL does not matter
}

// hosts keeps wildcards under their parent's name, so that a look-up need not
// build a key.
type hosts struct {
	full, wildcard map[string]*site
	any            *site
	tcp            bool
}

func (h *hosts) named() bool { return h != nil && len(h.full)+len(h.wildcard) > 0 }

// noSite stands for a host that no route names.
var noSite = &site{}

func (h *hosts) find(host string) *site {
	if h == nil {
		return noSite
	}
	if s := h.full[host]; s != nil {
		return s
	}
	if s := h.wildcard[urlpath.Parent(host)]; s != nil {
		return s
	}
	return cmp.Or(h.any, noSite)
}

// site returns the site of a configured host, adding it if it is new.
func (h *hosts) site(host string) *site {
	if host == AnyHost {
		h.any = cmp.Or(h.any, &site{})
		return h.any
	}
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
	paths     map[claim]*Route
	patterned []*Route // those with patterns
	longest   int      // bytes in the longest path
	guarded   bool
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
	s.guarded = s.guarded || !route.FaultIsPublic && (route.Broken() || !route.Policy.Open())
}

func (s *site) match(escaped string, otherwise *Route) Match {
	find := func(path string) Match {
		route, c := s.find(path)
		if closing := s.closedBy(path, route, c); closing != nil {
			route, c = closing, claim{}
		}
		if route == nil {
			route = otherwise
		}
		return Match{Route: route, Prefix: c.path, Exact: c.exact, Guarded: s.guarded,
			Public: route != nil && !route.Broken() && route.Policy.public(path)}
	}
	m := find(urlpath.Canonical(escaped))
	if urlpath.IsPlain(escaped) {
		return m
	}
	type landing struct {
		route  *Route
		public bool
	}
	agree := urlpath.Agree(escaped, func(path string) landing {
		other := find(path)
		return landing{other.Route, other.Public}
	})
	if !agree || m.Route != nil && m.Route.StripPrefix && urlpath.Climbs(urlpath.Strip(escaped, m.Prefix)) {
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
