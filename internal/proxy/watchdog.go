package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gateway/gateway/internal/wake"
	"github.com/gateway/gateway/internal/wake/recheck"
	"github.com/gateway/gateway/internal/wire/upstream"
)

// recheckInterval is the least time between two checks of access, and so the most by which one follows
// a change. With recheck.Delay, it leaves room for a sign-out to reach us within a second.
const recheckInterval = 700*time.Millisecond - recheck.Delay

// forever is longer than any exchange, and safe to add to.
const forever = 100 * 365 * 24 * time.Hour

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
	checkAccess() access
	// abort is called at most once, and never after stop has returned.
	abort(cause error, during phase)
}

// access is what a check has found.
type access struct {
	allowed bool
	session string // that it rests on, if any
	// standsFor is how long it holds if nothing changes but the time.
	standsFor time.Duration
}

// limits are a watchdog's time limits. Zero means none.
type limits struct{ response, idle, total time.Duration }

// A watchdog enforces all of an exchange's limits with one timer.
// Most exchanges end before their first tick, and never get one.
type watchdog struct {
	watched watched
	// clientSends, if set, ends when the client has no more to send.
	clientSends context.Context
	rechecks    *recheck.Set
	start       time.Time
	moved       atomic.Int64 // time from start to the last sign of life

	mu      sync.Mutex
	limits  limits
	phase   phase
	running bool
	first   wake.Call
	// neverTicked says that it has stopped before its first tick, so no other goroutine has seen it.
	neverTicked bool
	timer       *time.Timer // nil until it is needed
	// leave stops the calls that wake it. It is nil until the first tick.
	leave    func()
	checkAt  time.Duration // from start
	checking bool
	session  string // as of the last check
}

func (d *watchdog) watch(w watched, rechecks *recheck.Set, start time.Time, l limits) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.watched, d.rechecks, d.start, d.limits = w, rechecks, start, l
	d.clientSends = cmp.Or(d.clientSends, context.Background())
	d.running = true
	if interval := d.interval(); interval < firstCheck {
		d.tickIn(interval)
	} else {
		rechecks.Young.Add(&d.first, firstCheck, d.tick)
	}
}

func (d *watchdog) tickIn(wait time.Duration) {
	if d.timer == nil {
		d.timer = time.AfterFunc(wait, d.tick)
	} else {
		d.timer.Reset(wait)
	}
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

// setTotal replaces that limit.
func (d *watchdog) setTotal(total time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.limits.total = total
	if d.timer != nil { // else the first tick is still to come
		d.rearm()
	}
}

func (d *watchdog) stop() { d.end(nil) }

// stoppedUnseen reports whether it has stopped with no tick, past or still to come.
func (d *watchdog) stoppedUnseen() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.neverTicked
}

func (d *watchdog) end(cause error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.endLocked(cause)
}

func (d *watchdog) endLocked(cause error) {
	if !d.running {
		return
	}
	d.running = false
	d.neverTicked = d.rechecks.Young.Cancel(&d.first)
	if d.timer != nil {
		d.timer.Stop()
	}
	if d.leave != nil {
		d.leave()
	}
	if cause != nil {
		d.watched.abort(cause, d.phase)
	}
}

func (d *watchdog) tick() {
	if !d.beginCheck() {
		return
	}
	// A check can wait on a session's refresh; the limits run on meanwhile.
	found := d.watched.checkAccess()
	d.mu.Lock()
	defer d.mu.Unlock()
	if !found.allowed {
		d.endLocked(errAccessLost)
		return
	}
	d.checking, d.session = false, found.session
	d.checkAfter(found.standsFor)
}

// beginCheck enforces the limits, and reports whether access is to be checked now.
func (d *watchdog) beginCheck() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.running {
		return false
	}
	if d.leave == nil {
		d.subscribe()
	}
	isDue := !d.checking && time.Since(d.start) >= d.checkAt
	if isDue {
		d.checking, d.checkAt = true, forever
	}
	d.rearm()
	return isDue && d.running
}

// subscribe has the watchdog woken by what it would otherwise have to look for.
func (d *watchdog) subscribe() {
	d.rechecks.Add(d)
	stop := context.AfterFunc(d.clientSends, d.tick)
	d.leave = func() {
		d.rechecks.Remove(d)
		stop()
	}
}

// Changed implements recheck.Member.
func (d *watchdog) Changed(changes recheck.Changes) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.checking || changes.Affect(d.session) {
		d.checkAfter(0)
	}
}

// checkAfter brings the next check forward. Each exchange checks on a beat
// that counts from its own start, so that one change does not wake all at once.
func (d *watchdog) checkAfter(wait time.Duration) {
	earliest := time.Since(d.start) + min(max(wait, 0), forever)
	d.checkAt = min(d.checkAt, earliest.Truncate(recheckInterval)+recheckInterval)
	d.rearm()
}

// rearm sets the timer for the next tick, or ends the exchange if a limit has expired.
func (d *watchdog) rearm() {
	if !d.running {
		return
	}
	next, expired := d.untilLimit()
	if expired != nil {
		d.endLocked(expired)
		return
	}
	if !d.checking {
		next = min(next, d.checkAt-time.Since(d.start))
	}
	d.tickIn(next)
}

// untilLimit returns how long no limit can expire, or the one that has.
func (d *watchdog) untilLimit() (time.Duration, error) {
	next, expired := forever, error(nil)
	if d.phase != streaming {
		next = d.interval()
	}
	enforce := func(limit, spent time.Duration, cause error) {
		if limit > 0 && expired == nil {
			next = min(next, limit-spent)
			if spent >= limit {
				expired = cause
			}
		}
	}
	elapsed := time.Since(d.start)
	still := elapsed - time.Duration(d.moved.Load())
	if d.clientSends.Err() != nil {
		enforce(halfCloseWait, still, errClientLeft)
	}
	if d.phase == waiting {
		enforce(d.limits.response, still, errResponseTimeout)
	} else {
		enforce(d.limits.idle, still, errIdleTimeout)
	}
	enforce(d.limits.total, elapsed, errTotalTimeout)
	return next, expired
}
