package auth

import (
	"github.com/gateway/gateway/internal/metrics/tracing"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
)

// TraceDecision puts a request's route and verdict in its span, if it has one.
func TraceDecision(trace tracing.Trace, selected *routes.Selection, d *Decision) {
	if !trace.IsSampled() {
		return
	}
	// A request that is answered before it is judged has the zero Decision.
	if d.Route != nil || d.Reason != NotAdmitted {
		trace.SetVerdict(d.Verdict().String(), d.Reason.String())
	}
	if selected.Route == nil {
		return
	}
	prefix := selected.Prefix
	if selected.Pattern != nil || selected.Route.Action.ChallengeOnly { // whose path ends in a token
		prefix = ""
	}
	trace.SetRoute(selected.Route.ID.String(), prefix)
}

// EndTrace ends a request's span, if it has one.
func EndTrace(trace tracing.Trace, r *request.Request, status int) {
	if trace.IsSampled() {
		trace.End(tracing.Served{
			ID: r.ID, Method: r.Method, Scheme: r.Scheme, Host: r.Hostname, Client: r.ClientText(), Status: status,
		})
	}
}
