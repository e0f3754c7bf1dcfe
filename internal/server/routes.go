package server

import (
	"context"
	"fmt"

	"github.com/gateway/gateway/internal/build"
	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/status"
	"github.com/gateway/gateway/internal/watch"
)

func (g *gateway) setUpRoutes() error {
	building, err := g.flags.Build()
	if err != nil {
		return err
	}
	building.Replica, err = g.flags.Replica()
	if err != nil {
		return err
	}
	watching, err := g.flags.Watch(g.flags.Namespaces)
	if err != nil {
		return err
	}
	addresses, err := g.flags.Status()
	if err != nil {
		return err
	}
	facts, err := g.facts()
	if err != nil {
		return err
	}
	g.flags.AddFacts(&facts, &building, &watching)
	var api *status.GatewayAPI
	if g.flags.GatewayAPI {
		g.flags.AddListeners(&building.Options.GatewayAPI)
		api = &status.GatewayAPI{
			Controller: g.flags.GatewayControllerName,
			Namespaces: watching.Namespaces,
			IsOpen:     g.ports.isOpen,
		}
	}
	reporter := status.New(g.log, addresses, api)

	watching.WhileConnected = reporter.Write
	watching.Unread = func(path, why string) {
		g.log.Warn("a part of the manifests has no effect", "path", path, "problem", why)
	}
	watching.Log = g.log
	watching.Metrics = g.metrics
	building.Sources = watch.New(watching)
	if err := g.addSources(building.Sources); err != nil {
		return err
	}

	building.Live = g.live
	if facts.Namespace != "" {
		g.shareRecord(&building)
		g.whenListening = append(g.whenListening, func(ctx context.Context) { g.publishSettings(ctx, facts) })
	}
	building.Report = reporter.Report
	building.Published = func(table *routes.Table) {
		g.ports.follow(table)
		g.started(g.live.Current().Len())
	}
	if !g.flags.ReadsFiles() {
		building.ReportResults = reporter.ReportResults
	}
	g.pipeline = build.New(building)
	g.pipeline.Build() // with manifests, no request need find the gateway starting
	g.conditions = append(g.conditions, g.pipeline.Ready)
	g.spawn(g.pipeline.Run)
	return nil
}

func (g *gateway) facts() (config.Facts, error) {
	facts, err := g.flags.Facts(g.home)
	if err != nil || g.flags.ReadsFiles() || g.flags.NoCluster {
		return facts, err
	}
	client, err := g.cluster(", read files with --manifests, or run forward-auth alone with --no-cluster")
	if err == nil {
		facts.Namespace = client.Namespace
	}
	return facts, err
}

// shareRecord has the replicas agree on contested hosts, through a ConfigMap in the gateway's namespace.
func (g *gateway) shareRecord(building *build.Config) {
	name := routes.Object{Namespace: g.client.Namespace, Name: watch.RecordName(g.flags.Class)}
	record := watch.NewRecord(g.client, name, building.Sources.Changed, g.log)
	building.Record = record
	g.spawn(record.Run)
}

func (g *gateway) addSources(sources *watch.Sources) error {
	switch {
	case g.flags.ReadsFiles():
		follow, err := sources.AddManifests(g.background, g.flags.Files())
		if err != nil {
			return fmt.Errorf("--manifests: %w", err)
		}
		g.spawn(func(context.Context) { follow() })
	case !g.flags.NoCluster:
		wait := sources.AddCluster(g.background, "", g.client)
		g.spawn(func(context.Context) { wait() })
	}
	if g.flags.Clusters != "" {
		follow, err := sources.AddClusterFolder(g.background, g.flags.Clusters)
		if err != nil {
			return fmt.Errorf("--clusters: %w", err)
		}
		g.spawn(func(context.Context) { follow() })
	}
	return nil
}
