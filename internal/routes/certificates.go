package routes

import (
	"crypto/tls"
	"iter"
	"strings"

	"github.com/gateway/gateway/internal/request/urlpath"
)

// An offer is a route's certificate for one host. Of several, the oldest route's is served.
type offer struct {
	host  string
	route *Route
	index int    // in the route's certificates
	by    *Match // through which the route is on the host
}

func (o offer) certificate() *Certificate { return &o.route.Certificates[o.index] }

// offerBefore puts an offer with no route before all of its host.
func offerBefore(a, b offer) bool {
	switch {
	case a.host != b.host:
		return a.host < b.host
	case a.route == nil || b.route == nil:
		return b.route != nil
	case a.route != b.route:
		return a.route.ID.Precedence(&b.route.ID) < 0
	}
	return a.index < b.index || a.index == b.index && a.by.Host < b.by.Host
}

// offersOf returns a route's certificates for the hosts on which it has won a match.
func (t *Table) offersOf(route *Route) []offer {
	var offers []offer
	for j := range route.Won {
		if j+1 < len(route.Won) && route.Won[j+1].Host == route.Won[j].Host {
			continue // one match stands for its host
		}
		for i, certificate := range route.Certificates {
			for _, certified := range certificate.Hosts {
				host := narrowerHost(certified, route.Won[j].Host)
				if host != "" && t.limits.MayUse(route.ID.Source.Namespace, host) {
					offers = append(offers, offer{host, route, i, &route.Won[j]})
				}
			}
		}
	}
	return offers
}

// narrowerHost returns whichever of two hosts the other covers, or "".
func narrowerHost(certified, routed string) string {
	switch {
	case routed == certified || routed == urlpath.WildcardOf(certified) || routed == AnyHost:
		return certified
	case strings.HasPrefix(routed, DeepWildcard) && strings.HasSuffix(urlpath.Parent(certified), routed[len("*.*"):]):
		return certified
	case certified == urlpath.WildcardOf(routed):
		return routed
	}
	return ""
}

// Certificates yields the certificates in use, by host.
func (t *Table) Certificates() iter.Seq2[string, *Certificate] {
	return func(yield func(string, *Certificate) bool) {
		var last string
		for o := range t.offers.Scan {
			if o.host != last && !yield(o.host, o.certificate()) {
				return
			}
			last = o.host
		}
	}
}

// Certificate returns the certificate for a TLS server name, or nil. It is the host's own if it
// comes with a route that serves the name. Any other is lent, by a broader route that anyone may have made.
func (t *Table) Certificate(serverName string) (pair *tls.Certificate, isOwn bool) {
	for _, host := range [...]string{serverName, urlpath.WildcardOf(serverName)} {
		t.offers.Ascend(offer{host: host}, func(o offer) bool {
			if o.host != host {
				return false
			}
			if host != serverName && !t.limits.MayUse(o.certificate().Secret.Namespace, serverName) {
				return true
			}
			if isOwn = t.isServedBy(serverName, o); isOwn || pair == nil {
				pair = o.certificate().Pair
			}
			return !isOwn
		})
		if isOwn {
			break
		}
	}
	return pair, isOwn
}

// isServedBy reports whether the namespace that offers a certificate has a route on the virtual host
// that takes the host.
func (t *Table) isServedBy(host string, o offer) bool {
	s := t.virtualHostOf(o.by.Listener, host)
	if o.by.Kind == Challenge || o.by.Host == AnyHost && t.Serves(host) {
		return false
	}
	return s.namespaces.has(o.route.ID.Source.Namespace)
}
