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
	servers  []*http.Server // none for TCP
	// ctx is that of its requests and connections.
	ctx    context.Context
	cancel context.CancelFunc
	// active counts the loop that accepts, and each connection until it is closed.
	// http.Server alone would lose track of those that are upgraded.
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
	if l.Protocol == HTTPS {
		if s.Divert != nil && l.Name == "" {
			k.listener = &divertingListener{clients, s.Divert}
		}
		k.listener = tls.NewListener(k.listener, s.TLS(l))
	}
	if l.Protocol == TCP {
		handle := s.TCPHandler(l)
		k.active.Go(func() { k.acceptTCP(l.Name, handle) })
		return k
	}
	handler := s.around(s.HTTPHandler(l))
	server := k.addServer(handler)
	if l.Protocol == HTTPS {
		http2, handed := k.addServer(handler), newHandover(listener.Addr())
		http2.Protocols.SetHTTP1(false)
		server.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": handed.pass}
		k.active.Go(func() { k.acceptHTTP(http2, handed) })
	}
	k.active.Go(func() { k.acceptHTTP(server, k.listener) })
	return k
}

func (k *socket) addServer(handler http.Handler) *http.Server {
	server := NewHTTPServer(k.ctx, handler, k.set.Log)
	server.ConnContext = withClient
	server.ConnState = followState
	k.servers = append(k.servers, server)
	return server
}

// NewHTTPServer returns a server with the gateway's limits.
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

func (k *socket) acceptHTTP(server *http.Server, listener net.Listener) {
	err := server.Serve(listener)
	if errors.Is(err, http.ErrServerClosed) || errors.Is(err, net.ErrClosed) {
		return
	}
	select {
	case k.set.failed <- err:
	default: // one failure is enough to stop the server
	}
}

func (k *socket) acceptTCP(name string, handle func(context.Context, net.Conn)) {
	for {
		conn, err := k.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // such as no descriptor left
			k.set.Log.Warn("a connection could not be accepted", "listener", name, "error", err)
			time.Sleep(acceptErrorPause)
		default:
			client := clientUnder(conn)
			client.Account.SetState(http.StateActive)
			k.active.Go(func() { handle(withClient(client.Context, conn), conn) })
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
		var stopping sync.WaitGroup
		for _, server := range k.servers {
			stopping.Go(func() { _ = server.Shutdown(deadline) }) // what it leaves is closed below
		}
		stopping.Wait()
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
	for _, server := range k.servers {
		_ = server.Close()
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
