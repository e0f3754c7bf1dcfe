//go:build bench

package bench

import (
	"net/http"
	"slices"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// BenchmarkTraces compares a gateway that samples 1% of its requests with one whose traces are off. The route
// is public, since the cheapest request shows the cost most. The target is a relative CPU of at most 1.05.
func BenchmarkTraces(b *testing.B) {
	routes := kit.Service("app", "prefix: /", "auth: none") + kit.Endpoints("app", startBackend(b))
	manifests := kit.WriteFile(b.TempDir(), "routes.yaml", routes)
	_, collector := rig.StartCollector(b, onLoadCore()...)
	serve := func(name, port string, variables ...string) (*rig.Gateway, target) {
		origin := "http://" + host + ":" + port
		g := rig.Serve(b, slices.Concat(variables,
			onProxyCore(binary, "serve", "--url", origin, "--listen", "127.0.0.1:"+port, "--manifests", manifests))...)
		return g, target{name: name, url: origin + "/small", status: http.StatusOK, processes: []*rig.Process{g.Process}}
	}
	_, off := serve("traces off", "8000")
	// A short delay has each round pay for sending its own spans.
	g, on := serve("1% sampled", "8001", "OTEL_EXPORTER_OTLP_ENDPOINT="+collector, "OTEL_BSP_SCHEDULE_DELAY=250",
		"OTEL_TRACES_SAMPLER=parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG=0.01")
	targets := []target{off, on}
	printResults(b, targets, compareIn(b, 9, targets))

	spans := g.Metric("gateway_spans_ended_total")
	kit.Between(b, "the share that was sampled", spans/2/g.Metric("gateway_requests_total"), 0.008, 0.012)
	g.AwaitMetric("gateway_spans_exported_total", spans)
}
