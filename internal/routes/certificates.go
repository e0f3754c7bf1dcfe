package routes

import (
	"crypto/tls"
	"iter"
	"maps"

	"github.com/gateway/gateway/internal/urlpath"
)

// addCertificates offers a source's certificates on the hosts that it has won
// a place on, unless an older source has given one.
func (c *compiler) addCertificates(parts []*Route) {
	for _, route := range parts {
		for i := range route.Certificates {
			certificate := &route.Certificates[i]
			offer := func(host string) {
				if c.table.certificates[host] == nil && c.table.limits.mayClaim(route.Source.Namespace, host) {
					c.table.certificates[host] = certificate
				}
			}
			for _, host := range certificate.Hosts {
				for _, won := range route.Won {
					if won.Host == host || won.Host == urlpath.WildcardOf(host) || won.Host == AnyHost {
						offer(host)
					} else if host == urlpath.WildcardOf(won.Host) {
						offer(won.Host)
					}
				}
			}
		}
	}
}

// Certificates yields the certificates in use, by host.
func (t *Table) Certificates() iter.Seq2[string, *Certificate] { return maps.All(t.certificates) }

// Certificate returns the certificate for a TLS server name, or nil.
func (t *Table) Certificate(serverName string) *tls.Certificate {
	if c := t.certificates[serverName]; c != nil {
		return c.Pair
	}
	if c := t.certificates[urlpath.WildcardOf(serverName)]; c != nil && t.limits.mayClaim(c.Secret.Namespace, serverName) {
		return c.Pair
	}
	return nil
}
