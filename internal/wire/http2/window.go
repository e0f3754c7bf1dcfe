package http2

import (
	"time"

	"github.com/gateway/gateway/internal/wake/clock"
	"github.com/gateway/gateway/internal/wire/budget"
)

// This file says how much a client may send. Only a stream's own window ever stops it, so an upload that no one
// reads holds up no other. That window begins small, and grows while the link's length is what slows the upload.

const (
	// connectionWindow is more than all streams can have together, and is given back as soon as it is used.
	connectionWindow = 64 << 20

	maxWindow       = 8 << 20  // 80 MB/s at a round trip of 100 ms
	maxGrownWindows = 16 << 20 // on one connection
	windowGrowth    = 4

	// The client has a say in the measured round trip, and on a short link our own delays outweigh it.
	minRoundTrip, maxRoundTrip = time.Millisecond, 500 * time.Millisecond
)

// receiving is the connection's part in that.
type receiving struct {
	unreturned   int // of its window
	grownWindows int
	// roundTrip is the time from when we greeted the client to its reply. It is zero until that has come.
	greeted, roundTrip time.Duration
}

// A pace is how much of a body has been read since some moment.
type pace struct {
	bytes int
	since time.Duration // on the clock
}

func (c *conn) noteRoundTrip() {
	if c.roundTrip == 0 {
		c.roundTrip = min(max(clock.Now()-c.greeted, minRoundTrip), maxRoundTrip)
	}
}

func (c *conn) returnWindow(used int) {
	c.unreturned += used
	if c.unreturned >= connectionWindow/4 {
		c.sendWindowUpdate(0, c.unreturned)
		c.unreturned = 0
	}
}

func (c *conn) sendWindowUpdate(id uint32, increment int) {
	_ = c.framer.WriteWindowUpdate(id, uint32(increment)) //nolint:gosec // no window is near that large
	c.replied()
}

func (s *stream) wantsMore() bool { return s.bodyErr == nil && !s.hasRequestEnded }

func (s *stream) noteRead(n int) {
	if !s.wantsMore() {
		return
	}
	s.pace.bytes += n
	if s.pace.bytes >= s.window/4 {
		now := clock.Now()
		keepsUp := s.received.length < s.window/2
		if keepsUp && now-s.pace.since < s.conn.roundTrip/2 { // so the window is less than two round trips of data
			s.growWindow()
		}
		s.pace = pace{since: now}
	}
	s.offerWindow()
}

// growWindow pays in advance, since what has been offered cannot be taken back.
func (s *stream) growWindow() {
	c := s.conn
	more := min(windowGrowth*s.window, maxWindow) - s.window
	more = min(more, maxGrownWindows-c.grownWindows)
	if more > 0 && c.Account.IsTrusted() && c.Account.TryBorrow(budget.Buffer(s.window+more-s.paid)) {
		s.window += more
		s.paid = s.window
		c.grownWindows += more
	}
}

// offerWindow tells the client of free room, once that is worth a frame.
func (s *stream) offerWindow() {
	if free := s.window - s.credit - s.received.length; s.wantsMore() && free >= s.window/4 {
		s.conn.sendWindowUpdate(s.id, free)
		s.credit += free
	}
}
