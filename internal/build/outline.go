package build

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/translate/ingress/nginx"
	"github.com/gateway/gateway/internal/watch/store"
)

// An outline is a copy of an object with only what says where its routes are: no backends, filters or certificates.

// A detail is how much of that an outline has.
type detail int

const (
	hostsAndPaths detail = iota
	hostsOnly            // each path is "/"
)

// outlineOf returns nil for a kind that has no match. The object must exist.
func outlineOf(view store.View, key store.Key, level detail) metav1.Object {
	switch key.Kind {
	case routes.KindService:
		service := store.Get[corev1.Service](view, key.Object)
		outlineAnnotations(&service.ObjectMeta, level)
		return service
	case routes.KindIngress:
		return outlineIngress(store.Get[networkingv1.Ingress](view, key.Object), level)
	case routes.KindGateway:
		return outlineGateway(store.Get[gatewayv1.Gateway](view, key.Object))
	case routes.KindHTTPRoute:
		route := store.Get[gatewayv1.HTTPRoute](view, key.Object)
		outlineAnnotations(&route.ObjectMeta, level)
		for i, rule := range route.Spec.Rules {
			route.Spec.Rules[i] = gatewayv1.HTTPRouteRule{Name: rule.Name, Matches: pathsAt(level, rule.Matches)}
		}
		return route
	case routes.KindGRPCRoute:
		route := store.Get[gatewayv1.GRPCRoute](view, key.Object)
		outlineAnnotations(&route.ObjectMeta, level)
		for i, rule := range route.Spec.Rules {
			route.Spec.Rules[i] = gatewayv1.GRPCRouteRule{Name: rule.Name, Matches: pathsAt(level, rule.Matches)}
		}
		return route
	case routes.KindTLSRoute:
		route := store.Get[gatewayv1.TLSRoute](view, key.Object)
		outlineAnnotations(&route.ObjectMeta, level)
		route.Spec.Rules = []gatewayv1.TLSRouteRule{{}}
		return route
	case routes.KindTCPRoute:
		route := store.Get[gatewayv1.TCPRoute](view, key.Object)
		outlineAnnotations(&route.ObjectMeta, level)
		route.Spec.Rules = []gatewayv1.TCPRouteRule{{}}
		return route
	}
	return nil
}

func pathsAt[Match any](level detail, matches []Match) []Match {
	if level == hostsOnly {
		return nil
	}
	return matches
}

func outlineIngress(ingress *networkingv1.Ingress, level detail) *networkingv1.Ingress {
	outlineAnnotations(&ingress.ObjectMeta, level)
	spec := &ingress.Spec
	spec.TLS = nil
	if spec.DefaultBackend != nil {
		spec.DefaultBackend = &networkingv1.IngressBackend{}
	}
	for _, rule := range spec.Rules {
		if rule.HTTP == nil {
			continue
		}
		if level == hostsOnly {
			rule.HTTP.Paths = []networkingv1.HTTPIngressPath{{Path: "/"}}
		}
		for i := range rule.HTTP.Paths {
			rule.HTTP.Paths[i].Backend = networkingv1.IngressBackend{}
		}
	}
	return ingress
}

// hasOwnLocations reports whether an Ingress may guard paths that its spec does not name, and so no
// outline of its paths has.
func hasOwnLocations(ingress *networkingv1.Ingress) bool {
	for name := range ingress.Annotations {
		if nginx.Reads(name) && strings.HasSuffix(name, "/server-snippet") {
			return true
		}
	}
	return false
}

func outlineGateway(gateway *gatewayv1.Gateway) *gatewayv1.Gateway {
	spec := &gateway.Spec
	spec.TLS, spec.Addresses, spec.Infrastructure = nil, nil, nil
	for _, listener := range spec.Listeners {
		if listener.TLS != nil {
			listener.TLS.CertificateRefs = nil
		}
	}
	return gateway
}

// These annotations say whether an object has routes, and where.
var (
	pathKeys = []string{translate.PrefixKey, translate.ExactKey}
	hostKeys = []string{
		translate.SubdomainKey, translate.HostKey, translate.ListenerKey, translate.SNIKey,
		translate.EnabledKey, translate.ShareWithKey, translate.ClassKey,
	}
	nginxPathKeys = []string{"use-regex", "rewrite-target"}
	nginxHostKeys = []string{"server-alias", "ssl-passthrough", "canary"}
)

// outlineAnnotations keeps those that are misspelt, since they may mark out a match.
func outlineAnnotations(meta *metav1.ObjectMeta, level detail) {
	for name := range meta.Annotations {
		_, key, _ := strings.Cut(name, "/")
		key, _, _ = strings.Cut(key, ".") // a route's name follows
		var isKept bool
		switch {
		case nginx.Reads(name):
			isKept = slices.Contains(nginxHostKeys, key) || level == hostsAndPaths && slices.Contains(nginxPathKeys, key)
		case !translate.Reads(name), slices.Contains(hostKeys, key):
			isKept = true
		case slices.Contains(pathKeys, key):
			isKept = true
			if level == hostsOnly {
				meta.Annotations[name] = "/"
			}
		default:
			isKept = level == hostsAndPaths && !slices.Contains(translate.Keys(), key)
		}
		if !isKept {
			delete(meta.Annotations, name)
		}
	}
	// A route that keeps people out holds on to more matches than one that is public.
	metav1.SetMetaDataAnnotation(meta, translate.Setting{Key: translate.AuthKey}.String(), routes.AuthRequired.String())
}
