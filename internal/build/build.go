// Package build is the one goroutine that turns changed objects into a new table or
// new endpoints. It works on a change at once, and on those that arrive meanwhile together.
package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gateway/gateway/internal/live"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/translate/gatewayapi"
	"github.com/gateway/gateway/internal/watch"
)

// maxWait is how long a table waits for what it can do without: Secrets that are
// newly named and, at the start, other clusters. Usually they answer, or fail, much sooner.
const maxWait = 2 * time.Second

// Config configures a Pipeline.
type Config struct {
	Options translate.Options
	Limits  routes.Limits
	Sources *watch.Sources
	Live    *live.State
	Replica Replica
	// Record is nil unless there may be other replicas.
	Record SharedRecord
	// Report, if set, is given an object's outcomes once the table that has them is in force.
	Report func(routes.SourceKey, []routes.Outcome)
	// Published, if set, is given each table once it is in force, before anything in it is reported.
	Published func(*routes.Table)
	// ReportResults, if set, is given what the status of objects of Gateway API should say.
	// It is called after each build, even with no result. A result is nil for an object that is no longer ours.
	ReportResults func(map[routes.SourceKey]*gatewayapi.Result)
}

// A Pipeline keeps the live table up to date from all sources.
type Pipeline struct {
	Config
	rules    *routes.Builder
	clusters map[string]*cluster
	waitEnds time.Time // zero unless a table is waiting
	// unreported are the objects whose outcomes may have changed.
	unreported []routes.SourceKey
	// complete says that some table has had all the Secrets that it names.
	complete atomic.Bool
	// obstacle is why the record keeps the first table from being ready, if it does.
	obstacle   atomic.Pointer[error]
	graceTimer *time.Timer
	// ahead is how far its clock has been put forward.
	ahead time.Duration
}

// New returns a Pipeline. Add the sources that the first table must wait for, then call Run.
func New(config Config) *Pipeline {
	return &Pipeline{
		Config:   config,
		rules:    routes.NewBuilder(config.Limits),
		clusters: map[string]*cluster{},
	}
}

// Ready returns nil once there is a table with its certificates, and until then what it waits for.
func (p *Pipeline) Ready() error {
	switch obstacle := p.obstacle.Load(); {
	case p.complete.Load():
		return nil
	case obstacle != nil && *obstacle != nil:
		return cmp.Or(p.failure(), *obstacle)
	case p.Live.Table() != nil:
		return cmp.Or(p.failure(), errors.New("the Secrets that routes name have not all been read yet"))
	}
	return cmp.Or(p.failure(), errors.New("the routes have not been read yet"))
}

// failure returns why the gateway's own cluster cannot be read, or nil.
func (p *Pipeline) failure() error {
	if own := p.Sources.All()[""]; own != nil {
		return own.Failure()
	}
	return nil
}

// Run builds until ctx ends.
func (p *Pipeline) Run(ctx context.Context) {
	for {
		p.Build()
		select {
		case <-p.Sources.Changed:
		case <-ctx.Done():
			return
		}
	}
}

// BuildFirst builds until it is ready, and gives up at the first failure.
func (p *Pipeline) BuildFirst(ctx context.Context) error {
	for {
		p.Build()
		if p.complete.Load() {
			return nil
		}
		if err := p.failure(); err != nil {
			return err
		}
		select {
		case <-p.Sources.Changed:
		case <-ctx.Done():
			return fmt.Errorf("the cluster did not answer: %w", ctx.Err())
		}
	}
}

// Build takes in all changes so far. It may not be called once Run has been.
func (p *Pipeline) Build() {
	sources := p.Sources.All()
	own := sources[""]
	if own != nil && !own.Synced() {
		p.prepare(own)
		return
	}
	if err := p.adoptRecord(); err != nil {
		p.obstacle.Store(&err)
		p.prepare(own)
		return
	}
	p.dropClustersNotIn(sources)
	partial, waiting := p.translate(sources)
	p.rules.SetPartial(partial)
	p.settleHosts()
	// Endpoints wait for nothing.
	p.refreshEndpoints()
	if !waiting || !p.mayWait() {
		p.stopWaiting()
		p.publish()
		p.noteObstacle(p.keepRecord(p.Live.Table()))
		p.report()
	}
}

// prepare works on what has arrived of the first lists, while the API server sends the rest.
func (p *Pipeline) prepare(own *watch.Source) {
	p.clusterOf(own).translate()
	p.settleHosts()
	p.refreshEndpoints()
	p.Live.Prepare(p.rules.Prepare(), p.endpoints)
}

// noteObstacle logs, once, why the record keeps the pipeline unready. Given nil, it makes the pipeline
// ready unless Secrets are still to be read.
func (p *Pipeline) noteObstacle(err error) {
	former := p.obstacle.Swap(&err)
	if err == nil {
		p.complete.CompareAndSwap(false, !p.lacksSecrets())
	} else if former == nil || *former == nil || (*former).Error() != err.Error() {
		p.Sources.Log.Error("not ready", "error", err)
	}
}

// Adopt takes in a record that was read once, ahead of the first build.
func (p *Pipeline) Adopt(record routes.Record) { p.rules.Adopt(record) }

func (p *Pipeline) clusterOf(source *watch.Source) *cluster {
	if p.clusters[source.Name] == nil {
		p.clusters[source.Name] = newCluster(source, p.Options, p.rules, p.Sources.Log)
	}
	return p.clusters[source.Name]
}

func (p *Pipeline) refreshEndpoints() {
	for name, c := range p.clusters {
		moved := c.takeMoved()
		if name == "" && c.locate(p.Replica, moved) {
			p.Live.RefreshAll(p.endpoints)
			continue
		}
		for _, service := range moved {
			p.Live.Refresh(name, service, p.endpoints)
		}
	}
}

// lacksSecrets passes over another cluster that cannot be read, which may hold up nothing.
func (p *Pipeline) lacksSecrets() bool {
	for name, c := range p.clusters {
		if len(c.pending) > 0 && (name == "" || c.source.Failure() == nil) {
			return true
		}
	}
	return false
}

func (p *Pipeline) dropClustersNotIn(sources map[string]*watch.Source) {
	for name, c := range p.clusters {
		if sources[name] == c.source {
			continue
		}
		delete(p.clusters, name)
		for _, key := range p.rules.Keys() {
			if key.Cluster == name {
				p.rules.Set(key, nil)
			}
		}
	}
}

// translate gives the builder all that has changed. It reports whether some
// cluster has not been read, and whether something is on its way that is worth waiting for.
func (p *Pipeline) translate(sources map[string]*watch.Source) (partial, waiting bool) {
	for _, source := range sources {
		if !source.Synced() {
			partial = true
			waiting = waiting || p.Live.Table() == nil && source.Failure() == nil
			continue
		}
		c := p.clusterOf(source)
		c.translate()
		waiting = waiting || c.awaitsSecret()
	}
	return partial, waiting
}

func (p *Pipeline) mayWait() bool {
	if p.waitEnds.IsZero() {
		p.waitEnds = time.Now().Add(maxWait)
		time.AfterFunc(maxWait, p.Sources.Changed.Send)
	}
	return time.Now().Before(p.waitEnds)
}

func (p *Pipeline) stopWaiting() {
	p.waitEnds = time.Time{}
	for _, c := range p.clusters {
		c.stopAwaitingSecrets()
	}
}

func (p *Pipeline) publish() {
	last := p.Live.Table()
	if last != nil && !p.rules.Outdated() {
		return
	}
	table, changes := p.rules.Build()
	if last == nil {
		p.unreported = p.rules.Keys() // most were prepared, and so are not among the changes
	} else {
		for _, change := range changes {
			p.unreported = append(p.unreported, change.Source)
		}
	}
	p.Live.Publish(table, changes, p.endpoints)
	if p.Published != nil {
		p.Published(table)
	}
}

func (p *Pipeline) endpoints(backend *routes.Backend) routes.Endpoints {
	if c := p.clusters[backend.Cluster]; c != nil {
		return c.endpoints(backend)
	}
	return routes.Endpoints{}
}

// report holds back the outcomes of an object that may have a problem only because a Secret is on its way.
func (p *Pipeline) report() {
	due := p.unreported
	p.unreported = nil
	own, table := p.clusters[""], p.Live.Table()
	if own != nil {
		due = slices.AppendSeq(due, own.api.takeChanged())
	}
	if p.Report == nil {
		return
	}
	results := map[routes.SourceKey]*gatewayapi.Result{}
	slices.SortFunc(due, routes.CompareKeys)
	for _, key := range slices.Compact(due) {
		if c := p.clusters[key.Cluster]; c != nil && c.readsPendingSecret(key) {
			p.unreported = append(p.unreported, key)
			continue
		}
		p.Report(key, table.OutcomesOf(key))
		if apiTranslators[key.Kind] != nil {
			results[key] = own.api.results[key].In(table, key)
		}
	}
	if p.ReportResults != nil {
		p.ReportResults(results)
	}
}
