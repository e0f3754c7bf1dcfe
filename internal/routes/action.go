package routes

import (
	"cmp"
	"strings"
	"time"
)

// An Action is what is done with a request that is allowed.
type Action struct {
	// Backends has the regular ones first, and a backup last.
	Backends []WeightedBackend
	Timeouts Timeouts
	MaxBody  int64 // bytes; zero means no limit
	// NoEndpointStatus, if set, takes the place of 503 when no endpoint is ready.
	NoEndpointStatus int

	Rewrite   *Rewrite // nil if the path passes as it came
	PlainHTTP bool     // is served over HTTP too, and not redirected to HTTPS
	// ChallengeOnly passes on only what the answer to an ACME challenge can be.
	ChallengeOnly bool

	Compression *Compression // nil if answers pass as they are

	Traffic *Traffic // nil for most routes; see Parts
}

var noTraffic = &Traffic{}

// Parts returns the action's Traffic, or an empty one. It may not be changed.
func (a *Action) Parts() *Traffic { return cmp.Or(a.Traffic, noTraffic) }

// StripsPrefix reports whether the app gets the path less the prefix that matched.
func (a *Action) StripsPrefix() bool { return a.Rewrite == StripPrefix }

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
	// ClusterIPs are the Service's, with commas between. They are never dialled.
	ClusterIPs string
	External   string // host:port of an ExternalName Service, which has no slices

	Protocol   Protocol
	ServerName string // that an HTTPS backend's certificate must have
	CA         string // PEM; empty for the system's roots
	ClientPair string // PEM of a certificate to show, and its key
	Unverified bool   // any certificate will do
	OmitsSNI   bool
	// AltNames, one to a line, are host names and URIs. If set, the certificate needs one in place of ServerName.
	AltNames string
	// Remote forbids loopback and link-local addresses.
	Remote bool

	// MaxRequests bounds those under way. Zero leaves that to the gateway.
	MaxRequests int64
}

// Name names the Service and its port for people. It is empty for what is no Service.
func (b *Backend) Name() string {
	if b.Service.Name == "" {
		return ""
	}
	return strings.TrimSuffix(b.Service.String()+":"+b.PortName, ":")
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
	// TunnelTotal, if set, takes the place of Total once the protocol has been switched, as for a WebSocket.
	TunnelTotal *time.Duration
}
