package routes

import (
	"crypto/tls"
	"iter"
	"strings"

	"github.com/gateway/gateway/internal/urlpath"
)

// An offer is a route's certificate for one host. Of several, the oldest route's is served.
type offer struct {
	host  string
	route *Route
	index int // in the route's certificates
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
	return a.index < b.index
}

// offersOf returns a route's certificates for the hosts on which it has won a place.
func (t *Table) offersOf(route *Route) []offer {
	var offers []offer
	for i, certificate := range route.Certificates {
		for _, certified := range certificate.Hosts {
			for _, won := range route.Won {
				host := narrowerHost(certified, won.Host)
				if host != "" && t.limits.MayUse(route.ID.Source.Namespace, host) {
					offers = append(offers, offer{host, route, i})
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

// Certificate returns the certificate for a TLS server name, or nil.
func (t *Table) Certificate(serverName string) *tls.Certificate {
	if c := t.offered(serverName); c != nil {
		return c.Pair
	}
	if c := t.offered(urlpath.WildcardOf(serverName)); c != nil && t.limits.MayUse(c.Secret.Namespace, serverName) {
		return c.Pair
	}
	return nil
}

func (t *Table) offered(host string) (first *Certificate) {
	t.offers.Ascend(offer{host: host}, func(o offer) bool {
		if o.host == host {
			first = o.certificate()
		}
		return false
	})
	return first
}
