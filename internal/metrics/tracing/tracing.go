// Package tracing gives each request a trace, and makes the spans of those that are sampled.
// A span holds only what is named here: no path of the client's, no query, no header and no error's text.
package tracing

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"net/http"

	"go.opentelemetry.io/otel/trace"
)

// A Tracer begins the traces of requests.
type Tracer struct {
	Spans trace.Tracer // which must record every span
	// Samples judges a trace by its ID.
	Samples func(trace.TraceID) bool
	// ParentBased says that a trusted parent decides in place of Samples.
	ParentBased bool
	// TrustsProxies says that the trace headers of a trusted proxy are its own, and not its client's.
	TrustsProxies bool
}

// A Trace is a request's place in its trace. Copies may outlive the request. The zero Trace does nothing.
type Trace struct {
	traceparent string
	server      *serverSpan // nil unless it is sampled
	hasParent   bool
}

// Begin decides whether a request is sampled. Only then does it call the SDK, whose Start alone
// would cost a request several percent. End must follow.
func (t *Tracer) Begin(header http.Header, isFromTrustedProxy bool) Trace {
	var parent trace.SpanContext
	if isFromTrustedProxy && t.TrustsProxies {
		parent = readParent(header)
	}
	id, hasParent := parent.TraceID(), parent.IsValid()
	if !hasParent {
		fillRandom(id[:]) // never the client's, who could choose one that every ratio picks
	}
	isSampled := parent.IsSampled()
	if !hasParent || !t.ParentBased {
		isSampled = t.Samples(id)
	}
	if isSampled {
		server := t.startServerSpan(parent.WithTraceID(id), header)
		return Trace{traceparent: traceparentOf(server), server: server, hasParent: hasParent}
	}
	var span trace.SpanID
	fillRandom(span[:])
	return Trace{traceparent: formatTraceparent(id, span, parent.TraceFlags().WithSampled(false)), hasParent: hasParent}
}

func fillRandom(id []byte) {
	for ; len(id) > 0; id = id[8:] {
		binary.LittleEndian.PutUint64(id, rand.Uint64()) //nolint:gosec // no secret
	}
}

// IsOn is false while traces are off.
func (t Trace) IsOn() bool { return t.traceparent != "" }

// IsSampled reports whether the request has spans.
func (t Trace) IsSampled() bool { return t.server != nil }

// Traceparent returns the value of that header, with the request's own span as the parent.
func (t Trace) Traceparent() string { return t.traceparent }

// ID returns the trace's ID in hexadecimal. Traces must be on.
func (t Trace) ID() string { return t.traceparent[traceIDAt : spanIDAt-1] }

// A tracedContext is context.WithValue in one allocation.
type tracedContext struct {
	context.Context
	trace Trace
}

type contextKey struct{}

func (c *tracedContext) Value(key any) any {
	if _, isOurs := key.(contextKey); isOurs {
		return &c.trace
	}
	return c.Context.Value(key)
}

// Context returns a context from which From gets the trace.
func (t Trace) Context(ctx context.Context) context.Context {
	if !t.IsOn() {
		return ctx
	}
	return &tracedContext{ctx, t}
}

// Request returns a request whose context has the trace.
func (t Trace) Request(wire *http.Request) *http.Request {
	if !t.IsOn() {
		return wire
	}
	return wire.WithContext(t.Context(wire.Context()))
}

// From returns the trace of the request that a context works for, or the zero Trace.
func From(ctx context.Context) Trace {
	if found, has := ctx.Value(contextKey{}).(*Trace); has {
		return *found
	}
	return Trace{}
}
