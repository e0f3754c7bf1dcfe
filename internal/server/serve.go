package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/url"

	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/forwardauth"
	"github.com/gateway/gateway/internal/kube"
	"github.com/gateway/gateway/internal/live"
	"github.com/gateway/gateway/internal/proxy"
	"github.com/gateway/gateway/internal/signin"
	"github.com/gateway/gateway/internal/urlpath"
	"github.com/gateway/gateway/internal/watch"
)

// gateway is a server with routes.
type gateway struct {
	*server
	flags   *config.Serve
	home    *url.URL
	named   []config.Listener
	client  *kube.Client // nil until something needs the cluster
	routing *live.State
	watcher *watch.Watcher
	signIn  *signin.Flows
}

// Serve runs the proxy and the forward-auth server until ctx ends, then drains.
func Serve(ctx context.Context, flags *config.Serve, env Env) error {
	g := &gateway{server: newServer(env, flags.Network, flags.Logger(env.Stderr)), flags: flags}
	g.routing = live.New(g.metrics)
	return g.run(ctx, func() error {
		for _, step := range []func() error{g.readFlags, g.setUpSignIn, g.setUpRoutes, g.openDoors, g.openAdmin} {
			if err := step(); err != nil {
				return err
			}
		}
		return nil
	})
}

func (g *gateway) readFlags() (err error) {
	if g.home, err = g.flags.Home(); err != nil {
		return err
	}
	if g.named, err = g.flags.Listeners(); err != nil {
		return err
	}
	if g.trusted, err = g.flags.Trusted(); err != nil {
		return err
	}
	return g.flags.Check()
}

func (g *gateway) cluster(hint string) (*kube.Client, error) {
	if g.client != nil {
		return g.client, nil
	}
	client, err := g.flags.Connect(hint)
	g.client = client
	return client, err
}

func (g *gateway) setUpRoutes() error {
	settings, err := g.flags.Watch(g.flags.Namespaces)
	if err != nil {
		return err
	}
	status, err := g.flags.Status()
	if err != nil {
		return err
	}
	if issuer, err := url.Parse(g.flags.OIDCIssuer); err == nil && issuer.Scheme == g.home.Scheme && issuer.Port() == g.home.Port() {
		settings.Limits.IssuerHost, _, _ = urlpath.SplitHost(issuer.Host)
		settings.Limits.IssuerPath = issuer.EscapedPath()
	}
	settings.PolicyOnly = !g.flags.Proxies()
	settings.Options.SecretsUnknown, settings.Options.Unpinned = settings.PolicyOnly, g.flags.AuthListen == config.Off
	settings.Publish, settings.Log, settings.Metrics = g.routing.Publish, g.log, g.metrics
	g.watcher = watch.New(settings)

	switch {
	case g.flags.Manifests != "":
		follow, err := g.watcher.AddManifests(g.background, g.flags.Manifests)
		if err != nil {
			return fmt.Errorf("--manifests: %w", err)
		}
		g.tasks.Go(follow)
	case !g.flags.NoCluster:
		client, err := g.cluster(", read files with --manifests, or run forward-auth alone with --no-cluster")
		if err != nil {
			return err
		}
		wait := g.watcher.AddCluster(g.background, "", client, status)
		g.spawn(func(context.Context) { wait() })
	}
	if g.flags.Clusters != "" {
		follow, err := g.watcher.AddClusterFolder(g.background, g.flags.Clusters)
		if err != nil {
			return fmt.Errorf("--clusters: %w", err)
		}
		g.tasks.Go(follow)
	}
	g.watcher.Build() // with manifests, no request need find the gateway starting
	g.conditions = append(g.conditions, g.watcher.Ready)
	g.spawn(g.watcher.Run)
	g.spawn(g.routing.Run)
	return nil
}

func (g *gateway) openDoors() error {
	secure, err := g.tlsConfig()
	if err != nil {
		return err
	}
	var accessLog *slog.Logger
	if g.flags.AccessLog {
		accessLog = slog.New(slog.NewJSONHandler(g.env.Stdout, nil))
	}
	for _, l := range append([]config.Listener{{Protocol: "http", Address: g.flags.Listen}, {Protocol: "https", Address: g.flags.TLSListen}}, g.named...) {
		if l.Address == config.Off {
			continue
		}
		if err := g.openDoor(l, secure, accessLog); err != nil {
			return err
		}
	}
	if g.flags.AuthListen == config.Off {
		return nil
	}
	return g.openChecks("--auth-listen", g.flags.AuthListen,
		&forwardauth.Handler{Decider: g.signIn.Decider, SignIn: g.signIn, Scheme: g.home.Scheme, TrustedProxies: g.trusted, AllowUnrouted: g.flags.AllowsUnrouted(), Log: g.log})
}

func (g *gateway) openDoor(l config.Listener, secure *tls.Config, accessLog *slog.Logger) error {
	flag := "--listener " + l.Name
	if l.Name == "" {
		flag = map[string]string{"http": "--listen", "https": "--tls-listen"}[l.Protocol]
	}
	socket, err := g.listen(flag, l.Address)
	if err != nil {
		return err
	}
	listener := net.Listener(clientListener{socket, g.server, g.flags.ProxyProtocol})
	if l.Protocol == "tcp" {
		g.serveTCP(listener, &proxy.TCPHandler{Live: g.routing, Listener: l.Name, Log: g.log, AccessLog: accessLog})
		return nil
	}
	handler := &proxy.Handler{Live: g.routing, Decider: g.signIn.Decider, SignIn: g.signIn, Listener: l.Name, Scheme: g.home.Scheme,
		TrustedProxies: g.trusted, Log: g.log, AccessLog: accessLog, Tunnels: &g.tunnels}
	if l.Protocol == "http" {
		// With no HTTPS of our own, an https URL means that something in front ends TLS.
		if secure = nil; g.flags.TLSListen != config.Off {
			handler.Scheme = "http"
			if l.Name == "" {
				handler.RedirectTo = cmp.Or(g.home.Port(), "443")
			}
		}
	}
	g.serveHTTP(listener, handler, secure)
	return nil
}

func (s *server) openChecks(flag, address string, handler *forwardauth.Handler) error {
	listener, err := s.listen(flag, address)
	if err == nil {
		s.serveHTTP(clientListener{Listener: listener, server: s}, handler, nil)
	}
	return err
}
