// Package routes holds the route table: what a route is, how competing claims
// are settled, and which route takes a URL. It does no I/O and has no clock.
package routes

import (
	"cmp"
	"crypto/tls"
	"strings"
	"time"
)

// An Object names a Kubernetes object of a known kind.
type Object struct{ Namespace, Name string }

func (o Object) String() string { return o.Namespace + "/" + o.Name }

// A Source is the object that declares a route.
type Source struct {
	Cluster string // empty for the gateway's own, and for manifests
	Kind    string
	Object
	UID     string
	Created int64 // Unix seconds
}

// The kinds of Source.
const (
	KindService = "Service"
	KindIngress = "Ingress"
)

func (s Source) String() string {
	if s.Cluster != "" {
		return s.Kind + " " + s.Object.String() + " in cluster " + s.Cluster
	}
	return s.Kind + " " + s.Object.String()
}

// Compare orders sources by precedence: age, then namespace and name, so that
// every replica settles a conflict alike.
func (s Source) Compare(other Source) int {
	switch {
	case s.Created != other.Created:
		return cmp.Compare(s.Created, other.Created)
	case s.Namespace != other.Namespace:
		return strings.Compare(s.Namespace, other.Namespace)
	case s.Name != other.Name:
		return strings.Compare(s.Name, other.Name)
	}
	return cmp.Or(strings.Compare(s.Kind, other.Kind), strings.Compare(s.Cluster, other.Cluster))
}

// AnyHost in a Place takes the hosts that no route names.
const AnyHost = "*"

// A Place is the set of URLs that a route claims: each path on each host. On a
// TCP listener the hosts are TLS server names, and the one prefix is "/".
type Place struct {
	Listener string // empty for the main HTTP and HTTPS pair
	TCP      bool
	Hosts    []string  // in ParseHost's form, or AnyHost
	Prefixes []string  // in ParsePrefix's form
	Exact    []string  // in ParsePath's form
	Patterns []Pattern // only on a route with a Fault
}

// A Protocol is how a backend is spoken to.
type Protocol int

// The protocols.
const (
	HTTP  Protocol = iota // HTTP/1.1
	HTTPS                 // HTTP/1.1 over TLS, and HTTP/2 for gRPC
	H2C                   // HTTP/2 without TLS
)

// A Backend is where a route's traffic goes.
type Backend struct {
	Cluster  string
	Service  Object
	PortName string // selects the port in the Service's EndpointSlices
	External string // host:port of an ExternalName Service, which has no slices

	Protocol   Protocol
	ServerName string // that an HTTPS backend's certificate must have
	CA         string // PEM; empty for the system's roots
}

// Timeouts are a route's time limits. Zero means no limit.
type Timeouts struct {
	Connect  time.Duration
	Response time.Duration // from the end of the request to the response headers
	Idle     time.Duration // no byte moved
	// StreamIdle takes the place of Idle for tunnels, SSE and gRPC.
	StreamIdle time.Duration
	// GRPCResponse takes the place of Response for gRPC, whose headers may
	// come only with the first message.
	GRPCResponse time.Duration
	Total        time.Duration
}

// A Certificate is offered for those of its hosts that its source is routed on.
type Certificate struct {
	Hosts  []string
	Secret Object
	Pair   *tls.Certificate
}

// A Card is how the portal shows a route.
type Card struct {
	Title, Description string
	Icon               string // a data: URL
}

// A Spec declares one route. A Spec with no hosts claims no URL: it is the
// policy of its Service as a whole, for checks that are pinned to that Service.
type Spec struct {
	Source Source
	Name   string // tells several routes of one source apart
	Place
	ShareWith []string // namespaces that may nest routes under this one
	Policy    Policy

	Backend  Backend
	Timeouts Timeouts
	MaxBody  int64 // bytes; zero means no limit

	StripPrefix bool
	PlainHTTP   bool // is served over HTTP too, and not redirected to HTTPS
	Challenge   bool // is an ACME HTTP-01 solver, on exact paths
	Omni        bool // comes from Omni's annotations

	Certificates []Certificate
	Card         *Card // nil if nothing is set

	// Fault, if set, says why the route refuses all traffic. The route keeps
	// its place, so that a typo cannot hand that place to a broader route.
	Fault string
	// FaultIsPublic says that the route admits everyone and lacks only a backend,
	// so anyone may be told of the Fault.
	FaultIsPublic bool
}

// ID names the route in logs and metrics.
func (s *Spec) ID() string {
	id := s.Source.Object.String()
	if s.Source.Kind == KindIngress {
		id = "ingress/" + id
	}
	if s.Source.Cluster != "" {
		id = s.Source.Cluster + ":" + id
	}
	if s.Name != "" {
		id += "." + s.Name
	}
	return id
}

// Broken reports whether the route refuses all traffic.
func (s *Spec) Broken() bool { return s.Fault != "" || s.Policy.Auth == AuthRefuse }

// A Claim is one path on one host.
type Claim struct {
	Host, Path string
	Exact      bool
}

// A Route is a Spec in a Table.
type Route struct {
	*Spec
	Index int // position in Table.Routes
	// Won is where the route takes traffic: its claims, less those it lost.
	Won []Claim

	firstWon [1]Claim // most win one, which then needs no allocation of its own
}

// A Reason classifies a Problem. It is the reason of the Kubernetes Event.
type Reason string

// The kinds of Problem.
const (
	ReasonBroken    Reason = "RouteBroken"    // the route refuses traffic
	ReasonConflict  Reason = "RouteConflict"  // an older route has the place
	ReasonForbidden Reason = "RouteForbidden" // the namespace may not have the place
	ReasonIgnored   Reason = "SettingIgnored" // the route works without the setting
	ReasonLockout   Reason = "IssuerGuarded"  // the route keeps everyone from signing in
)

// A Problem is something that the owner of a Source should put right.
type Problem struct {
	Source  Source
	Reason  Reason
	Message string
}
