package tracing

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

// A Callee is whom the gateway calls for a request. It names the call's span.
type Callee uint8

// The callees.
const (
	Backend Callee = iota
	AuthServer
	Mirror
	Provider
)

func (c Callee) String() string {
	return [...]string{"backend", "auth server", "mirror", "provider"}[c]
}

// A Call is the span of one try, until the header of its answer.
type Call struct{ span trace.Span }

// StartCall begins a child of the request's span, towards a host and maybe a port. The trace must be sampled.
func (t Trace) StartCall(to Callee, method, address string) Call {
	attributes := []attribute.KeyValue{attribute.String("http.request.method", knownMethod(method))}
	if host, port, err := net.SplitHostPort(address); err == nil {
		number, _ := strconv.Atoi(port) // it is about to be dialled
		attributes, address = append(attributes, attribute.Int("server.port", number)), host
	}
	attributes = append(attributes, attribute.String("server.address", kept(address)))
	ctx := trace.ContextWithSpan(context.Background(), t.server.Span)
	_, span := t.server.tracer.Start(ctx, to.String(),
		trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(attributes...))
	return Call{span}
}

// Traceparent returns the value of that header for the call.
func (c Call) Traceparent() string { return traceparentOf(c.span) }

// Answered ends the span.
func (c Call) Answered(status int) {
	setStatus(c.span, status, http.StatusBadRequest)
	c.span.End()
}

// Failed ends the span with the kind of an error. Its text could quote a URL, or the peer's answer.
func (c Call) Failed(err error) {
	kind := "broken_reply"
	operation, isOfNetwork := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, context.Canceled):
		kind = "canceled"
	case errors.Is(err, context.DeadlineExceeded):
		kind = "timeout"
	case isOfNetwork && operation.Op == "dial":
		kind = "connect"
	}
	c.FailedAs(kind)
}

// FailedAs ends the span with a fixed word for its error.
func (c Call) FailedAs(kind string) {
	setError(c.span, kind)
	c.span.End()
}

// RoundTrip sends a request in the trace of its context, if that has one. It edits the request's header.
func RoundTrip(next http.RoundTripper, to Callee, request *http.Request) (*http.Response, error) {
	t := From(request.Context())
	if !t.IsSampled() {
		if t.IsOn() {
			request.Header.Set(Header, t.Traceparent())
		}
		return next.RoundTrip(request)
	}
	call := t.StartCall(to, request.Method, request.URL.Host)
	request.Header.Set(Header, call.Traceparent())
	reply, err := next.RoundTrip(request)
	if err != nil {
		call.Failed(err)
		return nil, err
	}
	call.Answered(reply.StatusCode)
	return reply, nil
}
