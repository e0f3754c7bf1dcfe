package listen

import (
	"bufio"
	"context"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/pires/go-proxyproto"

	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/wire/quiet"
	"github.com/gateway/gateway/internal/wire/upstream"
)

// A clientListener gives each connection an account in the budget.
type clientListener struct {
	net.Listener
	socket            *socket
	secure            bool
	proxyProtocolFrom []netip.Prefix
}

func (l *clientListener) Accept() (net.Conn, error) {
	for {
		accepted, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		client := l.open(accepted)
		if client == nil {
			_ = accepted.Close()
			continue
		}
		conn := &clientConn{Conn: quiet.New(accepted.(*net.TCPConn)), client: client}
		peer := accepted.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()
		if request.InNetworks(l.proxyProtocolFrom, peer) {
			return &proxiedConn{clientConn: conn}, nil
		}
		return conn, nil
	}
}

// open returns nil if the budget refuses the connection.
func (l *clientListener) open(conn net.Conn) *Client {
	k := l.socket
	c := &Client{conn: conn, socket: k, isPlain: !l.secure}
	c.Account = k.set.Budget.Open(l.secure, budgeted{c})
	if c.Account == nil {
		return nil
	}
	c.Context, c.cancel = context.WithCancel(k.ctx)
	k.connections.Add(1)
	k.active.Add(1)
	c.Account.Start()
	return c
}

// budgeted is a Client as the budget sees it.
type budgeted struct{ client *Client }

func (b budgeted) Close() { b.client.close() }

func (b budgeted) IsStillFor(atLeast time.Duration) bool {
	return isStillFor(b.client.conn.(*net.TCPConn), atLeast)
}

func (b budgeted) HasUnreadBytes() bool { return upstream.HasUnreadBytes(b.client.conn.(*net.TCPConn)) }

// A proxiedConn must begin with a PROXY header. That is read when the address is first
// asked for, which both HTTP and TCP do at once on the connection's own goroutine. The
// library's own Conn would not say that a header was refused, nor pass on a half-close.
type proxiedConn struct {
	*clientConn
	once   sync.Once
	ahead  []byte // what was read with the header
	source net.Addr
}

func (c *proxiedConn) readHeader() {
	reader := bufio.NewReader(c.clientConn)
	c.source = c.Conn.RemoteAddr()
	_ = c.SetReadDeadline(time.Now().Add(HeaderTimeout))
	header, err := proxyproto.Read(reader)
	_ = c.SetReadDeadline(time.Time{})
	if err != nil {
		set := c.client.socket.set
		set.Metrics.ConnectionRefused("proxy_protocol")
		set.Log.Debug("a trusted proxy sent no valid PROXY header", "peer", c.source.String(), "error", err)
		_ = c.Close()
		return
	}
	c.ahead = upstream.Buffered(reader)
	if source, destination, ok := header.TCPAddrs(); ok && !header.Command.IsLocal() {
		c.source = source
		c.client.BalancerPort = destination.Port
	}
}

func (c *proxiedConn) RemoteAddr() net.Addr {
	c.once.Do(c.readHeader)
	return c.source
}

func (c *proxiedConn) Read(p []byte) (int, error) {
	c.once.Do(c.readHeader)
	return upstream.ReadAfter(&c.ahead, c.clientConn, p)
}

// PlainSocket is for upstream.NewEnd.
func (c *proxiedConn) PlainSocket() *net.TCPConn {
	c.once.Do(c.readHeader)
	if len(c.ahead) > 0 {
		return nil
	}
	return c.clientConn.PlainSocket()
}
