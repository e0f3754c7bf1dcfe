// Package proxy is the door through which traffic itself passes: it finds the
// route, asks auth, and carries the request to a backend within the route's limits.
package proxy

import (
	"context"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/live"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/signin"
	"github.com/gateway/gateway/internal/urlpath"
)

// A Handler is the reverse proxy.
type Handler struct {
	Live     *live.State
	Decider  *auth.Decider
	SignIn   *signin.Flows
	Listener string // its name; empty for the main pair
	// RedirectTo, if set, is the HTTPS port that plain requests are sent on to.
	RedirectTo     string
	Scheme         string // that browsers see, where the connection does not tell
	TrustedProxies []netip.Prefix
	Log            *slog.Logger
	AccessLog      *slog.Logger // nil for none
	// Tunnels counts upgraded connections, of which http.Server loses track.
	Tunnels *sync.WaitGroup
}

// An exchange is one request on its way through the proxy.
type exchange struct {
	handler *Handler
	w       http.ResponseWriter
	wire    *http.Request
	start   time.Time

	peer     netip.Addr
	trusted  bool // the peer is a trusted proxy
	request  request.Request
	match    routes.Match
	decision auth.Decision
	target   live.Target

	status  int
	latency time.Duration // until the response headers
	written int64

	forwarding
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, wire *http.Request) {
	x := &exchange{handler: h, w: w, wire: wire, start: time.Now(), target: live.Target{Series: h.Live.Unrouted}}
	defer x.record()
	r, ctx := &x.request, wire.Context()

	err := x.describe()
	current := h.Live.Current()
	switch {
	case err != nil:
		pages.Write(x.own(), r, pages.Malformed(err))
		return
	case current == nil:
		pages.Write(x.own(), r, pages.Starting)
		return
	}

	reserved := h.SignIn.Reserved(r.Path)
	if !reserved {
		if x.match = current.Table.Match(h.Listener, r.Hostname, r.Path); x.match.Route != nil {
			x.target = current.Target(x.match.Route)
		}
	}
	switch {
	case h.RedirectTo != "" && r.Scheme == "http" && (reserved || x.needsHTTPS()):
		pages.Redirect(x.own(), http.StatusPermanentRedirect, urlpath.Origin("https", r.Hostname, h.RedirectTo)+r.Target, r.ID)
		return
	case reserved:
		h.SignIn.ServeReserved(x.own(), r, wire)
		return
	}
	switch x.decision = h.Decider.Decide(ctx, r, x.match, h.SignIn.Callers); {
	case x.decision.Verdict() == auth.Allow:
		x.forward()
	case h.SignIn.WantsPortal(r, &x.decision):
		h.SignIn.ServePortal(ctx, x.own(), r)
	default:
		h.SignIn.SignInOrRefuse(ctx, x.own(), r, &x.decision)
	}
}

// needsHTTPS is false for a public route that is to be served over HTTP, and on a
// host that is none of ours, for which there may be no certificate.
func (x *exchange) needsHTTPS() bool {
	if x.match.Route != nil {
		public := x.match.Public || x.match.Route.FaultIsPublic && !x.match.Ambiguous
		return !public || !x.match.Route.PlainHTTP
	}
	return x.handler.Decider.Hides(&x.request, x.match)
}

// describe works out who asks for what, believing only trusted proxies.
func (x *exchange) describe() error {
	h, wire, r := x.handler, x.wire, &x.request
	peer, _ := netip.ParseAddrPort(wire.RemoteAddr) // the zero value is trusted by nothing
	x.peer = peer.Addr().Unmap().WithZone("")
	x.trusted = request.InNetworks(h.TrustedProxies, x.peer)
	*r = request.Request{Method: wire.Method, Scheme: h.Scheme, Host: wire.Host, Target: request.TargetOf(wire), Header: wire.Header, Client: x.peer}
	if wire.TLS != nil {
		r.Scheme = "https"
	}
	if x.trusted {
		x.believeForwarded()
	}
	if r.ID == "" {
		r.ID = request.NewID()
	}
	return r.Parse()
}

func (x *exchange) believeForwarded() {
	r := &x.request
	if chain := r.Header["X-Forwarded-For"]; len(chain) > 0 {
		r.Client = request.ClientAddress(chain, x.handler.TrustedProxies)
	}
	if scheme, ok := request.ParseScheme(lastItem(r.Header["X-Forwarded-Proto"])); ok {
		r.Scheme = scheme
	}
	if host := lastItem(r.Header["X-Forwarded-Host"]); host != "" {
		r.Host = host
	}
	if id := r.Header.Get("X-Request-Id"); request.ValidID(id) {
		r.ID = id
	}
}

// lastItem returns what the nearest proxy added to a header.
func lastItem(values []string) string {
	if len(values) == 0 {
		return ""
	}
	last := values[len(values)-1]
	return strings.TrimSpace(last[strings.LastIndexByte(last, ',')+1:])
}

// own returns the writer for an answer that is the gateway's own.
func (x *exchange) own() http.ResponseWriter {
	pages.BoundBody(x.w, x.wire)
	return ownWriter{x.w, x}
}

type ownWriter struct {
	http.ResponseWriter
	x *exchange
}

// pageWait is how long a client may take to read one of our own answers.
const pageWait = time.Minute

func (w ownWriter) WriteHeader(status int) {
	_ = http.NewResponseController(w.x.w).SetWriteDeadline(deadlineIn(pageWait)) // fails only once the client is gone
	auth.AllowOrigin(w.Header(), &w.x.request, w.x.match.Route)
	w.x.writeHeader(status)
}

func (x *exchange) writeHeader(status int) {
	x.status, x.latency = status, time.Since(x.start)
	x.w.WriteHeader(status)
}

func (x *exchange) record() {
	x.target.Series.Observe(x.status, x.latency)
	if x.handler.AccessLog == nil {
		return
	}
	r, route := &x.request, ""
	if x.match.Route != nil {
		route = x.match.Route.ID()
	}
	// No query: apps pass tokens there.
	x.handler.AccessLog.LogAttrs(context.Background(), slog.LevelInfo, "request",
		slog.String("request_id", r.ID), slog.String("client", r.Client.String()), slog.String("user", x.decision.User()),
		slog.String("method", r.Method), slog.String("host", r.Hostname), slog.String("path", r.Path), slog.String("route", route),
		slog.Int("status", x.status), slog.Int64("bytes", x.written), slog.Float64("seconds", time.Since(x.start).Seconds()))
}
