package status

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate/gatewayapi"
)

// settleTime lets the other replicas take in a change before its status says so, and a burst of edits get one write.
const settleTime = 100 * time.Millisecond

// results are those of the objects of Gateway API in the table in force, with counts of the routes by listener
// and by policy.
type results struct {
	// Gateways have a queue of their own, so that none waits for thousands of routes.
	gateways, others *queue[routes.SourceKey]
	// begun is closed at the first report. Before that, no result does not mean that an object is gone.
	begun chan struct{}
	begin func()

	mu       sync.Mutex
	byKey    map[routes.SourceKey]reported
	owners   map[routes.SourceKey]bool // the Gateways and ListenerSets among them
	attached map[listenerName]int32
	// ancestors counts, for each BackendTLSPolicy and Gateway, the routes that lead from one to the other.
	ancestors map[routes.Object]map[routes.Object]int32
}

type reported struct {
	result *gatewayapi.Result
	at     *time.Time // shared by all of one build
}

type listenerName struct {
	owner routes.SourceKey
	name  string
}

func newResults() *results {
	r := &results{
		gateways:  newQueue[routes.SourceKey](),
		others:    newQueue[routes.SourceKey](),
		begun:     make(chan struct{}),
		byKey:     map[routes.SourceKey]reported{},
		owners:    map[routes.SourceKey]bool{},
		attached:  map[listenerName]int32{},
		ancestors: map[routes.Object]map[routes.Object]int32{},
	}
	r.begin = sync.OnceFunc(func() { close(r.begun) })
	return r
}

func hasListeners(key routes.SourceKey) bool {
	return key.Kind == routes.KindGateway || key.Kind == routes.KindListenerSet
}

func (r *results) queueOf(key routes.SourceKey) *queue[routes.SourceKey] {
	if hasListeners(key) {
		return r.gateways
	}
	return r.others
}

// ReportResults replaces those of some objects of Gateway API. It does not wait for any write.
func (r *Reporter) ReportResults(changed map[routes.SourceKey]*gatewayapi.Result) {
	r.results.set(changed)
}

func (r *results) set(changed map[routes.SourceKey]*gatewayapi.Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	for key, result := range changed {
		r.count(r.byKey[key].result, -1)
		r.count(result, 1)
		r.byKey[key] = reported{result, &now}
		if hasListeners(key) {
			r.owners[key] = true
			r.queueSetsOf(key.Object)
		}
		if result == nil {
			delete(r.byKey, key)
			delete(r.owners, key)
		}
		r.queueOf(key).add(key)
	}
	r.begin()
}

// queueSetsOf is for a change to a Gateway, which may be that its ports have opened.
func (r *results) queueSetsOf(gateway routes.Object) {
	for key := range r.owners {
		if result := r.byKey[key].result; result != nil && result.Gateway == gateway {
			r.gateways.add(key)
		}
	}
}

// count adds a route to the listeners and policies that it bears on, or takes it off.
func (r *results) count(route *gatewayapi.Result, step int32) {
	if route == nil {
		return
	}
	var listeners []listenerName
	for _, parent := range route.Parents {
		if !gatewayapi.Holds(parent.Conditions, gatewayapi.Accepted) {
			continue
		}
		for _, l := range parent.Listeners {
			if name := (listenerName{l.Owner, l.Name}); !slices.Contains(listeners, name) {
				listeners = append(listeners, name)
				addTo(r.attached, name, step)
				r.gateways.addLater(l.Owner, settleTime)
			}
		}
		for _, policy := range route.Policies {
			if r.ancestors[policy] == nil {
				r.ancestors[policy] = map[routes.Object]int32{}
			}
			addTo(r.ancestors[policy], parent.Gateway, step)
			if len(r.ancestors[policy]) == 0 {
				delete(r.ancestors, policy)
			}
			r.others.add(routes.SourceKey{Kind: routes.KindBackendTLSPolicy, Object: policy})
		}
	}
}

func addTo[K comparable](counts map[K]int32, key K, step int32) {
	counts[key] += step
	if counts[key] == 0 {
		delete(counts, key)
	}
}

func (r *results) get(key routes.SourceKey) *gatewayapi.Result {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byKey[key].result
}

// isSettled reports whether an object's result has stood for settleTime. If not, it queues the object for later.
func (r *results) isSettled(key routes.SourceKey) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	at := r.byKey[key].at
	if at == nil || time.Since(*at) >= settleTime {
		return true
	}
	r.queueOf(key).addLater(key, settleTime)
	return false
}

func (r *results) attachedTo(owner routes.SourceKey, listener string) int32 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.attached[listenerName{owner, listener}]
}

func (r *results) ancestorsOf(policy routes.Object) []routes.Object {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(maps.Keys(r.ancestors[policy]), routes.Object.Compare)
}

func (r *results) queueGateways() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key := range r.owners {
		r.gateways.add(key)
	}
}
