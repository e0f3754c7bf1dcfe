package upstream

import (
	"io"
	"log/slog"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"weak"

	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/wire/budget"
	"github.com/gateway/gateway/test/kit"
)

type unobserved struct{}

func (unobserved) BodyFailed() bool          { return false }
func (unobserved) Sent()                     {}
func (unobserved) Informational(int, Fields) {}

func TestAnHTTP2PodThatHasLeftHoldsNoMemory(t *testing.T) {
	listener := kit.Listen(t, "127.0.0.1:0")
	kit.Serve(t, listener, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
	}))
	log, m := slog.New(slog.DiscardHandler), metrics.New()
	shared := &Shared{Budget: budget.New(budget.Limits{}, log, m), Log: log, Metrics: m}
	pool := NewPool(&routes.Backend{Protocol: routes.H2C}, shared)
	defer pool.Retire()
	pool.SetEndpoints(routes.Endpoints{Addresses: []string{listener.Addr().String()}})
	response := kit.Must(pool.RoundTrip(t.Context(), &Request{
		Method: http.MethodPost, Target: "/", Host: "app.test", ConnectTimeout: kit.Patience, Observer: unobserved{},
		Body: strings.NewReader(strings.Repeat("x", 1<<20)), Length: 1 << 20,
	}))
	kit.Must(io.ReadAll(response.Body))
	kit.Check(response.Body.Close())

	// Each connection refers to its endpoint, so that outlives all their buffers.
	left := weak.Make(pool.balancer().all()[0])
	pool.SetEndpoints(routes.Endpoints{})
	kit.Eventually(t, func() error {
		runtime.GC()
		return kit.Differ("the endpoint is still held", left.Value() != nil, false)
	})
}
