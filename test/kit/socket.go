package kit

import (
	"context"
	"net/http"
	"testing"

	"github.com/coder/websocket"
)

// Socket opens a WebSocket that is closed with the test.
func (b *Browser) Socket(address string, headers ...string) *websocket.Conn {
	b.t.Helper()
	socket, err := b.trySocket(address, headers)
	if err != nil {
		b.t.Fatalf("WebSocket to %s: %v", address, err)
	}
	return socket
}

func (b *Browser) trySocket(address string, headers []string) (*websocket.Conn, error) {
	socket, _, err := websocket.Dial(b.t.Context(), address, //nolint:bodyclose // Dial does
		&websocket.DialOptions{HTTPClient: b.Client, HTTPHeader: NewRequest(http.MethodGet, address, nil, headers...).Header})
	if err == nil {
		b.t.Cleanup(func() { _ = socket.CloseNow() })
	}
	return socket, err
}

// FillWithSockets opens sockets until one is refused, which must be with 503.
func (b *Browser) FillWithSockets(address string, headers ...string) (sockets []*websocket.Conn) {
	b.t.Helper()
	for {
		socket, err := b.trySocket(address, headers)
		if err != nil {
			Contains(b.t, err.Error(), "but got 503")
			return sockets
		}
		sockets = append(sockets, socket)
	}
}

// Ping returns an error unless a message comes back from an echo socket.
func Ping(socket *websocket.Conn) error { return Bounce(socket, "ping") }

// Bounce is Ping with a message of the caller's.
func Bounce(socket *websocket.Conn, text string) error {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	if err := socket.Write(ctx, websocket.MessageText, []byte(text)); err != nil {
		return err
	}
	_, message, err := socket.Read(ctx)
	if err != nil {
		return err
	}
	return Differ("the echo", string(message), text)
}

// AwaitClose waits until an echo socket stops working.
func AwaitClose(t testing.TB, socket *websocket.Conn) {
	t.Helper()
	Eventually(t, func() error { return Differ("the socket is open", Ping(socket) == nil, false) })
}
