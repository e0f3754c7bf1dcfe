// Package http2 serves HTTP/2, on the frames and HPACK of golang.org/x/net. One goroutine reads a connection, and
// each stream has its own. Those add their frames to one queue under the connection's lock, and so share writes.
package http2

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	h2 "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/gateway/gateway/internal/wake/clock"
	"github.com/gateway/gateway/internal/wire/budget"
)

// These are what a peer may assume before any setting (RFC 9113, 6.5.2). We ask for no other values.
const (
	initialWindow    = 1<<16 - 1
	maxFrameBytes    = 16 << 10
	headerTableBytes = 4 << 10
)

// A Server serves HTTP/2 on the connections that it is given.
type Server struct {
	Handler        http.Handler
	MaxHeaderBytes int
	// HeaderTimeout is for a connection's preface, and for a header that takes several frames.
	HeaderTimeout, IdleTimeout time.Duration
	// StallTimeout is how long a client may read nothing, and how long it may be silent before it is pinged.
	StallTimeout time.Duration
	// Signature is the lines that end the answer to a request which cannot be read.
	Signature string
	// Draining ends when each connection is to take no more requests.
	Draining context.Context
	Log      *slog.Logger

	setUp   sync.Once
	runners runners
}

// A Client is a connection, with the account that pays for its streams.
type Client struct {
	Conn    net.Conn
	Context context.Context
	TLS     *tls.ConnectionState
	Account *budget.Account
}

// A conn is a Client being served.
type conn struct {
	Client
	server *Server
	// blank has what all its requests share. Its context never ends: it is cheaper for the conn to end each stream's.
	blank  *http.Request
	reader *bufio.Reader

	// mu guards all below, and the streams. Only the framer's reads are made without it.
	mu     sync.Mutex
	framer *h2.Framer
	err    error // why it has stopped

	decoder      *hpack.Decoder
	decoderBytes int // that the budget is charged for it
	block        headerBlock

	streams  map[uint32]*stream // those that are open, either way
	handlers int                // which may outlast their streams
	// isSendingLast says that no handler is left, and the budget takes us to wait for the client to read.
	isSendingLast bool
	lastID        uint32 // the highest that the client has used
	// abandoned are the latest streams that we have reset while the client may still be sending on them.
	abandoned []uint32

	receiving
	output
	lifetime
	overhead, resets allowance
}

// Serve answers requests until the connection can carry no more. It does not close it.
// It reports whether to close at once could reset it, and lose the last frames.
func (s *Server) Serve(client Client) (mayBeSending bool) {
	s.setUp.Do(func() { s.runners.next = make(chan *stream) })
	c := s.newConn(client)
	defer context.AfterFunc(client.Context, c.locked(func() { c.stop(errClosed) }))()
	c.locked(c.greet)()
	defer context.AfterFunc(s.Draining, c.locked(c.warn))()

	err := c.readFrames()

	c.mu.Lock()
	defer c.mu.Unlock()
	fault, isFault := errors.AsType[*connError](err)
	if isFault {
		s.Log.Debug("an HTTP/2 connection is closed", "peer", c.blank.RemoteAddr, "error", err)
		c.sayLast(fault)
	}
	c.stop(errClosed)
	c.releaseBlock()
	for c.isFlushing {
		c.flushed.Wait()
	}
	return isFault
}

func (s *Server) newConn(client Client) *conn {
	c := &conn{Client: client, server: s, reader: bufio.NewReader(client.Conn), streams: map[uint32]*stream{}}
	blank := http.Request{Proto: "HTTP/2.0", ProtoMajor: 2, RemoteAddr: c.Conn.RemoteAddr().String(), TLS: c.TLS}
	c.blank = blank.WithContext(context.WithoutCancel(client.Context))

	c.out.pool = largeChunks
	c.framer = h2.NewFramer(&c.out, c.reader)
	c.framer.SetMaxReadFrameSize(maxFrameBytes)
	c.framer.SetReuseFrames()
	c.decoder = hpack.NewDecoder(headerTableBytes, c.addField)
	c.decoder.SetMaxStringLength(c.maxBlockBytes())
	c.encoded = new(bytes.Buffer)
	c.encoder = hpack.NewEncoder(c.encoded)

	c.flushed.L = &c.mu
	c.sendWindow, c.streamSendWindow = initialWindow, initialWindow
	c.overhead, c.resets = newAllowance(), newAllowance()
	return c
}

func (c *conn) locked(do func()) func() {
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		do()
	}
}

func (c *conn) greet() {
	c.greeted = clock.Now()
	c.heard, c.pinged, c.idleSince, c.extendAt = c.greeted, c.greeted, c.greeted, c.greeted
	c.timer = time.AfterFunc(min(c.server.StallTimeout, c.server.IdleTimeout), c.locked(c.checkTimes))
	c.readWithin(c.server.HeaderTimeout)

	// The framer writes to the queue, which cannot fail. So none of its errors is checked, here or elsewhere.
	_ = c.framer.WriteSettings(
		h2.Setting{ID: h2.SettingMaxConcurrentStreams, Val: maxStreams},
		h2.Setting{ID: h2.SettingMaxHeaderListSize, Val: uint32(c.server.MaxHeaderBytes)}, //nolint:gosec // it is small
		h2.Setting{ID: h2.SettingNoRFC7540Priorities, Val: 1})
	_ = c.framer.WriteWindowUpdate(0, connectionWindow-initialWindow)
	c.flushSoon()
}

// readWithin takes zero for no limit.
func (c *conn) readWithin(limit time.Duration) {
	var deadline time.Time
	if limit > 0 {
		deadline = time.Now().Add(limit)
	}
	if c.err == nil { // else the deadline is what stops the reader
		_ = c.Conn.SetReadDeadline(deadline) // fails only once the connection is closed
	}
}

// stop ends every stream, and interrupts the reader and the writer.
func (c *conn) stop(cause error) {
	if c.err != nil {
		return
	}
	c.err = cause
	for _, s := range c.streams {
		s.close(cause)
	}
	if c.timer != nil {
		c.timer.Stop()
	}
	c.out.release()
	c.flushed.Broadcast()
	_ = c.Conn.SetReadDeadline(clock.LongAgo)
	if c.writing > 0 { // else TLS can still say that it closes
		_ = c.Conn.SetWriteDeadline(clock.LongAgo)
	}
}
