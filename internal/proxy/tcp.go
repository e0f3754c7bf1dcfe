package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/live"
	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/signin"
	"github.com/gateway/gateway/internal/wire/budget"
	"github.com/gateway/gateway/internal/wire/listen"
	"github.com/gateway/gateway/internal/wire/upstream"
)

// A TCPHandler carries the connections of one TCP listener.
type TCPHandler struct {
	*live.Runner
	SignIn    *signin.Flows // which logs the refusals
	Listener  string
	TLS       *tls.Config // for the routes that end TLS; they bring the certificates
	Shedding  *Shedding
	AccessLog *slog.Logger // nil for none
}

// A tcpSession is one TCP connection on its way through.
type tcpSession struct {
	handler *TCPHandler
	start   time.Time
	hello
	request  request.Request
	selected routes.Selection
	decision auth.Decision
	series   *metrics.Route
	out      live.Outgoing
	cancel   context.CancelCauseFunc
	watchdog watchdog
}

// Serve carries a connection until it or ctx ends.
// Its outcome is recorded under the nearest HTTP status.
func (h *TCPHandler) Serve(ctx context.Context, conn listen.Conn) {
	var began hello
	if h.routesByName() {
		began = readHello(ctx, conn)
	}
	h.serve(ctx, conn, began)
}

func (h *TCPHandler) routesByName() bool {
	table := h.Table()
	return table != nil && table.RoutesByName(h.Listener)
}

// Divert implements listen.Divert.
func (h *TCPHandler) Divert(ctx context.Context, conn listen.Conn) (read []byte, serve func()) {
	if !h.routesByName() {
		return nil, nil
	}
	began := readHello(ctx, conn)
	if !began.postgres && h.Table().MatchTCP(h.Listener, began.serverName) == nil && !h.isForConnections(began) {
		return began.read, nil
	}
	return nil, func() { h.serve(ctx, conn, began) }
}

// isForConnections reports whether a port has no HTTPS for the name.
func (h *TCPHandler) isForConnections(began hello) bool {
	port := h.Table().Port(h.Listener)
	section := port.Section(began.serverName)
	return port != nil && (section == nil || section.Connections)
}

func (h *TCPHandler) serve(ctx context.Context, conn listen.Conn, began hello) {
	defer conn.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	start := time.Now()
	p := &tcpSession{handler: h, start: start, hello: began, cancel: cancel, series: h.Unrouted}
	p.request = request.Request{Client: request.PeerAddress(conn.RemoteAddr().String()), Hostname: began.serverName}
	p.request.ID = request.NewID()
	defer p.out.Finish()
	status := p.find(ctx)
	var written int64
	if status == http.StatusOK {
		written, status = p.carry(ctx, conn)
	}
	if status != http.StatusOK {
		p.series.Observe(status, time.Since(start))
	}

	log, level, route := h.AccessLog, slog.LevelInfo, ""
	if log == nil {
		log, level = h.Log, slog.LevelDebug
	}
	if p.selected.Route != nil {
		route = p.selected.Route.ID.String()
	}
	log.LogAttrs(ctx, level, "connection", slog.String("listener", h.Listener),
		slog.String("request_id", p.request.ID), slog.String("client", p.request.ClientText()),
		slog.String("host", p.serverName), slog.String("route", route), slog.Int("status", status),
		slog.Int64("bytes", written), slog.Float64("seconds", time.Since(start).Seconds()))
}

// find gives the status 200 if a route takes the connection and lets it in.
func (p *tcpSession) find(ctx context.Context) (status int) {
	h, current := p.handler, p.handler.Current()
	if current == nil {
		return http.StatusServiceUnavailable
	}
	route := current.Table.MatchTCP(h.Listener, p.serverName)
	if route == nil {
		h.SignIn.LogRefusal(&p.request, &auth.Decision{Reason: auth.NoRoute})
		return http.StatusNotFound
	}
	plan := current.Plan(route)
	p.selected, p.series = current.Table.Select(route, &p.request), plan.Series
	p.decision = h.Decider.Suppose(ctx, p.attempt(), p.selected)
	if p.decision.Verdict() != auth.Allow {
		h.Decider.Complete(ctx, &p.decision) // with no proxy, a pending guard refuses
		h.SignIn.LogRefusal(&p.request, &p.decision)
		return http.StatusForbidden
	}
	h.Begin(&p.out, plan, &p.request, &p.selected, &p.decision)
	if reply := p.out.Run(ctx); reply != nil {
		if reply.Refuses() {
			h.SignIn.LogRefusalAs(&p.request, &p.decision, signin.ByRoute, reply.Summary())
		}
		return reply.Status
	}
	return http.StatusOK
}

func (p *tcpSession) attempt() auth.Attempt {
	return auth.Attempt{Request: &p.request, Who: auth.Nobody}
}

// carry joins the client to a backend. It counts the connection as soon as that has been reached.
func (p *tcpSession) carry(ctx context.Context, conn listen.Conn) (written int64, status int) {
	account, timeouts := listen.ClientOf(ctx).Account, p.selected.Route.Action.Timeouts
	charge, err := enter(p.out.Pool, account, 0, budget.Charge{}, false)
	if err != nil {
		return 0, p.fail(err)
	}
	defer p.out.Pool.Leave()
	defer account.Release(charge)
	client, err := p.clientEnd(ctx, conn)
	if err != nil {
		return 0, http.StatusBadRequest
	}
	backend, err := p.out.Dial(ctx)
	if err != nil {
		return 0, p.fail(err)
	}
	if p.postgres {
		if err := askPostgres(backend); err != nil {
			_ = backend.Close()
			return 0, p.fail(err)
		}
	}
	p.series.Observe(http.StatusOK, time.Since(p.start))
	p.watchdog.watch(p, &p.handler.Rechecks, p.start, limits{idle: timeouts.StreamIdle, total: timeouts.Total})
	defer p.watchdog.stop()
	p.watchdog.stream(timeouts.StreamIdle)
	account.Hold(budget.Stream)
	defer account.Release(budget.Stream)
	return join(ctx, client, upstream.NewEnd(backend, nil), account, &p.watchdog), http.StatusOK
}

// clientEnd returns the client's side of the connection, decrypted if the route ends TLS.
func (p *tcpSession) clientEnd(ctx context.Context, conn listen.Conn) (*upstream.End, error) {
	traffic := p.selected.Route.Action.Parts()
	if traffic.EndsTLS == nil {
		return upstream.NewEnd(conn, p.read), nil
	}
	p.postgres = false // the backend gets no TLS
	secured, err := listen.Secure(ctx, conn, p.read, listen.Offering(p.handler.TLS, traffic.EndsTLS))
	return upstream.NewEnd(secured, nil), err
}

func (p *tcpSession) fail(err error) (status int) {
	if shedReason(err) != "" {
		p.handler.Shedding.report(p.selected.Route, err)
		return http.StatusServiceUnavailable
	}
	cause, status := "connect", http.StatusBadGateway
	if errors.Is(err, upstream.ErrNoEndpoints) {
		cause, status = "no_endpoint", http.StatusServiceUnavailable
	}
	p.out.Report(cause, err)
	return status
}

// checkAccess implements watched.
func (p *tcpSession) checkAccess() access {
	table := p.handler.Table()
	route := table.Route(p.selected.Route.ID)
	// It may have been renamed, or its host may since have been put behind sign-in.
	if route == nil || p.serverName != "" {
		route = table.MatchTCP(p.handler.Listener, p.serverName)
	}
	if route == nil || route.ID.Source != p.selected.Route.ID.Source {
		p.handler.SignIn.LogRefusalAs(&p.request, &p.decision, signin.AccessEnded, auth.NoRoute.String())
		return access{}
	}
	decision, allowed := p.handler.Decider.Recheck(context.Background(), p.attempt(), table.Select(route, &p.request),
		&p.decision)
	if !allowed {
		p.handler.SignIn.LogRefusalAs(&p.request, &p.decision, signin.AccessEnded, whyEnded(&decision))
	}
	return access{allowed: allowed, standsFor: forever}
}

// abort implements watched.
func (p *tcpSession) abort(cause error, _ phase) { p.cancel(cause) }
