package server

import (
	"context"
	"fmt"
	"net/http"
	"net/http/pprof"
	"net/netip"

	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/inspect"
)

// openAdmin serves probes and metrics to the very end of the drain.
func (g *gateway) openAdmin() error {
	if g.flags.AdminListen == config.Off {
		return nil
	}
	listener, err := g.listen("--admin-listen", g.flags.AdminListen)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("/metrics", g.metrics.Handler())
	mux.Handle("/healthz", probe(func() error { return nil }))
	mux.Handle("/readyz", probe(g.ready))
	mux.Handle("/debug/routes", loopbackOnly(g.dumpRoutes))
	mux.Handle("/debug/pprof/", loopbackOnly(pprof.Index)) // not Cmdline, which may hold secrets
	mux.Handle("/debug/pprof/profile", loopbackOnly(pprof.Profile))
	mux.Handle("/debug/pprof/trace", loopbackOnly(pprof.Trace))
	admin := g.httpServer(mux)
	admin.ReadTimeout = headerTimeout
	context.AfterFunc(g.background, func() { _ = admin.Close() })
	g.accept = append(g.accept, func() error { return unlessClosed(admin.Serve(listener)) })
	return nil
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	}
}

// loopbackOnly also refuses what a proxy on this machine, or we ourselves, passed on.
func loopbackOnly(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if peer, _ := netip.ParseAddrPort(r.RemoteAddr); !peer.Addr().IsLoopback() || r.Header["X-Forwarded-For"] != nil {
			http.Error(w, "this answers loopback peers only; use kubectl port-forward", http.StatusForbidden)
			return
		}
		next(w, r)
	}
}

func (g *gateway) dumpRoutes(w http.ResponseWriter, r *http.Request) {
	state := g.watcher.State()
	if state == nil {
		probe(g.watcher.Ready)(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = inspect.WriteJSON(w, inspect.DumpOf(state, g.routing.Endpoints)) // the client may have left
}
