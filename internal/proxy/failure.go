package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/gateway/gateway/internal/live"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/wire/spool"
	"github.com/gateway/gateway/internal/wire/upstream"
)

// fail answers a request that got no response from a backend.
func (x *exchange) fail(err error) {
	if x.clientLeft() {
		x.status, x.latency = pages.StatusClientClosed, time.Since(x.start)
		panic(http.ErrAbortHandler) // returning would send an empty 200
	}
	if x.ctx.Err() != nil {
		err = context.Cause(x.ctx)
	}
	x.closeIfBodyUnread()
	if shedReason(err) != "" {
		x.shed(ownWriter{x.in.Writer, x}, err)
		return
	}
	cause, page := x.failurePage(err)
	page.MayHaveArrived = x.out.MayHaveArrived(err)
	if cause != "" {
		x.out.Report(cause, err)
	}
	x.reply(ownWriter{x.in.Writer, x}, &live.Reply{Page: page})
}

func (x *exchange) clientLeft() bool {
	leftMidBody := x.in.Request.Context().Err() != nil && x.body.err() != nil
	return leftMidBody || x.client.Context().Err() != nil || errors.Is(context.Cause(x.ctx), errClientLeft)
}

// failurePage gives the page for a failure and, if it is the backend's, its cause.
func (x *exchange) failurePage(err error) (cause string, page pages.Page) {
	route := x.selected.Route
	slow := func(key string, limit time.Duration) pages.Page {
		return pages.Page{Status: http.StatusGatewayTimeout, Title: "The app took too long",
			Text: "It did not answer in time.", Advice: pages.TryAgain,
			Detail: fmt.Sprintf("It reached the limit of %v (%s).", limit, key)}
	}
	_, unreached := errors.AsType[*upstream.DialError](err)
	switch clientErr := x.body.err(); {
	case errors.Is(clientErr, errBodyTooLarge):
		return "", pages.TooLarge(route.Action.MaxBody)
	case errors.Is(err, spool.ErrTooLarge):
		return "", x.tooLargeToBuffer()
	case errors.Is(err, errAccessLost):
		return "", pages.Page{Status: http.StatusForbidden, Title: "Your access has ended", Advice: "Load the page again."}
	case errors.Is(err, errIdleTimeout) && x.body != nil && x.body.reading.Load():
		return "", pages.Page{Status: http.StatusRequestTimeout, Title: "The upload stalled",
			Text: "No more of it arrived in time.", Advice: "Check your connection, then try again.",
			Detail: "The limit is gateway/idle-timeout."}
	case errors.Is(err, errResponseTimeout):
		return "timeout", slow("gateway/timeout", x.watchdog.limits.response)
	case errors.Is(err, errIdleTimeout):
		return "timeout", slow("gateway/idle-timeout", x.watchdog.limits.idle)
	case errors.Is(err, upstream.ErrAttemptTimeout):
		return "timeout", slow("for each attempt", x.out.Retry.Timeout)
	case errors.Is(err, errTotalTimeout) && route.ID.Source.Kind == routes.KindHTTPRoute:
		return "timeout", slow("the rule's timeouts, or gateway/total-timeout", route.Action.Timeouts.Total)
	case errors.Is(err, errTotalTimeout):
		return "timeout", slow("gateway/total-timeout", route.Action.Timeouts.Total)
	case clientErr != nil:
		return "", pages.Page{Status: http.StatusBadRequest, Title: "The request's body is incomplete or malformed",
			Advice: "Send it again."}
	case errors.Is(err, upstream.ErrNoEndpoints):
		status := cmp.Or(route.Action.NoEndpointStatus, http.StatusServiceUnavailable)
		return "no_endpoint", pages.Page{Status: status, Title: "The app is not running",
			Text: "It may be starting, or have been stopped.", Advice: pages.TryAgain, Detail: "None of its pods is ready."}
	case unreached && errors.Is(err, context.DeadlineExceeded):
		return "connect", slow("gateway/connect-timeout", route.Action.Timeouts.Connect)
	case unreached:
		return "connect", pages.Page{Status: http.StatusBadGateway, Title: "The app cannot be reached",
			Text: "No connection to it could be made.", Advice: pages.TryAgain}
	}
	return "broken_reply", pages.Page{Status: http.StatusBadGateway, Title: "The app did not answer properly",
		Text: "It may have stopped while it worked on your request.", Advice: pages.TryAgain,
		Detail: "It closed the connection, or sent something that is not HTTP."}
}

// breakOff ends a response that cannot be finished, in a way that the client
// cannot take for a whole one.
func (x *exchange) breakOff(err error) {
	switch cause := context.Cause(x.ctx); {
	case errors.Is(cause, errIdleTimeout), errors.Is(cause, errTotalTimeout):
		x.out.Report("timeout", cause)
	case cause == nil && !isWriteError(err) && x.body.err() == nil:
		x.out.Report("broken_reply", err)
		x.in.Writer.(http.Flusher).Flush() // a client that hears nothing at all may send its request again
	}
	x.client.BreakOff()
}
