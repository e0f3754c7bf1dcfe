package listen

import (
	"bufio"
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/pires/go-proxyproto"

	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/upstream"
)

// A clientListener counts its connections against the limit.
type clientListener struct {
	net.Listener
	socket            *socket
	proxyProtocolFrom []netip.Prefix
}

func (l *clientListener) Accept() (net.Conn, error) {
	set := l.socket.set
	for {
		accepted, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if set.connections.Add(1) > set.MaxConnections {
			set.connections.Add(-1)
			set.Metrics.ConnectionRefused("max_connections")
			_ = accepted.Close()
			continue
		}
		l.socket.connections.Add(1)
		l.socket.active.Add(1)
		conn := &clientConn{Conn: accepted, socket: l.socket}
		peer := accepted.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()
		if request.InNetworks(l.proxyProtocolFrom, peer) {
			return &proxiedConn{clientConn: conn}, nil
		}
		return conn, nil
	}
}

type clientConn struct {
	net.Conn
	socket  *socket
	closing sync.Once
	private upstream.Private
}

func (c *clientConn) backends() *upstream.Private { return &c.private }

func withPrivateBackends(ctx context.Context, conn net.Conn) context.Context {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	return upstream.WithPrivate(ctx, conn.(interface{ backends() *upstream.Private }).backends())
}

func (c *clientConn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }

func (c *clientConn) Close() error {
	err := c.Conn.Close()
	c.closing.Do(func() {
		c.private.Close()
		c.socket.set.connections.Add(-1)
		c.socket.connections.Add(-1)
		c.socket.active.Done()
	})
	return err
}

// A proxiedConn must begin with a PROXY header. That is read when the address is first
// asked for, which both HTTP and TCP do at once on the connection's own goroutine. The
// library's own Conn would not say that a header was refused, nor pass on a half-close.
type proxiedConn struct {
	*clientConn
	once   sync.Once
	reader *bufio.Reader
	client net.Addr
}

func (c *proxiedConn) readHeader() {
	c.reader = bufio.NewReader(c.Conn)
	c.client = c.Conn.RemoteAddr()
	_ = c.SetReadDeadline(time.Now().Add(HeaderTimeout))
	header, err := proxyproto.Read(c.reader)
	_ = c.SetReadDeadline(time.Time{})
	if err != nil {
		set := c.socket.set
		set.Metrics.ConnectionRefused("proxy_protocol")
		set.Log.Debug("a trusted proxy sent no valid PROXY header", "peer", c.client.String(), "error", err)
		c.reader.Reset(c.Conn)
		_ = c.Close()
		return
	}
	if source, _, ok := header.TCPAddrs(); ok && !header.Command.IsLocal() {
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
