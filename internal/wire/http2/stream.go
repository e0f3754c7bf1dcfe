package http2

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	h2 "golang.org/x/net/http2"

	"github.com/gateway/gateway/internal/wake/clock"
	"github.com/gateway/gateway/internal/wire/budget"
	"github.com/gateway/gateway/internal/wire/http1"
)

// A stream is one request, and its http.ResponseWriter. Its connection's lock guards all but the answer.
type stream struct {
	conn    *conn
	id      uint32
	request http.Request
	handler http.Handler
	cancel  context.CancelFunc
	size    budget.HeaderSize
	charge  budget.Charge
	room    room

	err     error // set once it is closed
	changed sync.Cond

	incoming
	sendWindow int
	// needsWindow says that the frame for which it waits has data.
	needsWindow                 bool
	hasSentHead                 bool
	readDeadline, writeDeadline time.Time
	hasSetWriteDeadline         bool
	// hasSetTimer says that one may still fire, so that the stream cannot be reused.
	hasSetTimer bool

	answer
}

func (c *conn) newStream(id uint32, hasEnded bool, size budget.HeaderSize) *stream {
	s := spareStreams.Get().(*stream)
	s.conn, s.id, s.sendWindow = c, id, c.streamSendWindow
	s.size, s.charge = size, budget.ChargeOfStream(size, !hasEnded)
	s.changed.L = &c.mu
	s.incoming = incoming{hasRequestEnded: hasEnded, window: initialWindow, credit: initialWindow}
	s.pace.since = c.heard - maxRoundTrip // its first frame shows no pace
	s.received.pool, s.pending.pool = smallChunks, smallChunks

	ctx, cancel := context.WithCancel(c.blank.Context())
	s.request, s.cancel = *c.blank.WithContext(ctx), cancel

	c.streams[id] = s
	c.handlers++
	if c.handlers == 1 {
		c.endSendingLast()
		c.Account.Multiplex()
		c.Account.SetState(http.StateActive)
	}
	if isLast := c.Account.Begin(s.charge); isLast {
		c.warn()
	}
	return s
}

// HeaderSize returns the size for which a request was charged.
func HeaderSize(of http.ResponseWriter) budget.HeaderSize {
	if s, isOurs := of.(*stream); isOurs {
		return s.size
	}
	return 0
}

// run has a goroutine to itself until it returns.
func (s *stream) run() {
	c := s.conn
	hasReturned := http1.Handle(s.handler, s, &s.request, c.server.Log)
	hasReturned = hasReturned && s.complete()

	c.mu.Lock()
	if hasReturned {
		s.sendRest()
	}
	s.reset(h2.ErrCodeInternal) // unless that has ended it
	s.leave()
	isFlusher := c.claimFlush()
	mayReuse := s.isReusable && !s.hasSetTimer
	c.mu.Unlock()

	if mayReuse {
		s.recycle()
	}
	if isFlusher { // no timeout has to interrupt this goroutine any more, so it saves us another
		c.flush()
	}
}

// leave gives back all that a closed stream holds.
func (s *stream) leave() {
	c := s.conn
	s.pending.release()
	c.Account.Release(s.charge)
	c.handlers--
	if c.handlers > 0 {
		return
	}
	c.isSendingLast = true
	c.Account.Hold(budget.Unread)
	if c.out.length+c.writing == 0 {
		c.endSendingLast()
	}
	c.idleSince = clock.Now()
	if c.phase == closing {
		c.checkTimes()
	}
}

// endSendingLast lets the budget take the connection for idle, and so close it first.
func (c *conn) endSendingLast() {
	if c.isSendingLast {
		c.isSendingLast = false
		c.Account.Release(budget.Unread)
		c.Account.SetState(http.StateIdle)
	}
}

// close ends the stream with no word to the client.
func (s *stream) close(cause error) {
	if s.err != nil {
		return
	}
	s.err = cause
	delete(s.conn.streams, s.id)
	s.dropBody(cause)
	s.cancel()
}

// reset does nothing to a stream that is closed.
func (s *stream) reset(code h2.ErrCode) {
	if s.err == nil {
		s.conn.sendReset(s.id, code, !s.hasRequestEnded)
		s.close(errReset)
	}
}

// refuse is reset for a mistake of the client's.
func (s *stream) refuse(code h2.ErrCode, problem string) {
	if s.err != nil {
		return
	}
	c := s.conn
	c.server.Log.Debug("an HTTP/2 stream is refused", "peer", c.blank.RemoteAddr, "error", problem)
	s.reset(code)
	c.countReset()
}

func (c *conn) sendReset(id uint32, code h2.ErrCode, mayBeSending bool) {
	if mayBeSending {
		if len(c.abandoned) == maxHandlers {
			c.abandoned = slices.Delete(c.abandoned, 0, 1)
		}
		c.abandoned = append(c.abandoned, id)
	}
	_ = c.framer.WriteRSTStream(id, code)
	c.replied()
}

// wait returns once the stream may have changed. It reports false, at once, if the deadline has passed.
func (s *stream) wait(deadline time.Time) (isInTime bool) {
	if !deadline.IsZero() {
		left := time.Until(deadline)
		if left <= 0 {
			return false
		}
		s.hasSetTimer = true
		defer time.AfterFunc(left, s.conn.locked(s.changed.Broadcast)).Stop()
	}
	s.changed.Wait()
	return true
}

// SetReadDeadline is for http.ResponseController, as are the methods after it.
func (s *stream) SetReadDeadline(deadline time.Time) error {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.readDeadline = deadline
	s.changed.Broadcast()
	return nil
}

func (s *stream) SetWriteDeadline(deadline time.Time) error {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.writeDeadline, s.hasSetWriteDeadline = deadline, true
	s.changed.Broadcast()
	return nil
}

// EnableFullDuplex does nothing, since the body can always be read while the answer is written.
func (s *stream) EnableFullDuplex() error { return nil }
