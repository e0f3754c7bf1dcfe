package live

import (
	"context"
	"log/slog"
	"math/bits"
	"sync"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/auth/guard"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/routes/expand"
	"github.com/gateway/gateway/internal/wire/compress"
	"github.com/gateway/gateway/internal/wire/http1"
	"github.com/gateway/gateway/internal/wire/upstream"
)

// A Runner takes requests through their routes' plans.
type Runner struct {
	*State
	Decider *auth.Decider
	// IsReserved reports whether a path is one of the gateway's own.
	IsReserved func(path string) bool
	// TrustedHeaders are those in which a trusted proxy may name a user.
	TrustedHeaders []string
	Log            *slog.Logger
}

// An Outgoing is one request on its way through a plan, and what the backend is to get for it.
// The zero Outgoing edits nothing, so no answer shows a stranger that a route exists.
type Outgoing struct {
	upstream.Request
	Pool *upstream.Pool // nil until a backend is chosen
	// SecureURL, if set, is where a request over plain HTTP is to be sent on to.
	SecureURL string
	// Lines, if set, are the order and spelling of the client's header.
	Lines []http1.Line

	runner   *Runner
	plan     *Plan
	request  *request.Request
	selected *routes.Selection
	decision *auth.Decision
	parts    *routes.Traffic
	// learnt is the decision's Evidence. For a route with no guard it is blank, which saves an allocation.
	learnt *guard.Attempt
	blank  guard.Attempt

	options  *routes.BackendOptions // of the chosen backend
	prefix   string                 // escaped; empty unless one was stripped
	mirrored *boundedCopy           // of the body; nil unless a mirror waits for it
	atEnd    []func()

	compression *routes.Compression // nil unless the plan has that step
	accepted    compress.Preference
}

// Begin prepares an Outgoing for a request whose decision MeetsRoute. Finish must follow.
func (rn *Runner) Begin(o *Outgoing, plan *Plan, r *request.Request, m *routes.Selection, d *auth.Decision) {
	action := &m.Route.Action
	o.runner, o.plan, o.request, o.selected, o.decision = rn, plan, r, m, d
	o.parts, o.learnt, o.options = action.Parts(), d.Evidence, routes.UsualOptions
	if o.learnt == nil {
		o.blank.Values, o.learnt = m.Values(r, d.OwnsAuthorization), &o.blank
	}
	o.Method, o.Host, o.Target = r.Method, r.Host, r.Target
	o.StatesLength = r.Header["Content-Length"] != nil
	o.ConnectTimeout, o.Retry = action.Timeouts.Connect, o.parts.Retry
}

func (o *Outgoing) values() *expand.Values { return &o.learnt.Values }

// Run takes the request through the plan's steps, and chooses its backend.
// It returns nil only if the verdict is Allow. Otherwise the Reply takes the backend's place.
func (o *Outgoing) Run(ctx context.Context) *Reply {
	for left := o.plan.steps; left != 0; left &= left - 1 {
		step := &allSteps[bits.TrailingZeros16(left)]
		if refusal := o.decision.Refusal; refusal != nil && refusal.Stage < step.from {
			break
		}
		if reply := step.run(o, ctx); reply != nil {
			return reply
		}
	}
	if reply := o.completeGuards(ctx); reply != nil {
		return reply
	}
	if notice := o.selected.Maintenance(); notice != nil { // of the Service that the route is checked by
		return o.replyWith(notice)
	}
	return o.chooseBackend()
}

// fieldBuffer is enough for a browser's request.
type fieldBuffer [32]upstream.Field

// fieldBuffers save each request an allocation of 1 KiB.
var fieldBuffers = sync.Pool{New: func() any { return new(fieldBuffer) }}

// Send sends the request to the backend that Run has chosen. The caller must have entered the Pool.
func (o *Outgoing) Send(ctx context.Context) (*upstream.Response, error) {
	if o.Fields == nil { // a subrequest has its own
		buffer := fieldBuffers.Get().(*fieldBuffer)
		defer fieldBuffers.Put(buffer)
		defer clear(buffer[:])
		o.Fields = o.appendIdentity(o.appendAppFields(buffer[:0]))
	}
	if o.Trace.IsOn() {
		o.setTraceparent()
	}
	return o.Pool.RoundTrip(ctx, &o.Request)
}

// Dial is Send for a TCP connection.
func (o *Outgoing) Dial(ctx context.Context) (*upstream.Socket, error) {
	return o.Pool.Dial(ctx, o.ConnectTimeout, o.Pin)
}

// Finish gives back what the steps have taken, and sends the copies that have waited for the body.
func (o *Outgoing) Finish() {
	for _, undo := range o.atEnd {
		undo()
	}
	o.atEnd = nil
}

// Report counts and logs a failure of one of the route's backends.
func (o *Outgoing) Report(cause string, err error) {
	o.plan.Series.UpstreamError(cause)
	o.Trace.Fail(cause)
	o.runner.Log.LogAttrs(context.Background(), slog.LevelWarn, "backend failed",
		slog.String("route", o.selected.Route.ID.String()),
		slog.String("cause", cause), slog.String("error", err.Error()), slog.String("request_id", o.request.ID))
}
