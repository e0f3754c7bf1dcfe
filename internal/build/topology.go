package build

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
)

// A Replica says how this one finds its zone and node. Its own endpoint has both, so it needs no right to read Nodes.
type Replica struct {
	Zone      string          // if set, it overrides the endpoint's
	Services  []routes.Object // that may lead to the replica
	Addresses []netip.Addr
}

// locate is given the Services that have moved, and reports whether the replica's topology has changed.
// That outlasts the endpoint, which goes while the replica drains.
func (c *cluster) locate(replica Replica, moved []routes.Object) bool {
	topology := c.topology
	for _, service := range replica.Services {
		if !slices.Contains(moved, service) {
			continue
		}
		if found, isFound := translate.TopologyOf(replica.Addresses, c.readSlices(service).slices); isFound {
			topology = found
		}
	}
	topology.Zone = cmp.Or(replica.Zone, topology.Zone)
	if topology == c.topology {
		return false
	}
	c.topology, c.lastSlices = topology, nil
	c.log.Info("this replica's zone and node are known", "zone", topology.Zone, "node", topology.Node)
	return true
}
