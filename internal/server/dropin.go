package server

import (
	"context"
	"net/http"
	"time"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/config/dropin"
	"github.com/gateway/gateway/internal/forwardauth"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/signin"
	"github.com/gateway/gateway/internal/wire/listen"
)

// ServeDropIn runs the forward-auth server alone, as traefik-forward-auth would.
func ServeDropIn(ctx context.Context, c *dropin.Config, env Env) error {
	network := config.Network{MaxConnections: 50_000, DrainTimeout: 20 * time.Second}
	s := newServer(env, network, c.Logging.Logger(env.Stderr))
	return s.run(ctx, func() error {
		for _, warning := range c.Warnings {
			s.log.Warn(warning)
		}
		settings := c.SignIn
		settings.Log, settings.Metrics = s.log, s.metrics
		// Its lists of users are applied to each rule.
		settings.Decider = auth.New(auth.Config{Members: routes.Allow{Anyone: true}, Log: s.log, Metrics: s.metrics})
		handler := &forwardauth.Handler{
			Decider: settings.Decider,
			SignIn:  signin.New(settings),
			Scheme:  c.Scheme,
			Rules:   c.Match,
			Log:     s.log,
		}
		checks := listen.Listener{Role: listen.Checks, Protocol: listen.HTTP, Address: c.Address, Setting: "port"}
		serving := listen.Config{HTTPHandler: func(listen.Listener) http.Handler { return handler }}
		s.started(0)
		return s.openListeners(serving, []listen.Listener{checks})
	})
}
