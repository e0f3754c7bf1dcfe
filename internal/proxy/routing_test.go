package proxy

import (
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"runtime"
	"slices"
	"testing"
	"weak"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/live"
	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/signin"
	"github.com/gateway/gateway/internal/wire/budget"
	"github.com/gateway/gateway/internal/wire/listen"
	"github.com/gateway/gateway/internal/wire/upstream"
	"github.com/gateway/gateway/test/kit"
)

func TestOldTablesAreFreedWhileASocketStaysOpen(t *testing.T) {
	front, backend := kit.Listen(t, "127.0.0.1:0"), kit.Listen(t, "127.0.0.1:0")
	home, m, log := "http://"+front.Addr().String(), metrics.New(), slog.New(slog.DiscardHandler)
	unlimited := budget.New(budget.Limits{}, log, m)
	routing := live.New(&upstream.Shared{Budget: unlimited, Log: log, Metrics: m})
	decider := auth.New(auth.Config{Log: log, Metrics: m})
	flows := signin.New(signin.Config{Conventions: signin.Standard(kit.Must(url.Parse(home))), Decider: decider, Log: log})
	listeners := listen.NewSet(t.Context(), listen.Config{
		Listen: func(string) (net.Listener, error) { return front, nil },
		HTTPHandler: func(listen.Listener) http.Handler {
			runner := &live.Runner{State: routing, Decider: decider, IsReserved: flows.Reserved, Log: log}
			return &Handler{Runner: runner, SignIn: flows, Scheme: "http"}
		},
		Budget: unlimited,
		Log:    log,
	})
	kit.Check(listeners.Apply([]listen.Listener{{Protocol: listen.HTTP}}))
	defer listeners.Close()
	kit.Serve(t, backend, kit.Echo("app"))

	var tables []weak.Pointer[routes.Table]
	builder := routes.NewBuilder(routes.Limits{})
	publish := func(names ...string) {
		for _, key := range builder.Keys() {
			builder.Set(key, nil)
		}
		for _, name := range names {
			source := routes.Source{SourceKey: routes.SourceKey{Object: routes.Object{Namespace: "default", Name: name}}}
			builder.Set(source.SourceKey, &routes.Declaration{Source: source, Rules: []*routes.Rule{{
				ID:      routes.RuleID{Source: source},
				Matches: []routes.Match{{Host: routes.AnyHost, Path: "/" + name}},
				Policy:  &routes.Policy{Auth: routes.AuthNone},
				Action:  routes.Action{Backends: routes.Only(routes.Backend{Service: source.Object})},
			}}})
		}
		table, changes := builder.Build()
		routing.Publish(table, changes, func(*routes.Backend) routes.Endpoints {
			return routes.Endpoints{Addresses: []string{backend.Addr().String()}}
		})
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
