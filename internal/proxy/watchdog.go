package proxy

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gateway/gateway/internal/upstream"
)

// recheckInterval is how often something that is still under way must show that
// it is still allowed. It leaves room for a sign-out to reach us within a second.
const recheckInterval = 700 * time.Millisecond

// firstCheck is when a request has lasted long enough for its client to be watched.
const firstCheck = 100 * time.Millisecond

// halfCloseWait is how long a client that has sent its FIN is taken to be waiting, while no byte moves.
const halfCloseWait = 2 * time.Second

var (
	errResponseTimeout = fmt.Errorf("%w within gateway/timeout", upstream.ErrNoAnswer)
	errClientLeft      = errors.New("the client has left")
	errIdleTimeout     = errors.New("no byte moved within gateway/idle-timeout")
	errTotalTimeout    = errors.New("not finished within gateway/total-timeout")
	errAccessLost      = errors.New("access ended while the request was under way")
)

type phase int

const (
	sending   phase = iota // the request is not all sent
	waiting                // for the response headers
	streaming              // the response has begun
)

// watched is what a watchdog watches.
type watched interface {
	stillAllowed() bool
	// abort is called at most once, and never after stop has returned.
	abort(cause error, during phase)
}

// limits are a watchdog's time limits. Zero means none.
type limits struct{ response, idle, total time.Duration }

// A watchdog enforces all of an exchange's limits with one timer. Most
// exchanges end before it first fires, so they pay only to set and stop it.
type watchdog struct {
	watched watched
	// clientSends, if set, ends when the client has no more to send.
	clientSends context.Context
	start       time.Time
	moved       atomic.Int64 // time from start to the last sign of life
	checking    atomic.Bool

	mu     sync.Mutex
	limits limits
	phase  phase
	timer  *time.Timer // nil once stopped
}

func (d *watchdog) watch(w watched, start time.Time, l limits) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.watched, d.start, d.limits = w, start, l
	d.timer = time.AfterFunc(min(d.interval(), firstCheck), d.tick)
}

// interval is no longer than any limit, so a limit that starts to run between
// two ticks cannot expire before the second, and the timer needs no resetting.
func (d *watchdog) interval() time.Duration {
	interval := recheckInterval
	for _, limit := range [...]time.Duration{d.limits.response, d.limits.idle, d.limits.total} {
		if limit > 0 {
			interval = min(interval, limit)
		}
	}
	return interval
}

// touch records that a byte moved.
func (d *watchdog) touch() { d.moved.Store(int64(time.Since(d.start))) }

// sent starts the wait for the response, unless that has begun already. It returns the time to the last sign of life.
func (d *watchdog) sent() time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.phase == sending {
		d.phase = waiting
		d.touch()
	}
	return time.Duration(d.moved.Load())
}

// stream ends the wait for the response, and sets the idle limit from here on.
func (d *watchdog) stream(idle time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.phase, d.limits.idle = streaming, idle
	d.touch()
}

func (d *watchdog) stop() { d.end(nil) }

func (d *watchdog) end(cause error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.timer == nil {
		return
	}
	d.timer.Stop()
	d.timer = nil
	if cause != nil {
		d.watched.abort(cause, d.phase)
	}
}

func (d *watchdog) tick() {
	if expired := d.rearm(); expired != nil {
		d.end(expired)
		return
	}
	// A check can wait on a session's refresh; the limits run on meanwhile.
	if d.checking.CompareAndSwap(false, true) {
		defer d.checking.Store(false)
		if !d.watched.stillAllowed() {
			d.end(errAccessLost)
		}
	}
}

// rearm sets the timer for the next tick, or returns the limit that has expired.
func (d *watchdog) rearm() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.timer == nil {
		return nil
	}
	elapsed, next := time.Since(d.start), d.interval()
	still := elapsed - time.Duration(d.moved.Load())
	if still >= halfCloseWait && d.clientSends != nil && d.clientSends.Err() != nil {
		return errClientLeft
	}
	limit, cause := d.limits.idle, errIdleTimeout
	if d.phase == waiting {
		limit, cause = d.limits.response, errResponseTimeout
	}
	if limit > 0 {
		next = min(next, limit-still)
		if next <= 0 {
			return cause
		}
	}
	if d.limits.total > 0 {
		next = min(next, d.limits.total-elapsed)
		if next <= 0 {
			return errTotalTimeout
		}
	}
	d.timer.Reset(next)
	return nil
}
