package upstream

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gateway/gateway/internal/wake/clock"
)

type endpoint struct {
	address  string
	balancer *balancer

	crossing atomic.Uint32 // a routes.Crossing
	load     load
	reach    reach
	standing standing
	// lastDrop is when its pooled connections were last given up.
	lastDrop atomicTime
	sockets  atomic.Int64 // that are open

	// shelf has idle connections that can be taken and put back with no lock, while isSwept.
	shelf   [shelfSize]atomic.Pointer[conn]
	isSwept atomic.Bool

	mu      sync.Mutex
	idle    []*conn     // the rest, the most recently used last
	sweeper *time.Timer // nil while there is nothing to sweep
	http2   *http.Transport
	retired bool
}

// isWell reports whether there is nothing against the endpoint.
func (e *endpoint) isWell() bool { return e.reach.isWell() && e.standing.isWell() }

func (e *endpoint) roundTrip(ctx context.Context, request *Request) (*Response, error) {
	if request.Trace.IsSampled() {
		return e.roundTripInSpan(ctx, request)
	}
	return e.roundTripOnce(ctx, request)
}

func (e *endpoint) roundTripOnce(ctx context.Context, request *Request) (*Response, error) {
	request.loans++
	if e.balancer.multiplexes(request) {
		return e.roundTripHTTP2(ctx, request)
	}
	return e.roundTripHTTP1(ctx, request)
}

// dial returns a connection that is ready for HTTP, and the socket under it.
func (e *endpoint) dial(ctx context.Context, timeout time.Duration, alpn string) (net.Conn, *Socket, error) {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	socket, err := e.dialTCP(ctx, 0)
	if err != nil {
		return nil, nil, err
	}
	if e.balancer.tls == nil {
		return socket, socket, nil
	}
	config := e.balancer.tls.Clone()
	config.NextProtos = []string{alpn}
	secured := tls.Client(socket, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		const hint = "see gateway/backend-ca-secret and gateway/backend-server-name"
		return nil, nil, &DialError{fmt.Errorf("TLS with %s (%s): %w", e.address, hint, err)}
	}
	return secured, socket, nil
}

func (e *endpoint) retire() {
	e.mu.Lock()
	e.retired = true
	e.mu.Unlock()
	e.sweep()
}

// connectionDied leaves the endpoint alone for a while, as if it had refused a connection.
func (e *endpoint) connectionDied() {
	b := e.balancer
	if e.reach.isWell() {
		e.reach.failed()
		b.Metrics.EndpointSetAside("dead_connection")
		b.Log.Warn("an endpoint does not acknowledge what is sent to it; its connections are closed",
			"service", b.backend.Service.String(), "endpoint", e.address)
	}
	e.dropConnections()
}

// dropConnectionsIfSilentSince is for a request that timed out. Something on the way may
// acknowledge what no longer reaches the pod, and a ping would not do: gRPC servers forbid frequent ones.
func (e *endpoint) dropConnectionsIfSilentSince(began time.Duration) {
	if e.standing.lastSuccess.get() < began && e.lastDrop.get() < began {
		e.dropConnections()
	}
}

// dropConnections has later requests make new connections. Those in use stay open.
func (e *endpoint) dropConnections() {
	e.lastDrop.set(clock.Now())
	e.mu.Lock()
	defer e.mu.Unlock()
	e.clearShelf()
	for _, c := range e.idle {
		c.close()
	}
	e.idle = nil
	if e.http2 != nil {
		e.http2.CloseIdleConnections()
		e.http2 = nil
	}
}
