package http2

import (
	"net/http"
	"sync"

	"golang.org/x/net/http2/hpack"
)

// spareStreams are blank, but for their room.
var spareStreams = sync.Pool{New: func() any { return new(stream) }}

// room is the memory of a request's header and of its answer's. Their text is apart, and is never overwritten.
type room struct {
	header, answerHeader http.Header
	values               []string
	head                 []hpack.HeaderField
}

// Reuse is http1.Reuse for a stream. It covers the request's body too.
func Reuse(to http.ResponseWriter) {
	if s, isOurs := to.(*stream); isOurs {
		s.isReusable = true
	}
}

// take returns an empty header, and a place for each value.
func (r *room) take(values int) (http.Header, []string) {
	if r.header == nil {
		r.header = make(http.Header, min(values, usualFields))
	}
	if cap(r.values) < values {
		r.values = make([]string, values)
	}
	r.values = r.values[:values]
	return r.header, r.values
}

// recycle is the last use of a stream.
func (s *stream) recycle() {
	r := s.room
	if max(len(r.values), len(r.answerHeader), cap(r.head)) > usualFields {
		return
	}
	clear(r.header)
	clear(r.answerHeader)
	clear(r.values)
	clear(r.head[:cap(r.head)])
	*s = stream{room: r}
	spareStreams.Put(s)
}
