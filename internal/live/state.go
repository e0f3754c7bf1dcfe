// Package live holds the table in force, and a plan for each route: what is done with its requests, and where they go.
package live

import (
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/btree"

	"github.com/gateway/gateway/internal/live/limit"
	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/wake/recheck"
	"github.com/gateway/gateway/internal/wire/budget"
	"github.com/gateway/gateway/internal/wire/upstream"
)

// State is what requests are served from. One goroutine changes it; requests take no lock.
type State struct {
	// Unrouted counts the requests that no route takes.
	Unrouted *metrics.Route
	// Rechecks are the requests that have lasted. They are told of each new table.
	Rechecks recheck.Set

	current atomic.Pointer[Snapshot]
	shared  *upstream.Shared
	plans   *btree.BTreeG[planByID] // of the next snapshot
	pools   *pools
	counts  *limit.Counts
	// mirrorBytes is what the copies under way are charged.
	mirrorBytes atomic.Int64
}

// A Snapshot is a table with the plans of its routes. It never changes.
type Snapshot struct {
	Table *routes.Table
	plans *btree.BTreeG[planByID]
}

// Len returns the number of routes.
func (s *Snapshot) Len() int { return s.plans.Len() }

type planByID struct {
	id *routes.RuleID
	*Plan
}

// Endpoints returns the addresses that take a backend's new requests.
type Endpoints func(*routes.Backend) routes.Endpoints

// New returns a State with no table yet.
func New(shared *upstream.Shared) *State {
	byID := func(a, b planByID) bool { return a.id.Precedence(b.id) < 0 }
	s := &State{
		Unrouted: shared.Metrics.Unrouted(),
		shared:   shared,
		counts:   limit.New(),
		plans:    btree.NewBTreeGOptions(byID, btree.Options{NoLocks: true}),
		pools:    newPools(),
	}
	shared.IsProtected = s.isProtected
	return s
}

// isProtected reports whether a host and port lead to a backend of a protected route: to a pod, or its Service.
// It goes through every route, but only when a connection is made to a URL outside the cluster.
func (s *State) isProtected(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	for plan := range s.Current().plans.Scan {
		if plan.route.FaultIsPublic || !plan.route.Protects() {
			continue
		}
		for i := range plan.route.Action.Backends {
			backend := &plan.route.Action.Backends[i]
			isThere := plan.pools[i].Has(address) || slices.Contains(strings.Split(backend.ClusterIPs, ","), host)
			if isThere && backend.External == "" && backend.Option().Backup == nil {
				return true
			}
		}
	}
	return false
}

// Offline returns a State for a table that is only looked at.
func Offline(m *metrics.Metrics) *State {
	log := slog.New(slog.DiscardHandler)
	return New(&upstream.Shared{Budget: budget.New(budget.Limits{}, log, m), Log: log, Metrics: m})
}

// Current returns what is in force, or nil before the first table.
func (s *State) Current() *Snapshot { return s.current.Load() }

// Table returns the table in force, or nil before the first.
func (s *State) Table() *routes.Table {
	if current := s.Current(); current != nil {
		return current.Table
	}
	return nil
}

// Plan returns that of a route. It is nil for one that the snapshot's table does not have.
func (s *Snapshot) Plan(route *routes.Route) *Plan {
	found, _ := s.plans.Get(planByID{id: &route.ID})
	return found.Plan
}

// EndpointCount returns how many endpoints a route has, or -1 if it is no longer in force.
func (s *State) EndpointCount(route *routes.Route) (count int) {
	plan := s.Current().Plan(route)
	if plan == nil {
		return -1
	}
	for pool := range plan.regularPools {
		count += pool.Size()
	}
	return count
}

// Publish puts a table in force, given how it differs from the last. Pools and series carry over.
func (s *State) Publish(table *routes.Table, changes []routes.Change, endpoints Endpoints) {
	release := s.takeIn(changes, endpoints)
	s.current.Store(&Snapshot{Table: table, plans: s.plans.Copy()})
	s.Rechecks.All()
	s.shared.Metrics.SetTable(func() metrics.Table { return measure(table) })
	s.shared.Budget.SetRoutes(s.plans.Len())
	release()
}

// Prepare takes in changes ahead of the first table, and puts nothing in force.
func (s *State) Prepare(changes []routes.Change, endpoints Endpoints) { s.takeIn(changes, endpoints)() }

// takeIn gives the new routes their state. The old ones' is released apart,
// so that a pool which passes from one route to another keeps its connections.
func (s *State) takeIn(changes []routes.Change, endpoints Endpoints) (release func()) {
	var unused []*metrics.Route
	for _, change := range changes {
		unused = append(unused, s.replacePlans(change, endpoints)...)
	}
	return func() {
		for _, change := range changes {
			for _, route := range change.Before {
				for _, backend := range route.AllBackends() {
					s.pools.release(backend)
				}
			}
		}
		for _, series := range unused {
			series.Forget()
		}
	}
}

// replacePlans returns the series that the source no longer uses. Its rules with one name share theirs.
func (s *State) replacePlans(change routes.Change, endpoints Endpoints) (unused []*metrics.Route) {
	series := map[string]*metrics.Route{}
	for _, route := range change.Before {
		former, _ := s.plans.Delete(planByID{id: &route.ID})
		series[route.ID.Name] = former.Series
	}
	for _, route := range change.After {
		if series[route.ID.Name] == nil {
			series[route.ID.Name] = s.shared.Metrics.Route(&route.ID)
		}
		acquire := func(backend *routes.Backend) *upstream.Pool { return s.pools.acquire(backend, s.shared, endpoints) }
		s.plans.Set(planByID{&route.ID, newPlan(route, series[route.ID.Name], acquire)})
	}
	for _, route := range change.After {
		delete(series, route.ID.Name)
	}
	return slices.Collect(maps.Values(series))
}

// Refresh sets the endpoints of a Service's backends anew.
func (s *State) Refresh(cluster string, service routes.Object, endpoints Endpoints) {
	for shared := range s.pools.ofSameService(&routes.Backend{Service: service}) {
		if shared.backend.Cluster == cluster {
			shared.pool.SetEndpoints(endpoints(shared.backend))
		}
	}
}

// RefreshAll is Refresh for every Service.
func (s *State) RefreshAll(endpoints Endpoints) {
	for shared := range s.pools.all.Scan {
		shared.pool.SetEndpoints(endpoints(shared.backend))
	}
}

// Close closes all connections to backends as they fall idle.
func (s *State) Close() {
	for shared := range s.pools.all.Scan {
		shared.pool.Retire()
	}
}

// measure is called for each scrape, so that an edit costs nothing for the size of the table.
func measure(table *routes.Table) metrics.Table {
	facts := metrics.Table{
		Routes:   map[string]int{},
		Problems: map[metrics.ProblemKind]int{},
		Expiries: map[string]time.Time{},
	}
	for route := range table.Routes() {
		facts.Routes[route.ID.Source.Cluster]++
	}
	for _, problem := range table.Problems() {
		facts.Problems[metrics.ProblemKind{Cluster: problem.Source.Cluster, Reason: string(problem.Reason)}]++
	}
	for host, certificate := range table.Certificates() {
		facts.Expiries[host] = certificate.Pair.Leaf.NotAfter
	}
	return facts
}
