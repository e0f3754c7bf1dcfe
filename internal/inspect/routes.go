package inspect

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/build"
	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/kube"
	"github.com/gateway/gateway/internal/live"
	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/watch"
)

const (
	// standInURL is the home host when the user does not say.
	standInURL  = "https://gateway.example"
	readTimeout = 30 * time.Second
)

// guessNote says what was taken for --url, unless that was given.
func guessNote(given, guess string) string {
	if given != "" {
		return ""
	}
	return "With no --url, prefix and subdomain routes are taken to be at " + guess + "."
}

// Output is the flag of commands that also speak JSON.
type Output struct {
	Output string `short:"o" default:"text" enum:"text,json" help:"Either text or json."`
}

// newPipeline returns what builds a table as the server would, but writes nothing.
func newPipeline(routing config.Routing, namespaces []string) (*build.Pipeline, error) {
	routing.URL = cmp.Or(routing.URL, standInURL)
	building, err := routing.Build()
	if err != nil {
		return nil, err
	}
	watching, err := routing.Watch(namespaces)
	if err != nil {
		return nil, err
	}
	watching.Log = slog.New(slog.DiscardHandler)
	watching.Metrics = metrics.New()
	building.Sources = watch.New(watching)
	building.Live = live.Offline(watching.Metrics)
	return build.New(building), nil
}

// A loadedTable is a pipeline that has built its first table.
type loadedTable struct {
	*build.Pipeline
	unread     []string // what it passed over in the manifests
	recordNote string
}

func read(ctx context.Context, routing config.Routing, source config.Source, hasProviders bool) (*loadedTable, error) {
	pipeline, err := newPipeline(routing, source.Namespaces)
	if err != nil {
		return nil, err
	}
	p := &loadedTable{Pipeline: pipeline}
	p.Options.GatewayAPI.ReportsOrphans = true
	p.Options.HasFurtherProviders = hasProviders
	p.Sources.Unread = func(path, why string) { p.unread = append(p.unread, path+": "+why) }
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	if source.ReadsFiles() {
		if _, err := p.Sources.AddManifests(ctx, source.Files()); err != nil {
			return nil, err
		}
	} else {
		client, err := source.Connect(", or read files with --manifests")
		if err != nil {
			return nil, err
		}
		p.Sources.AddCluster(ctx, "", client)
		p.adoptRecord(ctx, client)
	}
	if source.Clusters != "" {
		if _, err := p.Sources.AddClusterFolder(ctx, source.Clusters); err != nil {
			return nil, fmt.Errorf("--clusters: %w", err)
		}
	}
	return p, p.BuildFirst(ctx)
}

// adoptRecord looks for the server's record of contested hosts, in the context's namespace and then in the gateway's.
func (p *loadedTable) adoptRecord(ctx context.Context, client *kube.Client) {
	name, namespaces := watch.RecordName(p.Options.Class), append([]string{client.Namespace}, p.Limits.OwnNamespaces...)
	for _, namespace := range namespaces {
		object, err := client.ConfigMaps.Get(ctx, namespace, name)
		if err != nil {
			continue
		}
		if record, err := watch.ParseRecord(object); err == nil {
			p.Adopt(record)
			return
		}
	}
	p.recordNote = fmt.Sprintf("The ConfigMap %s was not found in %s, so each contested host is taken to be with the "+
		"oldest object. The server may know better; give its --publish-service.", name, strings.Join(namespaces, " or "))
}

// notes says what the table had to do without.
func (p *loadedTable) notes() []string {
	isContested := func(o routes.Outcome) bool { return o.StopsUpgrade || o.Reason == routes.ReasonConflict }
	if slices.ContainsFunc(p.Live.Table().Problems(), isContested) {
		return append(p.unread, p.recordNote)
	}
	return p.unread
}

// Routes is the command that prints the table.
type Routes struct {
	config.Routing
	config.Source
	Output
}

// Run implements the command.
func (c *Routes) Run(ctx context.Context, out io.Writer) error {
	r, err := read(ctx, c.Routing, c.Source, false)
	if err != nil {
		return err
	}
	dump := DumpOf(r.Live.Table(), r.Live.EndpointCount)
	if c.Output.Output == "json" {
		return WriteJSON(out, dump)
	}
	var rows [][]string
	for _, route := range dump.Routes {
		for i, place := range slices.Concat(route.Prefixes, route.Exact) {
			if i >= len(route.Prefixes) {
				place += " (exact)"
			}
			rows = append(rows, []string{place, route.ID, strconv.Itoa(route.Endpoints), strings.Join(route.access(), "; ")})
		}
	}
	slices.SortFunc(rows, slices.Compare)
	for _, note := range append(r.notes(), guessNote(c.URL, standInURL)) {
		if note != "" {
			rows = append(rows, nil, []string{note})
		}
	}
	err = writeTable(out, append([][]string{{"ADDRESS", "ROUTE", "ENDPOINTS", "ACCESS"}}, rows...))
	if err != nil || len(dump.Problems) == 0 {
		return err
	}
	rows = [][]string{{}, {"OBJECT", "REASON", "PROBLEM"}}
	for _, p := range dump.Problems {
		rows = append(rows, []string{p.Source, p.Reason, p.Message})
	}
	return writeTable(out, rows)
}
