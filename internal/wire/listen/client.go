package listen

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gateway/gateway/internal/wire/budget"
	"github.com/gateway/gateway/internal/wire/quiet"
	"github.com/gateway/gateway/internal/wire/upstream"
)

// lingerTime is how long a closing connection takes in what the client is still sending.
const lingerTime = time.Second

// A Client is one connection, as the handlers of its requests see it.
type Client struct {
	// Context ends when the connection fails or is closed. Unlike a request's, it outlasts
	// the client's FIN, after which the client may still be waiting for its answer.
	Context context.Context
	Account *budget.Account
	// Backends are the connections that serve this client alone.
	Backends upstream.Private
	// BalancerPort is the port that the client connected to, as a PROXY header gave it, or zero.
	BalancerPort int

	conn    net.Conn
	socket  *socket
	cancel  context.CancelFunc
	closing sync.Once
	isPlain bool // its listener ends no TLS
	// headerSize is that of the request in hand, over HTTP/1.
	headerSize budget.HeaderSize
	// mayBeSending says that a body may be on its way that no one will read.
	mayBeSending atomic.Bool
}

type clientKey struct{}

// ClientOf returns the client that a request's or a TCP connection's context belongs to.
func ClientOf(ctx context.Context) *Client { return ctx.Value(clientKey{}).(*Client) }

func withClient(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, clientKey{}, clientUnder(conn))
}

func clientUnder(conn net.Conn) *Client {
	if secured, ok := conn.(*securedHTTP1); ok {
		return secured.client
	}
	if begun, ok := conn.(*resumed); ok {
		return begun.client
	}
	if proxied, ok := conn.(*proxiedConn); ok {
		return proxied.client
	}
	return conn.(*clientConn).client
}

// Go carries on a hijacked connection once its handler has returned. A drain waits for it.
func (c *Client) Go(carry func()) { c.socket.active.Go(carry) }

// IsCutOff reports whether its listener has closed, and the time to drain is over.
func (c *Client) IsCutOff() bool { return c.socket.ctx.Err() != nil }

// reset closes the connection so that the client sees an error, and not an end.
func (c *Client) reset() {
	_ = c.conn.(*net.TCPConn).SetLinger(0) // fails only if it is closed already
	c.close()
}

func (c *Client) close() {
	_ = c.conn.Close()
	c.closing.Do(func() {
		c.cancel()
		c.Backends.Close()
		c.Account.Close()
		c.socket.connections.Add(-1)
		c.socket.active.Done()
	})
}

// linger closes once the client has stopped sending. To close with bytes
// unread is a reset, which can make the client lose our answer.
func (c *Client) linger() {
	defer c.close()
	c.cancel()
	if c.conn.(*net.TCPConn).CloseWrite() == nil && c.conn.SetReadDeadline(time.Now().Add(lingerTime)) == nil {
		_, _ = io.Copy(io.Discard, c.conn)
	}
}

// A clientConn tells its Client what passes over it.
type clientConn struct {
	net.Conn
	client *Client
}

func (c *clientConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.client.Account.Received(n)
		if c.client.isPlain {
			c.client.Account.ReceivedText(p[:n])
		}
	}
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, os.ErrDeadlineExceeded) {
		c.client.cancel()
	}
	return n, err
}

func (c *clientConn) Write(p []byte) (int, error) {
	c.client.Account.Sent()
	n, err := c.Conn.Write(p)
	if err != nil {
		c.client.cancel()
	}
	return n, err
}

// ReadFrom lets a tunnel splice.
func (c *clientConn) ReadFrom(r io.Reader) (int64, error) { return c.PlainSocket().ReadFrom(r) }

// PlainSocket is for upstream.NewEnd.
func (c *clientConn) PlainSocket() *net.TCPConn { return c.Conn.(*quiet.Conn).TCPConn }

func (c *clientConn) CloseWrite() error { return c.PlainSocket().CloseWrite() }

func (c *clientConn) Close() error {
	if c.client.mayBeSending.Swap(false) {
		go c.client.linger()
	} else {
		c.client.close()
	}
	return nil
}
