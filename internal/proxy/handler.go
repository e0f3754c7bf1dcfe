// Package proxy carries traffic itself: it finds the
// route, asks auth, and carries the request to a backend within the route's limits.
package proxy

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net/http"
	"net/netip"
	"time"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/auth/guard"
	"github.com/gateway/gateway/internal/live"
	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/metrics/tracing"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/routes/expand"
	"github.com/gateway/gateway/internal/signin"
	"github.com/gateway/gateway/internal/wire/listen"
	"github.com/gateway/gateway/internal/wire/spool"
)

// A Handler is the reverse proxy.
type Handler struct {
	*live.Runner
	SignIn   *signin.Flows
	Listener string // its name; empty for the main pair
	// RedirectTo, if set, is the HTTPS port that plain requests are sent on to.
	RedirectTo     string
	Scheme         string // that browsers see, where the connection does not tell
	TrustedProxies []netip.Prefix
	HSTS           []string // the value of Strict-Transport-Security; nil for none
	Shedding       *Shedding
	Spool          *spool.Spool
	AccessLog      *slog.Logger    // nil for none
	Tracer         *tracing.Tracer // nil while traces are off
}

// An exchange is one request on its way through the proxy.
type exchange struct {
	handler *Handler
	in      listen.Incoming
	client  listen.Downstream
	start   time.Time

	request  request.Request
	selected routes.Selection
	decision auth.Decision
	series   *metrics.Route
	out      live.Outgoing

	status  int
	latency time.Duration // until the response headers
	written int64

	forwarding
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, wire *http.Request) {
	x := spareExchanges.Get().(*exchange)
	x.handler, x.in, x.start, x.series = h, listen.NewIncoming(w, wire), time.Now(), h.Unrouted
	x.client = x.in.Downstream()
	defer x.finishOrTunnel()

	r := &x.request
	err := r.Read(wire, h.Listener, x.assumedScheme(), h.TrustedProxies)
	if h.Tracer != nil {
		x.out.Trace = h.Tracer.Begin(r.Header, r.TrustedPeer)
	}
	if err != nil {
		h.SignIn.Brand.Write(x.own(), r, pages.Malformed(err))
		return
	}
	switch current := h.Current(); {
	case current == nil:
		h.SignIn.Brand.Write(x.own(), r, pages.Starting)
	case wire.TLS != nil &&
		current.Table.Misdirected(h.Listener, urlpath.LowerASCII(wire.TLS.ServerName), r.Hostname):
		h.SignIn.Brand.Write(x.own(), r, pages.Misdirected)
	case !h.IsReserved(r.Path):
		x.route(current)
	case x.secureURL() != "":
		x.redirect(x.secureURL())
	default:
		w := x.own() // first, as it replaces the request's body
		h.SignIn.ServeReserved(w, r, x.out.Trace.Request(wire))
	}
}

// route serves a request for any path but the gateway's own.
func (x *exchange) route(current *live.Snapshot) {
	h, r, ctx := x.handler, &x.request, x.out.Trace.Context(x.client.Context())
	var plan *live.Plan
	x.selected = current.Table.Match(r)
	if x.selected.Route != nil {
		plan = current.Plan(x.selected.Route)
		x.series = plan.Series
	}
	secure := x.secureURL()
	if secure != "" && (!x.selected.SkipsSignIn() || !plan.AnswersFirst()) {
		x.redirect(secure)
		return
	}
	x.decision = h.Decider.Decide(ctx, x.attempt(), x.selected)
	if x.decision.IsOfMember() {
		x.in.Account.Trust()
	}
	switch {
	case h.SignIn.WantsMetadata(r, &x.selected, &x.decision):
		// No route has a part in the answer, or its origins would show there.
		x.selected, x.decision, x.series = routes.Selection{}, auth.Decision{}, h.Unrouted
		h.SignIn.ServeMetadata(x.own(), r)
	case x.decision.MeetsRoute():
		h.Begin(&x.out, plan, r, &x.selected, &x.decision)
		x.out.SecureURL, x.out.Length, x.out.Lines = secure, x.in.Request.ContentLength, x.client.Lines()
		x.serve(ctx)
	case h.SignIn.WantsPortal(r, &x.decision):
		h.SignIn.ServePortal(ctx, x.own(), r)
	default:
		h.SignIn.SignInOrRefuse(ctx, x.own(), r, &x.decision)
	}
}

// serve takes a request through its route's plan.
func (x *exchange) serve(ctx context.Context) {
	r, reply := &x.request, x.out.Run(ctx)
	if x.decision.Refusal != nil {
		x.handler.SignIn.LogRefusal(r, &x.decision)
	} else if reply != nil && reply.Refuses() {
		x.handler.SignIn.LogRefusalAs(r, &x.decision, signin.ByRoute, reply.Summary())
	}
	switch {
	case reply != nil:
		x.reply(x.own(), reply)
	case x.selected.Route.Policy.IsTunnel:
		x.serveTunnel()
	case x.out.IsBarePrefix() && r.Header["Upgrade"] == nil:
		x.redirect(r.Path + "/" + r.Query) // relative links in the app's first page work only below the slash
	default:
		x.out.Mirror(ctx)
		x.forward()
	}
}

func (x *exchange) attempt() auth.Attempt {
	return auth.Attempt{Request: &x.request, Who: x.handler.SignIn.Callers, Proxy: x}
}

// TLS implements guard.Proxy.
func (x *exchange) TLS() *tls.ConnectionState { return x.in.Request.TLS }

// Ask implements guard.Proxy.
func (x *exchange) Ask(ctx context.Context, to *guard.AuthServer, values *expand.Values) (*guard.ServerAnswer, error) {
	return x.out.Ask(ctx, to, values)
}

// httpPort is the one on which a balancer ends no TLS.
const httpPort = 80

// assumedScheme is the scheme that the browser sees, unless the connection or a header tells.
func (x *exchange) assumedScheme() string {
	if x.in.BalancerPort == httpPort {
		return "http"
	}
	return x.handler.Scheme
}

// secureURL returns where a request over plain HTTP is to be sent on to, or "".
func (x *exchange) secureURL() string {
	h, r := x.handler, &x.request
	if h.RedirectTo == "" || r.Scheme != "http" || !h.IsReserved(r.Path) && !x.needsHTTPS() {
		return ""
	}
	secure := urlpath.Origin("https", r.Hostname, h.RedirectTo) + r.Target
	if x.selected.SkipsSignIn() && x.selected.Route.Action.Parts().Response.CutSlash {
		return urlpath.CutSlash(secure)
	}
	return secure
}

// needsHTTPS is false for a public route that is to be served over HTTP, and on a
// host that is none of ours, for which there may be no certificate.
func (x *exchange) needsHTTPS() bool {
	if x.selected.Route != nil {
		public := x.selected.SkipsSignIn() || x.selected.Route.IsOpenlyBroken() && !x.selected.Ambiguous
		return !public || !x.selected.Route.Action.PlainHTTP
	}
	return x.handler.Decider.Hides(&x.request, x.selected)
}
