package http2

import (
	"io"
	"net/http"
	"os"

	h2 "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/gateway/gateway/internal/wire/budget"
	"github.com/gateway/gateway/internal/wire/http1"
)

// incoming is the part of a stream that is its request's body.
type incoming struct {
	received        queue
	lacking         int64 // of the stated length; -1 if there is none
	trailer         http1.Fields
	hasRequestEnded bool
	awaitsContinue  bool
	bodyErr         error // what reads give from now on

	window int // how far the client may be ahead of the reader
	credit int // how much of that it knows to be free
	// paid is what the budget is charged for, beyond the chunk that is in the stream's own charge.
	paid int
	pace pace
}

func (c *conn) takeData(f *h2.DataFrame) error {
	s, err := c.streamOf(f.FrameHeader)
	if err != nil {
		return err
	}
	c.returnWindow(int(f.Length))
	data := f.Data()
	isWanted := s != nil && s.bodyErr == nil
	switch {
	case isWanted && len(data) > 0:
		c.overhead.earn(overheadPerFrame)
	case len(data) < minUsefulBytes && (s == nil || !f.StreamEnded()):
		err = c.countOverhead(f.Type)
	}

	if s != nil {
		s.takeData(data, int(f.Length), f.StreamEnded())
	} else if !c.isAbandoned(f.StreamID) {
		c.sendReset(f.StreamID, h2.ErrCodeStreamClosed, true)
		c.countReset()
	}
	return err
}

func (s *stream) takeData(data []byte, padded int, isLast bool) {
	switch {
	case s.hasRequestEnded:
		s.refuse(h2.ErrCodeStreamClosed, "it has data after its end")
		return
	case padded > s.credit:
		s.refuse(h2.ErrCodeFlowControl, "it has data beyond its window")
		return
	case s.lacking >= 0 && int64(len(data)) > s.lacking:
		s.refuse(h2.ErrCodeProtocol, "its body is longer than stated")
		return
	case s.lacking > 0:
		s.lacking -= int64(len(data))
	}
	s.credit -= padded
	if s.bodyErr == nil {
		s.payFor(s.received.length + len(data))
		_, _ = s.received.Write(data)
	}
	if isLast {
		s.endRequest()
	}
	s.offerWindow() // which padding may have used up
	s.changed.Broadcast()
}

func (s *stream) takeTrailer(b *headerBlock) {
	switch {
	case s.hasRequestEnded:
		s.refuse(h2.ErrCodeStreamClosed, "it has a header after its end")
	case !b.endsStream || b.dependsOnSelf || b.size > http1.MaxTrailerBytes:
		s.refuse(h2.ErrCodeProtocol, "its trailer is too large, or is not its end")
	case s.bodyErr != nil: // no one will read it
		s.endRequest()
	default:
		if problem := s.readTrailer(b.fields); problem != "" {
			s.refuse(h2.ErrCodeProtocol, problem)
			return
		}
		s.payFor(s.received.length + smallChunkBytes + 2*b.size)
		s.endRequest()
		s.changed.Broadcast()
	}
}

func (s *stream) endRequest() {
	s.hasRequestEnded = true
	if s.lacking > 0 {
		s.refuse(h2.ErrCodeProtocol, "its body is shorter than stated")
	}
}

// payFor charges for the most that has been waiting to be read, so that a steady upload asks the budget nothing.
func (s *stream) payFor(buffered int) {
	if more := buffered - smallChunkBytes - s.paid; more > 0 {
		s.conn.Account.Hold(budget.Buffer(more))
		s.paid += more
	}
}

// dropBody frees what the body holds, and has each later read fail.
func (s *stream) dropBody(cause error) {
	if s.bodyErr == nil {
		s.bodyErr = cause
		s.received.release()
		s.trailer = nil
		s.conn.grownWindows -= s.window - initialWindow
	}
	if s.paid > 0 {
		s.conn.Account.Release(budget.Buffer(s.paid))
		s.paid = 0
	}
	s.changed.Broadcast()
}

// HasWholeBody reports whether a request's body can be read to its end with no wait.
func HasWholeBody(of http.ResponseWriter) bool {
	s, isOurs := of.(*stream)
	if !isOurs {
		return false
	}
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return s.hasRequestEnded
}

// A requestBody may be used on any goroutine.
type requestBody stream

func (b *requestBody) Read(p []byte) (n int, err error) {
	s := (*stream)(b)
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.sendContinue()
	for s.bodyErr == nil && s.received.length == 0 && !s.hasRequestEnded {
		if !s.wait(s.readDeadline) {
			return 0, os.ErrDeadlineExceeded
		}
	}
	n = s.received.read(p)
	if s.bodyErr == nil && s.received.length == 0 && s.hasRequestEnded {
		s.passTrailer()
		s.dropBody(io.EOF)
	}
	s.noteRead(n)
	return n, s.bodyErr
}

// Close ends a read that is under way. What more the client sends is dropped.
func (b *requestBody) Close() error {
	b.conn.mu.Lock()
	defer b.conn.mu.Unlock()
	(*stream)(b).dropBody(http.ErrBodyReadAfterClose)
	return nil
}

func (s *stream) sendContinue() {
	if s.awaitsContinue && !s.hasSentHead && s.err == nil {
		s.conn.addHeader(s.id, []hpack.HeaderField{{Name: ":status", Value: "100"}}, false)
		s.conn.replied()
	}
	s.awaitsContinue = false
}

func (s *stream) passTrailer() {
	for _, f := range s.trailer {
		if values, isAnnounced := s.request.Trailer[f.Name]; isAnnounced {
			s.request.Trailer[f.Name] = append(values, f.Value)
		}
	}
}
