package translate

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"github.com/gateway/gateway/internal/routes"
)

// Topology is where a replica runs. A field is empty if it is not known.
type Topology struct{ Zone, Node string }

// TopologyOf returns that of the endpoint, ready or not, which has one of some addresses.
func TopologyOf(addresses []netip.Addr, endpointSlices []*discoveryv1.EndpointSlice) (Topology, bool) {
	isOwn := func(text string) bool {
		address, err := netip.ParseAddr(text)
		return err == nil && slices.Contains(addresses, address)
	}
	for _, slice := range endpointSlices {
		for _, e := range slice.Endpoints {
			if slices.ContainsFunc(e.Addresses, isOwn) {
				return Topology{Zone: ptr.Deref(e.Zone, ""), Node: ptr.Deref(e.NodeName, "")}, true
			}
		}
	}
	return Topology{}, false
}

// A preference is what a Service asks for. As in kube-proxy, hints count only if every endpoint has one.
// Where some lack them, as in slices that no controller writes, trafficDistribution is followed directly.
type preference struct{ zoneHints, nodeHints, sameZone, sameNode bool }

func preferenceOf(service *corev1.Service, endpoints []addressed) preference {
	p := preference{zoneHints: true, nodeHints: true}
	for _, e := range endpoints {
		p.zoneHints = p.zoneHints && e.Hints != nil && len(e.Hints.ForZones) > 0
		p.nodeHints = p.nodeHints && e.Hints != nil && len(e.Hints.ForNodes) > 0
	}
	if service == nil {
		return p
	}
	switch ptr.Deref(service.Spec.TrafficDistribution, "") {
	case corev1.ServiceTrafficDistributionPreferSameNode:
		p.sameNode, p.sameZone = true, true
	case corev1.ServiceTrafficDistributionPreferSameZone, "PreferClose": // its older name
		p.sameZone = true
	}
	return p
}

func (p preference) isForNode(e addressed, node string) bool {
	if p.nodeHints {
		return slices.Contains(e.Hints.ForNodes, discoveryv1.ForNode{Name: node})
	}
	return p.sameNode && ptr.Deref(e.NodeName, "") == node
}

func (p preference) isForZone(e addressed, zone string) bool {
	if p.zoneHints {
		return slices.Contains(e.Hints.ForZones, discoveryv1.ForZone{Name: zone})
	}
	return p.sameZone && ptr.Deref(e.Zone, "") == zone
}

func (p preference) localityOf(e addressed, own Topology) (l routes.Locality) {
	switch {
	case own.Node != "" && p.isForNode(e, own.Node):
		l.Tier = routes.ForNode
	case own.Zone != "" && p.isForZone(e, own.Zone):
		l.Tier = routes.ForZone
	}
	switch zone := ptr.Deref(e.Zone, ""); {
	case own.Zone == "" || zone == "" || zone == own.Zone:
	case l.Tier != routes.Anywhere:
		l.Crossing = routes.ByHint
	case p == preference{}:
		l.Crossing = routes.NoPreference
	default:
		l.Crossing = routes.Spillover
	}
	return l
}

// localitiesOf returns nil if all would be zero.
func localitiesOf(endpoints []addressed, service *corev1.Service, own Topology) (all []routes.Locality) {
	p := preferenceOf(service, endpoints)
	for i, e := range endpoints {
		l := p.localityOf(e, own)
		if l == (routes.Locality{}) {
			continue
		}
		if all == nil {
			all = make([]routes.Locality, len(endpoints))
		}
		all[i] = l
	}
	return all
}
