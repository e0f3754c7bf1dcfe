package inspect

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/build"
	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/kube"
	"github.com/gateway/gateway/internal/live"
	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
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

// newPipeline returns what builds a table as the server would, but writes nothing. The facts may be nil.
func newPipeline(routing config.Routing, facts *config.Facts, namespaces []string) (*build.Pipeline, error) {
	routing.URL = cmp.Or(routing.URL, standInURL)
	building, err := routing.Build()
	if err != nil {
		return nil, err
	}
	watching, err := routing.Watch(namespaces)
	if err != nil {
		return nil, err
	}
	if facts != nil {
		routing.AddFacts(facts, &building, &watching)
	}
	watching.Log = slog.New(slog.DiscardHandler)
	watching.Metrics = metrics.New()
	building.Options.IsSnapshot = true
	building.Sources = watch.New(watching)
	building.Live = live.Offline(watching.Metrics)
	return build.New(building), nil
}

// A loadedTable is a pipeline that has built its first table.
type loadedTable struct {
	*build.Pipeline
	// gaps say which settings were used, and what was passed over or could not be read.
	gaps       []string
	recordNote string
}

// read builds the table. Where it may not read a Secret, it takes that for unknown, and not for missing.
func (s *Server) read(
	ctx context.Context, source config.Source, adjust ...func(*translate.Options),
) (*loadedTable, error) {
	first, stop := context.WithCancel(ctx)
	context.AfterFunc(ctx, stop)
	p, err := s.readOnce(first, source, adjust)
	if err != nil {
		return nil, err
	}
	refusal := p.Sources.All()[""].Refused()
	if refusal == nil {
		return p, nil
	}
	if !p.Options.SecretsUnknown {
		stop()
		p, err = s.readOnce(ctx, source, append(adjust, func(o *translate.Options) { o.SecretsUnknown = true }))
		if err != nil {
			return nil, err
		}
	}
	p.gaps = append(p.gaps,
		fmt.Sprintf("Some Secrets or ConfigMaps are unknown, and are taken to be in order: %v.", refusal))
	return p, nil
}

// readOnce follows the cluster until ctx ends.
func (s *Server) readOnce(
	ctx context.Context, source config.Source, adjust []func(*translate.Options),
) (*loadedTable, error) {
	pipeline, err := newPipeline(s.Routing, s.facts, source.Namespaces)
	if err != nil {
		return nil, err
	}
	p := &loadedTable{Pipeline: pipeline, gaps: []string{s.settingsNote}}
	p.Options.GatewayAPI.ReportsOrphans = true
	for _, change := range adjust {
		change(&p.Options)
	}
	p.Sources.Unread = func(path, why string) { p.gaps = append(p.gaps, path+": "+why) }
	inTime, cancel := context.WithTimeout(ctx, readTimeout)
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
		p.adoptRecord(inTime, client)
	}
	if source.Clusters != "" {
		if _, err := p.Sources.AddClusterFolder(ctx, source.Clusters); err != nil {
			return nil, fmt.Errorf("--clusters: %w", err)
		}
	} else if s.facts != nil && s.facts.HasClusters {
		p.gaps = append(p.gaps, "The server reads further clusters, whose routes are unknown here; give --clusters.")
	}
	return p, p.BuildFirst(inTime)
}

// adoptRecord looks for the server's record of contested hosts, in the gateway's namespace and then in the context's.
func (p *loadedTable) adoptRecord(ctx context.Context, client *kube.Client) {
	name, namespaces := watch.RecordName(p.Options.Class), append(slices.Clone(p.Limits.OwnNamespaces), client.Namespace)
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
	p.recordNote = fmt.Sprintf("The ConfigMap %s could not be read in %s, so each contested host is taken to be with "+
		"the oldest object. The server may know better.", name, strings.Join(slices.Compact(namespaces), " or "))
}

// notes says which settings were used, and what the table had to do without.
func (p *loadedTable) notes() []string {
	isContested := func(o routes.Outcome) bool { return o.StopsUpgrade || o.Reason == routes.ReasonConflict }
	if slices.ContainsFunc(p.Live.Table().Problems(), isContested) {
		return append(p.gaps, p.recordNote)
	}
	return p.gaps
}
