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

	// sweepInterval is how often idle connections are looked at, for having expired or been closed.
	sweepInterval = 2 * time.Second

	// An endpoint that cannot be reached is set aside for a time that doubles
	// with each failure in a row.
	firstBackoff = time.Second
	maxDoublings = 4
)

// epoch lets times be kept as numbers, which can be atomic, on the monotonic clock.
var epoch = time.Now()

func now() time.Duration { return time.Since(epoch) }

type endpoint struct {
	address string
	tls     *tls.Config

	failures     atomic.Int32
	backoffUntil atomic.Int64 // a time.Duration since epoch

	mu      sync.Mutex
	idle    []*conn     // the most recently used last
	sweeper *time.Timer // set while there are idle connections, so that an unused endpoint costs nothing
	http2   *http.Transport
	retired bool
}

// available reports whether to send a request here. When a backoff is over, just
// one request is let through to find out.
func (e *endpoint) available() bool {
	if e.failures.Load() == 0 {
		return true
	}
	until := e.backoffUntil.Load()
	return now() >= time.Duration(until) && e.backoffUntil.CompareAndSwap(until, int64(now()+e.backoff()))
}

func (e *endpoint) backoff() time.Duration {
	return firstBackoff << min(max(e.failures.Load()-1, 0), maxDoublings)
}

func (e *endpoint) failed() {
	e.failures.Add(1)
	e.backoffUntil.Store(int64(now() + e.backoff()))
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
		const hint = "see gateway/backend-ca-secret and gateway/backend-server-name"
		return nil, nil, &DialError{fmt.Errorf("TLS with %s (%s): %w", e.address, hint, err)}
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
	e.idle = slices.Delete(e.idle, last, last+1)
	return c
}

func (e *endpoint) putIdle(c *conn) {
	e.mu.Lock()
	keep := !e.retired && len(e.idle) < maxIdleConns
	if keep {
		e.idle = append(e.idle, c)
		if e.sweeper == nil {
			e.sweeper = time.AfterFunc(sweepInterval, e.sweep)
		}
	}
	e.mu.Unlock()
	if !keep {
		c.close()
	}
}

// sweep closes the idle connections that cannot be used.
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
	if len(e.idle) > 0 {
		e.sweeper.Reset(sweepInterval)
	} else if e.sweeper != nil {
		e.sweeper.Stop()
		e.sweeper = nil
	}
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
