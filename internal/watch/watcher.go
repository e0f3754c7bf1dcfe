// Package watch follows clusters and manifest files, and turns each change into
// a new table or new endpoints at once. Changes that arrive during a build are
// taken together by the next.
package watch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
)

// maxWait is how long a table waits for what it can do without: Secrets that are
// newly named and, at the start, other clusters. Usually they answer, or fail, much sooner.
const maxWait = 2 * time.Second

// Config configures a Watcher.
type Config struct {
	Options translate.Options
	Limits  routes.Limits
	// Namespaces, if any, are the only ones that are read.
	Namespaces []string
	// PolicyOnly says that no traffic is carried, so no EndpointSlice or Secret is read.
	PolicyOnly bool
	// ReadOnly keeps the Watcher from writing Events.
	ReadOnly bool
	// Publish is given each new table, or nil if only endpoints have changed,
	// with the endpoints of every backend that is new or has changed.
	Publish func(*routes.Table, map[routes.Backend][]string)
	Log     *slog.Logger
	Metrics *metrics.Metrics
}

// A State is a table with the problems that were found in making it.
type State struct {
	Table    *routes.Table
	Problems []routes.Problem
}

// A Watcher keeps one table up to date from all its sources.
type Watcher struct {
	Config
	wake  signal
	state atomic.Pointer[State]

	mu          sync.Mutex
	inventories map[string]*inventory // by cluster
	stale       bool                  // the table is due for a compile

	// The rest belongs to the goroutine that builds.
	waitEnds time.Time
	reported map[routes.Problem]bool
}

// A signal wakes one goroutine, once however often it was sent meanwhile.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// New returns a Watcher with no source. Add those that the first table must
// wait for, then call Run.
func New(config Config) *Watcher {
	return &Watcher{Config: config, wake: newSignal(), inventories: map[string]*inventory{}, stale: true}
}

// State returns the last table and its problems, or nil before the first.
func (w *Watcher) State() *State { return w.state.Load() }

// Ready returns nil once there is a table, and until then what it waits for.
func (w *Watcher) Ready() error {
	if w.State() != nil {
		return nil
	}
	if err := w.failure(); err != nil {
		return err
	}
	return errors.New("the routes have not been read yet")
}

// failure returns why the gateway's own cluster cannot be read, or nil.
func (w *Watcher) failure() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if v := w.inventories[""]; v != nil && v.cluster != nil {
		return v.cluster.failure()
	}
	return nil
}

// change alters the inventories, and has a build follow.
func (w *Watcher) change(alter func()) {
	w.mu.Lock()
	alter()
	w.mu.Unlock()
	w.wake.send()
}

// Run builds until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	for {
		w.Build()
		select {
		case <-w.wake:
		case <-ctx.Done():
			return
		}
	}
}

// BuildFirst builds until there is a table, and gives up at the first failure.
func (w *Watcher) BuildFirst(ctx context.Context) error {
	for w.Build(); w.State() == nil; w.Build() {
		if err := w.failure(); err != nil {
			return err
		}
		select {
		case <-w.wake:
		case <-ctx.Done():
			return fmt.Errorf("the cluster did not answer: %w", ctx.Err())
		}
	}
	return nil
}

// Build takes in all changes so far. It may not be called once Run has been.
func (w *Watcher) Build() {
	specs, problems, compile, partial, ok := w.gather()
	if !ok {
		return
	}
	if !compile {
		w.Publish(nil, w.movedEndpoints())
		w.report(w.State())
		return
	}
	table, conflicts := routes.Compile(specs, w.Limits)
	table.Partial = partial
	w.Publish(table, w.movedEndpoints())

	problems = append(problems, conflicts...)
	slices.SortStableFunc(problems, func(a, b routes.Problem) int { return a.Source.Compare(b.Source) })
	state := &State{table, problems}
	w.state.Store(state)
	runtime.Gosched() // requests that waited through the compile come before the bookkeeping
	w.measure(state)
	w.report(state)
}

// gather translates what has changed. It reports whether that calls for a
// compile, whether some cluster is missing from it, and whether to go on at all.
func (w *Watcher) gather() (specs []*routes.Spec, problems []routes.Problem, compile, partial, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	settled := true
	for name, v := range w.inventories {
		if !v.cluster.synced() {
			if name == "" {
				return nil, nil, false, false, false
			}
			partial, settled = true, settled && (w.State() != nil || v.cluster.failure() != nil)
			continue
		}
		if v.translate() {
			w.stale = true
		}
		if v.cluster != nil {
			if !w.PolicyOnly {
				v.cluster.followSecrets()
			}
			v.cluster.statusDue.send()
			settled = settled && !v.cluster.awaitsSecret()
		}
	}
	if !settled && w.mayWait() {
		return nil, nil, false, false, false
	}
	w.stopWaiting()
	if !w.stale && w.State().Table.Partial == partial {
		return nil, nil, false, partial, true
	}
	w.stale = false
	for _, v := range w.inventories {
		specs = slices.Grow(specs, len(v.ordered))
		for _, result := range v.ordered {
			specs, problems = append(specs, result.Specs...), append(problems, result.Problems...)
		}
	}
	return specs, problems, true, partial, true
}

func (w *Watcher) mayWait() bool {
	if w.waitEnds.IsZero() {
		w.waitEnds = time.Now().Add(maxWait)
		time.AfterFunc(maxWait, w.wake.send)
	}
	return time.Now().Before(w.waitEnds)
}

// stopWaiting also keeps a Secret that never comes from holding up later tables.
func (w *Watcher) stopWaiting() {
	w.waitEnds = time.Time{}
	for _, v := range w.inventories {
		if v.cluster != nil {
			for _, f := range v.cluster.secrets {
				f.awaited = true
			}
		}
	}
}

// movedEndpoints returns the endpoints of the backends that are new or have changed.
func (w *Watcher) movedEndpoints() map[routes.Backend][]string {
	w.mu.Lock()
	defer w.mu.Unlock()
	endpoints := map[routes.Backend][]string{}
	for _, v := range w.inventories {
		if len(v.moved) > 0 && v.cluster.synced() {
			v.takeMoved(endpoints)
		}
	}
	return endpoints
}
