package proxy

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/signin"
	"github.com/gateway/gateway/internal/wake/clock"
	"github.com/gateway/gateway/internal/wire/budget"
	"github.com/gateway/gateway/internal/wire/upstream"
)

// forwarding is the part of an exchange that begins once it is allowed.
type forwarding struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog watchdog
	admitted bool
	charge   budget.Charge
	upload   budget.Charge // until the body has been read
	// answerCharge is for a stream, or for the backlog that a download hasReserved.
	answerCharge budget.Charge
	hasReserved  bool
	response     *upstream.Response
	switched     *upstream.End // the client, once it has been sent a 101
	tunnel       *tcpTunnel    // nil unless the route is one
	body         *clientBody   // nil if the request has none
	endless      atomic.Bool   // the exchange is a stream, with no stated length

	// hints guards answered, which keeps a 1xx that an HTTP/2 backend delivers late from the client's writer.
	hints    sync.Mutex
	answered bool
}

// forward leaves it to finish to give back what it takes.
func (x *exchange) forward() {
	r, action := &x.request, &x.selected.Route.Action
	x.out.Upgrade, x.out.Observer = x.client.Upgrade(), x
	x.out.GRPC = x.client.CarriesGRPC() && isGRPC(r.Get("Content-Type"))
	// For a backend that signs in a whole connection. A proxy in front may carry several people on one of ours.
	x.out.Private = &x.in.Backends
	x.out.Caller = upstream.Caller{Address: r.Client, User: x.decision.User(), Machine: x.decision.Machine()}
	if !x.admit() {
		return
	}
	if x.in.Request.ContentLength != 0 {
		x.attachBody()
	}

	l := limits{action.Timeouts.Response, action.Timeouts.Idle, action.Timeouts.Total}
	if x.out.GRPC {
		l.response = cmp.Or(action.Timeouts.GRPCResponse, action.Timeouts.StreamIdle)
		l.idle = action.Timeouts.StreamIdle
	}
	x.endless.Store(x.out.GRPC)
	x.startWatchdog(l)

	response, err := x.send()
	x.hints.Lock()
	x.answered = true
	x.hints.Unlock()
	if err != nil {
		x.watchdog.stop()
		x.fail(err)
		return
	}
	x.response = response
	switched := response.Status == http.StatusSwitchingProtocols
	if x.out.GRPC || switched || hasPrefixFold(response.Header.Get("Content-Type"), "text/event-stream") {
		l.idle = action.Timeouts.StreamIdle
		x.holdStream()
	} else if !x.reserveBacklog() {
		x.watchdog.stop()
		x.fail(errNoMemory)
		return
	}
	x.watchdog.stream(l.idle)
	x.endless.Store(x.out.GRPC || response.Length < 0 || switched)
	switch errorPage := x.out.ErrorPage(x.client.Context(), response.Status, true); {
	case action.ChallengeOnly:
		x.answerChallenge(response)
	case errorPage != nil:
		x.reply(ownWriter{x.in.Writer, x}, errorPage)
	case x.isAccelRedirect():
		x.refuseAccelRedirect()
	case switched:
		x.switchProtocols()
	default:
		x.respond(response)
	}
}

func (x *exchange) startWatchdog(l limits) {
	x.ctx, x.cancel = context.WithCancelCause(x.client.Context())
	x.watchdog.clientSends = x.in.Request.Context()
	x.watchdog.watch(x, &x.handler.Rechecks, x.start, l)
}

func isGRPC(contentType string) bool {
	return hasPrefixFold(contentType, "application/grpc") && !hasPrefixFold(contentType, "application/grpc-web")
}

func hasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}

func (x *exchange) attachBody() {
	x.body = &clientBody{x: x, limit: x.selected.Route.Action.MaxBody}
	x.out.Body = x.body
	x.out.Trailer = func() http.Header { return x.out.FilterTrailer(x.in.Request.Trailer) }
	x.out.ExpectContinue = httpguts.HeaderValuesContainsToken(x.in.Request.Header["Expect"], "100-continue")
	_ = http.NewResponseController(x.in.Writer).EnableFullDuplex() // both servers can
}

// BodyFailed implements upstream.Observer.
func (x *exchange) BodyFailed() bool { return x.body.err() != nil }

// Sent implements upstream.Observer.
func (x *exchange) Sent() {
	if x.watchdog.sent() > firstCheck { // that check may have found the body unread
		x.client.Watch()
	}
}

// checkAccess implements watched.
func (x *exchange) checkAccess() access {
	x.client.Watch()
	h := x.handler
	selected := h.Table().Rematch(x.selected.Route, &x.request)
	isRouted := selected.Route != nil
	if !isRouted {
		if x.endless.Load() {
			h.SignIn.LogRefusalAs(&x.request, &x.decision, signin.AccessEnded, auth.NoRoute.String())
			x.noteCheck(&auth.Decision{Reason: auth.NoRoute}, false)
			return access{}
		}
		selected = x.selected // a request that will end by itself may finish
	}
	attempt := x.attempt()
	if !x.endless.Load() {
		attempt.Began = x.start
	}
	decision, allowed := h.Decider.Recheck(x.ctx, attempt, selected, &x.decision)
	if !allowed && x.ctx.Err() == nil {
		h.SignIn.LogRefusalAs(&x.request, &x.decision, signin.AccessEnded, whyEnded(&decision))
	}
	x.noteCheck(&decision, allowed)
	result := access{allowed: allowed, session: decision.SessionID()}
	switch {
	case !isRouted: // it may yet turn out to be a stream
	case decision.Session == nil:
		result.standsFor = forever
	case decision.Credential == auth.JWT:
		result.standsFor = time.Until(decision.Session.Expires)
	default:
		result.standsFor = h.SignIn.Store.StandsFor(decision.Session)
	}
	if !decision.Until.IsZero() {
		result.standsFor = min(result.standsFor, time.Until(decision.Until))
	}
	return result
}

// whyEnded is given the decision of a Recheck that does not allow.
func whyEnded(d *auth.Decision) string {
	switch d.Verdict() {
	case auth.Pending:
		return auth.RefusedByGuard.String()
	case auth.Allow: // but no longer as the person whom the app was told of
		return auth.SignedOut.String()
	default:
		return d.Reason.String()
	}
}

// abort implements watched.
func (x *exchange) abort(cause error, during phase) {
	x.cancel(cause)
	if during == streaming && x.tunnel == nil { // a tunnel has yet to say why
		_ = http.NewResponseController(x.in.Writer).SetWriteDeadline(clock.LongAgo) // the client may be the one that stalls
	}
}
