package kit

import (
	"fmt"
	"strings"
)

// GatewayClass is the manifest of the class that Gateway names.
const GatewayClass = "---\n{apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass, metadata: {name: gateway}, " +
	"spec: {controllerName: gateway.internal/gateway}}\n"

// OfGatewayAPI returns the manifest of an object of that API. The spec is YAML for one line, without its braces.
func OfGatewayAPI(kind, object, spec string, annotations ...string) string {
	namespace, name := Split(object)
	return fmt.Sprintf("---\n{apiVersion: gateway.networking.k8s.io/v1, kind: %s,\n"+
		" metadata: {namespace: %s, name: %s, annotations: %s},\n spec: {%s}}\n",
		kind, namespace, name, Annotations(annotations...), spec)
}

// Listener returns one of a Gateway, open to every namespace. Each of more is a field and its value.
func Listener(name, protocol, port string, more ...string) string {
	more = append(more, "allowedRoutes: {namespaces: {from: All}}")
	return fmt.Sprintf("{name: %s, protocol: %s, port: %s, %s}", name, protocol, port, strings.Join(more, ", "))
}

// Gateway returns the manifest of one that is not shared.
func Gateway(object string, listeners ...string) string { return gateway(object, listeners) }

// SharedGateway returns the manifest of the Gateway gateway/gateway, on the main listeners.
func SharedGateway(listeners ...string) string {
	return gateway("gateway/gateway", listeners, "shared: true")
}

// FlooredGateway is SharedGateway for one listener, with a floor.
func FlooredGateway(listener string, floor ...string) string {
	return gateway("gateway/gateway", []string{listener}, append(floor, "shared: true")...)
}

func gateway(object string, listeners []string, annotations ...string) string {
	spec := "gatewayClassName: gateway, listeners: [" + strings.Join(listeners, ", ") + "]"
	return OfGatewayAPI("Gateway", object, spec, annotations...)
}

// Route returns the manifest of a route of some kind on a Gateway. The host may be empty.
func Route(kind, object, gateway, host, rules string, annotations ...string) string {
	namespace, name := Split(gateway)
	spec := fmt.Sprintf("parentRefs: [{namespace: %s, name: %s}], rules: [%s]", namespace, name, rules)
	if host != "" {
		spec += fmt.Sprintf(", hostnames: [%q]", host)
	}
	return OfGatewayAPI(kind, object, spec, annotations...)
}

// HTTPRoute returns the manifest of one on the shared Gateway.
func HTTPRoute(object, host, rules string, annotations ...string) string {
	return Route("HTTPRoute", object, "gateway/gateway", host, rules, annotations...)
}

// Rule returns one that sends a prefix to port 80 of a Service. Each of more is a field of the match and its value.
func Rule(prefix, service string, more ...string) string {
	match := strings.Join(append(more, "path: {type: PathPrefix, value: "+prefix+"}"), ", ")
	return fmt.Sprintf("{matches: [{%s}], %s}", match, To(service))
}

// To returns the field of a rule that sends all to port 80 of a Service.
func To(service string) string { return "backendRefs: [{name: " + service + ", port: 80}]" }

// WithListenerSets returns a Gateway's manifest that lets every namespace attach those.
func WithListenerSets(gateway string) string {
	return strings.Replace(gateway, "spec: {", "spec: {allowedListeners: {namespaces: {from: All}}, ", 1)
}
