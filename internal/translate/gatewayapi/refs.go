package gatewayapi

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	v1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
)

// The kinds in the core group that can be referred to.
const (
	kindSecret    = "Secret"
	kindConfigMap = "ConfigMap"
)

// named returns the object that a reference names, which is in the reader's own namespace unless it says otherwise.
func (r reader) named(namespace *v1.Namespace, name v1.ObjectName) routes.Object {
	return routes.Object{Namespace: string(ptr.Deref(namespace, v1.Namespace(r.source.Namespace))), Name: string(name)}
}

// permit checks that the object being read may refer to one of the core group.
func (r reader) permit(kind string, to routes.Object) *refusal {
	if to.Namespace == r.source.Namespace {
		return nil
	}
	isFrom := func(from v1.ReferenceGrantFrom) bool {
		return from.Group == v1.GroupName && string(from.Kind) == r.source.Kind &&
			string(from.Namespace) == r.source.Namespace
	}
	isTo := func(granted v1.ReferenceGrantTo) bool {
		return granted.Group == "" && string(granted.Kind) == kind &&
			(granted.Name == nil || string(*granted.Name) == to.Name)
	}
	var unread string
	for _, grant := range r.others.Grants(to.Namespace) {
		if !slices.ContainsFunc(grant.Spec.From, isFrom) || !slices.ContainsFunc(grant.Spec.To, isTo) {
			continue
		}
		// A field that was not read may narrow the grant.
		if unread = unreadOf("ReferenceGrant", &grant.ObjectMeta).fault(); unread == "" {
			return nil
		}
	}
	if unread != "" {
		return refuse(v1.RouteReasonRefNotPermitted, "%s", unread)
	}
	return refuse(v1.RouteReasonRefNotPermitted,
		"%s %s is in another namespace; add a ReferenceGrant there, from %s in %q", kind, to, r.source.Kind,
		r.source.Namespace)
}

// readPair loads a certificate with its key. Both results are nil for a Secret that cannot be known.
func (r reader) readPair(ref v1.SecretObjectReference, invalid string) (*routes.Certificate, *corev1.Secret, *refusal) {
	name := r.named(ref.Namespace, ref.Name)
	if kind := ptr.Deref(ref.Kind, kindSecret); ptr.Deref(ref.Group, "") != "" || kind != kindSecret {
		return nil, nil, refuse(invalid, "%s %s is not a Secret of the core group; name one that is", kind, name)
	}
	if refused := r.permit(kindSecret, name); refused != nil {
		return nil, nil, refused
	}
	secret := r.others.Secret(name)
	if secret == nil && r.opts.SecretsUnknown {
		return nil, nil, nil
	} else if secret == nil {
		return nil, nil, refuse(invalid, "there is no Secret %s; create it, and let the gateway read it", name)
	}
	pair, err := translate.ParsePair(secret, r.opts)
	if err != nil {
		return nil, nil, refuse(invalid, "Secret %s: %v; put a matching tls.crt and tls.key in it", name, err)
	}
	return &routes.Certificate{Hosts: pair.Leaf.DNSNames, Secret: name, Pair: pair}, secret, nil
}
