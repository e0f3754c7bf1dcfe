package listen

import (
	"context"
	"io"
	"net"
	"net/http"
	"time"
)

// A Divert may take a connection away from an HTTPS listener before TLS begins. It returns
// either what serves the connection, or the bytes that it has read to find that it does not want it.
type Divert func(ctx context.Context, conn net.Conn) (read []byte, serve func())

type divertingListener struct {
	net.Listener
	divert Divert
}

func (l *divertingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &divertible{Conn: conn, divert: l.divert, client: clientUnder(conn)}, nil
}

// A divertible asks its Divert at the first read, which is on the connection's own goroutine. If it
// is taken, net/http sees it end in the handshake, and can no longer write to it or close it.
type divertible struct {
	net.Conn
	client *Client
	divert Divert // nil once it has been asked
	ahead  []byte
}

func (d *divertible) Read(p []byte) (int, error) {
	if d.divert != nil {
		d.ask()
	}
	switch {
	case d.client.diverted.Load():
		return 0, io.EOF
	case len(d.ahead) == 0:
		return d.Conn.Read(p)
	}
	n := copy(p, d.ahead)
	d.ahead = d.ahead[n:]
	return n, nil
}

func (d *divertible) ask() {
	var serve func()
	d.ahead, serve = d.divert(withClient(d.client.Context, d.Conn), d.Conn)
	d.divert = nil
	if serve == nil {
		_ = d.SetReadDeadline(time.Now().Add(HeaderTimeout)) // the Divert may have lifted the handshake's
		return
	}
	d.client.diverted.Store(true)
	d.client.Account.SetState(http.StateActive)
	_ = d.SetDeadline(time.Time{})
	go serve() // the socket's drain waits for the client to be closed
}

func (d *divertible) Write(p []byte) (int, error) {
	if d.client.diverted.Load() {
		return 0, net.ErrClosed
	}
	return d.Conn.Write(p)
}

func (d *divertible) Close() error {
	if d.client.diverted.Load() {
		return nil
	}
	return d.Conn.Close()
}
