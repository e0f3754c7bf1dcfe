package live

import (
	"slices"
	"sync"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/wire/upstream"
)

// Health returns that of the best backend which a link to a route may be sent to. It can wait for a connection.
func (s *State) Health(route *routes.Route) upstream.Health {
	plan := s.Current().Plan(route)
	if plan == nil {
		return upstream.Unsure
	}
	pools := plan.weightedPools()
	each := make([]upstream.Health, len(pools))
	var asking sync.WaitGroup
	for i, pool := range pools {
		asking.Go(func() { each[i] = pool.Health() })
	}
	asking.Wait()
	return slices.Max(append(each, upstream.Empty))
}

// weightedPools returns those among which Outgoing.pick divides the requests that have no cookie or header for one.
func (p *Plan) weightedPools() (pools []*upstream.Pool) {
	action := &p.route.Action
	for i := range action.Backends {
		option := action.Backends[i].Option()
		isPassedOver := option.Backup != nil || option.IsCanary && p.pools[i].Size() == 0
		if action.Backends[i].Weight > 0 && !isPassedOver {
			pools = append(pools, p.pools[i])
		}
	}
	if len(pools) == 0 && action.HasBackend() {
		return p.pools[:1]
	}
	return pools
}
