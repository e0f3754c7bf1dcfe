package proxy

import (
	"maps"
	"net/http"
	"strconv"
	"time"

	"github.com/gateway/gateway/internal/live"
	"github.com/gateway/gateway/internal/wire/upstream"
)

// Informational implements upstream.Observer.
func (x *exchange) Informational(status int, header upstream.Fields) {
	x.hints.Lock()
	defer x.hints.Unlock()
	if x.answered || !x.client.TakesHints() || x.selected.Route.Action.ChallengeOnly {
		return
	}
	final := maps.Clone(x.in.Writer.Header()) // such as the Connection: close of a drain
	clear(x.in.Writer.Header())
	live.CopyResponseHeader(x.in.Writer.Header(), header, "")
	control := http.NewResponseController(x.in.Writer)
	_ = control.SetWriteDeadline(deadlineIn(pageWait)) // no watchdog interrupts this write
	x.client.Imitate("", header)
	x.in.Writer.WriteHeader(status)
	_ = control.SetWriteDeadline(time.Time{})
	clear(x.in.Writer.Header())
	maps.Copy(x.in.Writer.Header(), final)
}

func (x *exchange) respond(response *upstream.Response) {
	header := x.in.Writer.Header()
	x.out.TakeResponse(header, response)
	if _, set := header["Content-Type"]; !set {
		header["Content-Type"] = nil // or net/http would guess one
	}
	if _, set := header["Server"]; !set {
		header["Server"] = serverName
	}
	x.editResponse(header, response.Status)
	// Only on a page: a long poll's answer may come after the next sign-in, and would undo it.
	if cause := x.decision.Cause; cause != nil && x.request.IsPageLoad() &&
		x.handler.SignIn.ClearEnded(x.in.Writer, &x.request, cause) {
		header.Set("Cache-Control", "no-store")
	}
	x.handler.Decider.Providers.MarkDiscovery(header, &x.request)
	if policy := x.handler.Decider.FramePolicy(&x.decision); policy != "" {
		header.Add("Content-Security-Policy", policy)
	}
	if response.Length >= 0 && response.Header.Get("Content-Length") != "" {
		header["Content-Length"] = []string{strconv.FormatInt(response.Length, 10)}
	}
	encoder := x.out.Compress(&x.in, response)
	if encoder != nil {
		defer encoder.Release()
	}
	x.closeIfBodyUnread()
	x.client.Imitate(response.Reason, response.Header)
	x.writeHeader(response.Status)

	flusher := x.in.Writer.(http.Flusher)
	if !response.Ready && response.Length != 0 {
		flusher.Flush()
	}
	body := relay{
		to:       x.in.Writer,
		from:     response.Body,
		flusher:  flusher,
		sized:    response.Length >= 0,
		toClient: true,
		backlog:  x.backlogBytes(),
		account:  x.in.Account,
		watchdog: &x.watchdog,
	}
	var err error
	if encoder != nil {
		err = x.relayCompressed(&body, encoder)
	} else {
		err = body.run()
	}
	x.written = body.total
	if err != nil {
		x.breakOff(err)
	}
	if len(response.Trailer) > 0 || header["Trailer"] != nil {
		flusher.Flush() // or a short body would be given a length, and lose its trailer
		clear(header)   // or it would repeat in the trailer those lines that share an announced name
		live.CopyResponseHeader(header, response.Trailer, http.TrailerPrefix)
	}
	if x.ctx.Err() == nil {
		// The server writes the last bytes after we return, when no watchdog runs.
		_ = http.NewResponseController(x.in.Writer).SetWriteDeadline(deadlineIn(x.selected.Route.Action.Timeouts.Idle))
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
	if x.body != nil && !x.body.ended.Load() {
		x.client.CloseAfterAnswer()
	}
}
