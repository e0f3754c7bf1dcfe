package forwardauth

import (
	"net/http"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/request"
)

// serveInTrace answers a check while traces are on.
func (h *Handler) serveInTrace(w http.ResponseWriter, wire *http.Request, r *request.Request) {
	trace := h.Tracer.Begin(wire.Header, request.InNetworks(h.Forwarders, request.PeerAddress(wire.RemoteAddr)))
	if trace.IsSampled() {
		noting := &statusWriter{ResponseWriter: w}
		defer func() { auth.EndTrace(trace, r, noting.status) }()
		w = noting
	}
	h.serve(w, wire, r, trace)
}

// A statusWriter notes the status that the front proxy gets.
type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
