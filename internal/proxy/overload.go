package proxy

import (
	"errors"
	"log/slog"
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/wire/budget"
	"github.com/gateway/gateway/internal/wire/spool"
	"github.com/gateway/gateway/internal/wire/upstream"
)

var errNoMemory = errors.New("the memory for clients is used up")

// shedReason names the limit that an error is about, or is empty if it is about none.
func shedReason(err error) string {
	switch {
	case errors.Is(err, upstream.ErrMaxRequests):
		return "max_requests"
	case errors.Is(err, upstream.ErrNoDescriptor):
		return string(budget.Descriptors)
	case errors.Is(err, spool.ErrNoRoom):
		return "upload_buffer"
	case errors.Is(err, errNoMemory):
		return string(budget.Memory)
	}
	return ""
}

// enter takes a share of a backend and of the memory. If it succeeds, the caller must
// leave the pool and release both charges. For a TCP connection, size is zero.
func enter(
	pool *upstream.Pool, account *budget.Account, size budget.HeaderSize, upload budget.Charge, signedIn bool,
) (budget.Charge, error) {
	if err := pool.Enter(); err != nil {
		return budget.Charge{}, err
	}
	charge, admitted := account.Admit(size, upload, signedIn)
	if !admitted {
		pool.Leave()
		return budget.Charge{}, errNoMemory
	}
	return charge, nil
}

// admit reports false if there is no room for the request, which it has then answered.
func (x *exchange) admit() bool {
	size, upload := x.client.HeaderSize(), budget.Upload(x.in.Request, x.out.GRPC)
	charge, err := enter(x.out.Pool, x.in.Account, size, upload, x.decision.Session != nil)
	if err != nil {
		x.shed(x.own(), err)
		return false
	}
	x.admitted, x.charge, x.upload = true, charge, upload
	x.out.HeldBytes = budget.WaitingBytes(x.in.Request, size, upload)
	return true
}

// leave follows the last read of the body.
func (x *exchange) leave() {
	x.releaseUpload()
	if x.answerCharge != (budget.Charge{}) {
		x.in.Account.Release(x.answerCharge)
	}
	x.in.Account.Release(x.charge)
	x.out.Pool.Leave()
}

func (x *exchange) releaseUpload() {
	if x.upload != (budget.Charge{}) {
		x.in.Account.Release(x.upload)
		x.upload = budget.Charge{}
	}
}

// holdStream tells the budget that the request has been answered, and stays open for messages.
func (x *exchange) holdStream() {
	x.answerCharge = budget.Stream
	x.in.Account.Hold(x.answerCharge)
}

// reserveBacklog takes room for a long download before it begins, since later it could only be cut short.
// It reports false if there is none. Any other answer is charged once it stalls.
func (x *exchange) reserveBacklog() bool {
	if x.response.Length < upstream.StreamWindow || x.request.Method != http.MethodGet || x.backlogBytes() == 0 {
		return true
	}
	backlog := budget.Buffer(x.backlogBytes())
	x.hasReserved = x.in.Account.TryHold(backlog)
	if x.hasReserved {
		x.answerCharge = backlog
	}
	return x.hasReserved
}

// backlogBytes is how much of an answer piles up here while the client does not read, and is not charged yet.
func (x *exchange) backlogBytes() int {
	if x.out.Pool.Multiplexes(&x.out.Request) && !x.hasReserved {
		return upstream.StreamWindow
	}
	return 0
}

// shed answers a request for which there is no room. That is no fault of the backend's.
func (x *exchange) shed(w http.ResponseWriter, err error) {
	x.handler.Shedding.report(x.selected.Route, err)
	w.Header().Set("Retry-After", "1")
	x.handler.SignIn.Show(w, &x.request, &x.decision, pages.Page{
		Status: http.StatusServiceUnavailable,
		Title:  "The app is too busy",
		Text:   "It cannot take another request just now.",
		Detail: err.Error(),
		Advice: pages.TryAgain,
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
