package listen

import (
	"errors"
	"net"
	"sync"

	"github.com/pires/go-proxyproto"

	"github.com/gateway/gateway/internal/wire/upstream"
)

// SkippingProxyHeader lets each connection begin with a PROXY header, which some balancers send with their
// probes too. The header is not believed. Nor is the peer, who is passing on another's connection:
// such a connection has no remote address.
func SkippingProxyHeader(listener net.Listener) net.Listener { return probedListener{listener} }

type probedListener struct{ net.Listener }

func (l probedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &probedConn{Conn: conn}, nil
}

// A probedConn looks for the header when its address is first asked for, as a proxiedConn does.
type probedConn struct {
	net.Conn
	once   sync.Once
	ahead  []byte
	source net.Addr
}

func (c *probedConn) skipHeader() {
	_, ahead, err := readProxyHeader(c.Conn)
	c.ahead, c.source = ahead, &net.TCPAddr{}
	switch {
	case errors.Is(err, proxyproto.ErrNoProxyProtocol) && len(c.ahead) > 0:
		c.source = c.Conn.RemoteAddr()
	case err != nil:
		c.ahead = nil
		_ = c.Close()
	}
}

func (c *probedConn) RemoteAddr() net.Addr {
	c.once.Do(c.skipHeader)
	return c.source
}

func (c *probedConn) Read(p []byte) (int, error) {
	c.once.Do(c.skipHeader)
	return upstream.ReadAfter(&c.ahead, c.Conn, p)
}
