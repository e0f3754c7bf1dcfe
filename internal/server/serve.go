package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"

	"github.com/gateway/gateway/internal/build"
	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/forwardauth"
	"github.com/gateway/gateway/internal/inspect/console"
	"github.com/gateway/gateway/internal/kube"
	"github.com/gateway/gateway/internal/live"
	"github.com/gateway/gateway/internal/metrics/tracing"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/proxy"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session/valkeystore"
	"github.com/gateway/gateway/internal/signin"
	"github.com/gateway/gateway/internal/wake"
	"github.com/gateway/gateway/internal/wire/listen"
	"github.com/gateway/gateway/internal/wire/spool"
	"github.com/gateway/gateway/internal/wire/upstream"
)

// gateway is a server with routes.
type gateway struct {
	*server
	flags  *config.Serve
	home   *url.URL
	trust  config.Trust
	brand  *pages.Brand
	wanted []listen.Listener
	ports  *tablePorts

	client     *kube.Client       // nil until something needs the cluster
	valkey     valkeystore.Server // if --valkey-url is set
	live       *live.State
	pipeline   *build.Pipeline
	signIn     *signin.Flows
	replicas   *console.Replicas // nil with no console
	baseTLS    *tls.Config
	shedding   *proxy.Shedding
	spool      *spool.Spool
	accessLog  *slog.Logger    // nil for none
	tracer     *tracing.Tracer // nil while traces are off
	stopTraces func()

	// whenListening are run once the listeners are open, as discovery is, since an issuer may be behind them.
	whenListening []func(context.Context)

	providerFacts    atomic.Pointer[[]config.ProviderFact]
	providersChanged wake.Signal
}

// Serve runs the proxy and the forward-auth server until ctx ends, then drains.
func Serve(ctx context.Context, flags *config.Serve, env Env) error {
	g := &gateway{server: newServer(env, flags.Network, flags.Logger(env.Stderr)), flags: flags}
	g.live = live.New(&upstream.Shared{Budget: g.budget, Log: g.log, Metrics: g.metrics})
	g.shedding = proxy.NewShedding(g.log, g.metrics)
	g.ports = &tablePorts{log: g.log}
	g.providersChanged = wake.New()
	defer g.live.Close()
	defer g.closeTraces()
	if flags.AccessLog {
		g.accessLog = slog.New(slog.NewJSONHandler(env.Stdout, nil))
	}
	return g.run(ctx, func() error {
		for _, step := range []func() error{
			g.readFlags, g.setUpTraces, g.setUpValkey, g.setUpSignIn, g.setUpConsole,
			g.setUpRoutes, g.setUpListeners, g.openAdmin,
		} {
			if err := step(); err != nil {
				return err
			}
		}
		for _, task := range g.whenListening {
			g.spawn(task)
		}
		return nil
	})
}

func (g *gateway) readFlags() (err error) {
	g.home, err = g.flags.Home()
	if err != nil {
		return err
	}
	g.wanted, err = g.flags.AllListeners()
	if err != nil {
		return err
	}
	g.trust, err = g.flags.Trust()
	if err != nil {
		return err
	}
	g.brand, err = g.flags.Brand()
	if err != nil {
		return err
	}
	uploadBytes, err := g.flags.UploadBytes()
	if err != nil {
		return err
	}
	g.spool = spool.New(g.flags.UploadDir, uploadBytes, g.budget)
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

func (g *gateway) setUpListeners() error {
	if err := g.setUpTLS(); err != nil {
		return err
	}
	c := listen.Config{HTTPHandler: g.httpHandler, TCPHandler: g.tcpHandler, TLS: g.tlsConfig, Divert: g.divert}
	c.ProxyProtocolFrom = g.trust.ProxyProtocol
	c.Signature = g.brand.Signature()
	if err := g.openListeners(c, g.wanted); err != nil {
		return err
	}
	g.ports.start(g.listeners, g.wanted)
	return nil
}

// isOfTable reports whether a listener is a Gateway's port, and not one of the flags'.
func (g *gateway) isOfTable(l listen.Listener) bool { return !slices.Contains(g.wanted, l) }

// divert lets routes for whole connections share the main HTTPS port, and those of Gateways.
func (g *gateway) divert(l listen.Listener) listen.Divert {
	switch {
	case l.Name == "":
		return g.newTCPHandler(routes.Passthrough).Divert
	case g.isOfTable(l):
		return g.newTCPHandler(l.Name).Divert
	}
	return nil
}

func (g *gateway) httpHandler(l listen.Listener) http.Handler {
	if l.Role == listen.Checks {
		return &forwardauth.Handler{
			Decider:        g.signIn.Decider,
			SignIn:         g.signIn,
			Scheme:         g.home.Scheme,
			TrustedProxies: slices.Concat(g.trust.ProxyProtocol, g.trust.Forwarders),
			TrustedHeaders: g.trust.IdentityHeaders,
			AllowUnrouted:  g.flags.AllowsUnrouted(),
			Tracer:         g.tracer,
			Forwarders:     g.trust.Forwarders,
			Log:            g.log,
		}
	}
	handler := &proxy.Handler{
		Runner:         g.runner(),
		SignIn:         g.signIn,
		Listener:       l.Name,
		Scheme:         g.home.Scheme,
		TrustedProxies: g.trust.Forwarders,
		Shedding:       g.shedding,
		Spool:          g.spool,
		Tracer:         g.tracer,
		AccessLog:      g.accessLog,
	}
	if g.flags.HSTS > 0 {
		handler.HSTS = []string{fmt.Sprintf("max-age=%.0f", g.flags.HSTS.Seconds())}
	}
	switch {
	case l.Protocol != listen.HTTP:
	case g.isOfTable(l):
		handler.Scheme = "http"
		if g.home.Scheme == "https" { // the cookie is sent only there
			handler.RedirectTo = "443"
		}
	case g.flags.TLSListen != config.Off || g.home.Scheme == "https":
		if g.flags.TLSListen != config.Off { // else something in front ends TLS, and says when it has not
			handler.Scheme = "http"
		}
		if l.Name == "" {
			handler.RedirectTo = cmp.Or(g.home.Port(), "443")
		}
	}
	return g.answeringProbes(handler)
}

func (g *gateway) runner() *live.Runner {
	return &live.Runner{
		State:          g.live,
		Decider:        g.signIn.Decider,
		IsReserved:     g.signIn.Reserved,
		TrustedHeaders: g.trust.IdentityHeaders,
		Log:            g.log,
	}
}

func (g *gateway) tcpHandler(l listen.Listener) func(context.Context, listen.Conn) {
	return g.newTCPHandler(l.Name).Serve
}

func (g *gateway) newTCPHandler(listener string) *proxy.TCPHandler {
	secure := g.baseTLS.Clone()
	secure.NextProtos = nil // what is inside is the backend's affair
	return &proxy.TCPHandler{
		Runner:    g.runner(),
		SignIn:    g.signIn,
		Listener:  listener,
		TLS:       secure,
		Shedding:  g.shedding,
		AccessLog: g.accessLog,
	}
}
