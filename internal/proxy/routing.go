package proxy

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/upstream"
)

const sweepInterval = 2 * time.Second

// Routing holds the table in force, with what each route needs at run time.
type Routing struct {
	current  atomic.Pointer[snapshot]
	metrics  *metrics.Metrics
	unrouted *metrics.Route

	mu     sync.Mutex // never taken by a request
	pools  map[routes.Backend]*upstream.Pool
	series map[string]*metrics.Route
}

type snapshot struct {
	table   *routes.Table
	targets []target // by Route.Index
}

type target struct {
	pool   *upstream.Pool // nil for a broken route
	series *metrics.Route
}

// NewRouting returns a Routing with no table yet.
func NewRouting(m *metrics.Metrics) *Routing {
	return &Routing{metrics: m, unrouted: m.Route("none")}
}

// Table returns the table in force, or nil before the first.
func (r *Routing) Table() *routes.Table {
	if s := r.current.Load(); s != nil {
		return s.table
	}
	return nil
}

// Publish puts a table in force, unless it is nil, and sets the endpoints of
// the given backends. Pools and series carry over from the last table.
func (r *Routing) Publish(table *routes.Table, endpoints map[routes.Backend][]string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	oldPools, oldSeries := r.pools, r.series
	var next *snapshot
	if table != nil {
		next = r.bind(table)
	}
	for backend, addresses := range endpoints {
		if pool := r.pools[backend]; pool != nil {
			pool.SetEndpoints(addresses)
		}
	}
	if next == nil {
		return
	}
	r.current.Store(next)
	for backend, pool := range oldPools {
		if r.pools[backend] == nil {
			pool.Retire()
		}
	}
	for id, series := range oldSeries {
		if r.series[id] == nil {
			series.Forget()
		}
	}
}

func (r *Routing) bind(table *routes.Table) *snapshot {
	next := &snapshot{table, make([]target, len(table.Routes))}
	pools := make(map[routes.Backend]*upstream.Pool, len(r.pools))
	series := make(map[string]*metrics.Route, len(r.series))
	for i, route := range table.Routes {
		next.targets[i].series = carryOver(r.series, series, route.ID(), r.metrics.Route)
		if !route.Broken() {
			next.targets[i].pool = carryOver(r.pools, pools, route.Backend, upstream.NewPool)
		}
	}
	r.pools, r.series = pools, series
	return next
}

func carryOver[K comparable, V any](old, next map[K]*V, key K, create func(K) *V) *V {
	value := next[key]
	if value == nil {
		if value = old[key]; value == nil {
			value = create(key)
		}
		next[key] = value
	}
	return value
}

// Run closes idle connections that have gone stale and, when ctx ends, all.
func (r *Routing) Run(ctx context.Context) {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			r.eachPool((*upstream.Pool).Sweep)
		case <-ctx.Done():
			r.eachPool((*upstream.Pool).Retire)
			return
		}
	}
}

func (r *Routing) eachPool(do func(*upstream.Pool)) {
	r.mu.Lock()
	pools := r.pools // replaced, never changed
	r.mu.Unlock()
	for _, pool := range pools {
		do(pool)
	}
}

// Endpoints returns how many endpoints a route of the table in force has, or
// -1 if the route is of another table.
func (r *Routing) Endpoints(route *routes.Route) int {
	current := r.current.Load()
	if route.Index >= len(current.targets) || current.table.Routes[route.Index] != route {
		return -1
	}
	if pool := current.targets[route.Index].pool; pool != nil {
		return pool.Size()
	}
	return 0
}
