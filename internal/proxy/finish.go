package proxy

import (
	"context"
	"log/slog"
	"time"

	"github.com/gateway/gateway/internal/auth"
)

// finishOrTunnel is called as the handler returns. A tunnel goes on from a new
// goroutine, since the handler's stack has grown to four times what it needs.
func (x *exchange) finishOrTunnel() {
	if x.switched == nil {
		x.finish()
		x.recycle()
		return
	}
	x.in.Go(func() {
		defer x.finish()
		if x.tunnel != nil {
			x.carryTCP()
		} else {
			x.carryTunnel()
		}
	})
}

// finish gives back whatever the exchange has taken, last first, and records it.
func (x *exchange) finish() {
	if x.response != nil {
		_ = x.response.Body.Close()
	}
	if x.cancel != nil {
		x.watchdog.stop()
		x.cancel(nil)
	}
	if x.body != nil {
		x.body.finish()
	}
	if x.admitted {
		x.leave()
	}
	x.out.Finish()
	x.record()
}

const maxLoggedAgent = 300

func (x *exchange) record() {
	x.series.Observe(x.status, x.latency)
	trace := x.out.Trace
	auth.TraceDecision(trace, &x.selected, &x.decision)
	auth.EndTrace(trace, &x.request, x.status)
	if x.handler.AccessLog == nil {
		return
	}
	r, route := &x.request, ""
	if x.selected.Route != nil {
		route = x.selected.Route.ID.String()
	}
	now, agent := time.Now(), r.Get("User-Agent")
	line := slog.NewRecord(now, slog.LevelInfo, "request", 0) // a Logger would also look up its caller
	// No query: apps pass tokens there.
	line.AddAttrs(
		slog.String("request_id", r.ID),
		slog.String("client", r.ClientText()),
		slog.String("user", x.decision.User()),
		slog.String("machine", x.decision.Machine()),
		slog.String("session", x.decision.SessionID()),
		slog.String("credential", x.decision.CredentialKind()),
		slog.String("user_agent", agent[:min(len(agent), maxLoggedAgent)]),
		slog.String("method", r.Method),
		slog.String("host", r.Hostname),
		slog.String("path", r.Path),
		slog.String("route", route),
		slog.Int("status", x.status),
		slog.Int64("bytes", x.written),
		slog.Float64("seconds", now.Sub(x.start).Seconds()))
	if client := x.decision.Client(); client != "" {
		line.AddAttrs(slog.String("client_id", client))
	}
	if trace.IsOn() {
		line.AddAttrs(slog.String("trace_id", trace.ID()), slog.Bool("trace_sampled", trace.IsSampled()))
	}
	_ = x.handler.AccessLog.Handler().Handle(context.Background(), line) // the log counts what it loses
}
