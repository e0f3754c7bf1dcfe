package inspect

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/gateway/gateway/internal/config"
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

// A reading is one table, built as the server would build it.
type reading struct {
	*watch.Watcher
	endpoints map[routes.Backend][]string
}

func newReading(routing config.Routing, namespaces []string) (*reading, error) {
	routing.URL = cmp.Or(routing.URL, standInURL)
	settings, err := routing.Watch(namespaces)
	r := &reading{endpoints: map[routes.Backend][]string{}}
	settings.ReadOnly, settings.Log, settings.Metrics = true, slog.New(slog.DiscardHandler), metrics.New()
	settings.Publish = func(_ *routes.Table, endpoints map[routes.Backend][]string) { maps.Copy(r.endpoints, endpoints) }
	r.Watcher = watch.New(settings)
	return r, err
}

func (r *reading) count(route *routes.Route) int { return len(r.endpoints[route.Backend]) }

func read(ctx context.Context, routing config.Routing, source config.Source) (*reading, error) {
	r, err := newReading(routing, source.Namespaces)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	if source.Manifests != "" {
		if _, err := r.AddManifests(ctx, source.Manifests); err != nil {
			return nil, err
		}
	} else {
		client, err := source.Connect(", or read files with --manifests")
		if err != nil {
			return nil, err
		}
		r.AddCluster(ctx, "", client, nil)
	}
	if source.Clusters != "" {
		if _, err := r.AddClusterFolder(ctx, source.Clusters); err != nil {
			return nil, fmt.Errorf("--clusters: %w", err)
		}
	}
	return r, r.BuildFirst(ctx)
}

// Routes is the command that prints the table.
type Routes struct {
	config.Routing
	config.Source
	Output
}

// Run implements the command.
func (c *Routes) Run(ctx context.Context, out io.Writer) error {
	r, err := read(ctx, c.Routing, c.Source)
	if err != nil {
		return err
	}
	dump := DumpOf(r.State(), r.count)
	if c.Output.Output == "json" {
		return WriteJSON(out, dump)
	}
	var rows [][]string
	for _, route := range dump.Routes {
		for i, place := range slices.Concat(route.Prefixes, route.Exact) {
			if i >= len(route.Prefixes) {
				place += " (exact)"
			}
			rows = append(rows, []string{place, route.ID, strconv.Itoa(route.Endpoints), route.access()})
		}
	}
	slices.SortFunc(rows, slices.Compare)
	if note := guessNote(c.URL, standInURL); note != "" {
		rows = append(rows, nil, []string{note})
	}
	if err := writeTable(out, append([][]string{{"ADDRESS", "ROUTE", "ENDPOINTS", "ACCESS"}}, rows...)); err != nil || len(dump.Problems) == 0 {
		return err
	}
	rows = [][]string{{}, {"OBJECT", "REASON", "PROBLEM"}}
	for _, p := range dump.Problems {
		rows = append(rows, []string{p.Source, p.Reason, p.Message})
	}
	return writeTable(out, rows)
}
