package upstream

import (
	"log/slog"
	"testing"
	"time"

	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/wake/clock"
	"github.com/gateway/gateway/test/kit"
)

func twoEndpoints() (b *balancer, first *endpoint) {
	b = newBalancer(&routes.Backend{}, &Shared{Log: slog.New(slog.DiscardHandler), Metrics: metrics.New()})
	b.setEndpoints(routes.Endpoints{Addresses: []string{"first:80", "second:80"}})
	return b, b.all()[0]
}

func timesPicked(b *balancer, e *endpoint, picks int) (times int) {
	for range picks {
		if b.pick(nil) == e {
			times++
		}
	}
	return times
}

func TestAnEndpointThatTimedOutIsTriedOnceItsBackoffEnds(t *testing.T) {
	b, e := twoEndpoints()
	for range 5 {
		e.load.end(e.load.begin(true)-5*time.Second, true, false)
		e.reach.failed()
	}
	kit.Equal(t, "during the backoff", timesPicked(b, e, 10), 0)
	e.reach.until.set(clock.Now())
	kit.Equal(t, "after it", timesPicked(b, e, 10), 1)
}

func TestAnEndpointThatWasSetAsideComesBackGradually(t *testing.T) {
	b, e := twoEndpoints()
	e.standing.asideUntil.set(clock.Now() + time.Hour)
	kit.Equal(t, "while it is set aside", timesPicked(b, e, 1000), 0)
	e.standing.asideUntil.set(clock.Now())
	kit.Between(t, "at first", timesPicked(b, e, 1000), 30, 300)
	e.standing.asideUntil.set(clock.Now() - rampTime)
	kit.Equal(t, "in the end", timesPicked(b, e, 1000), 500)
}
