package proxy

import (
	"errors"
	"log/slog"
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"github.com/gateway/gateway/internal/budget"
	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/upstream"
)

var errNoMemory = errors.New("the memory for clients is used up")

// shedReason names the limit that an error is about, or is empty if it is about none.
func shedReason(err error) string {
	switch {
	case errors.Is(err, upstream.ErrMaxRequests):
		return "max_requests"
	case errors.Is(err, upstream.ErrNoDescriptor):
		return string(budget.Descriptors)
	case errors.Is(err, errNoMemory):
		return string(budget.Memory)
	}
	return ""
}

// admit takes the request's share of the backend and of the memory, or answers 503.
func (x *exchange) admit() bool {
	if err := x.target.Pool.Enter(); err != nil {
		x.shed(x.own(), err)
		return false
	}
	x.upload = budget.Upload(x.wire, x.out.GRPC)
	x.out.HeldBytes = budget.WaitingBytes(x.wire, x.upload)
	x.charge, x.admitted = x.client.Account.Admit(x.wire, x.upload, x.decision.Session != nil)
	if !x.admitted {
		x.target.Pool.Leave()
		x.shed(x.own(), errNoMemory)
	}
	return x.admitted
}

// leave follows the last read of the body.
func (x *exchange) leave() {
	x.releaseUpload()
	x.client.Account.Release(x.charge)
	x.target.Pool.Leave()
}

func (x *exchange) releaseUpload() {
	if x.upload != (budget.Charge{}) {
		x.client.Account.Release(x.upload)
		x.upload = budget.Charge{}
	}
}

// backlogBytes is how much of an answer piles up here while the client does not read.
func (x *exchange) backlogBytes() int {
	if x.target.Pool.Multiplexes(&x.out) {
		return upstream.StreamWindow
	}
	return 0
}

// shed answers a request for which there is no room. That is no fault of the backend's.
func (x *exchange) shed(w http.ResponseWriter, err error) {
	x.handler.Shedding.report(x.selected.Route, err)
	w.Header().Set("Retry-After", "1")
	x.show(w, pages.Page{
		Status: http.StatusServiceUnavailable,
		Title:  "The app is too busy",
		Text:   "It cannot take another request just now.",
		Detail: err.Error(),
		Advice: tryAgain,
	})
}

// Shedding counts the requests for which there was no room, and logs a few of them.
type Shedding struct {
	log     *slog.Logger
	metrics *metrics.Metrics
	logging rate.Sometimes
}

// NewShedding returns one for all of a server's handlers.
func NewShedding(log *slog.Logger, m *metrics.Metrics) *Shedding {
	return &Shedding{log: log, metrics: m, logging: rate.Sometimes{Interval: time.Second}}
}

func (s *Shedding) report(route *routes.Route, err error) {
	s.metrics.RequestShed(shedReason(err))
	s.logging.Do(func() { s.log.Warn("requests are being refused", "route", route.ID.String(), "error", err) })
}
