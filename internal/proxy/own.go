package proxy

import (
	"maps"
	"net/http"
	"time"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/live"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request/header"
	"github.com/gateway/gateway/internal/routes"
)

// This file writes the answers that are not a backend's.

// own returns the writer for an answer that is the gateway's own.
func (x *exchange) own() http.ResponseWriter {
	pages.BoundBody(x.in.Writer, x.in.Request)
	x.in.TakeBody(x.in.Request)
	return ownWriter{x.in.Writer, x}
}

type ownWriter struct {
	http.ResponseWriter
	x *exchange
}

// pageWait is how long a client may take to read one of our own answers.
const pageWait = time.Minute

func (w ownWriter) WriteHeader(status int) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(deadlineIn(pageWait)) // the client may be gone
	auth.AllowOrigin(w.Header(), &w.x.request, w.x.selected.Route)
	w.x.editResponse(w.Header(), status)
	w.x.writeHeader(status)
}

func (w ownWriter) Write(p []byte) (int, error) {
	n, err := w.x.in.WriteOwn(w.ResponseWriter, p)
	w.x.written += int64(n)
	return n, err
}

func (x *exchange) editResponse(h http.Header, status int) {
	if x.handler.HSTS != nil && x.request.Scheme == "https" {
		h["Strict-Transport-Security"] = x.handler.HSTS
	}
	x.out.EditResponse(h, status)
}

func (x *exchange) writeHeader(status int) {
	if x.decision.MeetsRoute() && auth.IsRestricted(x.selected, &x.decision) && !x.out.GRPC {
		header.KeepPrivate(x.in.Writer.Header())
	}
	x.status, x.latency = status, time.Since(x.start)
	x.in.Writer.WriteHeader(status)
}

func (x *exchange) redirect(to string) {
	pages.Redirect(x.own(), http.StatusPermanentRedirect, to, x.request.ID)
}

// reply gives one of the plan's answers. In place of a page, it gives the route's own error page if there is one.
func (x *exchange) reply(w http.ResponseWriter, reply *live.Reply) {
	maps.Copy(w.Header(), reply.Header)
	if reply.IsPage() {
		if replacement := x.out.ErrorPage(x.client.Context(), reply.Status, false); replacement != nil {
			x.reply(w, replacement)
		} else {
			x.handler.SignIn.Show(w, &x.request, &x.decision, reply.Page)
		}
		return
	}
	switch {
	case reply.Status == routes.StatusClose:
		x.status, x.latency = reply.Status, time.Since(x.start)
		panic(http.ErrAbortHandler)
	case reply.Location != "":
		pages.Redirect(w, reply.Status, reply.Location, x.request.ID)
	default:
		x.closeIfBodyUnread()
		w.WriteHeader(reply.Status)
		_, _ = w.Write(reply.Body) // the client may have left
	}
}
