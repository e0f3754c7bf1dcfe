package server

import (
	"context"

	"github.com/gateway/gateway/internal/session/valkeystore"
)

// setUpValkey reads the --valkey- flags. If they name a server, the rate limits are counted there.
func (g *gateway) setUpValkey() (err error) {
	if err := g.flags.CheckStores(g.flags.SessionStore, g.flags.MoveSessionsFrom); err != nil || !g.flags.HasValkey() {
		return err
	}
	g.valkey, err = g.flags.ValkeyServer()
	if err != nil {
		return err
	}
	g.valkey.Password, err = g.followSecret(g.flags.ValkeyPassword, g.flags.ValkeyPasswordFile)
	if err != nil {
		return err
	}
	g.shareRateLimits()
	return nil
}

func (g *gateway) shareRateLimits() {
	buckets := valkeystore.NewBuckets(g.valkey)
	wasUp := true
	run := g.live.ShareRateLimits(buckets, func(err error) {
		g.metrics.SetWatchUp("", "rate-limits", err == nil)
		if err != nil && wasUp {
			g.log.Warn("rate limits cannot be shared, so each replica counts for itself", "error", err)
		} else if err == nil && !wasUp {
			g.log.Info("rate limits are shared again")
		}
		wasUp = err == nil
	})
	g.spawn(func(ctx context.Context) {
		defer buckets.Close()
		run(ctx)
	})
}
