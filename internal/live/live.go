// Package live holds the table in force, with what each route needs at run time.
package live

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

// State holds the table in force, with what each route needs at run time.
type State struct {
	current  atomic.Pointer[Snapshot]
	metrics  *metrics.Metrics
	Unrouted *metrics.Route

	mu     sync.Mutex // never taken by a request
	pools  shared[routes.Backend, upstream.Pool]
	series shared[string, metrics.Route]
}

type Snapshot struct {
	Table   *routes.Table
	targets []Target // by Route.Index
}

type Target struct {
	Pool   *upstream.Pool
	Series *metrics.Route
}

// New returns a Routing with no table yet.
func New(m *metrics.Metrics) *State {
	return &State{metrics: m, Unrouted: m.Route("none"), pools: shared[routes.Backend, upstream.Pool]{}, series: shared[string, metrics.Route]{}}
}

// Table returns the table in force, or nil before the first.
func (r *State) Table() *routes.Table {
	if s := r.current.Load(); s != nil {
		return s.Table
	}
	return nil
}

// Publish puts a table in force, unless it is nil, and sets the endpoints of
// the given backends. Pools and series carry over from the last table.
func (r *State) Publish(table *routes.Table, endpoints map[routes.Backend][]string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	next, gone := r.current.Load(), []*routes.Route(nil)
	if table != nil {
		next, gone = r.bind(table)
	}
	for backend, addresses := range endpoints {
		if pool := r.pools[backend].value; pool != nil {
			pool.SetEndpoints(addresses)
		}
	}
	r.current.Store(next)
	for _, route := range gone {
		r.pools.release(route.Backend, (*upstream.Pool).Retire)
		r.series.release(route.ID(), (*metrics.Route).Forget)
	}
}

// bind walks the last table beside the new one, as both are in order of
// precedence, so that only the routes that changed are looked up.
func (r *State) bind(table *routes.Table) (next *Snapshot, gone []*routes.Route) {
	var old []*routes.Route
	var oldTargets []Target
	if last := r.current.Load(); last != nil {
		old, oldTargets = last.Table.Routes, last.targets
	}
	next = &Snapshot{table, make([]Target, len(table.Routes))}
	for i, route := range table.Routes {
		for len(old) > 0 && old[0].Spec != route.Spec && routes.Precedence(old[0].Spec, route.Spec) <= 0 {
			gone, old = append(gone, old[0]), old[1:]
		}
		if len(old) > 0 && old[0].Spec == route.Spec {
			next.targets[i], old = oldTargets[old[0].Index], old[1:]
		} else {
			next.targets[i] = Target{r.pools.acquire(route.Backend, upstream.NewPool), r.series.acquire(route.ID(), r.metrics.Route)}
		}
	}
	return next, append(gone, old...)
}

// shared holds each value for as long as some route uses it.
type shared[K comparable, V any] map[K]struct {
	value *V
	users int
}

func (s shared[K, V]) acquire(key K, create func(K) *V) *V {
	held := s[key]
	if held.users++; held.value == nil {
		held.value = create(key)
	}
	s[key] = held
	return held.value
}

func (s shared[K, V]) release(key K, end func(*V)) {
	held := s[key]
	if held.users--; held.users > 0 {
		s[key] = held
		return
	}
	delete(s, key)
	end(held.value)
}

// Run closes idle connections that have gone stale and, when ctx ends, all.
func (r *State) Run(ctx context.Context) {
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

func (r *State) eachPool(do func(*upstream.Pool)) {
	if current := r.current.Load(); current != nil {
		for _, Target := range current.targets {
			do(Target.Pool)
		}
	}
}

// Endpoints returns how many endpoints a route of the table in force has, or
// -1 if the route is of another table.
func (r *State) Endpoints(route *routes.Route) int {
	current := r.current.Load()
	if route.Index >= len(current.targets) || current.Table.Routes[route.Index] != route {
		return -1
	}
	return current.targets[route.Index].Pool.Size()
}

// Current returns what is in force, or nil before the first table.
func (r *State) Current() *Snapshot { return r.current.Load() }

// Target returns what a route of the snapshot's table needs at run time.
func (s *Snapshot) Target(route *routes.Route) Target { return s.targets[route.Index] }
