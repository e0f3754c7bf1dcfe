package upstream

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gateway/gateway/internal/wake/clock"
)

// This file tells people whether a backend works. Requests alone cannot: no one opens an app that is shown as down.
// So a question leads to a probe, which makes a connection and sends no request. Balancing takes no notice of it.

const (
	// probeInterval is the least time from one probe of a backend to the next.
	probeInterval = 2 * time.Second
	// probeWait is how long a question waits for a probe. After that, the outcome of the one before stands.
	probeWait = 250 * time.Millisecond
	// probeTimeout is for each endpoint.
	probeTimeout = 3 * time.Second
	// failuresStandFor is how long failed requests say that an endpoint which takes connections does not work.
	failuresStandFor = 10 * time.Second
)

// Health is what is known of a backend. The greater is the better.
type Health int

// The states.
const (
	Empty   Health = iota // it has no endpoint
	Failing               // none takes a connection, or each has just failed its requests
	Unsure                // each failed its last requests, some time ago
	Working
)

// Health waits for at most probeWait.
func (p *Pool) Health() Health {
	if p.Size() == 0 {
		return Empty
	}
	b := p.balancer()
	if b.prober.isUnreachable(b) {
		return Failing
	}
	best := Failing
	for _, e := range b.all() {
		switch {
		case e.standing.failures.Load() < maxFailures:
			return Working
		case clock.Now()-e.standing.lastFailure.get() > failuresStandFor:
			best = Unsure
		}
	}
	return best
}

// A prober runs one probe at a time.
type prober struct {
	mu          sync.Mutex
	running     chan struct{} // closed at the end of the probe; nil if none is under way
	began       time.Time
	unreachable atomic.Bool
}

func (p *prober) isUnreachable(b *balancer) bool {
	if running, began := p.startIfDue(b); running != nil {
		select {
		case <-running:
		case <-time.After(probeWait - time.Since(began)):
		}
	}
	return p.unreachable.Load()
}

func (p *prober) startIfDue(b *balancer) (running <-chan struct{}, began time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.running == nil && time.Since(p.began) >= probeInterval {
		p.running, p.began = make(chan struct{}), time.Now()
		go p.run(b)
	}
	return p.running, p.began
}

func (p *prober) run(b *balancer) {
	p.unreachable.Store(b.refusesConnections())
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.running)
	p.running = nil
}

// refusesConnections tries as many endpoints as a request would, first those that requests have reached.
func (b *balancer) refusesConnections() bool {
	var reached, others []*endpoint
	for _, e := range b.all() {
		if e.reach.isWell() {
			reached = append(reached, e)
		} else {
			others = append(others, e)
		}
	}
	endpoints := slices.Concat(reached, others)
	for _, e := range endpoints[:min(len(endpoints), maxAttempts)] {
		conn, _, err := e.dial(context.Background(), probeTimeout, "http/1.1")
		if err == nil {
			_ = conn.Close()
		}
		if _, unreached := errors.AsType[*DialError](err); !unreached {
			return false
		}
	}
	return true
}
