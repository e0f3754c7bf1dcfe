package upstream

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxIdleConns = 512 // for each endpoint
	maxIdleTime  = time.Minute

	// An endpoint that cannot be reached is set aside for a time that doubles
	// with each failure in a row.
	firstRest   = time.Second
	maxRestStep = 4
)

// epoch lets times be kept as numbers, which can be atomic, on the monotonic clock.
var epoch = time.Now()

func now() time.Duration { return time.Since(epoch) }

type endpoint struct {
	address string
	tls     *tls.Config

	failures  atomic.Int32
	restUntil atomic.Int64 // a time.Duration since epoch

	mu      sync.Mutex
	idle    []*conn // the most recently used last
	http2   *http.Transport
	retired bool
}

// available reports whether to send a request here. When a rest is over, just
// one request is let through to find out.
func (e *endpoint) available() bool {
	if e.failures.Load() == 0 {
		return true
	}
	until := e.restUntil.Load()
	return now() >= time.Duration(until) && e.restUntil.CompareAndSwap(until, int64(now()+e.rest()))
}

func (e *endpoint) rest() time.Duration {
	return firstRest << min(max(e.failures.Load()-1, 0), maxRestStep)
}

func (e *endpoint) failed() {
	e.failures.Add(1)
	e.restUntil.Store(int64(now() + e.rest()))
}

func (e *endpoint) succeeded() {
	if e.failures.Load() != 0 {
		e.failures.Store(0)
	}
}

func (e *endpoint) dialTCP(ctx context.Context, timeout time.Duration) (*net.TCPConn, error) {
	c, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", e.address)
	if err != nil {
		return nil, &DialError{err}
	}
	return c.(*net.TCPConn), nil
}

// dial returns a connection that is ready for HTTP, and the socket under it.
func (e *endpoint) dial(ctx context.Context, timeout time.Duration, alpn string) (net.Conn, *net.TCPConn, error) {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	socket, err := e.dialTCP(ctx, 0)
	if err != nil {
		return nil, nil, err
	}
	if e.tls == nil {
		return socket, socket, nil
	}
	config := e.tls.Clone()
	config.NextProtos = []string{alpn}
	secured := tls.Client(socket, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, nil, &DialError{fmt.Errorf("TLS with %s (see gateway/backend-ca-secret and gateway/backend-server-name): %w", e.address, err)}
	}
	return secured, socket, nil
}

// takeIdle returns a pooled connection, or nil.
func (e *endpoint) takeIdle() *conn {
	e.mu.Lock()
	defer e.mu.Unlock()
	last := len(e.idle) - 1
	if last < 0 {
		return nil
	}
	c := e.idle[last]
	e.idle[last], e.idle = nil, e.idle[:last]
	return c
}

func (e *endpoint) putIdle(c *conn) {
	e.mu.Lock()
	keep := !e.retired && len(e.idle) < maxIdleConns
	if keep {
		e.idle = append(e.idle, c)
	}
	e.mu.Unlock()
	if !keep {
		c.close()
	}
}

func (e *endpoint) sweep() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.idle = slices.DeleteFunc(e.idle, func(c *conn) bool {
		if !e.retired && c.usable() {
			return false
		}
		c.close()
		return true
	})
	if e.retired && e.http2 != nil {
		e.http2.CloseIdleConnections()
	}
}

func (e *endpoint) retire() {
	e.mu.Lock()
	e.retired = true
	e.mu.Unlock()
	e.sweep()
}
