package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gateway/gateway/internal/auth/guard"
	"github.com/gateway/gateway/internal/metrics/tracing"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/routes/expand"
	"github.com/gateway/gateway/internal/wire/budget"
	"github.com/gateway/gateway/internal/wire/upstream"
)

// arrival tells an auth server with a Relay how the request came.
var arrival = []routes.HeaderEdit{
	{Name: "X-Forwarded-For", Value: expand.Of(expand.Client)},
	{Name: "X-Real-Ip", Value: expand.Of(expand.Client)},
	{Name: "X-Forwarded-Host", Value: expand.Of(expand.Host)},
	{Name: "X-Forwarded-Proto", Value: expand.Of(expand.Scheme)},
}

// Ask puts the request to an app's auth server, for the guard that judges the answer.
func (o *Outgoing) Ask(
	ctx context.Context, server *guard.AuthServer, values *expand.Values,
) (*guard.ServerAnswer, error) {
	fields := editFields(o.appendClientFields(nil), server.Headers, values)
	if server.Relay != nil {
		isUnlisted := func(f upstream.Field) bool { return !slices.Contains(server.Relay.Sends, f.Name) }
		fields = editFields(slices.DeleteFunc(fields, isUnlisted), arrival, values)
	}
	s := o.newSubrequest(cmp.Or(server.Method, o.request.Method), fields)
	s.isCheck, s.wantsBody, s.Callee = true, server.Relay != nil, tracing.AuthServer
	s.HeldBytes = budget.PlainWaitingBytes(budget.SizeOf(o.request.Target, o.request.Header))
	var answer *guard.ServerAnswer
	err := o.aim(ctx, s, &server.Subrequest)
	if err == nil {
		answer, err = s.send(ctx)
	}
	if errors.Is(err, upstream.ErrMaxRequests) || errors.Is(err, upstream.ErrNoDescriptor) {
		err = fmt.Errorf("%w: %w", guard.ErrBusy, err)
	}
	failure := err
	if err == nil {
		failure = server.CheckStatus(answer.Status)
	}
	if failure != nil && !errors.Is(failure, guard.ErrLeavesURL) && ctx.Err() == nil {
		o.Report("auth_server", failure)
	}
	return answer, err
}
