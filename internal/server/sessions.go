package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/session/kubestore"
	"github.com/gateway/gateway/internal/session/seal"
	"github.com/gateway/gateway/internal/session/valkeystore"
)

// The pauses between tries to find out whether the cluster can keep sessions.
const (
	firstProbePause = time.Second
	maxProbePause   = 30 * time.Second
)

// chooseSessionStore replaces auto in --session-store with the store to use.
func (g *gateway) chooseSessionStore() {
	if g.flags.SessionStore != config.AutoStore {
		return
	}
	g.flags.SessionStore = config.CookieStore
	if g.flags.ReadsFiles() || g.flags.NoCluster {
		return
	}
	records, err := g.clusterRecords()
	if err != nil {
		return // the routes need that cluster too, and their error names more ways on
	}
	err = records.Probe(g.background)
	if errors.Is(err, kubestore.ErrUnusable) {
		g.log.Warn("sessions are kept in cookies, so a sign-out holds only in this process", "error", err)
		return
	}
	// An outage must not choose the weaker store.
	g.flags.SessionStore = config.KubernetesStore
	if err != nil {
		g.tasks.Go(func() error { return g.confirmSessionStore(records) })
	}
}

// confirmSessionStore waits for the cluster's answer. Its error stops the gateway, whose next start chooses rightly.
func (g *gateway) confirmSessionStore(records kubestore.Records) error {
	for pause := firstProbePause; ; pause = min(2*pause, maxProbePause) {
		select {
		case <-time.After(pause):
		case <-g.background.Done():
			return nil
		}
		switch err := records.Probe(g.background); {
		case err == nil:
			return nil
		case errors.Is(err, kubestore.ErrUnusable):
			return fmt.Errorf("--session-store is auto, and the API server gave no answer at the start: %w; "+
				"start again, or set --session-store cookie", err)
		}
	}
}

func (g *gateway) clusterRecords() (kubestore.Records, error) {
	client, err := g.cluster(", as --session-store kubernetes needs one")
	if err != nil {
		return kubestore.Records{}, err
	}
	return kubestore.Records{Client: client, Namespace: cmp.Or(g.flags.SessionNamespace, client.Namespace)}, nil
}

func (g *gateway) sharedRecords(valkey *valkeystore.Records, keys *seal.Keys) (session.Records, error) {
	if g.flags.SessionStore == config.ValkeyStore && g.flags.MoveSessionsFrom == "" {
		return valkey, nil
	}
	cluster, err := g.clusterRecords()
	switch g.flags.MoveSessionsFrom {
	case config.KubernetesStore:
		return &session.Moving{From: cluster, To: valkey, Keys: keys}, err
	case config.ValkeyStore:
		return &session.Moving{From: valkey, To: cluster, Keys: keys}, err
	}
	return cluster, err
}

func (g *gateway) sessionStore(keys *seal.Keys, refresher session.Refresher) (session.Store, error) {
	if g.flags.SessionStore == config.CookieStore {
		store := session.NewCookieStore(g.flags.SessionLifetime)
		store.Rechecks = &g.live.Rechecks
		store.RenewEvery(g.flags.SessionRefresh, g.flags.SessionGrace)
		store.EndIdleAfter(g.flags.SessionIdle)
		return store, nil
	}
	valkey := valkeystore.NewRecords(g.valkey)
	records, err := g.sharedRecords(valkey, keys)
	if err != nil {
		return nil, err
	}
	store := session.NewShared(session.SharedConfig{
		Records: records,
		Keys:    keys, Refresher: refresher, Rechecks: &g.live.Rechecks, Log: g.log, Metrics: g.metrics,
		Lifetime: g.flags.SessionLifetime, Interval: g.flags.SessionRefresh, Grace: g.flags.SessionGrace,
		Idle: g.flags.SessionIdle,
	})
	g.conditions = append(g.conditions, store.Ready)
	g.spawn(func(ctx context.Context) {
		defer valkey.Close()
		store.Run(ctx)
	})
	return store, nil
}
