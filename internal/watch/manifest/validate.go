package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// oldBooleans are booleans to kubectl, which reads YAML 1.1.
var oldBooleans = []string{"y", "yes", "on", "n", "no", "off"}

// checkQuotes finds annotations and labels whose values YAML does not read as text.
func checkQuotes(node *yaml.Node) error {
	var object struct {
		Metadata struct{ Annotations, Labels map[string]yaml.Node }
	}
	if err := node.Decode(&object); err != nil {
		return err
	}
	for _, values := range []map[string]yaml.Node{object.Metadata.Annotations, object.Metadata.Labels} {
		for _, key := range slices.Sorted(maps.Keys(values)) {
			value := values[key]
			if value.Alias != nil {
				value = *value.Alias
			}
			isText := value.Tag == "!!str" || value.Tag == "!!null"
			isOldBoolean := value.Style == 0 && slices.Contains(oldBooleans, strings.ToLower(value.Value))
			switch {
			case value.Kind != yaml.ScalarNode:
				return fmt.Errorf("%s on line %d is a YAML list or map, and must be text; "+
					"quote it, or write items with commas between", key, value.Line)
			case !isText || isOldBoolean:
				return fmt.Errorf("%s on line %d is %s, which YAML does not read as text; quote it: %q",
					key, value.Line, value.Value, value.Value)
			}
		}
	}
	return nil
}

// complete applies the API server's defaults and required fields. That also
// catches most files that are cut short.
func complete(object metav1.Object, namespace string) error {
	if object.GetName() == "" {
		return errors.New("metadata.name is missing; is the file complete?")
	}
	switch object.(type) {
	case *networkingv1.IngressClass, *gatewayv1.GatewayClass, *corev1.Namespace:
		object.SetNamespace("")
	default:
		object.SetNamespace(cmp.Or(object.GetNamespace(), namespace))
	}
	for _, key := range slices.Sorted(maps.Keys(object.GetAnnotations())) {
		if len(validation.IsQualifiedName(strings.ToLower(key))) > 0 {
			return fmt.Errorf("%+.100q is not a valid annotation name; remove any space or odd character", key)
		}
	}
	switch o := object.(type) {
	case *corev1.Service:
		needsPorts := o.Spec.ClusterIP != corev1.ClusterIPNone && o.Spec.Type != corev1.ServiceTypeExternalName
		lacksNumber := slices.ContainsFunc(o.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == 0 })
		if needsPorts && len(o.Spec.Ports) == 0 || lacksNumber {
			return errors.New("spec.ports needs a port; is the file complete?")
		}
	case *networkingv1.Ingress:
		if len(o.Spec.Rules) == 0 && o.Spec.DefaultBackend == nil {
			return errors.New("spec needs rules or a defaultBackend; is the file complete?")
		}
	case *gatewayv1.GatewayClass:
		if o.Spec.ControllerName == "" {
			return errors.New("spec.controllerName is missing; is the file complete?")
		}
	case *gatewayv1.Gateway:
		if o.Spec.GatewayClassName == "" || len(o.Spec.Listeners) == 0 {
			return errors.New("spec needs a gatewayClassName and listeners; is the file complete?")
		}
	case *discoveryv1.EndpointSlice:
		return checkSlice(o)
	case *corev1.Secret:
		if o.Data == nil {
			o.Data = map[string][]byte{}
		}
		for key, value := range o.StringData {
			o.Data[key] = []byte(value)
		}
	}
	return nil
}

func checkSlice(slice *discoveryv1.EndpointSlice) error {
	if slice.AddressType == "" {
		return errors.New("addressType is missing; write IPv4 or IPv6")
	}
	for _, endpoint := range slice.Endpoints {
		for _, address := range endpoint.Addresses {
			if _, err := netip.ParseAddr(address); err != nil && slice.AddressType != discoveryv1.AddressTypeFQDN {
				return fmt.Errorf("the address %.100q is not an IP address; write one such as 127.0.0.1, with no port", address)
			}
		}
	}
	return nil
}
