package translate

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
)

// An addressed is an endpoint with its host:port.
type addressed struct {
	address string
	*discoveryv1.Endpoint
}

// Endpoints lists, sorted, the host:port addresses that take a backend's new
// requests, given the EndpointSlices of its Service. These are the ready
// endpoints or, when there are none, the terminating ones that still serve.
func Endpoints(
	backend routes.Backend, service *corev1.Service, endpointSlices []*discoveryv1.EndpointSlice,
	own Topology, opts Options,
) routes.Endpoints {
	if backend.External != "" {
		return routes.Endpoints{Addresses: []string{backend.External}}
	}
	usable := usableEndpoints(backend.PortName, service, endpointSlices, opts)
	endpoints := routes.Endpoints{Localities: localitiesOf(usable, service, own)}
	for _, e := range usable {
		endpoints.Addresses = append(endpoints.Addresses, e.address)
	}
	return endpoints
}

func usableEndpoints(
	portName string, service *corev1.Service, endpointSlices []*discoveryv1.EndpointSlice, opts Options,
) []addressed {
	// A dual-stack pod is in a slice of each family, and must count once.
	families := []discoveryv1.AddressType{discoveryv1.AddressTypeIPv4, discoveryv1.AddressTypeIPv6}
	if service != nil && len(service.Spec.IPFamilies) > 0 && service.Spec.IPFamilies[0] == corev1.IPv6Protocol {
		slices.Reverse(families)
	}
	if opts.AllowExternalName {
		families = append(families, discoveryv1.AddressTypeFQDN)
	}
	for _, usable := range []func(discoveryv1.EndpointConditions) bool{ready, draining} {
		for _, family := range families {
			var addresses []addressed
			for _, slice := range endpointSlices {
				if slice.AddressType == family {
					addresses = append(addresses, addressesIn(slice, portName, usable)...)
				}
			}
			if len(addresses) > 0 {
				slices.SortFunc(addresses, func(a, b addressed) int { return strings.Compare(a.address, b.address) })
				return slices.CompactFunc(addresses, func(a, b addressed) bool { return a.address == b.address })
			}
		}
	}
	return nil
}

// maxAddresses bounds the ports times endpoints of one EndpointSlice.
const maxAddresses = 100_000

// usablePorts returns how many of a slice's ports, from the first, are within maxAddresses.
func usablePorts(slice *discoveryv1.EndpointSlice) int {
	return maxAddresses / max(1, len(slice.Endpoints))
}

// CheckSliceSize returns an error if some of an EndpointSlice's ports are past the limit.
func CheckSliceSize(slice *discoveryv1.EndpointSlice) error {
	if usable := usablePorts(slice); len(slice.Ports) > usable {
		return fmt.Errorf("the ports times endpoints of EndpointSlice %s/%s are past the limit of %d, "+
			"so only its first %d ports are routed; split it", slice.Namespace, slice.Name, maxAddresses, usable)
	}
	return nil
}

func ready(c discoveryv1.EndpointConditions) bool { return ptr.Deref(c.Ready, true) }

func draining(c discoveryv1.EndpointConditions) bool {
	return ptr.Deref(c.Serving, true) && ptr.Deref(c.Terminating, false)
}

func addressesIn(
	slice *discoveryv1.EndpointSlice, portName string, usable func(discoveryv1.EndpointConditions) bool,
) []addressed {
	i := slices.IndexFunc(slice.Ports, func(port discoveryv1.EndpointPort) bool {
		return ptr.Deref(port.Name, "") == portName && ptr.Deref(port.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP
	})
	if i < 0 || i >= usablePorts(slice) {
		return nil
	}
	port := ptr.Deref(slice.Ports[i].Port, 0)
	if port < 1 || port > math.MaxUint16 {
		return nil
	}
	var addresses []addressed
	for j := range slice.Endpoints {
		endpoint := &slice.Endpoints[j]
		// The API gives only an endpoint's first address a meaning.
		if len(endpoint.Addresses) == 0 || !usable(endpoint.Conditions) {
			continue
		}
		if host, err := parseAddress(endpoint.Addresses[0], slice.AddressType); err == nil {
			addresses = append(addresses, addressed{net.JoinHostPort(host, strconv.Itoa(int(port))), endpoint})
		}
	}
	return addresses
}

func parseAddress(text string, kind discoveryv1.AddressType) (string, error) {
	if kind == discoveryv1.AddressTypeFQDN {
		return urlpath.ParseHost(strings.TrimSuffix(text, "."))
	}
	addr, err := netip.ParseAddr(text)
	return addr.String(), err
}

// CheckAddressTypes returns an error if all of a Service's EndpointSlices are of a type that is not routed.
func CheckAddressTypes(endpointSlices []*discoveryv1.EndpointSlice, opts Options) error {
	isRouted := func(slice *discoveryv1.EndpointSlice) bool {
		return slice.AddressType != discoveryv1.AddressTypeFQDN || opts.AllowExternalName
	}
	if len(endpointSlices) == 0 || slices.ContainsFunc(endpointSlices, isRouted) {
		return nil
	}
	return errors.New("an EndpointSlice of type FQDN can point anywhere, so it is routed only with --allow-external-name")
}
