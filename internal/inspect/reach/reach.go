// Package reach works out who can reach what in a route table, and how that differs between two. It is pure.
//
// It divides all requests into kinds that no table can tell apart, and puts one
// request of each kind to the table itself. So it has no rules of its own on matching.
package reach

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
)

// Server is what matters of the server's settings, beside its table.
type Server struct {
	Scheme string // of --url
	// Proxies says that it carries traffic, and TakesChecks that it answers forward-auth. Nil is for not known.
	Proxies     bool
	TakesChecks *bool
	// Unrouted, if set, holds for a check whose URL has no route.
	Unrouted *routes.Route
	// Issuers are the providers' URLs. A provider's own route may be exempt from floors.
	Issuers []string
}

// An Outcome is what a table makes of one kind of request.
type Outcome struct {
	Request *request.Request // one of the kind
	routes.Selection
	// Pinned is set if the request is a check that names this Service.
	Pinned routes.Object
	// MayBeProviders says that the floors on people may not hold, as this may be where people sign in.
	MayBeProviders bool

	port *routes.Port // nil on a listener of the flags
}

// List returns an Outcome for each address in a table, by address.
// It also names the hosts that were too intricate to list in full.
func List(table *routes.Table, server Server) (outcomes []Outcome, incomplete []string) {
	s := &sampler{tables: []*routes.Table{table}, scheme: server.Scheme, searches: map[string]searched{}}
	type row struct {
		address string
		route   routes.RuleID
	}
	seen := map[row]bool{}
	hasNoRoute := func(pinned []*routes.Route) bool { return len(pinned) == 1 && server.mayBePinned(pinned) }
	for _, at := range slices.Concat(sitesOf(s.tables), pinnedSitesOf(s.tables, hasNoRoute)) {
		isComplete := s.each(at, func(r *request.Request) {
			o := server.outcome(table, r, at.pinned)
			if o.Route == nil || o.Ambiguous {
				return
			}
			if key := (row{o.Address(), o.Route.ID}); !seen[key] {
				seen[key] = true
				outcomes = append(outcomes, o)
			}
		})
		if !isComplete {
			incomplete = append(incomplete, at.host)
		}
	}
	return outcomes, incomplete
}

// MayBeProviders is that of the request's Outcome.
func (s Server) MayBeProviders(table *routes.Table, r *request.Request) bool {
	return s.outcome(table, r, routes.Object{}).MayBeProviders
}

func (s Server) outcome(table *routes.Table, r *request.Request, pinned routes.Object) Outcome {
	o := Outcome{Request: r, Pinned: pinned, port: table.Port(r.Listener)}
	switch {
	case pinned != routes.Object{}:
		o.Selection = table.MatchService(pinned, r)
	case !r.IsConnection():
		o.Selection = table.Match(r)
	default:
		if route := table.MatchTCP(r.Listener, r.Hostname); route != nil {
			o.Selection = table.Select(route, r)
		}
	}
	// A table keeps requests and connections in the same way, and a listener may have either kind in the other table.
	if o.Route != nil && len(o.Route.Matches) > 0 && (o.Route.Matches[0].Kind == routes.Connection) != r.IsConnection() {
		o.Selection = routes.Selection{}
	}
	isServed := func(issuer string) bool { return auth.ServesIssuer(table, r, o.Route, issuer) }
	o.MayBeProviders = len(o.Stacked) > 0 && o.Public && slices.ContainsFunc(s.Issuers, isServed)
	return o
}

// Layers returns the selection of each policy that the request must pass, the route's own first.
func (o *Outcome) Layers() []routes.Selection {
	return append([]routes.Selection{o.Selection}, o.Stacked...)
}

// IsClosed reports whether no one can pass.
func (o *Outcome) IsClosed() bool {
	carriesTunnel := o.Route != nil && o.Route.Policy.IsTunnel && o.Pinned == routes.Object{}
	isClosed := func(s routes.Selection) bool {
		return s.Route == nil || s.Route.Broken() || s.Ambiguous || s.Route.Policy.IsTunnel && !carriesTunnel
	}
	return isClosed(o.Selection) || slices.ContainsFunc(o.Stacked, isClosed)
}

// Address names the requests of the outcome's kind for people.
func (o *Outcome) Address() string { return addressOf(o, o) }

// addressOf is the narrower of what two tables have matched.
func addressOf(first, second *Outcome) string {
	var best *routes.Match
	for _, o := range []*Outcome{first, second} {
		if m, found := o.match(); found {
			best = narrower(best, m)
		}
	}
	best = cmp.Or(best, &routes.Match{Listener: first.Request.Listener, Host: first.Request.Hostname, Path: "/"})
	path := urlpath.Canonical(first.Request.Path)
	for _, layer := range slices.Concat(first.Layers(), second.Layers()) {
		if layer.Route == nil || layer.Route.Policy.Auth == routes.AuthNone {
			continue
		}
		for _, public := range layer.Route.Policy.PublicPaths {
			if urlpath.Under(path, public) && !best.IsExact() && (best.Kind != routes.Prefix || len(public) > len(best.Path)) {
				best.Kind, best.Path = routes.Prefix, public
			}
		}
	}
	text := best.Describe()
	if first.Pinned != (routes.Object{}) {
		return text + " behind a front proxy that names " + first.Pinned.String()
	}
	return text
}

func (o *Outcome) match() (routes.Match, bool) {
	switch {
	case o.Route == nil:
		return routes.Match{}, false
	case o.Pinned != routes.Object{}:
		return routes.Match{Path: cmp.Or(o.Prefix, "/")}, true
	}
	if m, found := o.Match(o.Request); found {
		return m, true
	}
	// It takes connections, or closes some paths.
	for _, m := range o.Route.Won {
		if strings.HasSuffix(o.Request.Hostname, strings.TrimLeft(m.Host, "*.")) &&
			strings.HasPrefix(m.Listener, o.Request.Listener) && (m.Kind == routes.Connection || m.Kind == routes.Unreadable) {
			return m, true
		}
	}
	return routes.Match{}, false
}

// narrower takes, part by part, what says more.
func narrower(known *routes.Match, m routes.Match) *routes.Match {
	if known == nil {
		return &m
	}
	rank := func(m *routes.Match) int {
		switch m.Kind {
		case routes.Exact, routes.Challenge:
			return request.MaxTargetBytes + 1
		case routes.Regexp, routes.Unreadable:
			return len(m.Patterns[0].Head)
		case routes.Fallback:
			return 0
		}
		return len(m.Path)
	}
	if rank(&m) > rank(known) {
		known.Kind, known.Path, known.Patterns = m.Kind, m.Path, m.Patterns
	}
	if isWildcard(known.Host) && (!isWildcard(m.Host) || len(m.Host) > len(known.Host)) {
		known.Host = m.Host
	}
	known.When = cmp.Or(known.When, m.When)
	return known
}
