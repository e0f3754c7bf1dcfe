package http1

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/gateway/gateway/internal/wake/clock"
)

// http2Preface is as much of an HTTP/2 client's first bytes as reads like a head.
const http2Preface = "PRI * HTTP/2.0\r\n\r\n"

// A Server serves HTTP/1.x on the connections that it is given. With net/http's, a request costs 1.4 times as much.
type Server struct {
	Handler        http.Handler
	MaxHeaderBytes int
	// HeaderTimeout runs from a connection's start, and from the first byte of each later request.
	HeaderTimeout, IdleTimeout time.Duration
	// Signature is the lines that end the answer to a request which cannot be read.
	Signature string
	// Draining ends when each connection is to be closed as soon as it is idle.
	Draining context.Context
	Log      *slog.Logger
}

// A Client is a connection, with what its owner wants to know of it.
type Client struct {
	Conn    net.Conn
	Context context.Context
	TLS     *tls.ConnectionState
	// SetState is told when a request has been read, and when its answer has been sent.
	SetState func(http.ConnState)
}

// An Ending says what is to become of a connection that Serve is done with.
type Ending struct {
	// MayBeSending says that to close at once could reset it, and lose the last answer.
	MayBeSending bool
	Hijacked     bool
	// HTTP2, if set, is what has been read of a client that speaks that instead.
	HTTP2 []byte
}

// A conn is a Client being served.
type conn struct {
	Client
	server *Server
	reader *bufio.Reader
	// blank has what all its requests share. Their context ends at the client's FIN, once that has been seen.
	blank   *http.Request
	sawLast context.CancelFunc
	// isIdle is taken by whichever comes first: the next request, or the drain.
	isIdle atomic.Bool
	header http.Header // of each answer in turn

	hasReadDeadline, hasWriteDeadline atomic.Bool
}

// Read is the reader's source.
func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		c.sawLast()
	}
	return n, err
}

// Serve answers requests until the connection can carry no more. It does not close it.
func (s *Server) Serve(client Client) (ending Ending) {
	ctx, cancel := context.WithCancel(client.Context)
	defer func() {
		if !ending.Hijacked { // or its new owner would take the client to have left
			cancel()
		}
	}()
	c := &conn{Client: client, server: s, sawLast: cancel, header: http.Header{}}
	c.reader = bufio.NewReader(c)
	c.blank = (&http.Request{RemoteAddr: c.Conn.RemoteAddr().String(), TLS: c.TLS, Body: http.NoBody}).WithContext(ctx)
	defer context.AfterFunc(s.Draining, c.stopIfIdle)()
	c.readWithin(s.HeaderTimeout)
	_, _ = c.reader.Peek(1) // a failure shows again in the read of the head
	for isFirst := true; ; isFirst = false {
		block, err := readBlock(c.reader, s.MaxHeaderBytes)
		switch {
		case errors.Is(err, errHeaderTooLarge):
			return c.refuse(&refusal{http.StatusRequestHeaderFieldsTooLarge, err})
		case err != nil:
			return Ending{}
		case isFirst && c.TLS == nil && block == http2Preface:
			c.readWithoutLimit()
			ahead, _ := c.reader.Peek(c.reader.Buffered())
			return Ending{HTTP2: append([]byte(block), ahead...)}
		}
		c.SetState(http.StateActive)
		method, ending, keep := c.answer(block)
		if !keep || !c.awaitNext(method == http.MethodPost) {
			return ending
		}
	}
}

func (c *conn) readWithin(limit time.Duration) {
	_ = c.Conn.SetReadDeadline(time.Now().Add(limit)) // fails only once the connection is closed
	c.hasReadDeadline.Store(true)
}

func (c *conn) readWithoutLimit() {
	if c.hasReadDeadline.Swap(false) {
		_ = c.Conn.SetReadDeadline(time.Time{})
	}
}

func (c *conn) stopIfIdle() {
	if c.isIdle.Swap(false) {
		_ = c.Conn.SetReadDeadline(clock.LongAgo)
	}
}

// awaitNext reports whether another request has begun.
func (c *conn) awaitNext(afterPost bool) bool {
	if c.hasWriteDeadline.Swap(false) {
		_ = c.Conn.SetWriteDeadline(time.Time{})
	}
	c.SetState(http.StateIdle)
	c.readWithin(c.server.IdleTimeout)
	c.isIdle.Store(true)
	if c.server.Draining.Err() != nil {
		return false
	}
	first, err := c.reader.Peek(1)
	// Some old clients end a POST with a line break that its length does not count.
	for skipped := 0; afterPost && skipped < 4 && err == nil && (first[0] == '\r' || first[0] == '\n'); skipped++ {
		_, _ = c.reader.Discard(1)
		first, err = c.reader.Peek(1)
	}
	if !c.isIdle.Swap(false) || err != nil {
		return false
	}
	if buffered, _ := c.reader.Peek(c.reader.Buffered()); !bytes.HasSuffix(buffered, []byte("\r\n\r\n")) {
		c.readWithin(c.server.HeaderTimeout)
	}
	return true
}

// answer serves one request, and reports whether the connection can take another.
func (c *conn) answer(block string) (method string, ending Ending, keep bool) {
	w := newWriter(c)
	defer w.recycle()
	f, refused := parseRequest(w.request, block, &w.room)
	if refused != nil {
		return "", c.refuse(refused), false
	}
	expect := w.request.Header.Get("Expect")
	if expect != "" && !hasToken(expect, "100-continue") {
		return "", c.refuse(refuse(http.StatusExpectationFailed, "only Expect: 100-continue is supported")), false
	}
	if w.request.ContentLength != 0 {
		c.readWithoutLimit()
		w.body = newRequestBody(w, f, expect != "" && w.request.ProtoMinor == 1)
		w.request.Body = w.body
	}
	returned := Handle(c.server.Handler, w, w.request, c.server.Log)
	w.watch.stop(c)
	if w.hijacked {
		return "", Ending{Hijacked: true}, false
	}
	keep = returned && w.finish()
	w.release()
	clear(c.header)
	return w.request.Method, Ending{MayBeSending: !keep && (w.body.isUnread() || c.reader.Buffered() > 0)}, keep
}

// Handle calls a handler, and reports false if that panicked.
func Handle(handler http.Handler, w http.ResponseWriter, r *http.Request, log *slog.Logger) (returned bool) {
	defer func() {
		if cause := recover(); cause != nil && cause != http.ErrAbortHandler { //nolint:errorlint // it is thrown bare
			log.Error("panic serving a request", "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
		}
	}()
	handler.ServeHTTP(w, r)
	return true
}

// refuse answers a request that cannot be read. Nothing after it can be either.
func (c *conn) refuse(r *refusal) Ending {
	status := fmt.Sprint(r.status, " ", http.StatusText(r.status))
	text := fmt.Sprintf("%s: %v\n%s", status, r.cause, c.server.Signature)
	_ = c.Conn.SetWriteDeadline(time.Now().Add(c.server.HeaderTimeout))
	_, _ = fmt.Fprintf(c.Conn, "HTTP/1.1 %s\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: %d\r\n"+
		"X-Content-Type-Options: nosniff\r\nConnection: close\r\n\r\n%s", status, len(text), text)
	return Ending{MayBeSending: true}
}
