package tracing

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
)

// A serverSpan is that of a request itself.
type serverSpan struct {
	trace.Span
	tracer trace.Tracer
	prefix string // for its name
}

// startServerSpan is given a parent that may have only a trace ID. The SDK then makes a root with that ID.
func (t *Tracer) startServerSpan(parent trace.SpanContext, header http.Header) *serverSpan {
	ctx := trace.ContextWithSpanContext(context.Background(), parent)
	_, span := t.Spans.Start(ctx, "", trace.WithSpanKind(trace.SpanKindServer))
	if claimed := readParent(header); !parent.IsValid() && claimed.IsValid() {
		span.AddLink(trace.Link{SpanContext: claimed})
	}
	return &serverSpan{Span: span, tracer: t.Spans}
}

// SetRoute names the request's route, if it has one, and the prefix of it that matched, if one did.
// The trace must be sampled.
func (t Trace) SetRoute(route, prefix string) {
	t.server.prefix = kept(prefix)
	t.server.setText("gateway.route", route)
	t.server.setText("http.route", prefix)
}

// SetVerdict records the decision on the request. The trace must be sampled.
func (t Trace) SetVerdict(verdict, reason string) {
	t.server.setText("gateway.verdict", verdict)
	t.server.setText("gateway.reason", reason)
}

// Fail marks the request as failed, whatever its status. The cause is a fixed word.
func (t Trace) Fail(cause string) {
	if t.IsSampled() {
		t.server.setText("gateway.failure", cause)
		t.server.SetStatus(codes.Error, "")
	}
}

// Served is what a span says of a request.
type Served struct {
	ID, Method, Scheme, Host, Client string
	Status                           int // zero if none was sent
}

// End ends the request's span. The trace must be sampled.
func (t Trace) End(r Served) {
	span := t.server
	method := knownMethod(r.Method)
	span.SetName(strings.TrimSpace(strings.Replace(method, otherMethod, "HTTP", 1) + " " + span.prefix))
	span.setText("http.request.method", method)
	span.setText("url.scheme", r.Scheme)
	span.setText("server.address", r.Host)
	span.setText("client.address", r.Client)
	span.setText("gateway.request_id", r.ID)
	setStatus(span, r.Status, http.StatusInternalServerError)
	span.End()
}

func (s *serverSpan) setText(key, value string) {
	if value != "" {
		s.SetAttributes(attribute.String(key, kept(value)))
	}
}

// setStatus records an answer's status, which is an error from failsFrom on.
func setStatus(span trace.Span, status, failsFrom int) {
	if status != 0 {
		span.SetAttributes(attribute.Int("http.response.status_code", status))
	}
	if status >= failsFrom {
		setError(span, strconv.Itoa(status))
	}
}

func setError(span trace.Span, kind string) {
	span.SetAttributes(attribute.String("error.type", kind))
	span.SetStatus(codes.Error, "")
}

const otherMethod = "_OTHER"

func knownMethod(method string) string {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete,
		http.MethodOptions, http.MethodTrace, "QUERY":
		return kept(method)
	}
	return otherMethod
}

const maxTextBytes = 256

// kept makes a text fit to wait in the queue. A part of a request's head would keep all
// of that in memory, and one text that is not UTF-8 would have its whole batch refused.
func kept(text string) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), maxTextBytes)], "?"))
}
