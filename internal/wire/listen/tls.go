package listen

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/gateway/gateway/internal/wire/upstream"
)

// A Divert may take a connection away from an HTTPS listener before TLS begins. It returns
// either what serves the connection, or the bytes that it has read to find that it does not want it.
type Divert func(ctx context.Context, conn Conn) (read []byte, serve func())

// tlsServer returns what serves each connection of an HTTPS listener.
func (k *socket) tlsServer(l Listener) func(*Client, net.Conn) {
	config := k.set.TLS(l)
	var divert Divert
	if k.set.Divert != nil {
		divert = k.set.Divert(l)
	}
	return func(client *Client, conn net.Conn) {
		peer := conn.RemoteAddr().String() // which reads the PROXY header, under a deadline of its own
		if divert != nil {
			stop := context.AfterFunc(k.ctx, client.close)
			read, serve := divert(withClient(client.Context, conn), conn.(Conn))
			stop()
			if serve != nil {
				client.Account.SetState(http.StateActive)
				serve()
				return
			}
			conn = resume(client, conn, read)
		}
		secured := tls.Server(conn, config)
		if err := handshake(client.Context, secured); err != nil {
			k.set.Log.Debug("a TLS handshake failed", "peer", peer, "error", err)
			_ = conn.Close()
			return
		}
		k.serveHTTP(client, secured)
	}
}

// A securedHTTP1 shows the budget the text that TLS hides from the clientConn below.
type securedHTTP1 struct {
	*tls.Conn
	client *Client
}

func (s *securedHTTP1) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	s.client.Account.ReceivedText(p[:n])
	return n, err
}

// Secure ends TLS on a connection that has been diverted, given what has been read from it.
func Secure(ctx context.Context, conn net.Conn, read []byte, config *tls.Config) (*tls.Conn, error) {
	secured := tls.Server(resume(ClientOf(ctx), conn, read), config)
	return secured, handshake(ctx, secured)
}

// Offering returns a copy of a configuration that serves the first of the certificates which suits the client.
func Offering(base *tls.Config, certificates []*tls.Certificate) *tls.Config {
	config := base.Clone()
	config.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		if len(certificates) == 0 {
			return nil, errors.New("the listener has no usable certificate")
		}
		suits := func(c *tls.Certificate) bool { return hello.SupportsCertificate(c) == nil }
		return certificates[max(0, slices.IndexFunc(certificates, suits))], nil
	}
	return config
}

func handshake(ctx context.Context, conn *tls.Conn) error {
	_ = conn.SetDeadline(time.Now().Add(headerTimeout)) // fails only once the connection is closed
	err := conn.HandshakeContext(ctx)
	if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
		_, _ = io.WriteString(plain.Conn, "HTTP/1.0 400 Bad Request\r\n\r\nClient sent an HTTP request to an HTTPS server.\n")
	}
	_ = conn.SetDeadline(time.Time{})
	return err
}

// A resumed connection first gives the bytes that were read from it ahead of time.
type resumed struct {
	net.Conn
	client *Client
	ahead  []byte
}

func resume(client *Client, conn net.Conn, ahead []byte) net.Conn {
	if len(ahead) == 0 {
		return conn
	}
	return &resumed{conn, client, ahead}
}

func (r *resumed) Read(p []byte) (int, error) { return upstream.ReadAfter(&r.ahead, r.Conn, p) }
