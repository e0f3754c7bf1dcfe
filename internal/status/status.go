// Package status tells the owners of objects what came of them: in the log, in
// Events, and in the status of an Ingress or of an object of Gateway API.
package status

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/gateway/gateway/internal/kube"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/watch"
)

// writeRetry is the pause after a write that failed.
const writeRetry = 2 * time.Second

// A Reporter passes on each outcome when it first appears, and keeps its Event from expiring.
type Reporter struct {
	log        *slog.Logger
	addresses  *Addresses  // nil if they are not known
	api        *GatewayAPI // nil if that is off
	renewEvery time.Duration
	results    *results

	mu        sync.Mutex
	problems  map[routes.SourceKey][]routes.Outcome // as last reported
	events    map[string]*queue[routes.Outcome]     // by cluster
	accepted  map[routes.Object]string              // the version of each Ingress that is ours
	ingresses *queue[routes.Object]                 // those whose status may be outdated
}

// New returns a Reporter. With no addresses, it writes no Ingress's status. The api may be nil too.
func New(log *slog.Logger, addresses *Addresses, api *GatewayAPI) *Reporter {
	return &Reporter{
		api:        api,
		renewEvery: renewEvery,
		results:    newResults(),
		log:        log,
		addresses:  addresses,
		problems:   map[routes.SourceKey][]routes.Outcome{},
		events:     map[string]*queue[routes.Outcome]{},
		accepted:   map[routes.Object]string{},
		ingresses:  newQueue[routes.Object](),
	}
}

// Report replaces the outcomes of an object. It does not wait for any write.
func (r *Reporter) Report(key routes.SourceKey, outcomes []routes.Outcome) {
	problems := slices.DeleteFunc(slices.Clone(outcomes), func(o routes.Outcome) bool { return !o.IsProblem() })
	events := r.eventsOf(key.Cluster)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, former := range r.problems[key] {
		if !slices.Contains(problems, former) {
			events.remove(former)
		}
	}
	for _, problem := range problems {
		if !slices.Contains(r.problems[key], problem) {
			r.log.Warn("route problem", "object", key.String(), "reason", string(problem.Reason), "problem", problem.Message)
			events.add(problem)
		}
	}
	if len(problems) > 0 {
		r.problems[key] = problems
	} else {
		delete(r.problems, key)
	}

	if !r.writesIngresses() || key.Kind != routes.KindIngress || key.Cluster != "" {
		return
	}
	if i := slices.IndexFunc(outcomes, isAccepted); i >= 0 {
		r.accepted[key.Object] = outcomes[i].Version
		r.ingresses.add(key.Object)
	} else {
		delete(r.accepted, key.Object)
		r.ingresses.remove(key.Object)
	}
}

func (r *Reporter) eventsOf(cluster string) *queue[routes.Outcome] {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.events[cluster] == nil {
		r.events[cluster] = newQueue[routes.Outcome]()
	}
	return r.events[cluster]
}

// Write writes to one cluster until ctx ends.
func (r *Reporter) Write(ctx context.Context, source *watch.Source, client *kube.Client) {
	var writers sync.WaitGroup
	defer writers.Wait()
	if source.Name == "" && r.api != nil {
		writers.Go(func() { r.writeGatewayAPI(ctx, source.Store, client) })
	}
	if source.Name == "" && r.writesIngresses() {
		writers.Go(func() { r.writeIngresses(ctx, source.Store, client) })
	}
	r.writeEvents(ctx, source.Name, client)
}

func (r *Reporter) writesIngresses() bool {
	return r.addresses != nil && r.addresses.IngressClass != ""
}

func isAccepted(o routes.Outcome) bool { return o.Reason == routes.ReasonAccepted }
