package http1

import (
	"net/http"
	"sync"
)

// usualFields is the most lines that a request's header usually has. Room for more is not kept.
const usualFields = 24

// spareWriters are blank, but for the room for a header.
var spareWriters = sync.Pool{New: func() any { return new(writer) }}

// headerRoom is the memory of a request's header. Its text is apart, and is never overwritten.
type headerRoom struct {
	header http.Header
	lines  []Line
}

// Reuse lets another request have this one's memory: its writer, its http.Request and that one's header.
// The handler calls it only if nothing can touch those once it has returned, as a timer or a goroutine might.
func Reuse(to http.ResponseWriter) {
	if w, isOurs := to.(*writer); isOurs {
		w.isReusable = true
	}
}

func newWriter(c *conn) *writer {
	w := spareWriters.Get().(*writer)
	w.conn, w.own = c, *c.blank
	w.request = &w.own
	return w
}

// recycle is the last use of a writer.
func (w *writer) recycle() {
	room := w.room
	if !w.isReusable || len(room.lines) > usualFields {
		return
	}
	clear(room.header)
	clear(room.lines)
	*w = writer{room: room}
	spareWriters.Put(w)
}

// take returns an empty header, and a place for each line.
func (room *headerRoom) take(lines int) (http.Header, []Line) {
	if room.header == nil {
		room.header = make(http.Header, lines)
	}
	if cap(room.lines) < lines {
		room.lines = make([]Line, lines)
	}
	room.lines = room.lines[:lines]
	return room.header, room.lines
}
