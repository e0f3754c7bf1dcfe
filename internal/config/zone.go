package config

import (
	"fmt"
	"net"
	"net/netip"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/gateway/gateway/internal/build"
)

// Replica returns how this replica is to find its zone and node.
func (s *Serve) Replica() (build.Replica, error) {
	replica := build.Replica{Zone: strings.TrimSpace(s.Zone), Addresses: s.ownAddresses()}
	if len(validation.IsValidLabelValue(replica.Zone)) > 0 {
		return replica, fmt.Errorf("--zone is %.100q: write the node's label topology.kubernetes.io/zone, "+
			"such as eu-west-1a", s.Zone)
	}
	for _, text := range []string{s.AuthService, s.PublishService} {
		if service, err := parseObject("", text); err == nil { // Build and Status report a mistake
			replica.Services = append(replica.Services, service)
		}
	}
	return replica, nil
}

// ownAddresses returns those that an endpoint which leads to this replica could have.
func (s *Serve) ownAddresses() (addresses []netip.Addr) {
	if bound, err := netip.ParseAddrPort(s.Listen); err == nil {
		addresses = append(addresses, bound.Addr())
	}
	networks, _ := net.InterfaceAddrs() // with none, only --zone tells the zone
	for _, network := range networks {
		if prefix, err := netip.ParsePrefix(network.String()); err == nil {
			addresses = append(addresses, prefix.Addr())
		}
	}
	return addresses
}
