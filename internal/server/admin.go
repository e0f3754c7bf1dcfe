package server

import (
	"context"
	"errors"
	"net/http"
	"net/http/pprof"
	"runtime"
	"slices"
	"sync"

	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/inspect"
	"github.com/gateway/gateway/internal/inspect/console"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/header"
	"github.com/gateway/gateway/internal/wire/listen"
)

// openAdmin serves probes and metrics to the very end of the drain.
func (g *gateway) openAdmin() error {
	if g.flags.AdminListen == config.Off {
		return nil
	}
	listener, err := g.listeners.Open("--admin-listen", g.flags.AdminListen)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("/metrics", g.metrics.Handler())
	for path, check := range g.probes() {
		mux.Handle(path, probe(check))
	}
	if g.replicas != nil {
		mux.Handle("POST "+console.PeerPath, g.replicas)
	}
	mux.Handle("/debug/routes", loopbackOnly(g.dumpRoutes))
	mux.Handle("/debug/pprof/", loopbackOnly(pprof.Index)) // not Cmdline, which may hold secrets
	mux.Handle("/debug/pprof/profile", loopbackOnly(pprof.Profile))
	mux.Handle("/debug/pprof/mutex", loopbackOnly(sampleMutexes))
	mux.Handle("/debug/pprof/trace", loopbackOnly(pprof.Trace))
	admin := listen.NewAdminServer(g.background, refusingCalls(mux), g.log)
	context.AfterFunc(g.background, func() { _ = admin.Close() })
	g.tasks.Go(func() error {
		if err := admin.Serve(listen.SkippingProxyHeader(listener)); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	return nil
}

// refusingCalls keeps a tenant's auth-url or mirror from this port, on any replica and by any name.
func refusingCalls(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if slices.Contains(r.Header["Via"], header.ViaCall) {
			http.Error(w, "this port takes no auth-url or mirror", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	}
}

// loopbackOnly also refuses what a proxy on this machine, or we ourselves, passed on.
func loopbackOnly(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !request.PeerAddress(r.RemoteAddr).IsLoopback() || r.Header["X-Forwarded-For"] != nil {
			http.Error(w, "this answers loopback peers only; use kubectl port-forward", http.StatusForbidden)
			return
		}
		next(w, r)
	}
}

// sampling is held while mutexes are sampled, which is a setting of the whole process.
var sampling sync.Mutex

// sampleMutexes samples only for the seconds that are asked for, since that slows each wait for a lock.
func sampleMutexes(w http.ResponseWriter, r *http.Request) {
	if r.FormValue("seconds") == "" {
		http.Error(w, "say for how long, as with ?seconds=10", http.StatusBadRequest)
		return
	}
	if !sampling.TryLock() {
		http.Error(w, "mutexes are being sampled already; try again when that has ended", http.StatusConflict)
		return
	}
	defer sampling.Unlock()
	defer runtime.SetMutexProfileFraction(runtime.SetMutexProfileFraction(1))
	pprof.Handler("mutex").ServeHTTP(w, r)
}

func (g *gateway) dumpRoutes(w http.ResponseWriter, r *http.Request) {
	table := g.live.Table()
	if table == nil {
		probe(g.pipeline.Ready)(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = inspect.WriteJSON(w, inspect.DumpOf(table, g.live.EndpointCount)) // the client may have left
}
