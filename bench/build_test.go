//go:build bench

package bench

import (
	"fmt"
	"log/slog"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/gateway/gateway/internal/build"
	"github.com/gateway/gateway/internal/live"
	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/watch"
	"github.com/gateway/gateway/internal/watch/manifest"
	"github.com/gateway/gateway/test/kit"
)

// BenchmarkBuild shows how the cost of a table grows with its input, at a usual size and at ten times that.
// It builds in this process, and counts CPU time.
func BenchmarkBuild(b *testing.B) {
	const rewrite = "rewrite-target: /"
	secret := kit.Secret("shared", "ca.crt", kit.Bundle(200_000), "auth", kit.Htpasswd(1000))
	report("\n| Input | Size | CPU ms | Allocated MB | Kept MB | CPU ms for one more Ingress |\n|---|--:|--:|--:|--:|--:|")
	for _, shape := range []struct {
		name      string
		usual     int
		manifests func(n int) string
	}{
		{"Ingresses on separate hosts", 200, func(n int) string { return kit.Ingresses(n, "default", "h#.test", rewrite) }},
		{"Ingresses on one host", 200, func(n int) string { return kit.Ingresses(n, "default", "h0.test", rewrite) }},
		{"The same, a namespace each", 200, func(n int) string {
			return kit.Repeat(n, kit.Service("n#/app"), "") + kit.Ingresses(n, "n#", "h0.test", rewrite)
		}},
		{"Hosts in one Ingress, with 14,000 source ranges", 100, func(n int) string {
			return kit.IngressOfHosts("app", n, "", "whitelist-source-range: "+kit.Networks(14_000))
		}},
		{"Ingresses that share a CA bundle and 1,000 passwords", 200, func(n int) string {
			return secret + kit.Ingresses(n, "default", "h#.test",
				"auth-tls-secret: shared", "auth-type: basic", "auth-secret: shared")
		}},
	} {
		for _, n := range []int{shape.usual, 10 * shape.usual} {
			all := parse(kit.Service("app") + shape.manifests(n))
			more := parse(kit.Service("more") + kit.NginxIngress("more", "h0.test", "/more", rewrite))
			var first, edit, allocated, kept []float64
			for range 5 {
				p := newPipeline()
				whole := measureBuild(b, p, all)
				first, allocated, kept = append(first, whole.ms), append(allocated, whole.allocated), append(kept, whole.kept)
				edit = append(edit, measureBuild(b, p, all, more).ms)
			}
			report("| %s | %d | %.0f | %.1f | %.1f | %.1f |", shape.name, n,
				percentile(first, 50), percentile(allocated, 50), percentile(kept, 50), percentile(edit, 50))
		}
	}
}

func parse(manifests string) *manifest.File { return kit.Must(manifest.Reader{}.Parse("", manifests)) }

func newPipeline() *build.Pipeline {
	m := metrics.New()
	return build.New(build.Config{
		Options: translate.Options{Home: host, IngressClass: "gateway", IngressAuth: routes.AuthNone, NginxDialect: true},
		Limits:  routes.Limits{Home: host},
		Sources: watch.New(watch.Config{Log: slog.New(slog.DiscardHandler), Metrics: m}),
		Live:    live.Offline(m),
	})
}

type buildCost struct{ ms, allocated, kept float64 }

func measureBuild(b *testing.B, p *build.Pipeline, files ...*manifest.File) buildCost {
	kit.Check(p.Sources.SetFiles(files))
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	start := ownCPUTime()
	p.Build()
	took := ownCPUTime() - start
	runtime.GC()
	runtime.ReadMemStats(&after)
	if problems := p.Live.Table().Problems(); len(problems) > 0 {
		b.Fatal(fmt.Sprint(problems[0]))
	}
	return buildCost{
		ms:        milliseconds(took),
		allocated: float64(after.TotalAlloc-before.TotalAlloc) / 1e6,
		kept:      (float64(after.HeapAlloc) - float64(before.HeapAlloc)) / 1e6,
	}
}

func ownCPUTime() time.Duration {
	var usage syscall.Rusage
	kit.Check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
