package proxy

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gateway/gateway/internal/live"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/session/audit"
	"github.com/gateway/gateway/internal/wire/tunnel"
	"github.com/gateway/gateway/internal/wire/upstream"
)

// This file serves the routes with gateway/tunnel, whose client is "gateway connect".

// A tcpTunnel is the part of an exchange that carries TCP inside a WebSocket.
type tcpTunnel struct {
	backend *upstream.Socket // nil until it is reached
	// isUsed says that the client has sent bytes since the last check of access.
	isUsed atomic.Bool
	// hasSentAll says that all of the client's bytes have gone to the backend.
	hasSentAll atomic.Bool
	// lostAccess is set by the check that ends the tunnel.
	lostAccess atomic.Pointer[ending]
}

// serveTunnel takes the place of forward. Only a handshake reaches the backend.
func (x *exchange) serveTunnel() {
	if !tunnel.IsOffered(x.in.Request, x.client.Upgrade()) {
		w := x.own()
		tunnel.Decline(w.Header())
		x.reply(w, &live.Reply{Page: pages.Tunnel(&x.request, x.selected.Route.AppName())})
		return
	}
	if !x.admit() {
		return
	}
	timeouts := &x.selected.Route.Action.Timeouts
	x.tunnel = &tcpTunnel{}
	x.endless.Store(true)
	x.startWatchdog(limits{idle: timeouts.StreamIdle, total: timeouts.Total})
	var err error
	if x.tunnel.backend, err = x.out.Dial(x.ctx); err != nil {
		x.watchdog.stop()
		x.fail(err)
		return
	}
	x.holdStream()
	x.watchdog.stream(timeouts.StreamIdle)
	x.editResponse(x.in.Writer.Header(), http.StatusSwitchingProtocols)
	tunnel.Accept(x.in.Writer.Header(), x.request.Header)
	x.sendSwitch()
	if x.switched == nil {
		_ = x.tunnel.backend.Close()
		return
	}
	x.handler.SignIn.AuditTunnel(&x.request, &x.decision, audit.TunnelOpened, "tunnel opened")
}

// carryTCP relays both ways until the WebSocket closes. Unlike join, it tells the client why.
func (x *exchange) carryTCP() {
	client, backend := tunnel.Server(x.switched), upstream.NewEnd(usedSocket{x.tunnel.backend, x.tunnel}, nil)
	defer client.Close() //nolint:errcheck // it has nothing more to say
	end := sync.OnceValue(func() *ending { return x.endTunnel(client) })
	defer context.AfterFunc(x.ctx, func() { _ = end() })()

	var received int64
	var receiving sync.WaitGroup
	receiving.Go(func() { received = x.relayFromClient(client, backend) })
	x.written = x.relayToClient(client, backend)
	receiving.Wait()
	x.auditClosed(end(), received)
}

func (x *exchange) auditClosed(why *ending, received int64) {
	x.handler.SignIn.AuditTunnel(&x.request, &x.decision, audit.TunnelClosed, "tunnel closed",
		slog.String("cause", why.cause), slog.Float64("seconds", time.Since(x.start).Seconds()),
		slog.Int64("bytes_from_client", received), slog.Int64("bytes_to_client", x.written))
}

// relayFromClient goes on reading until the client has closed, since to leave bytes unread could lose it ours.
func (x *exchange) relayFromClient(client *tunnel.Conn, backend *upstream.End) int64 {
	r := relay{to: backend, from: upstream.NewEnd(client, nil), account: x.in.Account, watchdog: &x.watchdog}
	switch err := r.run(); {
	case err == nil:
		x.tunnel.hasSentAll.Store(true)
		_ = backend.CloseWrite() // it may have closed, having said all
	case isWriteError(err):
		x.cancel(backendFailed)
	}
	x.cancel(endingByClient(client.Wait()))
	return r.total
}

func (x *exchange) relayToClient(client *tunnel.Conn, backend *upstream.End) int64 {
	r := relay{
		to: upstream.NewEnd(client, nil), from: backend, toClient: true, account: x.in.Account, watchdog: &x.watchdog,
	}
	switch err := r.run(); {
	case err != nil && !isWriteError(err):
		x.cancel(backendFailed)
	case err != nil || client.CloseWrite() != nil:
		x.cancel(clientLeft)
	}
	return r.total
}

// endTunnel is called once the exchange's context has ended.
func (x *exchange) endTunnel(client *tunnel.Conn) *ending {
	why := x.whyTunnelEnded()
	if !x.tunnel.hasSentAll.Load() {
		_ = x.tunnel.backend.SetLinger(0) // a reset, so that it cannot take a part for the whole
	}
	_ = x.tunnel.backend.Close()
	client.End(why.Closure)
	return why
}

// A usedSocket notes each write to a tunnel's backend.
type usedSocket struct {
	*upstream.Socket
	of *tcpTunnel
}

func (s usedSocket) Write(p []byte) (int, error) {
	s.of.isUsed.Store(true)
	return s.Socket.Write(p)
}
