package server

import (
	"context"
	"time"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/dropin"
	"github.com/gateway/gateway/internal/forwardauth"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/signin"
)

// ServeDropIn runs the forward-auth server alone, as traefik-forward-auth would.
func ServeDropIn(ctx context.Context, c *dropin.Config, env Env) error {
	s := newServer(env, config.Network{MaxConnections: 50_000, DrainTimeout: 20 * time.Second}, c.Logging.Logger(env.Stderr))
	return s.run(ctx, func() error {
		for _, warning := range c.Warnings {
			s.log.Warn(warning)
		}
		settings := c.SignIn
		settings.Log, settings.Metrics = s.log, s.metrics
		// Its lists of users are applied to each rule.
		settings.Decider = auth.New(auth.Config{Members: routes.Allow{Anyone: true}, Log: s.log, Metrics: s.metrics})
		return s.openChecks("port", c.Address, &forwardauth.Handler{
			Decider: settings.Decider,
			SignIn:  signin.New(settings),
			Scheme:  c.Scheme,
			Rules:   c.Match,
			Log:     s.log,
		})
	})
}
