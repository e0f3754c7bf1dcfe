package session

import (
	"context"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/gateway/gateway/internal/metrics/tracing"
	"github.com/gateway/gateway/test/kit"
)

// A tracedProvider tells of the trace in which it is called.
type tracedProvider chan string

func (p tracedProvider) Refresh(ctx context.Context, old Grant) (Grant, error) {
	p <- tracing.From(ctx).Traceparent()
	return old, nil
}

func TestARefreshIsInTheTraceOfTheRequestThatStartsIt(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		config, called := w.replica().SharedConfig, make(tracedProvider, 1)
		config.Refresher = called
		s := NewShared(config)
		go s.Run(t.Context())
		ticket := signIn(s, "r")
		time.Sleep(interval)
		request := (&tracing.Tracer{Samples: func(trace.TraceID) bool { return false }}).Begin(nil, false)
		kit.Must(s.Lookup(request.Context(t.Context()), ticket))
		kit.Equal(t, "the provider's trace", <-called, request.Traceparent())
	})
}
