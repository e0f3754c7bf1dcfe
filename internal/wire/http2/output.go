package http2

import (
	"bytes"
	"os"
	"slices"
	"sync"
	"time"

	h2 "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/gateway/gateway/internal/wake"
	"github.com/gateway/gateway/internal/wake/clock"
)

// maxQueuedBytes is how much may be on its way to the socket before streams wait.
const maxQueuedBytes = 32 << 10

var flushes wake.Batch

// output is the part of a connection that sends.
type output struct {
	out     queue // of frames
	encoder *hpack.Encoder
	encoded *bytes.Buffer

	sendWindow       int
	streamSendWindow int // with which each stream begins
	// waiting have a frame to add. They take turns, so that a long download holds up no other answer.
	waiting []*stream

	// isFlushing says that some goroutine writes out the queue, until that is empty.
	isFlushing bool
	writing    int // bytes that it has taken
	flushed    sync.Cond
	replies    int           // small frames that were added with no wait, since the last write
	extendAt   time.Duration // when the socket's deadline is next moved on
}

// replied follows a frame that has not waited for its turn.
func (c *conn) replied() {
	c.replies++
	c.flushSoon()
}

// claimFlush reports true if the caller must call flush.
func (c *conn) claimFlush() bool {
	if c.isFlushing || c.out.length == 0 {
		return false
	}
	c.isFlushing = true
	return true
}

// flushSoon leaves the socket to another goroutine, since a write to it cannot be interrupted for one stream.
func (c *conn) flushSoon() {
	if c.claimFlush() {
		go c.flush()
	}
}

// flush is called without the lock.
func (c *conn) flush() {
	flushes.Join() // other streams may be about to add theirs

	c.mu.Lock()
	defer c.mu.Unlock()
	for c.out.length > 0 && c.err == nil {
		c.extendDeadline()
		piece := c.out.take()
		c.writing = len(piece.bytes)

		c.mu.Unlock()
		_, err := c.Conn.Write(piece.bytes)
		c.mu.Lock()

		c.out.giveBack(piece)
		c.writing, c.replies = 0, 0
		if err != nil {
			c.stop(errClosed)
		}
		c.wakeNext()
		c.flushed.Broadcast()
	}
	c.out.release()
	c.isFlushing = false
	c.endSendingLast()
	c.flushed.Broadcast()
}

// extendDeadline seldom does, since to move a timer can wake another core.
func (c *conn) extendDeadline() {
	if now, limit := clock.Now(), c.server.StallTimeout; now >= c.extendAt {
		c.extendAt = now + limit/16
		_ = c.Conn.SetWriteDeadline(time.Now().Add(limit + limit/16))
	}
}

func (c *conn) hasRoom() bool { return c.out.length+c.writing < maxQueuedBytes }

func (s *stream) hasWindow() bool { return !s.needsWindow || min(s.sendWindow, s.conn.sendWindow) > 0 }

// next returns the stream whose turn it is, or nil.
func (c *conn) next() *stream {
	if !c.hasRoom() {
		return nil
	}
	for _, s := range c.waiting {
		if s.err == nil && s.hasWindow() {
			return s
		}
	}
	return nil
}

func (c *conn) wakeNext() {
	if s := c.next(); s != nil {
		s.changed.Broadcast()
	}
}

// mustWait reports whether the stream's next frame cannot be added now.
func (s *stream) mustWait(needsWindow bool) bool {
	s.needsWindow = needsWindow
	return !s.conn.hasRoom() || !s.hasWindow() || s.conn.next() != nil
}

// awaitTurn returns nil once the stream may add a frame. At its deadline it resets the stream.
func (s *stream) awaitTurn(needsWindow bool) error {
	c := s.conn
	isInTime := s.writeDeadline.IsZero() || time.Until(s.writeDeadline) > 0
	if s.err == nil && isInTime && s.mustWait(needsWindow) {
		c.waiting = append(c.waiting, s)
		c.flushSoon()
		c.wakeNext()
		for s.err == nil && isInTime && c.next() != s {
			isInTime = s.wait(s.writeDeadline)
		}
		c.waiting = slices.DeleteFunc(c.waiting, func(other *stream) bool { return other == s })
		c.wakeNext()
	}
	if !isInTime {
		s.reset(h2.ErrCodeInternal)
		return os.ErrDeadlineExceeded
	}
	return s.err
}

func (s *stream) sendHeader(fields []hpack.HeaderField, isLast bool) error {
	err := s.awaitTurn(false)
	if err == nil {
		s.conn.addHeader(s.id, fields, isLast)
		s.conn.overhead.earn(overheadPerFrame)
	}
	return err
}

func (c *conn) addHeader(id uint32, fields []hpack.HeaderField, isLast bool) {
	for _, f := range fields {
		_ = c.encoder.WriteField(f) // to a buffer
	}
	first := c.encoded.Next(maxFrameBytes)
	_ = c.framer.WriteHeaders(h2.HeadersFrameParam{
		StreamID:      id,
		BlockFragment: first,
		EndStream:     isLast,
		EndHeaders:    c.encoded.Len() == 0,
	})
	for c.encoded.Len() > 0 {
		fragment := c.encoded.Next(maxFrameBytes)
		_ = c.framer.WriteContinuation(id, c.encoded.Len() == 0, fragment)
	}
	c.encoded.Reset()
	if c.encoded.Cap() > smallChunkBytes {
		*c.encoded = bytes.Buffer{}
	}
}

// sendData sends one empty frame if there is no data.
func (s *stream) sendData(data []byte, isLast bool) error {
	c := s.conn
	for {
		if err := s.awaitTurn(len(data) > 0); err != nil {
			return err
		}
		n := min(len(data), maxFrameBytes, max(min(s.sendWindow, c.sendWindow), 0))
		_ = c.framer.WriteData(s.id, isLast && n == len(data), data[:n])
		s.sendWindow -= n
		c.sendWindow -= n
		data = data[n:]
		if len(data) == 0 || n >= minUsefulBytes {
			c.overhead.earn(overheadPerFrame)
		}
		if len(data) == 0 {
			return nil
		}
	}
}
