package listen

import (
	"crypto/tls"
	"net"
	"net/http"
	"runtime"
	"sync"
)

// net/http builds an HTTP/2 request, of up to 64 KiB from a few bytes, before a handler can charge for
// it. Left alone, it builds hundreds for each connection before the first handler runs. So each read
// of HTTP/2 first lets the handlers run. Over TLS that must happen above the decryption, where
// net/http has no place for it. So those connections are handed to a second server, as if they were plain.

func letHandlersRun() { runtime.Gosched() }

// A decrypted is an HTTP/2 connection over TLS that net/http takes for a plain one.
type decrypted struct {
	net.Conn
	client *Client
}

func (d *decrypted) Read(p []byte) (int, error) {
	letHandlersRun()
	if d.client.Context.Err() != nil {
		return 0, net.ErrClosed // though more may have been decrypted already
	}
	return d.Conn.Read(p)
}

// A handover is a listener for the connections that another server has accepted.
type handover struct {
	address net.Addr
	conns   chan net.Conn
	closed  chan struct{}
	closing sync.Once
}

func newHandover(address net.Addr) *handover {
	return &handover{address: address, conns: make(chan net.Conn), closed: make(chan struct{})}
}

// pass is a function for http.Server.TLSNextProto, which closes the connection when it returns.
func (h *handover) pass(_ *http.Server, conn *tls.Conn, _ http.Handler) {
	client := clientUnder(conn)
	client.secured = new(conn.ConnectionState())
	select {
	case h.conns <- &decrypted{conn, client}:
		<-client.Context.Done()
	case <-h.closed:
	}
}

func (h *handover) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

func (h *handover) Close() error {
	h.closing.Do(func() { close(h.closed) })
	return nil
}

func (h *handover) Addr() net.Addr { return h.address }
