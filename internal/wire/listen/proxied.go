package listen

import (
	"bufio"
	"net"
	"sync"
	"time"

	"github.com/pires/go-proxyproto"

	"github.com/gateway/gateway/internal/wire/upstream"
)

// readProxyHeader waits for a PROXY header. Whether or not one comes, it returns the other bytes that it has read.
func readProxyHeader(conn net.Conn) (header *proxyproto.Header, ahead []byte, err error) {
	reader := bufio.NewReader(conn)
	_ = conn.SetReadDeadline(time.Now().Add(headerTimeout))
	header, err = proxyproto.Read(reader)
	_ = conn.SetReadDeadline(time.Time{})
	return header, upstream.Buffered(reader), err
}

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
	c.source = c.Conn.RemoteAddr()
	header, ahead, err := readProxyHeader(c.clientConn)
	if err != nil {
		set := c.client.socket.set
		set.Metrics.ConnectionRefused("proxy_protocol")
		set.Log.Debug("a trusted proxy sent no valid PROXY header", "peer", c.source.String(), "error", err)
		_ = c.Close()
		return
	}
	c.ahead = ahead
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
