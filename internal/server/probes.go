package server

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"

	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/proxy"
	"github.com/gateway/gateway/internal/request"
)

// probes returns the checks of health, by path.
func (s *server) probes() map[string]func() error {
	return map[string]func() error{"/healthz": func() error { return nil }, "/readyz": s.ready, "/servingz": s.serving}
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

// answeringProbes serves them on a traffic port too, since many balancers probe the port that they forward to.
func (g *gateway) answeringProbes(next *proxy.Handler) http.HandlerFunc {
	checks := g.probes()
	return func(w http.ResponseWriter, r *http.Request) {
		check := checks[r.RequestURI]
		if check == nil || !g.isForGateway(r, next) {
			next.ServeHTTP(w, r)
			return
		}
		pages.BoundBody(w, r)
		w.Header().Set("Cache-Control", "no-store")
		probe(func() error {
			if check() != nil { // the cause may name routes, and anyone can ask here
				return errors.New("not ready; the admin port says why")
			}
			return nil
		})(w, r)
	}
}

// isForGateway reports whether a request is by address, and no route names either that address or its very path.
func (g *gateway) isForGateway(wire *http.Request, h *proxy.Handler) bool {
	if wire.Host == "" { // as HTTP/1.0 allows
		return true
	}
	var r request.Request
	if r.Read(wire, h.Listener, h.Scheme, h.TrustedProxies) != nil {
		return false
	}
	if _, err := netip.ParseAddr(strings.Trim(r.Hostname, "[]")); err != nil {
		return false
	}
	table := g.live.Table()
	if table == nil {
		return true
	}
	selected := table.Match(&r)
	return selected.Route == nil || selected.Prefix != r.Path && !table.Serves(r.Hostname)
}
