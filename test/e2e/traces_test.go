//go:build e2e

package e2e

import (
	"net/http"
	"slices"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

func serveWithVariables(t *testing.T, variables ...string) *rig.Gateway {
	return rig.Serve(t, slices.Concat(variables, []string{binary, "serve", "--url", home, "--listen", "127.0.0.1:80",
		"--drain-delay", "0s", "--manifests", folderWithSite(t)})...)
}

func TestTheCollectorsReceiverGetsTheLastSpansAtShutdown(t *testing.T) {
	for _, protocol := range []string{"http/protobuf", "http/json"} {
		collector, address := rig.StartCollector(t)
		g := serveWithVariables(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+address, "OTEL_EXPORTER_OTLP_PROTOCOL="+protocol,
			"OTEL_EXPORTER_OTLP_COMPRESSION=gzip", "OTEL_BSP_SCHEDULE_DELAY=3600000",
			"OTEL_SERVICE_NAME=front-door", "OTEL_RESOURCE_ATTRIBUTES=k8s.cluster.name=west%2C1")
		seen := kit.NewBrowser(t).Get(home+"/a?key=hunter2", "Cookie: app=hunter2").Seen()
		kit.Equal(t, "exit status", g.Stop(), 0)

		server, children := collector.Log.AwaitSpan(t, "name=GET /;", "route=default/site;", "verdict=allow;")
		if len(children) != 1 {
			t.Fatalf("the children are %v", children)
		}
		kit.Equal(t, "the kinds", [2]int{server.Kind, children[0].Kind}, [2]int{2, 3})
		kit.Equal(t, "the root's parent", server.ParentSpanID, "")
		kit.Equal(t, "the app's header", seen.Header.Get("Traceparent"), children[0].Traceparent())
		kit.Contains(t, collector.Log.String(), `"front-door"`, `"west,1"`)
		kit.Omits(t, collector.Log.String(), "hunter2")
	}
}

func TestRequestsGoOnWhenTheCollectorDies(t *testing.T) {
	collector, address := rig.StartCollector(t)
	g := serveWithVariables(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+address, "OTEL_BSP_SCHEDULE_DELAY=10")
	b := kit.NewBrowser(t)
	b.Get(home + "/").Want(http.StatusOK)
	g.AwaitMetric("gateway_spans_exported_total", 2)
	collector.Kill()
	b.Get(home + "/").Want(http.StatusOK)
	g.Log.Await(t, "spans are being lost")
	b.Get(home + "/").Want(http.StatusOK)
	kit.Equal(t, "exit status", g.Stop(), 0)
}

func TestTheChartTurnsTracesOn(t *testing.T) {
	kit.Omits(t, rig.Run(t, chartWith("accessLog=true")...), "OTEL_")
	const on = "traces.endpoint=http://collector.test:4318,traefikMiddleware.enabled=true,networkPolicy.enabled=false"
	kit.Contains(t, rig.Run(t, chartWith(on+",traces.headersSecret=otlp")...),
		"OTEL_EXPORTER_OTLP_ENDPOINT", "parentbased_traceidratio", `value: "0.01"`, "name: otlp", `"Traceparent"`)
	trusting := rig.Run(t, chartWith(on+",traces.trustTraceparent=true,trustedProxies={192.0.2.1}")...)
	kit.Contains(t, trusting, "--trust-traceparent")
	kit.Omits(t, trusting, `"Traceparent"`)
}
