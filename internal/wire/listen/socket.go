package listen

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gateway/gateway/internal/wire/http1"
)

const (
	maxHeaderBytes = 64 << 10
	// HeaderTimeout is how long a client may take over a request's header, or a PROXY header.
	HeaderTimeout = 10 * time.Second
	// idleTimeout outlasts that of cloud load balancers, so it is they who close.
	idleTimeout      = 620 * time.Second
	maxHTTP2Streams  = 250
	maxHTTP2Frame    = 16 << 10 // a connection keeps a buffer as large as its largest frame
	http2Stall       = time.Minute
	acceptErrorPause = 100 * time.Millisecond
)

// A socket is one listener being served.
type socket struct {
	set      *Set
	listener net.Listener
	// http1 and http2 are nil for TCP.
	http1  *http1.Server
	http2  *http.Server
	handed *handover
	// beginDrain has HTTP/1 connections closed as they fall idle.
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
	k.startHTTP(s.around(handler))
	serve := func(client *Client, conn net.Conn) { k.serveHTTP1(client, conn, nil) }
	if l.Protocol == HTTPS {
		serve = k.tlsServer(l)
	}
	k.active.Go(func() { k.accept(l, serve) })
	return k
}

func (k *socket) startHTTP(handler http.Handler) {
	k.http1 = &http1.Server{
		Handler:        handler,
		MaxHeaderBytes: maxHeaderBytes,
		HeaderTimeout:  HeaderTimeout,
		IdleTimeout:    idleTimeout,
		Log:            k.set.Log,
	}
	k.http1.Draining, k.beginDrain = context.WithCancel(k.ctx)
	k.http2, k.handed = NewHTTPServer(k.ctx, handler, k.set.Log), newHandover(k.listener.Addr())
	k.http2.Protocols.SetHTTP1(false)
	k.http2.ConnContext = withClient
	k.http2.ConnState = func(conn net.Conn, state http.ConnState) { clientUnder(conn).Account.SetState(state) }
	k.active.Go(func() { _ = k.http2.Serve(k.handed) }) // it fails only by being closed
}

// serveHTTP1 hands a client that turns out to speak HTTP/2 over to net/http.
func (k *socket) serveHTTP1(client *Client, conn net.Conn, secured *tls.ConnectionState) {
	stop := context.AfterFunc(k.ctx, client.close)
	defer stop()
	ending := k.http1.Serve(http1.Client{
		Conn:     conn,
		Context:  withClient(client.Context, conn),
		TLS:      secured,
		SetState: client.Account.SetState,
	})
	switch {
	case ending.Hijacked:
	case ending.HTTP2 != nil:
		k.handed.pass(client, resume(client, conn, ending.HTTP2))
	default:
		client.mayBeSending.Store(ending.MayBeSending)
		_ = conn.Close()
	}
}

// NewHTTPServer returns one of net/http's servers with the gateway's limits.
func NewHTTPServer(ctx context.Context, handler http.Handler, log *slog.Logger) *http.Server {
	server := &http.Server{
		Handler:                      handler,
		Protocols:                    new(http.Protocols),
		DisableGeneralOptionsHandler: true,
		MaxHeaderBytes:               maxHeaderBytes,
		ReadHeaderTimeout:            HeaderTimeout,
		IdleTimeout:                  idleTimeout,
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: maxHTTP2Streams,
			MaxReadFrameSize:     maxHTTP2Frame,
			WriteByteTimeout:     http2Stall,
			SendPingTimeout:      http2Stall,
		},
		ErrorLog:    slog.NewLogLogger(clientNoise{log.Handler()}, slog.LevelError),
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	return server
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
		if k.http2 != nil {
			k.beginDrain()
			_ = k.http2.Shutdown(deadline) // what it leaves is closed below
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
	if k.http2 != nil {
		_ = k.http2.Close()
	}
	<-ended
}

// clientNoise lowers net/http's complaints about clients, which anyone can
// cause at any rate, to debug level. A panic stays an error.
type clientNoise struct{ slog.Handler }

func (h clientNoise) Handle(ctx context.Context, record slog.Record) error {
	ours := strings.Contains(record.Message, ": panic serving") || strings.HasPrefix(record.Message, "http: Accept error")
	if !ours {
		record.Level = slog.LevelDebug
	}
	if !h.Enabled(ctx, record.Level) {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}
