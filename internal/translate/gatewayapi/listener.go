package gatewayapi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	v1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
)

// maxIntermediates bounds the chain of a client's certificate, for which the API has no field.
const maxIntermediates = 8

// A Listener is one of a Gateway or of a ListenerSet.
type Listener struct {
	Owner routes.SourceKey
	Name  string

	number   int32
	protocol v1.ProtocolType
	host     string   // a name, a wildcard or routes.AnyHost
	kinds    []string // of the routes that it takes
	from     scope

	endsTLS      bool
	certificates []routes.Certificate
	clients      *routes.ClientCertificate

	// hasAddress says that it has its port and host. One with bad certificates keeps them, or a broader
	// one would serve there.
	hasAddress  bool
	nameInTable string // the listener that its routes' matches name
	port        string // the name of its routes.Port; empty if the Gateway is shared
	fault       string // breaks its routes

	refused, unresolved *refusal
	conflicted, usable  bool
	tied                bool // its conflict is with a listener of the same object
}

// protocols gives what each protocol begins with on the wire, and the routes that it can have.
var protocols = map[v1.ProtocolType]struct {
	wire  routes.PortProtocol
	kinds []string
}{
	v1.HTTPProtocolType:  {routes.PortHTTP, []string{routes.KindHTTPRoute, routes.KindGRPCRoute}},
	v1.HTTPSProtocolType: {routes.PortTLS, []string{routes.KindHTTPRoute, routes.KindGRPCRoute}},
	v1.TLSProtocolType:   {routes.PortTLS, []string{routes.KindTLSRoute}},
	v1.TCPProtocolType:   {routes.PortTCP, []string{routes.KindTCPRoute}},
}

func (l *Listener) wire() routes.PortProtocol { return protocols[l.protocol].wire }

func (l *Listener) takesConnections() bool {
	return l.protocol == v1.TLSProtocolType || l.protocol == v1.TCPProtocolType
}

// add reads a listener of the Gateway or of a set, which is the owner.
func (g *gatewayReader) add(owner reader, spec v1.Listener, index int, fault string) {
	l := &Listener{
		Owner:    owner.source.SourceKey,
		Name:     string(spec.Name),
		number:   spec.Port,
		protocol: spec.Protocol,
		host:     routes.AnyHost,
		fault:    fault,
	}
	l.readAllowed(ptr.Deref(spec.AllowedRoutes, v1.AllowedRoutes{}))
	l.refused = l.readSpec(spec)
	if l.refused == nil && g.parent.refused == nil {
		l.refused = g.bind(l)
		l.hasAddress = l.refused == nil
	}
	l.usable = l.hasAddress
	if l.hasAddress && l.endsTLS {
		l.readCertificates(owner, ptr.Deref(spec.TLS, v1.ListenerTLSConfig{}).CertificateRefs)
	}
	if l.hasAddress && l.protocol == v1.HTTPSProtocolType {
		g.readClients(l)
	}
	if unread := owner.unread.faultIn(fmt.Sprintf("spec.listeners[%d]", index)); unread != "" {
		l.fault = cmp.Or(l.fault, unread)
		l.refused = cmp.Or(l.refused, refuse(v1.ListenerReasonUnsupportedValue, "%s", unread))
		l.usable = false
	}
	g.parent.Listeners = append(g.parent.Listeners, l)
}

func (l *Listener) readSpec(spec v1.Listener) *refusal {
	const unsupported = v1.ListenerReasonUnsupportedValue
	if l.wire() == "" {
		return refuse(v1.ListenerReasonUnsupportedProtocol, "the protocol is %q; write HTTP, HTTPS, TLS or TCP", l.protocol)
	}
	if l.number < 1 || l.number > 65535 {
		return refuse(unsupported, "the port is %d; write one from 1 to 65535", l.number)
	}
	if spec.Hostname != nil && l.protocol != v1.TCPProtocolType {
		host, err := urlpath.ParseHost(string(*spec.Hostname))
		if err != nil {
			return refuse(unsupported, "the hostname is %.200q: %v", *spec.Hostname, err)
		}
		l.host = host
	}
	mode := ptr.Deref(ptr.Deref(spec.TLS, v1.ListenerTLSConfig{}).Mode, v1.TLSModeTerminate)
	if mode != v1.TLSModeTerminate && (mode != v1.TLSModePassthrough || l.protocol != v1.TLSProtocolType) {
		return refuse(unsupported, "tls.mode is %q; write Terminate, or Passthrough with the protocol TLS", mode)
	}
	l.endsTLS = l.wire() == routes.PortTLS && mode == v1.TLSModeTerminate
	return nil
}

func (l *Listener) readAllowed(allowed v1.AllowedRoutes) {
	namespaces := ptr.Deref(allowed.Namespaces, v1.RouteNamespaces{})
	var err error
	if l.from, err = newScope(ptr.Deref(namespaces.From, v1.NamespacesFromSame), namespaces.Selector); err != nil {
		l.unresolved = refuse(v1.ListenerReasonUnsupportedValue, "allowedRoutes: %v", err)
	}
	possible := protocols[l.protocol].kinds
	if len(allowed.Kinds) == 0 {
		l.kinds = possible
	}
	for _, wanted := range allowed.Kinds {
		kind := string(wanted.Kind)
		if ptr.Deref(wanted.Group, v1.GroupName) != v1.GroupName || !slices.Contains(possible, kind) {
			l.unresolved = refuse(v1.ListenerReasonInvalidRouteKinds, "allowedRoutes.kinds has %q, and the protocol %s takes %s",
				kind, l.protocol, cmp.Or(strings.Join(possible, " and "), "none"))
		} else if !slices.Contains(l.kinds, kind) {
			l.kinds = append(l.kinds, kind)
		}
	}
}

func (l *Listener) readCertificates(owner reader, refs []v1.SecretObjectReference) {
	const invalid = string(v1.ListenerReasonInvalidCertificateRef)
	var first *refusal
	for _, ref := range refs {
		certificate, _, refused := owner.readPair(ref, invalid)
		first = cmp.Or(first, refused)
		if certificate != nil {
			l.certificates = append(l.certificates, *certificate)
		}
	}
	// The main HTTPS listener has certificates of its own.
	if len(refs) == 0 && (l.port != "" || l.takesConnections()) {
		first = refuse(invalid, "tls.certificateRefs is empty; name a Secret")
	}
	l.unresolved = cmp.Or(first, l.unresolved)
	l.usable = first == nil || len(l.certificates) > 0
}

// readClients reads what the clients of a listener's port must show.
func (g *gatewayReader) readClients(l *Listener) {
	frontend := ptr.Deref(ptr.Deref(g.gateway.Spec.TLS, v1.GatewayTLSConfig{}).Frontend, v1.FrontendTLSConfig{})
	validation := frontend.Default.Validation
	for _, port := range frontend.PerPort {
		if port.Port == l.number {
			validation = port.TLS.Validation
		}
	}
	if validation == nil {
		return
	}
	pem, refused := g.readCAs(validation.CACertificateRefs, string(v1.ListenerReasonInvalidCACertificateKind))
	l.clients = &routes.ClientCertificate{
		CA:               pem,
		Optional:         validation.Mode == v1.AllowInsecureFallback,
		MaxIntermediates: maxIntermediates,
		AlwaysAsked:      !g.parent.Shared,
	}
	l.unresolved = cmp.Or(l.unresolved, refused)
	if pem == "" {
		l.clients.Optional = false
		l.refused = refuse(v1.ListenerReasonNoValidCACertificate,
			"no CA in spec.tls.frontend can be used, so no client gets in; name one that can")
		l.usable = false
	}
}

func resultsOf(listeners []*Listener) (results []ListenerResult) {
	for _, l := range listeners {
		programmed := unless(Programmed, nil)
		conflicted := Condition{Type: string(v1.ListenerConditionConflicted), Reason: string(v1.ListenerReasonNoConflicts)}
		if l.conflicted {
			programmed = unless(Programmed, l.refused)
			conflicted = Condition{conflicted.Type, true, l.refused.reason, l.refused.message}
		} else if !l.usable {
			cause := cmp.Or(l.refused, l.unresolved, &refusal{message: "the Gateway is not accepted"})
			programmed = unless(Programmed, refuse(v1.ListenerReasonInvalid, "%s", cause.message))
		}
		conditions := []Condition{programmed, unless(Accepted, l.refused), unless(ResolvedRefs, l.unresolved), conflicted}
		results = append(results, ListenerResult{Name: l.Name, Kinds: l.kinds, Port: l.port, Conditions: conditions})
	}
	return results
}
