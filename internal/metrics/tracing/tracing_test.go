package tracing

import (
	"net/http"
	"testing"

	"go.opentelemetry.io/otel/trace"

	"github.com/gateway/gateway/test/kit"
)

var last Trace

// The tracer has no SDK, so to start a span would panic.
func TestARequestThatIsNotSampledAllocatesOnlyItsHeader(t *testing.T) {
	tracer := &Tracer{Samples: func(trace.TraceID) bool { return false }}
	header := http.Header{Header: {"00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"}}
	kit.Equal(t, "allocations", testing.AllocsPerRun(100, func() { last = tracer.Begin(header, false) }), 1)
	kit.Equal(t, "the ID", readParent(http.Header{Header: {last.Traceparent()}}).TraceID().String(), last.ID())
}
