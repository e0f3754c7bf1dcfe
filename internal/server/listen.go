package server

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/pires/go-proxyproto"

	"github.com/gateway/gateway/internal/proxy"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/upstream"
)

const (
	maxHeaderBytes = 64 << 10
	headerTimeout  = 10 * time.Second
	// idleTimeout outlasts that of cloud load balancers, so it is they who close.
	idleTimeout      = 620 * time.Second
	maxHTTP2Streams  = 250
	http2Stall       = time.Minute
	acceptErrorPause = 100 * time.Millisecond
)

func (s *server) listen(flag, address string) (net.Listener, error) {
	listener, err := s.env.Listen(address)
	if err != nil {
		return nil, fmt.Errorf("%s is %q: %w; give a free address such as :8080 or 127.0.0.1:8080", flag, address, err)
	}
	s.listeners = append(s.listeners, listener)
	s.log.Info("listening", "flag", flag, "address", listener.Addr().String())
	return listener, nil
}

func (s *server) httpServer(handler http.Handler) *http.Server {
	server := &http.Server{
		Handler: handler, Protocols: new(http.Protocols), DisableGeneralOptionsHandler: true,
		MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout,
		HTTP2:       &http.HTTP2Config{MaxConcurrentStreams: maxHTTP2Streams, WriteByteTimeout: http2Stall, SendPingTimeout: http2Stall},
		ErrorLog:    slog.NewLogLogger(clientNoise{s.log.Handler()}, slog.LevelError),
		BaseContext: func(net.Listener) context.Context { return s.background },
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	return server
}

// serveHTTP serves a door through which clients come; over TLS if that is set.
func (s *server) serveHTTP(listener net.Listener, handler http.Handler, secure *tls.Config) {
	door := s.httpServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.draining.Load() {
			w.Header().Set("Connection", "close") // GOAWAY, in HTTP/2
		}
		handler.ServeHTTP(w, r)
		if r.ProtoMajor == 1 {
			// net/http writes a short reply once we return. Under load, writes cost less in a batch.
			runtime.Gosched()
		}
	}))
	door.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		if secured, ok := conn.(*tls.Conn); ok {
			conn = secured.NetConn()
		}
		return proxy.WithPrivate(ctx, conn.(interface{ backends() *upstream.Private }).backends())
	}
	s.doors = append(s.doors, door)
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	s.accept = append(s.accept, func() error { return unlessClosed(door.Serve(listener)) })
}

func unlessClosed(err error) error {
	if errors.Is(err, http.ErrServerClosed) || errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}

func (s *server) serveTCP(listener net.Listener, handler *proxy.TCPHandler) {
	s.tcp = append(s.tcp, listener)
	s.tunnels.Add(1) // so that the count is never zero while it can still grow
	s.accept = append(s.accept, func() error {
		defer s.tunnels.Done()
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return nil
			} else if err != nil { // such as no descriptor left
				s.log.Warn("a connection could not be accepted", "listener", handler.Listener, "error", err)
				time.Sleep(acceptErrorPause)
				continue
			}
			s.tunnels.Go(func() { handler.Serve(s.background, conn) })
		}
	})
}

// A clientListener counts its connections against --max-connections.
type clientListener struct {
	net.Listener
	server        *server
	proxyProtocol bool
}

func (l clientListener) Accept() (net.Conn, error) {
	for s := l.server; ; {
		socket, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		conn := &clientConn{Conn: socket, release: sync.OnceFunc(func() { s.connections.Add(-1) })}
		if s.connections.Add(1) > s.network.MaxConnections {
			s.metrics.ConnectionRefused("max_connections")
			_ = conn.Close()
			continue
		}
		if l.proxyProtocol && request.InNetworks(s.trusted, socket.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()) {
			return &proxiedConn{clientConn: conn, server: s}, nil
		}
		return conn, nil
	}
}

type clientConn struct {
	net.Conn
	release func()
	private upstream.Private
}

func (c *clientConn) backends() *upstream.Private { return &c.private }

func (c *clientConn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }

func (c *clientConn) Close() error {
	c.release()
	c.private.Close()
	return c.Conn.Close()
}

// A proxiedConn must begin with a PROXY header. That is read when the address is
// first asked for, which both doors do at once on the connection's own goroutine.
type proxiedConn struct {
	*clientConn
	server *server
	once   sync.Once
	reader *bufio.Reader
	client net.Addr
}

func (c *proxiedConn) readHeader() {
	c.reader, c.client = bufio.NewReader(c.Conn), c.Conn.RemoteAddr()
	_ = c.SetReadDeadline(time.Now().Add(headerTimeout))
	header, err := proxyproto.Read(c.reader)
	_ = c.SetReadDeadline(time.Time{})
	if err != nil {
		c.server.metrics.ConnectionRefused("proxy_protocol")
		c.server.log.Debug("a trusted proxy sent no valid PROXY header", "peer", c.client.String(), "error", err)
		c.reader.Reset(c.Conn)
		_ = c.Close()
	} else if source, _, ok := header.TCPAddrs(); ok && !header.Command.IsLocal() {
		c.client = source
	}
}

func (c *proxiedConn) RemoteAddr() net.Addr {
	c.once.Do(c.readHeader)
	return c.client
}

func (c *proxiedConn) Read(p []byte) (int, error) {
	c.once.Do(c.readHeader)
	return c.reader.Read(p)
}

// clientNoise lowers net/http's complaints about clients, which anyone can
// cause at any rate, to debug level. A panic stays an error.
type clientNoise struct{ slog.Handler }

func (h clientNoise) Handle(ctx context.Context, record slog.Record) error {
	if !strings.Contains(record.Message, ": panic serving") && !strings.HasPrefix(record.Message, "http: Accept error") {
		if record.Level = slog.LevelDebug; !h.Enabled(ctx, record.Level) {
			return nil
		}
	}
	return h.Handler.Handle(ctx, record)
}
