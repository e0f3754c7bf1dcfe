package http2

import (
	"math"
	"time"

	h2 "golang.org/x/net/http2"

	"github.com/gateway/gateway/internal/wake/clock"
)

// A phase is how far a connection is on its way to an orderly end (RFC 9113, 6.8).
type phase int

const (
	serving phase = iota
	warned        // the client is told to send no more requests; those on the wire are still served
	closing       // it is told which was the last
)

// lastWait is how long we wait for the reply to a warning, and for a client to close once all has been sent.
const lastWait = time.Second

// afterWarning is the data of the PING whose reply shows that the client has read the warning.
var afterWarning = [8]byte{'g', 'o', 'a', 'w', 'a', 'y'}

// lifetime is the part of a connection that ends it. Its moments are on the clock.
type lifetime struct {
	phase      phase
	lastServed uint32 // once it is closing

	timer                              *time.Timer
	heard, pinged, idleSince, warnedAt time.Duration
}

// warn begins an orderly end that loses no request.
func (c *conn) warn() {
	if c.phase != serving || c.err != nil {
		return
	}
	c.phase, c.warnedAt = warned, clock.Now()
	_ = c.framer.WriteGoAway(math.MaxInt32, h2.ErrCodeNo, nil)
	_ = c.framer.WritePing(false, afterWarning)
	c.replied()
	c.timer.Reset(lastWait)
}

// goAway takes no more streams, and lets those that are open finish.
func (c *conn) goAway(code h2.ErrCode, reason string) {
	if c.phase == closing || c.err != nil {
		return
	}
	c.phase, c.lastServed = closing, c.lastID
	c.idleSince = clock.Now()
	_ = c.framer.WriteGoAway(c.lastServed, code, []byte(reason))
	c.replied()
	c.timer.Reset(lastWait)
}

// sayLast tells the client of its mistake, if it reads that soon.
func (c *conn) sayLast(fault *connError) {
	if c.err != nil {
		return
	}
	for _, s := range c.streams {
		s.close(errClosed)
	}
	if c.phase != closing {
		c.phase, c.lastServed = closing, c.lastID
	}
	_ = c.framer.WriteGoAway(c.lastServed, fault.code, []byte(fault.reason))
	c.flushSoon()
	defer time.AfterFunc(lastWait, c.locked(func() { c.stop(errClosed) })).Stop()
	for c.isFlushing {
		c.flushed.Wait()
	}
}

// checkTimes does what is due, and sets the timer for what may be due next.
func (c *conn) checkTimes() {
	if c.err != nil {
		return
	}
	now, stall := clock.Now(), c.server.StallTimeout
	pingWait := stall / 4
	silent, idle := now-c.heard, now-c.idleSince
	if c.handlers > 0 {
		idle = 0
	}

	next := stall - silent
	switch {
	case silent < stall:
	case c.pinged <= c.heard:
		c.pinged, next = now, pingWait
		_ = c.framer.WritePing(false, [8]byte{})
		c.replied()
	case now-c.pinged < pingWait:
		next = c.pinged + pingWait - now
	default:
		c.stop(errClosed)
		return
	}

	switch {
	case c.phase == serving && idle < c.server.IdleTimeout:
		c.timer.Reset(min(next, c.server.IdleTimeout-idle))
	case c.phase == serving:
		c.warn()
	case c.phase == warned && now-c.warnedAt < lastWait:
		c.timer.Reset(c.warnedAt + lastWait - now)
	case c.phase == warned:
		c.goAway(h2.ErrCodeNo, "")
	case c.handlers > 0:
		c.timer.Reset(next)
	case (c.isFlushing || min(silent, idle) < lastWait) && idle < stall:
		// A slow client still sends WINDOW_UPDATEs. One that met a closed socket would cost it the rest of its answer.
		c.timer.Reset(lastWait)
	default:
		c.stop(errClosed)
	}
}
