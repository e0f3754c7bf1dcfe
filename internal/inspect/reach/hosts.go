package reach

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
)

// A claim is a match with its route.
type claim struct {
	routes.Match
	route *routes.Route
	table int // the index of the route's
}

// A site is a host name on a listener, with each match of any table that may bear on its requests.
type site struct {
	listener, host string
	claims         []claim
	// pinned is set if the requests are checks that name this Service.
	pinned routes.Object
}

// claimsByHost are one listener's, by the host as it is configured.
type claimsByHost map[string][]claim

// sitesOf returns a site for each kind of host that some table can tell from the others.
func sitesOf(tables []*routes.Table) (sites []site) {
	listeners, names := claimsOf(tables)
	label := unusedLabel(names)
	for _, listener := range slices.Sorted(maps.Keys(listeners)) {
		own, port := listeners[listener], portIn(tables, listener)
		hosts := slices.Collect(maps.Keys(own))
		// A wildcard takes no name that is kept elsewhere.
		if slices.ContainsFunc(hosts, isWildcard) {
			hosts = append(hosts, names...)
		}
		for _, host := range concreteHosts(hosts, label) {
			claims := own.bearingOn(host, len(tables), port != nil)
			if len(claims) > 0 && isUsual(port) { // for a route that has moved there
				claims = append(claims, listeners[""].bearingOn(host, len(tables), false)...)
			} else if len(claims) > 0 && listener == "" {
				claims = append(claims, onUsualPorts(tables, listeners, host)...)
			}
			if len(claims) > 0 {
				sites = append(sites, site{listener: listener, host: host, claims: claims})
			}
		}
	}
	return sites
}

// claimsOf also returns every host that the tables know.
func claimsOf(tables []*routes.Table) (listeners map[string]claimsByHost, names []string) {
	listeners = map[string]claimsByHost{}
	for i, table := range tables {
		for route := range table.Routes() {
			for _, m := range slices.Concat(route.Won, route.Lost) {
				listener, _, _ := strings.Cut(m.Listener, " ") // a port's sections are told apart by the host
				if listeners[listener] == nil {
					listeners[listener] = claimsByHost{}
				}
				listeners[listener][m.Host] = append(listeners[listener][m.Host], claim{m, route, i})
				names = append(names, m.Host)
			}
		}
		for _, port := range table.Ports() {
			names = slices.AppendSeq(names, maps.Keys(port.Sections))
		}
		names = append(names, table.KeptHosts()...)
	}
	slices.Sort(names)
	return listeners, slices.Compact(names)
}

func isWildcard(host string) bool { return strings.HasPrefix(host, "*") }

// unusedLabel returns one that is in no host.
func unusedLabel(hosts []string) string {
	label := "other"
	for slices.ContainsFunc(hosts, func(host string) bool { return strings.Contains(host, label) }) {
		label += "x"
	}
	return label
}

// concreteHosts puts names in the place of wildcards.
func concreteHosts(hosts []string, label string) (names []string) {
	for _, host := range hosts {
		switch domain := strings.TrimLeft(host, "*."); {
		case !isWildcard(host):
			names = append(names, host)
		case domain == "":
			names = append(names, label+".invalid")
		default:
			names = append(names, label+"."+domain, label+"."+label+"."+domain)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// bearingOn returns the claims to a host, and to the wildcards above it. Only on a
// Gateway's port does a host with routes of its own fall back on those of a wildcard.
func (c claimsByHost) bearingOn(host string, tables int, fallsBack bool) []claim {
	claims := slices.Clone(c[host])
	hasOwn := make([]bool, tables)
	for _, own := range claims {
		hasOwn[own.table] = hasOwn[own.table] || own.Kind != routes.Challenge && !fallsBack
	}
	broader := slices.Clone(c[routes.AnyHost])
	for domain := urlpath.Parent(host); domain != ""; domain = urlpath.Parent(domain) {
		broader = append(broader, c["*."+domain]...)
		broader = append(broader, c[routes.DeepWildcard+domain]...)
	}
	isHidden := func(other claim) bool { return hasOwn[other.table] && other.Kind != routes.Challenge }
	return append(claims, slices.DeleteFunc(broader, isHidden)...)
}

func portIn(tables []*routes.Table, listener string) *routes.Port {
	for _, table := range slices.Backward(tables) {
		if port := table.Port(listener); port != nil {
			return port
		}
	}
	return nil
}

// isUsual reports whether a Gateway's port, which may be nil, is one that URLs need not name.
func isUsual(port *routes.Port) bool {
	return port != nil && port.Protocol != routes.PortTCP && (port.Number == 80 || port.Number == 443)
}

func onUsualPorts(tables []*routes.Table, listeners map[string]claimsByHost, host string) (claims []claim) {
	for listener, own := range listeners {
		if isUsual(portIn(tables, listener)) {
			claims = append(claims, own.bearingOn(host, len(tables), true)...)
		}
	}
	return claims
}

// pinnedSitesOf returns those of the checks that name a Service, for each Service that is wanted in some table.
func pinnedSitesOf(tables []*routes.Table, isWanted func(pinned []*routes.Route) bool) (sites []site) {
	services := map[routes.Object]bool{}
	for _, table := range tables {
		for service := range table.Pinnable {
			if isWanted(table.PinnedRoutes(service)) {
				services[service] = true
			}
		}
	}
	for _, service := range slices.SortedFunc(maps.Keys(services), routes.Object.Compare) {
		hosts, own := []string{routes.AnyHost}, []claim{}
		for i, table := range tables {
			own = append(own, pinnedClaims(table, service, i)...)
		}
		for _, c := range own {
			hosts = append(hosts, c.Host)
		}
		for _, host := range concreteHosts(hosts, unusedLabel(hosts)) {
			sites = append(sites, site{host: host, claims: own, pinned: service})
		}
	}
	return sites
}

// mayBePinned goes by what a Service says, if it is not known whether the
// server takes checks. An app behind a front proxy has rules and no route.
func (s Server) mayBePinned(pinned []*routes.Route) bool {
	if s.TakesChecks != nil {
		return *s.TakesChecks
	}
	usual := routes.Policy{Auth: routes.AuthRequired, Allow: routes.Allow{Anyone: true}}
	usual.Allow.MayNameFurther = pinned[0].Policy.Allow.MayNameFurther
	return len(pinned) == 1 && !reflect.DeepEqual(*pinned[0].Policy, usual)
}

// pinnedClaims has one for the Service as a whole, and then those of its routes.
func pinnedClaims(table *routes.Table, service routes.Object, index int) (claims []claim) {
	for _, route := range table.PinnedRoutes(service) {
		for _, m := range route.Matches {
			if m.Kind == routes.Prefix || m.Kind == routes.Exact {
				claims = append(claims, claim{m, route, index})
			}
		}
	}
	return claims
}
