package proxy

import (
	"log/slog"
	"net/http"
	"net/url"
	"runtime"
	"slices"
	"sync"
	"testing"
	"weak"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/live"
	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/signin"
	"github.com/gateway/gateway/test/kit"
)

func TestOldTablesAreFreedWhileASocketStaysOpen(t *testing.T) {
	front, backend := kit.Listen(t, "127.0.0.1:0"), kit.Listen(t, "127.0.0.1:0")
	home, m, log := "http://"+front.Addr().String(), metrics.New(), slog.New(slog.DiscardHandler)
	routing := live.New(m)
	decider := auth.New(auth.Config{Log: log, Metrics: m})
	flows := signin.New(signin.Config{Conventions: signin.Standard(kit.Must(url.Parse(home))), Decider: decider, Log: log})
	kit.Serve(t, front, &Handler{Live: routing, Decider: decider, SignIn: flows, Scheme: "http", Log: log, Tunnels: &sync.WaitGroup{}})
	kit.Serve(t, backend, kit.Echo("app"))

	var tables []weak.Pointer[routes.Table]
	publish := func(names ...string) {
		var specs []*routes.Spec
		endpoints := map[routes.Backend][]string{}
		for _, name := range names {
			service := routes.Object{Namespace: "default", Name: name}
			specs = append(specs, &routes.Spec{Source: routes.Source{Object: service}, Backend: routes.Backend{Service: service},
				Place: routes.Place{Hosts: []string{routes.AnyHost}, Prefixes: []string{"/" + name}}, Policy: routes.Policy{Auth: routes.AuthNone}})
			endpoints[routes.Backend{Service: service}] = []string{backend.Addr().String()}
		}
		table, _ := routes.Compile(specs, routes.Limits{})
		routing.Publish(table, endpoints)
		tables = append(tables, weak.Make(table))
	}
	publish("steady")
	b := kit.NewBrowser(t)
	socket := b.Socket(home + "/steady/ws")
	for range 100 {
		publish("steady", "other")
		b.Get(home + "/other").Want(http.StatusOK)
		publish("steady")
		b.Get(home + "/other").Want(http.StatusNotFound)
		kit.Equal(t, "the socket", kit.Ping(socket), nil)
	}
	kit.Eventually(t, func() error {
		runtime.GC()
		tables = slices.DeleteFunc(tables, func(table weak.Pointer[routes.Table]) bool { return table.Value() == nil })
		return kit.Differ("tables in memory", len(tables), 1)
	})
}
