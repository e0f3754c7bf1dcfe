package upstream

import (
	"context"
	"errors"

	"github.com/gateway/gateway/internal/metrics/tracing"
)

// roundTripInSpan makes one try of a sampled request, as a span of its own.
func (e *endpoint) roundTripInSpan(ctx context.Context, request *Request) (*Response, error) {
	call := request.Trace.StartCall(request.Callee, request.Method, e.address)
	for i := range request.Fields {
		if field := &request.Fields[i]; field.Name == tracing.Header {
			field.Value = call.Traceparent()
		}
	}
	response, err := e.roundTripOnce(ctx, request)
	_, unreached := errors.AsType[*DialError](err)
	switch {
	case err == nil:
		call.Answered(response.Status)
	case errors.Is(context.Cause(ctx), ErrNoAnswer):
		call.FailedAs("timeout")
	case ctx.Err() != nil:
		call.Failed(ctx.Err())
	case unreached, errors.Is(err, ErrNoDescriptor):
		call.FailedAs("connect")
	default:
		call.Failed(err)
	}
	return response, err
}
