// Package translate holds what the translations of Kubernetes objects share: reading
// annotations, and the settings that any kind of object can have. It is pure.
package translate

import (
	"crypto/tls"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gateway/gateway/internal/routes"
)

// Options are the operator's settings that bear on translation.
type Options struct {
	Home              string // the host name of --url
	Cluster           string
	Listeners         map[string]bool // the named listeners, true for those of the tcp kind
	AllowExternalName bool
	Omni              bool
	IngressClass      string
	// SecretsUnknown says that a Secret that is not to be found may exist all the same.
	SecretsUnknown bool
	IngressAuth    routes.Auth
	// TokenNamespaces may be given the provider's tokens, unless the session store KeepsNoTokens.
	TokenNamespaces []string
	KeepsNoTokens   bool
	// Unpinned says that no check can be pinned to a Service, so none needs a policy as a whole.
	Unpinned bool
}

// Objects finds the other objects that a translation depends on. Each method
// returns nil for one that is missing.
type Objects interface {
	Service(routes.Object) *corev1.Service
	Secret(routes.Object) *corev1.Secret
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
		Created:   meta.CreationTimestamp.Unix(),
	}
}
