package server

import (
	"context"
	"time"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/dropin"
	"github.com/gateway/gateway/internal/forwardauth"
)

// ServeDropIn runs the forward-auth server alone, as traefik-forward-auth would.
func ServeDropIn(ctx context.Context, c *dropin.Config, env Env) error {
	s := newServer(env, config.Network{MaxConnections: 50_000, DrainTimeout: 20 * time.Second}, c.Logging.Logger(env.Stderr))
	return s.run(ctx, func() error {
		for _, warning := range c.Warnings {
			s.log.Warn(warning)
		}
		settings := c.Auth
		settings.Log, settings.Metrics = s.log, s.metrics
		return s.openChecks("port", c.Address, &forwardauth.Handler{Gate: auth.New(settings), Scheme: c.Scheme, Rules: c.Match, Log: s.log})
	})
}
