package gatewayapi

import (
	"cmp"
	"regexp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	v1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gateway/gateway/internal/routes"
)

// A Route is one of any kind, in the terms of an HTTPRoute, which can say all that the others can.
type Route struct {
	kind      string
	meta      *metav1.ObjectMeta
	parents   []v1.ParentReference
	hostnames []v1.Hostname
	rules     []v1.HTTPRouteRule
	status    v1.RouteStatus
}

// FromHTTP returns the route as it is.
func FromHTTP(r *v1.HTTPRoute) *Route {
	spec := &r.Spec
	return &Route{routes.KindHTTPRoute, &r.ObjectMeta, spec.ParentRefs, spec.Hostnames, spec.Rules, r.Status.RouteStatus}
}

// FromGRPC returns the route with paths in the place of methods.
func FromGRPC(r *v1.GRPCRoute) *Route {
	route := &Route{routes.KindGRPCRoute, &r.ObjectMeta, r.Spec.ParentRefs, r.Spec.Hostnames, nil, r.Status.RouteStatus}
	for _, spec := range r.Spec.Rules {
		rule := v1.HTTPRouteRule{
			Name:               spec.Name,
			Filters:            fromGRPCFilters(spec.Filters),
			SessionPersistence: spec.SessionPersistence,
		}
		for _, m := range spec.Matches {
			match := v1.HTTPRouteMatch{Path: pathOfMethod(ptr.Deref(m.Method, v1.GRPCMethodMatch{}))}
			for _, h := range m.Headers {
				test := v1.HTTPHeaderMatch{Type: (*v1.HeaderMatchType)(h.Type), Name: v1.HTTPHeaderName(h.Name), Value: h.Value}
				match.Headers = append(match.Headers, test)
			}
			rule.Matches = append(rule.Matches, match)
		}
		for _, ref := range spec.BackendRefs {
			to := v1.HTTPBackendRef{BackendRef: ref.BackendRef, Filters: fromGRPCFilters(ref.Filters)}
			rule.BackendRefs = append(rule.BackendRefs, to)
		}
		route.rules = append(route.rules, rule)
	}
	return route
}

func pathOfMethod(m v1.GRPCMethodMatch) *v1.HTTPPathMatch {
	const anyName = "[^/]+"
	service, method := ptr.Deref(m.Service, ""), ptr.Deref(m.Method, "")
	kind, path := v1.PathMatchType(ptr.Deref(m.Type, v1.GRPCMethodMatchExact)), "/"+service+"/"+method
	switch {
	case kind == v1.PathMatchRegularExpression:
		path = "/(?:" + cmp.Or(service, anyName) + ")/(?:" + cmp.Or(method, anyName) + ")"
	case kind != v1.PathMatchExact: // a mistake, which is reported as one of a path
	case method == "":
		kind, path = v1.PathMatchPathPrefix, "/"+service
	case service == "":
		kind, path = v1.PathMatchRegularExpression, "/"+anyName+"/"+regexp.QuoteMeta(method)
	}
	return &v1.HTTPPathMatch{Type: &kind, Value: &path}
}

func fromGRPCFilters(filters []v1.GRPCRouteFilter) (converted []v1.HTTPRouteFilter) {
	for _, f := range filters {
		converted = append(converted, v1.HTTPRouteFilter{
			Type:                   v1.HTTPRouteFilterType(f.Type),
			RequestHeaderModifier:  f.RequestHeaderModifier,
			ResponseHeaderModifier: f.ResponseHeaderModifier,
			RequestMirror:          f.RequestMirror,
		})
	}
	return converted
}

// FromTLS returns the route with rules that have only backends.
func FromTLS(r *v1.TLSRoute) *Route {
	route := &Route{routes.KindTLSRoute, &r.ObjectMeta, r.Spec.ParentRefs, r.Spec.Hostnames, nil, r.Status.RouteStatus}
	for _, rule := range r.Spec.Rules {
		route.addBackends(rule.Name, rule.BackendRefs)
	}
	return route
}

// FromTCP is like FromTLS.
func FromTCP(r *v1.TCPRoute) *Route {
	route := &Route{routes.KindTCPRoute, &r.ObjectMeta, r.Spec.ParentRefs, nil, nil, r.Status.RouteStatus}
	for _, rule := range r.Spec.Rules {
		route.addBackends(rule.Name, rule.BackendRefs)
	}
	return route
}

func (r *Route) addBackends(name *v1.SectionName, refs []v1.BackendRef) {
	rule := v1.HTTPRouteRule{Name: name}
	for _, ref := range refs {
		rule.BackendRefs = append(rule.BackendRefs, v1.HTTPBackendRef{BackendRef: ref})
	}
	r.rules = append(r.rules, rule)
}

func (r *Route) takesConnections() bool {
	return r.kind == routes.KindTLSRoute || r.kind == routes.KindTCPRoute
}
