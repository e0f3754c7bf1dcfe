package console

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/build"
	"github.com/gateway/gateway/internal/live"
	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/signin"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/watch"
	"github.com/gateway/gateway/internal/watch/manifest"
	"github.com/gateway/gateway/test/kit"
)

// BenchmarkPages writes each page that goes through the table, with 50,000 routes.
func BenchmarkPages(b *testing.B) {
	const home, services, routesOfEach = "apps.test", 2500, 20
	var manifests strings.Builder
	for i := range services {
		annotations := []string{fmt.Sprint("allow-groups: team", i)}
		for j := range routesOfEach {
			annotations = append(annotations, fmt.Sprintf("prefix.r%d: /app%d/%d", j, i, j))
		}
		manifests.WriteString(kit.Service(fmt.Sprint("app", i), annotations...))
	}
	m, log := metrics.New(), slog.New(slog.DiscardHandler)
	p := build.New(build.Config{
		Options: translate.Options{Home: home},
		Limits:  routes.Limits{Home: home},
		Sources: watch.New(watch.Config{Log: log, Metrics: m}),
		Live:    live.Offline(m),
	})
	kit.Check(p.Sources.SetFiles([]*manifest.File{kit.Must(manifest.Reader{}.Parse("", manifests.String()))}))
	p.Build()
	kit.Between(b, "routes", len(findRoutes(p.Live.Table(), search{})), 50_000, 50_000+services)
	c := &Console{Live: p.Live, Flows: signin.New(signin.Config{
		Conventions: signin.Standard(&url.URL{Scheme: "https", Host: home}),
		Decider:     auth.New(auth.Config{Members: routes.Allow{Anyone: true}, Table: p.Live.Table, Log: log, Metrics: m}),
		Backends:    p.Live,
	})}
	for name, target := range map[string]string{
		"routes": "?page=900", "search": "?q=team24", "problems": "/problems?", "groups": "/groups?page=900",
		"explain": "/explain?url=/app7/3&user=ann&groups=team7",
	} {
		path, query, _ := strings.Cut(target, "?")
		r := &request.Request{Query: query, Header: http.Header{"Accept": {"text/html"}}}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				pages.Unbranded.Write(httptest.NewRecorder(), r, c.Page(b.Context(), r, path, &session.Session{}))
			}
		})
	}
}
