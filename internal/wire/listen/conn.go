package listen

import (
	"context"
	"net"
	"net/netip"
	"time"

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
