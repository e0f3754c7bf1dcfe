package upstream

import (
	"sync/atomic"
	"time"

	"github.com/gateway/gateway/internal/wake/clock"
)

const (
	// Endpoints count as equally quick unless one takes slowFactor times as long as
	// the other. Times outside these bounds count as the bound.
	slowFactor  = 3
	minSlowness = 20 * time.Millisecond
	maxSlowness = 2 * time.Second

	// An endpoint that makes way gets a request all the same, to learn whether it is better,
	// once it has missed minPassedOver turns and had probeFactor times its slowness to recover.
	minPassedOver = 10
	probeFactor   = 20
	maxProbeWait  = 10 * time.Second
)

// An atomicTime is a length of time, or a moment on the clock.
type atomicTime struct{ n atomic.Int64 }

func (t *atomicTime) get() time.Duration  { return time.Duration(t.n.Load()) }
func (t *atomicTime) set(d time.Duration) { t.n.Store(int64(d)) }

func (t *atomicTime) replace(old, d time.Duration) bool {
	return t.n.CompareAndSwap(int64(old), int64(d))
}

// load is how busy and how slow an endpoint is. Races between its fields cost only precision.
type load struct {
	waiting    atomic.Int32 // requests with no answer yet
	passedOver atomic.Int32 // turns since its last request
	sinceQuick atomic.Int64 // requests since the last answer that no endpoint could have given much sooner
	lastSent   atomicTime
	// latency rises step by step and falls at once, so only an endpoint that is always slow seems so.
	latency atomicTime
	// silentSince is when the first request after the last answer was sent, or zero.
	// By it, an endpoint that hangs is known long before a request times out.
	silentSince atomicTime
}

func (l *load) begin(timed bool) (began time.Duration) {
	began = clock.Now()
	l.waiting.Add(1)
	l.passedOver.Store(0)
	l.lastSent.set(began)
	if timed {
		l.silentSince.replace(0, began)
		l.sinceQuick.Add(1)
	}
	return began
}

func (l *load) end(began time.Duration, timed, answered bool) {
	if l.waiting.Add(-1) == 0 || answered {
		l.silentSince.set(0)
	}
	if !timed {
		return
	}
	took, last := min(clock.Now()-began, maxSlowness), l.latency.get()
	if answered && took <= slowFactor*minSlowness {
		l.sinceQuick.Store(0)
	}
	if took > last {
		l.latency.set(last + (took-last)/4)
	} else if answered {
		l.latency.set(took)
	}
}

func (l *load) slowness() time.Duration {
	slowness := max(minSlowness, l.latency.get())
	if since := l.silentSince.get(); since != 0 {
		slowness = max(slowness, clock.Now()-since)
	}
	return min(slowness, maxSlowness)
}

// makesWayFor reports whether to give this endpoint's turn to the other.
func (l *load) makesWayFor(other *load) bool {
	cost, otherCost := int64(l.waiting.Load())+1, int64(other.waiting.Load())+1
	slowness, otherSlowness := l.slowness(), other.slowness()
	if slowness > slowFactor*otherSlowness || otherSlowness > slowFactor*slowness {
		cost *= int64(slowness)
		otherCost *= int64(otherSlowness)
	}
	return cost > otherCost && !l.isDueRequest()
}

// isDueRequest counts a turn that the endpoint is about to miss, and reports whether it is to have it all the same.
func (l *load) isDueRequest() bool {
	rested := clock.Now()-l.lastSent.get() > min(probeFactor*l.slowness(), maxProbeWait)
	return l.passedOver.Add(1) > minPassedOver && rested
}
