package tracing

import (
	"bytes"
	"context"
	"encoding/hex"
	"net/http"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// Header is the canonical name of W3C's traceparent.
const Header = "Traceparent"

const (
	blankTraceparent = "00-00000000000000000000000000000000-0000000000000000-00"
	// Where its parts begin.
	traceIDAt, spanIDAt, flagsAt = 3, 36, 53
)

// formatTraceparent does without the propagator, which needs a context and a carrier for each request.
func formatTraceparent(id trace.TraceID, span trace.SpanID, flags trace.TraceFlags) string {
	var text [len(blankTraceparent)]byte
	copy(text[:], blankTraceparent)
	hex.Encode(text[traceIDAt:], id[:])
	hex.Encode(text[spanIDAt:], span[:])
	hex.Encode(text[flagsAt:], []byte{byte(flags)})
	return string(text[:])
}

func traceparentOf(span trace.Span) string {
	c := span.SpanContext()
	return formatTraceparent(c.TraceID(), c.SpanID(), c.TraceFlags())
}

// readParent returns the zero SpanContext unless there is one valid traceparent. Of two, one may be the client's.
func readParent(header http.Header) trace.SpanContext {
	values := header[Header]
	if len(values) != 1 {
		return trace.SpanContext{}
	}
	return trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier(values[0])))
}

// A carrier has a traceparent alone. A tracestate is free text, and so stays out of spans.
type carrier string

func (c carrier) Get(key string) string {
	if key == "traceparent" {
		return string(c)
	}
	return ""
}

func (carrier) Set(string, string) {}
func (carrier) Keys() []string     { return nil }

// Withholds reports whether a client's header, by its folded name, is kept from apps.
// Apps read several formats, and an outsider could force their sampling with any of them.
func (t Trace) Withholds(folded []byte) bool {
	return t.IsOn() && (string(folded) == "traceparent" || !t.hasParent && steersTracing(folded))
}

func steersTracing(folded []byte) bool {
	switch string(folded) {
	case "tracestate", "b3", "ubertraceid", "jaegerdebugid", "grpctracebin", "xamzntraceid", "xcloudtracecontext",
		"xclienttraceid", "xenvoyforcetrace", "sentrytrace", "elasticapmtraceparent", "newrelic", "sw8",
		"ottracertraceid", "ottracerspanid", "ottracersampled",
		"xdatadogtraceid", "xdatadogparentid", "xdatadogsamplingpriority":
		return true
	}
	return bytes.HasPrefix(folded, []byte("xb3"))
}
