package ingress

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
)

const (
	// entryCost is that of an entry of spec.tls, whose Secret must be watched.
	entryCost = 2 << 10
	// certifiedCost is that of one name of a certificate.
	certifiedCost = 128
)

// tlsEntries is what spec.tls comes to.
type tlsEntries struct {
	// listed are the hosts that it names. An entry with none is for routes.AnyHost.
	listed       map[string]bool
	certificates []routes.Certificate
	byName       map[string]int // the first of the certificates that has each
}

func (t *translation) readTLS() {
	if len(t.ingress.Spec.TLS) == 0 {
		return
	}
	t.tls = tlsEntries{listed: map[string]bool{}, byName: map[string]int{}}
	isWhole := map[string]bool{} // the Secrets that have been read for all their names
	for i, entry := range t.ingress.Spec.TLS {
		if !t.reader.Budget().Spend(entryCost + len(entry.Hosts)*certifiedCost) {
			return
		}
		t.tls.list(entry.Hosts)
		if t.opts.NginxDialect {
			entry.Hosts = nil // it serves every name that it is good for
		}
		if entry.SecretName == "" || len(entry.Hosts) == 0 && isWhole[entry.SecretName] {
			continue
		}
		isWhole[entry.SecretName] = isWhole[entry.SecretName] || len(entry.Hosts) == 0
		field := fmt.Sprintf("spec.tls[%d].secretName", i)
		secret := routes.Object{Namespace: t.ingress.Namespace, Name: entry.SecretName}
		for _, certificate := range t.reader.ReadCertificate(field, secret, entry.Hosts, t.others, t.opts) {
			t.reader.Budget().Spend(len(certificate.Hosts) * certifiedCost)
			t.tls.add(certificate)
		}
	}
}

func (e *tlsEntries) list(hosts []string) {
	if len(hosts) == 0 {
		e.listed[routes.AnyHost] = true
	}
	for _, host := range hosts {
		e.listed[host] = true
	}
}

func (e *tlsEntries) add(certificate routes.Certificate) {
	for _, name := range certificate.Hosts {
		if _, isTaken := e.byName[name]; !isTaken {
			e.byName[name] = len(e.certificates)
		}
	}
	e.certificates = append(e.certificates, certificate)
}

// certificatesFor returns those for the hosts of one rule, which then need not be compared with all the others.
func (e *tlsEntries) certificatesFor(hosts []string) (certificates []routes.Certificate) {
	isBroad := func(host string) bool { return strings.HasPrefix(host, "*") }
	if len(e.certificates) == 0 || slices.ContainsFunc(hosts, isBroad) {
		return e.certificates
	}
	var names []string
	for _, host := range hosts {
		for _, name := range []string{host, urlpath.WildcardOf(host)} {
			if _, found := e.byName[name]; found && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return e.byName[a] - e.byName[b] }) // the first entry wins
	for _, name := range names {
		certificate := e.certificates[e.byName[name]]
		certificate.Hosts = []string{name}
		certificates = append(certificates, certificate)
	}
	return certificates
}

// names reports whether an entry is for a host, whatever has come of its Secret.
func (e *tlsEntries) names(host string) bool {
	return e.listed[routes.AnyHost] || e.listed[host] || e.listed[urlpath.WildcardOf(host)]
}
