package build

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/routes"
)

// A SharedRecord is where the replicas keep the record of contested claims.
type SharedRecord interface {
	// Read returns the record if it has changed since the last call. It fails until the first read is over.
	Read() (record routes.Record, changed bool, err error)
	// Exists reports whether a replica has ever written it.
	Exists() bool
	// Write makes the record this one, which must follow from the last that was read. It does not wait.
	Write(routes.Record)
}

// adoptRecord takes in what other replicas have seen. It fails if that is not known yet.
func (p *Pipeline) adoptRecord() error {
	p.rules.SetTime(time.Now().Add(p.ahead))
	if p.Record == nil {
		return nil
	}
	record, changed, err := p.Record.Read()
	if changed {
		p.rules.Adopt(record)
	}
	return err
}

// keepRecord follows a build. It fails while this is the first release with the rule on hosts, and
// that rule refuses a route. The pods of the release before serve it, and so must not be replaced yet.
func (p *Pipeline) keepRecord(table *routes.Table) error {
	p.wakeAtEndOfGrace()
	if p.Record == nil {
		return nil
	}
	if !p.complete.Load() && !p.Record.Exists() {
		if err := hostRefusals(table); err != nil {
			return err
		}
	}
	p.Record.Write(p.rules.Record())
	return nil
}

// SkipGrace builds the table that follows once each host that is now in its grace has become free.
func (p *Pipeline) SkipGrace(ctx context.Context) error {
	p.ahead += routes.HostGrace + time.Minute
	return p.Rebuild(ctx)
}

// Rebuild is BuildFirst for later changes, which may name further Secrets.
func (p *Pipeline) Rebuild(ctx context.Context) error {
	p.complete.Store(false)
	return p.BuildFirst(ctx)
}

func (p *Pipeline) wakeAtEndOfGrace() {
	if p.graceTimer != nil {
		p.graceTimer.Stop()
	}
	if end, found := p.rules.GraceEnds(); found {
		p.graceTimer = time.AfterFunc(time.Until(end), p.Sources.Changed.Send)
	}
}

// maxNamed bounds the routes in the reason for being unready.
const maxNamed = 10

func hostRefusals(table *routes.Table) error {
	refusals := slices.DeleteFunc(table.Problems(), func(o routes.Outcome) bool { return !o.StopsUpgrade })
	if len(refusals) == 0 {
		return nil
	}
	var lines []string
	for _, refusal := range refusals[:min(len(refusals), maxNamed)] {
		lines = append(lines, refusal.Source.String()+": "+refusal.Message)
	}
	return fmt.Errorf("a host now belongs to one namespace, and that would drop routes which an earlier release "+
		"may be serving, so this replica stays unready. Settle each of the %d, which gateway check lists too:\n%s",
		len(refusals), strings.Join(lines, "\n"))
}
