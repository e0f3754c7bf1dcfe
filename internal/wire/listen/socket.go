package listen

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gateway/gateway/internal/wire/http1"
	"github.com/gateway/gateway/internal/wire/http2"
)

const (
	maxHeaderBytes = 64 << 10
	// headerTimeout is how long a client may take over a request's header, or a PROXY header.
	headerTimeout = 10 * time.Second
	// idleTimeout outlasts that of cloud load balancers, so it is they who close.
	idleTimeout      = 620 * time.Second
	http2Stall       = time.Minute
	acceptErrorPause = 100 * time.Millisecond
)

// A socket is one listener being served.
type socket struct {
	set      *Set
	listener net.Listener
	// http1 and http2 are nil for TCP.
	http1 *http1.Server
	http2 *http2.Server
	// beginDrain has their connections closed as they fall idle.
	beginDrain context.CancelFunc
	// ctx is that of its requests and connections.
	ctx    context.Context
	cancel context.CancelFunc
	// active counts the loop that accepts, and each connection until it is closed.
	active      sync.WaitGroup
	connections atomic.Int64
}

func (s *Set) serve(l Listener, listener net.Listener) *socket {
	k := &socket{set: s}
	k.ctx, k.cancel = context.WithCancel(s.ctx)
	clients := &clientListener{Listener: listener, socket: k, secure: l.Protocol == HTTPS}
	if l.Role == Traffic {
		clients.proxyProtocolFrom = s.ProxyProtocolFrom
	}
	k.listener = clients
	if l.Protocol == TCP {
		handle := s.TCPHandler(l)
		k.active.Go(func() {
			k.accept(l, func(client *Client, conn net.Conn) {
				client.Account.SetState(http.StateActive)
				handle(withClient(client.Context, conn), conn.(Conn))
			})
		})
		return k
	}
	handler := s.HTTPHandler(l)
	if l.Role == Checks {
		handler = answeringItself(handler)
	}
	k.makeServers(s.steering(handler))
	serve := k.serveHTTP
	if l.Protocol == HTTPS {
		serve = k.tlsServer(l)
	}
	k.active.Go(func() { k.accept(l, serve) })
	return k
}

func (k *socket) makeServers(handler http.Handler) {
	var draining context.Context
	draining, k.beginDrain = context.WithCancel(k.ctx)
	k.http1 = &http1.Server{
		Handler:        charging(handler),
		MaxHeaderBytes: maxHeaderBytes,
		HeaderTimeout:  headerTimeout,
		IdleTimeout:    idleTimeout,
		Draining:       draining,
		Signature:      k.set.Signature,
		Log:            k.set.Log,
	}
	k.http2 = &http2.Server{
		Handler:        handler,
		MaxHeaderBytes: maxHeaderBytes,
		HeaderTimeout:  headerTimeout,
		IdleTimeout:    idleTimeout,
		StallTimeout:   http2Stall,
		Draining:       draining,
		Signature:      k.set.Signature,
		Log:            k.set.Log,
	}
}

// serveHTTP speaks the version that TLS has agreed on, and else begins with HTTP/1.
func (k *socket) serveHTTP(client *Client, conn net.Conn) {
	stop := context.AfterFunc(k.ctx, client.close)
	defer stop()
	secured, isSecured := conn.(*tls.Conn)
	if !isSecured {
		k.serveHTTP1(client, conn, nil)
		return
	}
	state := new(secured.ConnectionState())
	if state.NegotiatedProtocol == "h2" {
		k.serveHTTP2(client, secured, state)
	} else {
		k.serveHTTP1(client, &securedHTTP1{secured, client}, state)
	}
}

// serveHTTP1 also takes a plain client that turns out to speak HTTP/2.
func (k *socket) serveHTTP1(client *Client, conn net.Conn, secured *tls.ConnectionState) {
	ending := k.http1.Serve(http1.Client{
		Conn:     conn,
		Context:  withClient(client.Context, conn),
		TLS:      secured,
		SetState: client.Account.SetState,
	})
	switch {
	case ending.Hijacked:
	case ending.HTTP2 != nil:
		k.serveHTTP2(client, resume(client, conn, ending.HTTP2), nil)
	default:
		client.mayBeSending.Store(ending.MayBeSending)
		_ = conn.Close()
	}
}

func (k *socket) serveHTTP2(client *Client, conn net.Conn, secured *tls.ConnectionState) {
	mayBeSending := k.http2.Serve(http2.Client{
		Conn:    conn,
		Context: context.WithValue(client.Context, clientKey{}, client),
		TLS:     secured,
		Account: client.Account,
	})
	client.mayBeSending.Store(mayBeSending)
	_ = conn.Close()
}

func (k *socket) accept(l Listener, serve func(*Client, net.Conn)) {
	for {
		conn, err := k.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // such as no descriptor left
			k.set.Log.Warn("a connection could not be accepted", "flag", l.Setting, "error", err)
			time.Sleep(acceptErrorPause)
		default:
			k.active.Go(func() { serve(clientUnder(conn), conn) })
		}
	}
}

func (k *socket) stopAccepting() { _ = k.listener.Close() }

// drain waits for the connections to end, and closes those that outlast the timeout.
func (k *socket) drain() {
	deadline, cancel := context.WithTimeout(k.ctx, k.set.DrainTimeout)
	defer cancel()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if k.beginDrain != nil {
			k.beginDrain()
		}
		k.active.Wait()
	}()
	select {
	case <-ended:
	case <-deadline.Done():
		if n := k.connections.Load(); n > 0 && k.ctx.Err() == nil {
			k.set.Log.Warn("closing connections that outlasted --drain-timeout", "count", n)
		}
	}
	k.cancel()
	<-ended
}
