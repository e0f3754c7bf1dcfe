// Package translate holds what the translations of Kubernetes objects share: reading
// annotations, and the settings that any kind of object can have. It is pure.
package translate

import (
	"crypto/tls"
	"errors"
	"iter"
	"math"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gateway/gateway/internal/routes"
)

// DefaultClass is that of a release, and of a Service, that names none.
const DefaultClass = "gateway"

// Options are the operator's settings that bear on translation.
type Options struct {
	Home              string // the host name of --url
	Cluster           string
	Class             string          // of the Services to make routes from
	Listeners         map[string]bool // the named listeners, true for those of the tcp kind
	AllowExternalName bool
	Compress          bool // the default of gateway/compress
	Omni              bool
	IngressClass      string
	// SecretsUnknown says that a Secret that is not to be found may exist all the same.
	SecretsUnknown bool
	// IsSnapshot says that no more objects are on their way, as for a command.
	IsSnapshot bool
	// Offline says that the objects are a file's, to be checked. With Partial, it need not hold all that they name.
	Offline, Partial bool
	NginxDialect     bool
	// SharedSecrets may be named by the guards of any namespace's Ingress.
	SharedSecrets routes.ObjectPatterns
	// MaxBufferedBody is the largest body that can be given a length. Zero means that it is not known.
	MaxBufferedBody int64
	// AuthService leads to the gateway's own forward-auth listener.
	AuthService routes.Object
	// MayUse, if set, reports whether a namespace may claim a host.
	MayUse      func(namespace, host string) bool
	IngressAuth routes.Auth
	// TokenNamespaces may be given the provider's tokens, unless the session store KeepsNoTokens.
	TokenNamespaces []string
	KeepsNoTokens   bool
	// KnowsSignIn says that KeptClaims and HasFurtherProviders are the server's. A tool is not told of them.
	KnowsSignIn         bool
	KeptClaims          []string
	HasFurtherProviders bool
	// KnowsMachines says that Machines are the patterns of --allow-machines.
	KnowsMachines bool
	Machines      []string
	// KnowsProviders says that Providers are the names in --providers. A server's can change, so only a check is told.
	KnowsProviders bool
	Providers      []string
	// Unpinned says that no check can be pinned to a Service, so none needs a policy as a whole.
	Unpinned   bool
	GatewayAPI GatewayAPI
	Memo       *Memo
}

// ChecksMove reports whether the objects are checked for a move from another controller.
func (o *Options) ChecksMove() bool { return o.Offline && (o.Partial || o.NginxDialect) }

// GatewayAPI holds the operator's settings for that API.
type GatewayAPI struct {
	Controller string // empty while the API is off
	Auth       routes.Auth
	// Owners, if any, are the only namespaces that may have a Gateway.
	Owners []string
	// Service leads to the gateway's pods. Only its namespace, if it is set, may have a shared Gateway.
	Service routes.Object
	// Named gives the protocol of each named listener.
	Named map[string]routes.PortProtocol
	// HasHTTP and HasHTTPS say which of the main listeners are on.
	HasHTTP, HasHTTPS bool
	// ReportsOrphans makes a missing Gateway or class a problem of what names it.
	// A server cannot tell that it is meant for us.
	ReportsOrphans bool
	// AllShared says that the gateway only answers checks, so that no Gateway has ports.
	AllShared bool
	// OwnPorts has each Gateway listen on the very ports that it names, at Host, as there is no Service in front.
	OwnPorts bool
	Host     string
}

// Objects finds the other objects that a translation depends on. Each method
// returns nil for one that is missing.
type Objects interface {
	Service(routes.Object) *corev1.Service
	Secret(routes.Object) *corev1.Secret
	ConfigMap(routes.Object) *corev1.ConfigMap
	// OldestWith returns the oldest Ingress of a namespace that has a trait on a host.
	OldestWith(trait Trait, host, namespace string) *Neighbour
	// EachOldestWith yields that of each namespace, the oldest first.
	EachOldestWith(trait Trait, host string) iter.Seq[*Neighbour]
	// Canaries yields those of a namespace that have a path on a host, the oldest first.
	Canaries(host, path, namespace string) iter.Seq[*Neighbour]
	// Admits reports whether a namespace may have routes on a host, by the operator's word or its holder's.
	Admits(namespace, host string) bool
	IngressClass(name string) *networkingv1.IngressClass
	// LastCertificate returns what the object that is being translated last had from a Secret.
	LastCertificate(secret routes.Object) *tls.Certificate
}

// SourceOf names an object as the source of rules.
func SourceOf(kind string, meta *metav1.ObjectMeta, opts Options) routes.Source {
	name := routes.Object{Namespace: meta.Namespace, Name: meta.Name}
	return routes.Source{
		SourceKey: routes.SourceKey{Cluster: opts.Cluster, Kind: kind, Object: name},
		UID:       string(meta.UID),
		Created:   CreatedAt(meta),
	}
}

// CreatedAt returns an object's creation time in Unix seconds.
// One that has none is yet to be applied, and so is newer than any that has.
func CreatedAt(meta *metav1.ObjectMeta) int64 {
	if meta.CreationTimestamp.IsZero() {
		return math.MaxInt64
	}
	return meta.CreationTimestamp.Unix()
}

// ErrNotInInput stands for an object that a partial input leaves out.
var ErrNotInInput = errors.New("it is not in the input, so it was not checked")
