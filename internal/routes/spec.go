// Package routes holds the route table: what a route is, how competing claims
// are settled, and which route takes a URL. It does no I/O and has no clock.
package routes

import (
	"cmp"
	"time"
)

// An Object names a Kubernetes object of a known kind.
type Object struct{ Namespace, Name string }

func (o Object) String() string { return o.Namespace + "/" + o.Name }

// A Source is the object that declares a route.
type Source struct {
	Kind string
	Object
	UID     string
	Created int64 // Unix seconds
}

func (s Source) String() string { return s.Kind + " " + s.Object.String() }

// Compare orders sources by precedence: age, then namespace and name, so that
// every replica settles a conflict alike.
func (s Source) Compare(other Source) int {
	return cmp.Or(
		cmp.Compare(s.Created, other.Created),
		cmp.Compare(s.Namespace, other.Namespace),
		cmp.Compare(s.Name, other.Name),
		cmp.Compare(s.Kind, other.Kind),
	)
}

// A Place is the set of URLs that a route claims: each path on each host.
type Place struct {
	Hosts    []string // in ParseHost's form
	Prefixes []string // in ParsePrefix's form
	Exact    []string // in ParsePath's form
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

// A Spec declares one route. A Spec with no hosts claims no URL: it is the
// policy of its Service as a whole, for checks that are pinned to that Service.
type Spec struct {
	Source Source
	Name   string // tells several routes of one source apart
	Place
	ShareWith []string // namespaces that may nest routes under this one
	Policy    Policy

	Backend     Backend
	StripPrefix bool
	Timeouts    Timeouts
	MaxBody     int64 // bytes; zero means no limit

	// Fault, if set, says why the route refuses all traffic. The route keeps
	// its place, so that a typo cannot hand that place to a broader route.
	Fault string
}

// ID names the route in logs and metrics.
func (s *Spec) ID() string {
	if s.Name == "" {
		return s.Source.Object.String()
	}
	return s.Source.Object.String() + "." + s.Name
}

// Broken reports whether the route refuses all traffic.
func (s *Spec) Broken() bool { return s.Fault != "" || s.Policy.Auth == AuthRefuse }

// A Route is a Spec in a Table.
type Route struct {
	Spec
	Index int // position in Table.Routes
}

// A Reason classifies a Problem. It is the reason of the Kubernetes Event.
type Reason string

// The kinds of Problem.
const (
	ReasonBroken    Reason = "RouteBroken"    // the route refuses traffic
	ReasonConflict  Reason = "RouteConflict"  // an older route has the place
	ReasonForbidden Reason = "RouteForbidden" // the namespace may not have the place
	ReasonIgnored   Reason = "SettingIgnored" // the route works without the setting
)

// A Problem is something that the owner of a Source should put right.
type Problem struct {
	Source  Source
	Reason  Reason
	Message string
}
