package routes

import (
	"crypto/tls"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gateway/gateway/internal/request"
)

// A Port is a socket that an object asks for, where the other listeners come from flags.
type Port struct {
	Name     string // of the listener, as requests carry it
	Number   int32  // that clients dial
	Protocol PortProtocol
	Address  string // to listen on; empty while it has none
	// Sections divide it by host. A host's routes are those of the most specific section alone.
	Sections map[string]*Section // by a full name, "*." for any labels, or AnyHost
	// Clients, if set, is what a client must show in each HTTPS handshake.
	Clients *ClientCertificate
}

// A PortProtocol is what all the sections of a port begin with.
type PortProtocol string

// The protocols of a port.
const (
	PortHTTP PortProtocol = "http"
	PortTLS  PortProtocol = "https"
	PortTCP  PortProtocol = "tcp"
)

// A Section is the part of a port that one host name has.
type Section struct {
	Listener string // that its routes' matches name
	// Connections says that its routes take whole connections, and not requests.
	Connections  bool
	Certificates []*tls.Certificate // for HTTPS; with none, the handshake fails
}

// SectionListener names the listener of a port's section.
func SectionListener(port, host string) string {
	if host == AnyHost {
		return port
	}
	return port + " for " + host
}

// Section returns the one that has a host, or nil. The port may be nil.
func (p *Port) Section(host string) *Section {
	if p == nil {
		return nil
	}
	if section := p.Sections[host]; section != nil {
		return section
	}
	var buffer [256]byte
	for _, domain, more := strings.Cut(host, "."); more; _, domain, more = strings.Cut(domain, ".") {
		if section := p.Sections[string(append(append(buffer[:0], "*."...), domain...))]; section != nil {
			return section
		}
	}
	return p.Sections[AnyHost]
}

// TakesConnections reports whether any section does.
func (p *Port) TakesConnections() bool {
	for _, section := range p.Sections {
		if section.Connections {
			return true
		}
	}
	return false
}

// Port returns the port with a listener's name, or of one of its sections, or nil.
func (t *Table) Port(listener string) *Port {
	if listener == "" {
		return nil
	}
	name, _, _ := strings.Cut(listener, " ")
	return t.ports[name]
}

// Ports lists the ports by name.
func (t *Table) Ports() []*Port {
	return slices.SortedFunc(maps.Values(t.ports), func(a, b *Port) int { return strings.Compare(a.Name, b.Name) })
}

// Misdirected reports whether a request's host belongs to another section than its connection does, or has
// its TLS passed through. A browser uses one connection for all hosts that the certificate covers.
func (t *Table) Misdirected(listener, serverName, host string) bool {
	if listener == "" {
		// A client that gives no server name would do no better with another connection.
		return serverName != "" && t.RoutesByName(Passthrough) && t.MatchTCP(Passthrough, host) != nil
	}
	port := t.Port(listener)
	section := port.Section(host)
	return section != nil && section != port.Section(serverName)
}

// PortOf returns the port at which a host is served with a protocol, or nil if a listener of the flags has it, or
// none does. Of several, it takes that of the oldest object, and then the usual number, so no newcomer moves a host.
func (t *Table) PortOf(host string, protocol PortProtocol, usual string) *Port {
	var found *Port
	var oldest *Source
	for _, port := range t.Ports() {
		section := port.Section(host)
		if port.Protocol != protocol || section == nil || section.Connections {
			continue
		}
		for route := range t.namedHost(section.Listener, host).routes {
			order := -1
			if oldest != nil {
				order = route.ID.Source.Precedence(oldest)
			}
			if order < 0 || order == 0 && strconv.Itoa(int(port.Number)) == usual {
				found, oldest = port, &route.ID.Source
			}
		}
	}
	if found == nil {
		return nil
	}
	for listener, h := range t.listeners {
		if !h.tcp && t.Port(listener) == nil && t.namedHost(listener, host) != noVirtualHost {
			return nil
		}
	}
	return found
}

// namedHost returns a listener's virtual host for a host, but never the one for any host.
func (t *Table) namedHost(listener, host string) *virtualHost {
	h := t.listeners[listener]
	if s := t.virtualHostOf(listener, host); h != nil && s != h.any &&
		(s != keptHost || h.find(host, &t.limits) != h.any) {
		return s
	}
	return noVirtualHost
}

// replacePorts leaves the map as it is, since published tables share it.
func (t *Table) replacePorts(former, next []*Port) {
	if len(former)+len(next) == 0 {
		return
	}
	t.ports = maps.Clone(t.ports)
	for _, port := range former {
		delete(t.ports, port.Name)
	}
	for _, port := range next {
		t.ports[port.Name] = port
	}
}

// A ClientCertificate says what a client must show in the TLS handshake.
type ClientCertificate struct {
	CA, CRL   string // PEM
	Optional  bool
	AnyIssuer bool
	// MaxIntermediates bounds the certificates between the client's and the CA.
	MaxIntermediates int
	Subject          *regexp.Regexp // nil for any
	ErrorPage        string         // a URL that takes the place of the refusal
	// AlwaysAsked says that the listener asks for one whatever the TLS server name.
	AlwaysAsked bool
}

// ListenerFor returns a Gateway's port, if the request names that Gateway, or has a route only there.
func (t *Table) ListenerFor(r request.Request) string {
	named := r.Listener
	if named == "" && t.Match(&r).Route != nil {
		return ""
	}
	number := r.PortOrDefault()
	for _, port := range t.Ports() {
		r.Listener = port.Name
		isCandidate := named == "" && strings.HasSuffix(port.Name, ":"+number)
		if port.Name == named+":"+number || isCandidate && t.Match(&r).Route != nil {
			return port.Name
		}
	}
	return named
}
