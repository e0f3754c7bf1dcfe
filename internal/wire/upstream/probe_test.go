package upstream

import (
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/wake/clock"
	"github.com/gateway/gateway/internal/wire/budget"
	"github.com/gateway/gateway/test/kit"
)

func TestFailedRequestsCountAgainstHealthOnlyForAWhile(t *testing.T) {
	listener, log, m := kit.Listen(t, "127.0.0.1:0"), slog.New(slog.DiscardHandler), metrics.New()
	kit.Serve(t, listener, http.NotFoundHandler())
	pool := NewPool(&routes.Backend{}, &Shared{Budget: budget.New(budget.Limits{}, log, m), Log: log, Metrics: m})
	kit.Equal(t, "with no endpoint", pool.Health(), Empty)
	pool.SetEndpoints(routes.Endpoints{Addresses: []string{listener.Addr().String()}})
	b := pool.balancer()
	e := b.all()[0]
	for range maxFailures {
		kit.Equal(t, "after a few failures", pool.Health(), Working)
		b.failed(e, clock.Now())
	}
	kit.Equal(t, "after many", pool.Health(), Failing)
	e.standing.lastFailure.set(clock.Now() - failuresStandFor - time.Second)
	kit.Equal(t, "some time later", pool.Health(), Unsure)
	b.succeeded(e)
	kit.Equal(t, "after an answer", pool.Health(), Working)
}
