package live

import (
	"slices"

	"github.com/gateway/gateway/internal/metrics/tracing"
	"github.com/gateway/gateway/internal/wire/upstream"
)

// setTraceparent replaces any that a route's edit or an auth server has set, since two would count as none.
func (o *Outgoing) setTraceparent() {
	o.Fields = slices.DeleteFunc(o.Fields, func(f upstream.Field) bool { return f.Name == tracing.Header })
	o.Fields = append(o.Fields, upstream.Field{Name: tracing.Header, Value: o.Trace.Traceparent()})
}
