// Package otlp sets up OpenTelemetry's SDK from its standard variables, to send spans by OTLP over HTTP.
// It uses none of the SDK's globals, so several servers can share a process.
package otlp

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/metrics/tracing"
)

// flushTimeout bounds the wait for the collector as the server ends.
const flushTimeout = time.Second

// Start returns a tracer, and a function that sends what is left and stops. Spans
// wait in a bounded queue, and one that finds it full is dropped, so no request waits for the collector.
func (s *Settings) Start(log *slog.Logger, counts metrics.Spans) (tracer *tracing.Tracer, stop func(), err error) {
	client, err := otlptracehttp.New(context.Background(), otlptracehttp.WithEndpointURL(s.endpoint),
		otlptracehttp.WithEncoding(s.encoding), otlptracehttp.WithHeaders(s.headers))
	if err != nil {
		return nil, nil, fmt.Errorf("the OTEL_EXPORTER_OTLP_ variables for %s: %w", s.endpoint, err)
	}
	sender := &exporter{SpanExporter: client, counts: counts, log: log.With("endpoint", s.endpoint)}
	sender.warning.Interval = time.Minute
	provider := sdk.NewTracerProvider(
		sdk.WithSampler(sdk.AlwaysSample()), // the tracer has decided by then
		sdk.WithResource(resource.NewSchemaless(s.resource...)),
		sdk.WithSpanProcessor(queue{sdk.NewBatchSpanProcessor(sender, sdk.WithBatchTimeout(s.batchDelay)), counts}))
	stop = func() {
		ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
		defer cancel()
		_ = provider.Shutdown(ctx)                // the exporter logs what it loses
		_ = client.Shutdown(context.Background()) // which breaks off a call that is under way
	}
	log.Info("traces are on", "endpoint", s.endpoint, "sampled", s.ratio)
	return &tracing.Tracer{Spans: provider.Tracer("gateway"), Samples: s.sampler(), ParentBased: s.parentBased}, stop, nil
}

func (s *Settings) sampler() func(trace.TraceID) bool {
	sampler := sdk.TraceIDRatioBased(s.ratio)
	return func(id trace.TraceID) bool {
		result := sampler.ShouldSample(sdk.SamplingParameters{ParentContext: context.Background(), TraceID: id})
		return result.Decision == sdk.RecordAndSample
	}
}

// A queue counts the spans that are offered to it, since the SDK does not say how many it drops.
type queue struct {
	sdk.SpanProcessor
	counts metrics.Spans
}

func (q queue) OnEnd(span sdk.ReadOnlySpan) {
	q.counts.Ended.Inc()
	q.SpanProcessor.OnEnd(span)
}

// An exporter reports its own failures. The SDK would log every one of them.
type exporter struct {
	sdk.SpanExporter
	counts  metrics.Spans
	log     *slog.Logger
	warning rate.Sometimes
}

func (e *exporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	if err := e.SpanExporter.ExportSpans(ctx, spans); err != nil {
		e.warning.Do(func() { e.warn(err) })
	} else {
		e.counts.Exported.Add(float64(len(spans)))
	}
	return nil
}

func (e *exporter) warn(err error) {
	cause, _, _ := strings.Cut(err.Error(), "body: ") // in which a collector may quote our credentials
	e.log.Warn("spans are being lost; check the collector, and that this is its port for OTLP over HTTP",
		"error", fmt.Sprintf("%.300s", strings.TrimRight(cause, " (:")))
}
