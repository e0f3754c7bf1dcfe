package routes

import (
	"cmp"
	"strings"
)

// An Object names a Kubernetes object of a known kind.
type Object struct{ Namespace, Name string }

func (o Object) String() string { return o.Namespace + "/" + o.Name }

// Compare orders objects by namespace and name.
func (o Object) Compare(other Object) int {
	if o.Namespace != other.Namespace {
		return strings.Compare(o.Namespace, other.Namespace)
	}
	return strings.Compare(o.Name, other.Name)
}

// The kinds of Source.
const (
	KindService          = "Service"
	KindIngress          = "Ingress"
	KindGateway          = "Gateway"
	KindListenerSet      = "ListenerSet"
	KindGatewayClass     = "GatewayClass"
	KindBackendTLSPolicy = "BackendTLSPolicy"
	KindHTTPRoute        = "HTTPRoute"
	KindGRPCRoute        = "GRPCRoute"
	KindTLSRoute         = "TLSRoute"
	KindTCPRoute         = "TCPRoute"
	KindNamespace        = "Namespace"
	KindIngressClass     = "IngressClass"
)

// A SourceKey names an object that can declare rules.
type SourceKey struct {
	Cluster string // empty for the gateway's own, and for manifests
	Kind    string
	Object
}

func (k SourceKey) String() string {
	name := k.Object.String()
	if k.Namespace == "" && k.Kind != "" {
		name = k.Name
	}
	if k.Cluster != "" {
		name += " in cluster " + k.Cluster
	}
	return k.Kind + " " + name
}

func (k *SourceKey) compare(other *SourceKey) int {
	if order := k.Compare(other.Object); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(k.Kind, other.Kind), strings.Compare(k.Cluster, other.Cluster))
}

// CompareKeys orders keys as a table does.
func CompareKeys(a, b SourceKey) int { return a.compare(&b) }

// A Source is the object that declares a rule. One that is deleted and made
// again has the same key, but is another Source.
type Source struct {
	SourceKey
	UID     string
	Created int64 // Unix seconds
}

// Precedence orders sources by age, then namespace and name, so that every
// replica settles a conflict alike.
func (s *Source) Precedence(other *Source) int {
	if s.Created != other.Created {
		return cmp.Compare(s.Created, other.Created)
	}
	if order := s.compare(&other.SourceKey); order != 0 {
		return order
	}
	return strings.Compare(s.UID, other.UID)
}

// A Declaration is what one object is translated to. It never changes.
type Declaration struct {
	Source Source
	Rules  []*Rule // in order of precedence
	// Pinned is the policy of a Service as a whole, for the checks that name it. It is nil for none.
	Pinned *Policy
	// PinnedFault, if set, says why those checks are refused.
	PinnedFault string
	// PinnedAnswers are given to those whom the checks admit.
	PinnedAnswers []Answer
	// PinnedFloors hold for those checks too.
	PinnedFloors []*Route
	Ports        []*Port
	Outcomes     []Outcome
	// Excess, if set, names the limit on cost that the object is past. Its rules are then broken, and some may be missing.
	Excess string
}

// A Reason classifies an Outcome. For a problem, it is the reason of the Kubernetes Event.
type Reason string

// The kinds of Outcome.
const (
	ReasonAccepted   Reason = "Accepted"       // the object is ours, and its status should say so
	ReasonBroken     Reason = "RouteBroken"    // the route refuses traffic
	ReasonConflict   Reason = "RouteConflict"  // an older route has the match
	ReasonForbidden  Reason = "RouteForbidden" // the namespace may not have the match
	ReasonIgnored    Reason = "SettingIgnored" // the route works without the setting
	ReasonLockout    Reason = "IssuerGuarded"  // the route keeps everyone from signing in
	ReasonUnresolved Reason = "RefNotResolved" // something that it names cannot be used
	ReasonNote       Reason = "Note"           // for "gateway check" alone; nothing is amiss
)

// An Outcome is something that the gateway has to say of an object: in an
// Event, in its status, in the log, and in the answer of "gateway check".
type Outcome struct {
	Source  Source
	Reason  Reason
	Message string
	// Version, with ReasonAccepted, is the resourceVersion that was accepted.
	Version string
	// StopsUpgrade says that traffic is refused to keep namespaces apart, which earlier releases served.
	StopsUpgrade bool
}

// IsProblem reports whether the object's owner has something to put right.
func (o Outcome) IsProblem() bool { return o.Reason != ReasonAccepted && o.Reason != ReasonNote }
