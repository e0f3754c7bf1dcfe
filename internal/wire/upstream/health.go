package upstream

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gateway/gateway/internal/wake/clock"
)

const (
	// An endpoint that cannot be reached is left alone for a time that doubles
	// with each failure in a row.
	firstBackoff = time.Second
	maxDoublings = 4

	// So is one that fails maxFailures requests in a row. Then its share grows back over rampTime.
	maxFailures = 5
	firstAside  = 2 * time.Second
	maxAside    = 16 * time.Second
	rampTime    = 5 * time.Second
)

// cannotServe reports whether a status says that another endpoint might do better.
func cannotServe(status int) bool {
	return status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout
}

// reach is whether connections to an endpoint can be made.
type reach struct {
	failures atomic.Int32
	until    atomicTime // the end of the backoff
}

func (r *reach) isWell() bool { return r.failures.Load() == 0 }

// takesRequest lets just one request through when a backoff is over, to find out.
func (r *reach) takesRequest() bool {
	if r.isWell() {
		return true
	}
	until := r.until.get()
	return clock.Now() >= until && r.until.replace(until, clock.Now()+r.backoff())
}

func (r *reach) backoff() time.Duration {
	return firstBackoff << min(max(r.failures.Load()-1, 0), maxDoublings)
}

func (r *reach) failed() {
	r.failures.Add(1)
	r.until.set(clock.Now() + r.backoff())
}

func (r *reach) succeeded() {
	if !r.isWell() {
		r.failures.Store(0)
	}
}

// standing is whether an endpoint that is reached serves its requests.
type standing struct {
	failures     atomic.Int32 // in a row
	failingSince atomicTime
	lastFailure  atomicTime
	lastSuccess  atomicTime
	// asideUntil is zero unless the endpoint is set aside, or on its way back.
	asideUntil atomicTime
	asideFor   time.Duration // the last time; guarded by the balancer's lock
}

func (s *standing) isWell() bool  { return s.failures.Load() == 0 && s.asideUntil.get() == 0 }
func (s *standing) isAside() bool { return clock.Now() < s.asideUntil.get() }

func (s *standing) takesRequest() bool {
	until := s.asideUntil.get()
	if until == 0 {
		return true
	}
	back := clock.Now() - until
	return back >= 0 && rand.N(rampTime) < back+rampTime/10 //nolint:gosec // only spreads the load
}

func (b *balancer) succeeded(e *endpoint) {
	s := &e.standing
	s.failures.Store(0)
	s.lastSuccess.set(clock.Now())
	if until := s.asideUntil.get(); until != 0 && clock.Now() > until+rampTime && s.asideUntil.replace(until, 0) {
		b.Log.Info("an endpoint is well again", "service", b.backend.Service.String(), "endpoint", e.address)
	}
}

// failed sets an endpoint aside if it keeps failing while a peer does not, and if half would be left.
func (b *balancer) failed(e *endpoint, began time.Duration) {
	s := &e.standing
	s.lastFailure.set(clock.Now())
	failures := s.failures.Add(1)
	if failures == 1 {
		s.failingSince.set(began)
	}
	onWayBack := s.asideUntil.get() != 0
	if failures < maxFailures && !onWayBack {
		return
	}
	b.judging.Lock()
	defer b.judging.Unlock()
	doesBetter := func(peer *endpoint) bool {
		return peer.standing.failures.Load() == 0 && peer.standing.lastSuccess.get() > s.failingSince.get()
	}
	if s.isAside() || len(b.aside()) >= len(b.all())/2 || !slices.ContainsFunc(b.all(), doesBetter) {
		return
	}
	if onWayBack {
		s.asideFor = min(2*s.asideFor, maxAside)
	} else {
		s.asideFor = firstAside
		b.Log.Warn("an endpoint keeps failing while others do not, and is set aside until it is well",
			"service", b.backend.Service.String(), "endpoint", e.address)
	}
	s.asideUntil.set(clock.Now() + s.asideFor)
	b.Metrics.EndpointSetAside("failing")
}

func (b *balancer) aside() (aside []*endpoint) {
	for _, e := range b.all() {
		if e.standing.isAside() {
			aside = append(aside, e)
		}
	}
	return aside
}

// letBackPastHalf is for when well endpoints have gone.
func (b *balancer) letBackPastHalf() {
	b.judging.Lock()
	defer b.judging.Unlock()
	aside := b.aside()
	for _, e := range aside[min(len(aside), len(b.all())/2):] {
		e.standing.asideUntil.set(clock.Now())
	}
}
