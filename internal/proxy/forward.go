package proxy

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/upstream"
)

// longAgo is a deadline that interrupts a blocked read or write.
var longAgo = time.Unix(1, 0)

// forwarding is the part of an exchange that begins once it is allowed.
type forwarding struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog watchdog
	out      upstream.Request
	body     *clientBody // nil if the request has none
	prefix   string      // escaped; empty unless one was stripped
	endless  atomic.Bool // the exchange is a stream, with no stated length

	// hints guards w against a 1xx that HTTP/2 delivers late.
	hints    sync.Mutex
	answered bool
}

func (x *exchange) forward() {
	r, action := &x.request, &x.selected.Route.Action
	if action.MaxBody > 0 && x.wire.ContentLength > action.MaxBody {
		pages.Write(x.own(), r, tooLarge(x.selected.Route))
		return
	}
	target, bare := x.strip()
	if bare {
		// Relative links in the app's first page work only below the slash.
		pages.Redirect(x.own(), http.StatusPermanentRedirect, r.Path+"/"+r.Query, r.ID)
		return
	}
	x.out = upstream.Request{
		Method:         r.Method,
		Target:         target,
		Host:           r.Host,
		Upgrade:        upgradeOf(x.wire),
		GRPC:           x.wire.ProtoMajor == 2 && isGRPC(r.Get("Content-Type")),
		ConnectTimeout: action.Timeouts.Connect,
		Observer:       x,
	}
	if x.wire.ContentLength != 0 {
		x.attachBody()
		defer x.body.finish()
	}

	l := limits{action.Timeouts.Response, action.Timeouts.Idle, action.Timeouts.Total}
	if x.out.GRPC {
		l.response = cmp.Or(action.Timeouts.GRPCResponse, action.Timeouts.StreamIdle)
		l.idle = action.Timeouts.StreamIdle
	}
	x.endless.Store(x.out.GRPC)
	x.bindConnection()
	x.ctx, x.cancel = context.WithCancelCause(x.wire.Context())
	defer x.cancel(nil)
	x.watchdog.watch(x, x.start, l)
	defer x.watchdog.stop()

	response, err := x.roundTrip()
	x.hints.Lock()
	x.answered = true
	x.hints.Unlock()
	if err != nil {
		x.watchdog.stop()
		x.fail(err)
		return
	}
	defer response.Body.Close()
	switched := response.Status == http.StatusSwitchingProtocols
	if switched || hasPrefixFold(response.Header.Get("Content-Type"), "text/event-stream") {
		l.idle = action.Timeouts.StreamIdle
	}
	x.watchdog.stream(l.idle)
	x.endless.Store(x.out.GRPC || response.Length < 0 || switched)
	switch {
	case action.ChallengeOnly:
		x.answerChallenge(response)
	case switched:
		x.tunnel(response)
	default:
		x.respond(response)
	}
}

// bindConnection says whose request this is, for a backend that signs in a whole
// connection. A proxy in front may carry several people on one of ours.
func (x *exchange) bindConnection() {
	x.out.Private = upstream.PrivateOf(x.wire.Context())
	x.out.Caller = upstream.Caller{Address: x.request.Client, User: x.decision.User()}
}

// fieldBuffer is enough for a browser's request.
type fieldBuffer [32]upstream.Field

var fieldBuffers = sync.Pool{New: func() any { return new(fieldBuffer) }}

func (x *exchange) roundTrip() (*upstream.Response, error) {
	buffer := fieldBuffers.Get().(*fieldBuffer)
	defer fieldBuffers.Put(buffer)
	defer clear(buffer[:])
	x.out.Fields = x.appendFields(buffer[:0])
	return x.target.Pool.RoundTrip(x.ctx, &x.out)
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
	x.out.Length = x.wire.ContentLength
	x.out.Trailer = x.requestTrailer
	x.out.ExpectContinue = httpguts.HeaderValuesContainsToken(x.wire.Header["Expect"], "100-continue")
	_ = http.NewResponseController(x.w).EnableFullDuplex() // both of net/http's servers can
}

// Sent implements upstream.Observer.
func (x *exchange) Sent() { x.watchdog.sent() }

// Informational implements upstream.Observer.
func (x *exchange) Informational(status int, header upstream.Fields) {
	x.hints.Lock()
	defer x.hints.Unlock()
	if !x.answered && x.wire.ProtoAtLeast(1, 1) && !x.selected.Route.Action.ChallengeOnly {
		copyResponseHeader(x.w.Header(), header, "")
		x.w.WriteHeader(status)
		clear(x.w.Header())
	}
}

func (x *exchange) respond(response *upstream.Response) {
	header := x.w.Header()
	copyResponseHeader(header, response.Header, "")
	// Only on a page: a long poll's answer may come after the next sign-in, and would undo it.
	if x.request.IsPageLoad() && x.handler.SignIn.ClearEnded(x.w, &x.request, x.decision.Cause) {
		header.Set("Cache-Control", "no-store")
	}
	if policy := x.handler.Decider.FramePolicy(&x.decision); policy != "" {
		header.Add("Content-Security-Policy", policy)
	}
	if _, set := header["Content-Type"]; !set {
		header["Content-Type"] = nil // or net/http would guess one
	}
	if _, set := header["Server"]; !set {
		header["Server"] = serverName
	}
	if location := header["Location"]; x.prefix != "" && len(location) == 1 {
		header["Location"] = []string{x.repairLocation(location[0])}
	}
	if response.Length >= 0 && response.Header.Get("Content-Length") != "" {
		header["Content-Length"] = []string{strconv.FormatInt(response.Length, 10)}
	}
	x.closeIfBodyUnread()
	x.writeHeader(response.Status)

	flusher := x.w.(http.Flusher)
	if !response.Ready && response.Length != 0 {
		flusher.Flush()
	}
	var err error
	x.written, err = relay(x.w, response.Body, flusher, &x.watchdog)
	if err != nil {
		x.breakOff(err)
	}
	if len(response.Trailer) > 0 || header["Trailer"] != nil {
		flusher.Flush() // or a short body would be given a length, and lose its trailer
		clear(header)   // or it would repeat in the trailer those lines that share an announced name
		copyResponseHeader(header, response.Trailer, http.TrailerPrefix)
	}
	if x.ctx.Err() == nil {
		// net/http writes the last bytes after we return, when no watchdog runs.
		_ = http.NewResponseController(x.w).SetWriteDeadline(deadlineIn(x.selected.Route.Action.Timeouts.Idle))
	}
}

var serverName = []string{"gateway"}

func deadlineIn(limit time.Duration) time.Time {
	if limit == 0 {
		return time.Time{}
	}
	return time.Now().Add(limit)
}

// closeIfBodyUnread keeps the rest of a body from being read as the next request.
func (x *exchange) closeIfBodyUnread() {
	if x.body != nil && !x.body.ended.Load() && x.wire.ProtoMajor == 1 {
		x.w.Header().Set("Connection", "close")
	}
}

// stillAllowed implements watched.
func (x *exchange) stillAllowed() bool {
	h := x.handler
	selected := h.Live.Table().Rematch(x.selected.Route, &x.request)
	if selected.Route == nil {
		if x.endless.Load() {
			return false
		}
		selected = x.selected // a request that will end by itself may finish
	}
	return h.Decider.StillAllowed(x.ctx, &x.request, selected, h.SignIn.Callers, &x.decision)
}

// abort implements watched.
func (x *exchange) abort(cause error, during phase) {
	x.cancel(cause)
	if during == streaming {
		_ = http.NewResponseController(x.w).SetWriteDeadline(longAgo) // the client may be the one that stalls
	}
}
