package server

import (
	"context"
	"fmt"
	"net/url"

	"github.com/gateway/gateway/internal/build"
	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/status"
	"github.com/gateway/gateway/internal/watch"
)

func (g *gateway) setUpRoutes() error {
	building, err := g.flags.Build()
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

	watching.PolicyOnly = !g.flags.Proxies()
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

	issuer, err := url.Parse(g.flags.OIDCIssuer)
	if err == nil && issuer.Scheme == g.home.Scheme && issuer.Port() == g.home.Port() {
		building.Limits.IssuerHost, _, _ = urlpath.SplitHost(issuer.Host)
		building.Limits.IssuerPath = issuer.EscapedPath()
	}
	building.Limits.CookieDomains, err = g.flags.CookieDomains(g.home.Hostname())
	if err != nil {
		return err
	}
	building.Options.SecretsUnknown = watching.PolicyOnly
	building.Options.KeepsNoTokens = g.flags.SessionStore == "cookie"
	building.Options.KnowsSignIn = true
	building.Options.KeptClaims = g.flags.KeptClaims()
	building.Options.HasFurtherProviders = g.flags.Providers != ""
	building.Options.Unpinned = g.flags.AuthListen == config.Off && !g.flags.SpeaksNginx()
	building.Live = g.live
	if !g.flags.ReadsFiles() && !g.flags.NoCluster {
		g.shareRecord(&building)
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

// shareRecord has the replicas agree on contested hosts, through a ConfigMap in the gateway's namespace.
func (g *gateway) shareRecord(building *build.Config) {
	name := routes.Object{Namespace: g.client.Namespace, Name: watch.RecordName(g.flags.Class)}
	record := watch.NewRecord(g.client, name, building.Sources.Changed, g.log)
	building.Record = record
	if g.flags.PublishService == "" {
		building.Limits.OwnNamespaces = nil // which was only a guess
	}
	building.Limits.OwnNamespaces = append(building.Limits.OwnNamespaces, name.Namespace)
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
		client, err := g.cluster(", read files with --manifests, or run forward-auth alone with --no-cluster")
		if err != nil {
			return err
		}
		wait := sources.AddCluster(g.background, "", client)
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
