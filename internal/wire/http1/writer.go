package http1

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"
)

const (
	// bufferBytes lets a usual answer leave in one write.
	bufferBytes = 8 << 10
	// maxPendingBytes of a body with no stated length are held back, in case that is all of it.
	maxPendingBytes = 2 << 10
)

var buffers = sync.Pool{New: func() any { return new(make([]byte, 0, bufferBytes)) }}

// poison, which tests set, spoils each buffer as it goes back to the pool.
var poison func([]byte)

// A writer is the http.ResponseWriter of one request.
type writer struct {
	conn    *conn
	request *http.Request // points to own
	own     http.Request
	body    *requestBody // nil if there is none
	watch   watch

	room       headerRoom // of request
	isReusable bool
	// reason and like are for the next head. See Imitate.
	reason string
	like   Fields

	// interim orders a 100 from the body's reader with what the handler sends. It guards status.
	interim sync.Mutex
	status  int

	out     *[]byte // what has yet to be sent; nil while that is nothing
	pending []byte  // of the body, while the head is open
	// isOpen says that the head in out still lacks its framing and its end.
	isOpen, chunked, closes, hijacked bool
	length, written                   int64 // length is -1 if it is not stated
	err                               error
}

func (w *writer) Header() http.Header { return w.conn.header }

func (w *writer) buffer() []byte {
	if w.out == nil {
		w.out = buffers.Get().(*[]byte)
	}
	return *w.out
}

func (w *writer) add(text string) {
	out := append(w.buffer(), text...)
	*w.out = out
}

// release gives the buffer back, so that a stream which is waiting holds none.
func (w *writer) release() {
	if w.out != nil && cap(*w.out) == bufferBytes {
		if poison != nil {
			poison((*w.out)[:bufferBytes])
		}
		*w.out = (*w.out)[:0]
		buffers.Put(w.out)
	}
	w.out = nil
}

func (w *writer) send(p []byte) {
	if w.err == nil && len(p) > 0 {
		_, w.err = w.conn.Conn.Write(p)
	}
}

func (w *writer) sendBuffer() {
	if w.out != nil {
		w.send(*w.out)
		w.release()
	}
}

func (w *writer) sendContinue() {
	w.interim.Lock()
	defer w.interim.Unlock()
	if w.status == 0 {
		_, _ = io.WriteString(w.conn.Conn, "HTTP/1.1 100 Continue\r\n\r\n") // a failure shows in the read
	}
}

func (w *writer) WriteHeader(status int) {
	w.interim.Lock()
	defer w.interim.Unlock()
	if w.status != 0 || w.hijacked {
		return
	}
	out := appendStatusLine(w.buffer(), w.request.ProtoMinor, status, w.reason)
	out = appendLike(out, w.conn.header, status, w.like)
	w.reason, w.like = "", nil
	var stated statedFraming
	*w.out, stated = appendHeader(out, w.conn.header, status)
	if status < http.StatusOK {
		w.add("\r\n")
		w.sendBuffer()
		return
	}
	w.status, w.length, w.closes, w.isOpen = status, stated.length, stated.closes, true
	if w.length >= 0 || !HasBody(status) {
		w.closeHead()
	}
}

func (w *writer) sendsBody() bool { return HasBody(w.status) && w.request.Method != http.MethodHead }

// closeHead settles the framing, and adds what has been held back.
func (w *writer) closeHead() {
	isOld := w.request.ProtoMinor == 0
	w.isOpen = false
	w.closes = w.closes || w.request.Close || w.body.isUnread() || w.conn.server.Draining.Err() != nil
	switch {
	case w.length >= 0:
		*w.out = append(strconv.AppendInt(append(*w.out, "Content-Length: "...), w.length, 10), "\r\n"...)
	case !w.sendsBody():
	case isOld:
		w.closes = true
	default:
		w.chunked = true
		w.add("Transfer-Encoding: chunked\r\n")
	}
	if w.closes {
		w.add("Connection: close\r\n")
	} else if isOld {
		w.add("Connection: keep-alive\r\n")
	}
	w.add("\r\n")
	w.addToBody(w.pending)
	w.pending = nil
}

func (w *writer) Write(p []byte) (int, error) {
	if w.status == 0 {
		w.WriteHeader(http.StatusOK)
	}
	switch {
	case w.hijacked:
		return 0, http.ErrHijacked
	case len(p) > 0 && !HasBody(w.status):
		return 0, http.ErrBodyNotAllowed
	case w.length >= 0 && w.written+int64(len(p)) > w.length:
		return 0, http.ErrContentLength
	}
	w.written += int64(len(p))
	if w.isOpen && len(w.pending)+len(p) <= maxPendingBytes {
		w.pending = append(w.pending, p...)
		return len(p), nil
	}
	if w.isOpen {
		w.closeHead()
	}
	w.addToBody(p)
	if w.err != nil {
		return 0, w.err
	}
	return len(p), nil
}

func (w *writer) addToBody(p []byte) {
	if len(p) == 0 || !w.sendsBody() {
		return
	}
	if w.chunked {
		out := append(strconv.AppendInt(w.buffer(), int64(len(p)), 16), "\r\n"...)
		*w.out = out
	}
	const roomForFraming = 32
	if len(p) > bufferBytes/2 && w.out == nil || len(w.buffer())+len(p)+roomForFraming > bufferBytes {
		w.sendBuffer()
		w.send(p)
	} else {
		*w.out = append(*w.out, p...)
	}
	if w.chunked {
		w.add("\r\n")
	}
}

func (w *writer) Flush() { _ = w.FlushError() } // the next write reports it

// FlushError is for http.ResponseController, as are the methods after it.
func (w *writer) FlushError() error {
	if w.status == 0 {
		w.WriteHeader(http.StatusOK)
	}
	if w.isOpen {
		w.closeHead()
	}
	w.sendBuffer()
	return w.err
}

func (w *writer) SetReadDeadline(deadline time.Time) error {
	w.conn.hasReadDeadline.Store(true)
	return w.conn.Conn.SetReadDeadline(deadline)
}

func (w *writer) SetWriteDeadline(deadline time.Time) error {
	w.conn.hasWriteDeadline.Store(true)
	return w.conn.Conn.SetWriteDeadline(deadline)
}

// EnableFullDuplex does nothing, since the body can always be read while the answer is written.
func (w *writer) EnableFullDuplex() error { return nil }

func (w *writer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	if w.hijacked || w.body.isUnread() {
		return nil, nil, errors.New("the connection is in use")
	}
	c := w.conn
	w.watch.stop(c)
	if w.status != 0 {
		w.Flush()
	}
	w.hijacked = true
	c.SetState(http.StateHijacked)
	reader := c.reader
	c.reader = nil // so that a tunnel does not keep its buffer
	return c.Conn, bufio.NewReadWriter(reader, bufio.NewWriter(c.Conn)), c.Conn.SetDeadline(time.Time{})
}

// finish sends the rest, and reports whether the connection can take another request.
func (w *writer) finish() bool {
	if w.status == 0 {
		w.WriteHeader(http.StatusOK)
	}
	if w.isOpen {
		if w.sendsBody() && !hasTrailer(w.conn.header) || !w.sendsBody() && w.written > 0 {
			w.length = w.written
		}
		w.closeHead()
	}
	if w.chunked {
		out := appendTrailer(append(w.buffer(), "0\r\n"...), w.conn.header)
		*w.out = append(out, "\r\n"...)
	}
	w.sendBuffer()
	isCutShort := w.sendsBody() && w.length >= 0 && w.written < w.length
	return w.err == nil && !w.closes && !isCutShort
}
