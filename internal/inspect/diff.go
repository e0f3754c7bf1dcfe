package inspect

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime/debug"
	"slices"

	"github.com/alecthomas/kong"
	"golang.org/x/sync/errgroup"

	"github.com/gateway/gateway/internal/build"
	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/inspect/reach"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/watch/manifest"
)

// Diff is the command that says who gains or loses access by a change of manifests.
type Diff struct {
	Paths     []string `arg:"" name:"path" help:"OLD and NEW, each a file, a folder with all below it, or - for standard input. With only NEW, it is laid over the cluster."`
	Namespace string   `short:"n" env:"-" default:"default" placeholder:"NS" help:"The namespace of objects that name none, as helm template prints them."`
	Server
	config.Cluster
	Namespaces []string `placeholder:"NS" help:"Read only these namespaces. Default: all."`
	Clusters   string   `placeholder:"DIR" help:"With one path, more clusters, one kubeconfig per file."`
	Output     string   `short:"o" default:"text" enum:"text,markdown,json" help:"One of text, markdown and json."`
}

// diffGCPercent trades memory for time, as the command ends within seconds and keeps both cores busy.
const diffGCPercent = 400

// Trouble is an error of Diff. It has a status of its own, since 1 says that someone gains access.
type Trouble struct{ Cause error }

func (t Trouble) Error() string { return t.Cause.Error() }

// ExitStatus is that of diff(1).
func (Trouble) ExitStatus() int { return 2 }

// Run implements the command. It fails if anyone gains access.
func (c *Diff) Run(ctx context.Context, command *kong.Context, in io.Reader, out io.Writer) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if os.Getenv("GOGC") == "" {
		defer debug.SetGCPercent(debug.SetGCPercent(diffGCPercent))
	}
	report, err := c.compare(ctx, command, in)
	if err == nil {
		err = report.write(out, c.Output)
	}
	switch {
	case err != nil:
		return Trouble{err}
	case report.Gains > 0:
		return errors.New("someone gains access")
	}
	return nil
}

func (c *Diff) compare(ctx context.Context, command *kong.Context, in io.Reader) (*diffReport, error) {
	if len(c.Paths) > 2 || len(c.Paths) == 2 && c.Paths[0] == "-" && c.Paths[1] == "-" {
		return nil, errors.New("give OLD and NEW, of which one may be standard input, or only NEW")
	}
	if err := c.findSettings(ctx, command, config.Source{Cluster: c.Cluster}); err != nil {
		return nil, err
	}
	// Unless it is known that the server does not read that API, a route of it may let someone in.
	guessesAPI := c.isUnknown(command, "gateway-api")
	inputs, err := readInputs(c.Paths, manifest.Reader{GatewayAPI: c.GatewayAPI || guessesAPI, Namespace: c.Namespace}, in)
	if err != nil {
		return nil, err
	}
	report := &diffReport{}
	if guessesAPI && slices.ContainsFunc(inputs, input.hasGatewayAPI) {
		c.GatewayAPI = true
		report.Notes = []string{"The input has objects of Gateway API, so the server is taken to have --gateway-api."}
	}
	if len(inputs) == 1 {
		err = c.layOverCluster(ctx, inputs[0], report)
	} else {
		err = c.compareFiles(ctx, inputs[0], inputs[1], report)
	}
	if c.isUnknown(command, "ingress-class") {
		var old input
		if len(inputs) == 2 {
			old = inputs[0]
		}
		report.Changes = append(report.Changes, inOtherClasses(old, inputs[len(inputs)-1], c.IngressClass)...)
	}
	report.Notes = nonEmpty(append(report.Notes, guessNote(c.URL, standInURL)))
	report.Notes = append(report.Notes, inputs[len(inputs)-1].unread()...)
	report.finish()
	return report, err
}

func (c *Diff) layOverCluster(ctx context.Context, next input, report *diffReport) error {
	source := config.Source{Cluster: c.Cluster, Namespaces: c.Namespaces, Clusters: c.Clusters}
	// A Secret that the change names may be about to be made, as by cert-manager.
	p, err := c.read(ctx, source, func(o *translate.Options) { o.SecretsUnknown = true })
	if err != nil {
		return err
	}
	before, after, err := beforeAndAfter(ctx, p.Pipeline, func() error {
		p.Sources.LayOver(next)
		return nil
	})
	if err != nil {
		return err
	}
	report.Changes = reach.Diff(before, after, c.forReach())
	report.addProblems(before, after)
	report.Notes = append(p.notes(), report.Notes...)
	return nil
}

// beforeAndAfter returns the tables on both sides of a change, each once no host is in its grace.
func beforeAndAfter(
	ctx context.Context, p *build.Pipeline, change func() error,
) (before, after *routes.Table, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	if err := p.SkipGrace(ctx); err != nil {
		return nil, nil, err
	}
	before = p.Live.Table()
	if err := change(); err != nil {
		return nil, nil, err
	}
	if err := p.Rebuild(ctx); err != nil {
		return nil, nil, err
	}
	err = p.SkipGrace(ctx)
	return before, p.Live.Table(), err
}

// compareFiles judges twice, since it cannot know whether the files are all that there is.
// First an object that they name and lack is missing, and then it is in the cluster and in order.
func (c *Diff) compareFiles(ctx context.Context, old, next input, report *diffReport) error {
	old.stamp()
	var alone, inCluster comparison
	var both errgroup.Group
	report.Notes = append([]string{c.settingsNote}, report.Notes...)
	copied := next.copy() // before either begins, since each writes creation times into its own
	both.Go(func() error { return alone.make(ctx, c, old, copied, false) })
	both.Go(func() error { return inCluster.make(ctx, c, old, next, true) })
	if err := both.Wait(); err != nil {
		return err
	}
	deleted := old.servicesNotIn(next)
	for _, change := range alone.changes {
		if change.Effect == reach.Gain || deleted[change.App] {
			report.Changes = append(report.Changes, change)
		}
	}
	for _, change := range inCluster.changes {
		if !deleted[change.App] {
			report.Changes = append(report.Changes, change)
		}
	}
	report.Changes = append(report.Changes, unknownGains(old, next, inCluster.after)...)
	report.addProblems(inCluster.before, inCluster.after)
	return nil
}

type comparison struct {
	before, after *routes.Table
	changes       []reach.Change
}

func (m *comparison) make(ctx context.Context, c *Diff, old, next input, isPartial bool) error {
	p, err := newPipeline(c.Routing, c.facts, c.Namespaces)
	if err != nil {
		return err
	}
	p.Options.SecretsUnknown, p.Options.Offline, p.Options.Partial = true, isPartial, isPartial
	if isPartial && !old.hasIngressClass() && !next.hasIngressClass() {
		class := defaultClass(c.IngressClass)
		old, next = append(slices.Clip(old), class), append(slices.Clip(next), class)
	}
	if err := p.Sources.SetFiles(old); err != nil {
		return err
	}
	m.before, m.after, err = beforeAndAfter(ctx, p, func() error { return p.Sources.ReplaceFiles(next) })
	if err == nil {
		m.changes = reach.Diff(m.before, m.after, c.forReach())
	}
	return err
}
