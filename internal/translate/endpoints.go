package translate

import (
	"math"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"github.com/gateway/gateway/internal/routes"
)

// Endpoints lists, sorted, the host:port addresses that take a backend's new
// requests, given the EndpointSlices of its Service. These are the ready
// endpoints or, when there are none, the terminating ones that still serve.
func Endpoints(backend routes.Backend, service *corev1.Service, endpointSlices []*discoveryv1.EndpointSlice) []string {
	if backend.External != "" {
		return []string{backend.External}
	}
	// A dual-stack pod is in a slice of each family, and must count once.
	families := []discoveryv1.AddressType{discoveryv1.AddressTypeIPv4, discoveryv1.AddressTypeIPv6}
	if service != nil && len(service.Spec.IPFamilies) > 0 && service.Spec.IPFamilies[0] == corev1.IPv6Protocol {
		slices.Reverse(families)
	}
	for _, usable := range []func(discoveryv1.EndpointConditions) bool{ready, draining} {
		for _, family := range families {
			var addresses []string
			for _, slice := range endpointSlices {
				if slice.AddressType == family {
					addresses = append(addresses, addressesIn(slice, backend.PortName, usable)...)
				}
			}
			if len(addresses) > 0 {
				slices.Sort(addresses)
				return slices.Compact(addresses)
			}
		}
	}
	return nil
}

func ready(c discoveryv1.EndpointConditions) bool { return ptr.Deref(c.Ready, true) }

func draining(c discoveryv1.EndpointConditions) bool {
	return ptr.Deref(c.Serving, true) && ptr.Deref(c.Terminating, false)
}

func addressesIn(
	slice *discoveryv1.EndpointSlice, portName string, usable func(discoveryv1.EndpointConditions) bool,
) []string {
	i := slices.IndexFunc(slice.Ports, func(port discoveryv1.EndpointPort) bool {
		return ptr.Deref(port.Name, "") == portName && ptr.Deref(port.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP
	})
	if i < 0 {
		return nil
	}
	port := ptr.Deref(slice.Ports[i].Port, 0)
	if port < 1 || port > math.MaxUint16 {
		return nil
	}
	var addresses []string
	for _, endpoint := range slice.Endpoints {
		// The API gives only an endpoint's first address a meaning.
		if len(endpoint.Addresses) == 0 || !usable(endpoint.Conditions) {
			continue
		}
		if addr, err := netip.ParseAddr(endpoint.Addresses[0]); err == nil {
			addresses = append(addresses, netip.AddrPortFrom(addr, uint16(port)).String())
		}
	}
	return addresses
}
