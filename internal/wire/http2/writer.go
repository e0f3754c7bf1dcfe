package http2

import (
	"net/http"
	"net/textproto"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	h2 "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/gateway/gateway/internal/wire/budget"
	"github.com/gateway/gateway/internal/wire/http1"
)

// answer is the part of a stream that only its handler touches.
type answer struct {
	status int
	// pending is held back, in case it is all of the body and can leave with the head. It is one chunk at most.
	pending         queue
	length, written int64 // length is -1 if it is not stated
	answerTrailer   []hpack.HeaderField
	// closes says that the client is to send its next request elsewhere.
	closes     bool
	isReusable bool
}

func (s *stream) Header() http.Header {
	if s.room.answerHeader == nil {
		s.room.answerHeader = http.Header{}
	}
	return s.room.answerHeader
}

func (s *stream) WriteHeader(status int) {
	if s.status != 0 {
		return
	}
	s.makeHead(status)
	if status >= http.StatusOK {
		s.status = status
		return
	}
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	_ = s.sendHeader(s.room.head, false) // the next write reports it
	s.conn.flushSoon()
}

// makeHead takes a copy of the header. It can be encoded only as it is sent, since HPACK goes by the order.
func (s *stream) makeHead(status int) {
	head := append(s.room.head[:0], hpack.HeaderField{Name: ":status", Value: statusText(status)})
	isDated := status < http.StatusOK
	s.length = -1
	for name, values := range s.room.answerHeader {
		switch name {
		case "Content-Length":
			if len(values) == 0 || !http1.HasBody(status) {
				continue
			}
			length, err := strconv.ParseUint(values[0], 10, 63)
			if err != nil {
				continue
			}
			s.length, values = int64(length), values[:1]
		case "Connection":
			s.closes = httpguts.HeaderValuesContainsToken(values, "close")
		case "Content-Type":
			if status == http.StatusNotModified { // a cache would store it
				continue
			}
		case "Date":
			isDated = true
		}
		head = appendFields(head, name, values)
	}
	if !isDated {
		head = append(head, hpack.HeaderField{Name: "date", Value: time.Now().UTC().Format(http.TimeFormat)})
	}
	s.room.head = head
}

func statusText(status int) string {
	if status == http.StatusOK {
		return "200"
	}
	return strconv.Itoa(status)
}

// appendFields leaves out what would make a client refuse the whole answer.
func appendFields(fields []hpack.HeaderField, name string, values []string) []hpack.HeaderField {
	lower, isCommon := lowerNames[name]
	if !isCommon {
		if !httpguts.ValidHeaderFieldName(name) || isOfConnection(name) { // one for the trailer is not valid
			return fields
		}
		lower = strings.ToLower(name)
	}
	// These would only push useful entries out of HPACK's table, where a guess at a cookie could also be tested.
	isUnique := name == "Set-Cookie" || name == "X-Request-Id"
	for _, value := range values {
		if httpguts.ValidHeaderFieldValue(value) {
			fields = append(fields, hpack.HeaderField{Name: lower, Value: textproto.TrimString(value), Sensitive: isUnique})
		}
	}
	return fields
}

func (s *stream) sendsBody() bool {
	return http1.HasBody(s.status) && s.request.Method != http.MethodHead
}

func (s *stream) Write(p []byte) (int, error) {
	s.WriteHeader(http.StatusOK)
	switch {
	case len(p) > 0 && !http1.HasBody(s.status):
		return 0, http.ErrBodyNotAllowed
	case s.length >= 0 && s.written+int64(len(p)) > s.length:
		return 0, http.ErrContentLength
	}
	s.written += int64(len(p))
	if !s.sendsBody() {
		return len(p), nil
	}
	if s.pending.length+len(p) <= smallChunkBytes {
		return s.pending.Write(p)
	}

	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	defer s.conn.flushSoon()
	if err := s.sendHeld(false); err != nil {
		return 0, err
	}
	if err := s.sendData(p, false); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (s *stream) Flush() { _ = s.FlushError() } // the request's context has ended too

// FlushError is for http.ResponseController.
func (s *stream) FlushError() error {
	s.WriteHeader(http.StatusOK)
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	defer s.conn.flushSoon()
	return s.sendHeld(false)
}

// sendHeld sends the head, unless that has gone, and what is pending.
func (s *stream) sendHeld(isLast bool) error {
	hasData := s.pending.length > 0
	if !s.hasSentHead {
		s.hasSentHead = true
		if s.closes {
			s.conn.warn()
		}
		if err := s.sendHeader(s.room.head, isLast && !hasData); err != nil || !hasData {
			return err
		}
	}
	switch {
	case hasData:
		defer s.pending.release()
		return s.sendData(s.pending.first.bytes, isLast)
	case isLast:
		return s.sendData(nil, true)
	}
	return s.err
}

// complete follows the handler's return. It reports false if the body is shorter than it was stated to be.
func (s *stream) complete() bool {
	s.WriteHeader(http.StatusOK)
	for key, values := range s.room.answerHeader {
		if name, found := strings.CutPrefix(key, http.TrailerPrefix); found {
			s.answerTrailer = appendFields(s.answerTrailer, name, values)
		}
	}
	return !s.sendsBody() || s.written >= s.length
}

// sendRest ends a whole answer.
func (s *stream) sendRest() {
	c := s.conn
	isSized := s.sendsBody() && len(s.answerTrailer) == 0 || s.request.Method == http.MethodHead && s.written > 0
	if !s.hasSentHead && s.length < 0 && isSized {
		s.room.head = append(s.room.head, hpack.HeaderField{Name: "content-length", Value: strconv.FormatInt(s.written, 10)})
	}
	if s.mustWait(false) || min(s.sendWindow, c.sendWindow) < s.pending.length {
		c.Account.Hold(budget.Unread)
		defer c.Account.Release(budget.Unread)
		if !s.hasSetWriteDeadline {
			s.writeDeadline = time.Now().Add(c.server.StallTimeout)
		}
	}

	err := s.sendHeld(len(s.answerTrailer) == 0)
	if err == nil && len(s.answerTrailer) > 0 {
		err = s.sendHeader(s.answerTrailer, true)
	}
	if err != nil {
		return
	}
	c.resets.earn(1)
	if !s.hasRequestEnded {
		s.reset(h2.ErrCodeNo) // the answer stands, and the rest of the body is not wanted (RFC 9113, 8.1)
	}
	s.close(errEnded)
}
