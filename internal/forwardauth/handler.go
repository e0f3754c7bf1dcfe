// Package forwardauth answers other proxies: they describe a request,
// and it tells them whether to let it through and in whose name.
package forwardauth

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/metrics/tracing"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/signin"
	"github.com/gateway/gateway/internal/wire/http1"
	"github.com/gateway/gateway/internal/wire/listen"
)

// explainHeader marks a check whose answer goes to the client in place of a
// refusal's. A 200 there would pass for the app's.
const explainHeader = "X-Gateway-Explain"

// A Handler answers checks.
type Handler struct {
	Decider        *auth.Decider
	SignIn         *signin.Flows
	Scheme         string // that browsers see, where a check does not tell
	TrustedProxies []netip.Prefix
	TrustedHeaders []string // in which those proxies may name a user
	// AllowUnrouted admits those who are signed in where no route matches.
	AllowUnrouted bool
	// Rules, if set, take the place of the table, and every path is a check in
	// Traefik's dialect. This is how traefik-forward-auth behaves.
	Rules func(*request.Request) routes.Selection
	Log   *slog.Logger

	Tracer *tracing.Tracer // nil while traces are off
	// Forwarders are the peers whose trace the Tracer may continue.
	Forwarders []netip.Prefix
}

var (
	ordinary = &dialect{read: readOrdinary}
	dropIn   = &dialect{read: readDropIn}
)

// Unrouted holds, with AllowUnrouted, for a URL that has no route.
var Unrouted = routes.Standalone(routes.Object{Namespace: "-", Name: "unrouted"},
	&routes.Policy{Auth: routes.AuthRequired, Allow: routes.Allow{Anyone: true}})

func (h *Handler) ServeHTTP(w http.ResponseWriter, wire *http.Request) {
	pages.BoundBody(w, wire)
	r := &request.Request{ID: request.NewID(), Scheme: h.Scheme, Header: wire.Header,
		Client: request.ClientAddress(wire.Header["X-Forwarded-For"], h.TrustedProxies)}
	if h.Tracer != nil {
		h.serveInTrace(w, wire, r)
	} else {
		h.serve(w, wire, r, tracing.Trace{})
	}
}

func (h *Handler) serve(w http.ResponseWriter, wire *http.Request, r *request.Request, trace tracing.Trace) {
	c, ok := h.classify(wire)
	if !ok {
		h.SignIn.Brand.Write(w, r, pages.Page{Status: http.StatusNotFound, Title: "This is not the address of a check",
			Advice: "Use /, /nginx or /envoy/, alone or after /service/<namespace>/<name>."})
		return
	}
	// Only an allowed check may answer 2xx: any such status lets the request through.
	refusal := w
	if c.dialect != ordinary {
		refusal = &refusalWriter{w, c.dialect.statusOnly}
	}
	if err := c.dialect.read(wire, c.rest, r); err != nil {
		h.Log.Warn("check refused", "error", err, "peer", wire.RemoteAddr, "request_id", r.ID)
		h.SignIn.Brand.Write(refusal, r,
			pages.Page{Status: http.StatusBadRequest, Title: "The proxy in front is not set up correctly",
				Detail: err.Error(), Advice: "Send this page to whoever runs this site."})
		return
	}
	if h.Scheme == "https" && h.Rules == nil {
		r.Scheme = h.Scheme // the front proxy may itself be behind whatever ends TLS
	}
	if err := r.Parse(); err != nil {
		h.SignIn.Brand.Write(refusal, r, pages.Malformed(err))
		return
	}
	table := h.SignIn.Table()
	switch {
	case c.dialect == ordinary && h.SignIn.IsWellKnown(r.Path):
		h.SignIn.ServeMetadata(w, r)
	case table == nil:
		h.SignIn.Brand.Write(refusal, r, pages.Starting)
	case h.SignIn.Reserved(r.Path) && c.dialect.statusOnly:
		h.Log.Warn("check refused",
			"error", "auth_request cannot relay a redirect; send /_oauth straight to the gateway", "request_id", r.ID)
		refusal.WriteHeader(http.StatusForbidden)
	case h.SignIn.Reserved(r.Path):
		h.SignIn.ServeReserved(refusal, r, trace.Request(wire))
	default:
		h.answer(w, refusal, wire, r, c.dialect, h.match(r, c, table), trace)
	}
}

func (h *Handler) classify(wire *http.Request) (check, bool) {
	target := request.TargetOf(wire)
	path, _, _ := strings.Cut(target, "?")
	reserved := h.SignIn.Reserved(path)
	switch {
	case h.Rules != nil && (!reserved || wire.Header["X-Forwarded-Uri"] != nil):
		return check{dialect: dropIn, rest: target}, true
	case reserved, h.SignIn.IsWellKnown(path):
		return check{dialect: ordinary, rest: target}, true
	case !urlpath.Agree(path, isRoutedHere):
		// A front proxy takes /envoy/..%2F_oauth for one of our own paths, and would
		// give the answer, with its cookies and tokens, to a script in the browser.
		return check{}, false
	}
	return parseCheck(target)
}

// isRoutedHere reports whether some recipe sends a path straight to this
// listener. nginx and Traefik ignore where a segment ends, and Caddy ignores case.
func isRoutedHere(path string) bool {
	path = strings.ToLower(path)
	return strings.HasPrefix(path, urlpath.Reserved) || strings.HasPrefix(path, signin.WellKnownResource) ||
		strings.HasPrefix(path, signin.WellKnownServer)
}

func (h *Handler) match(r *request.Request, c check, table *routes.Table) routes.Selection {
	switch {
	case h.Rules != nil:
		return h.Rules(r)
	case c.pinned != routes.Object{}:
		return table.MatchService(c.pinned, r)
	}
	m := table.Match(r)
	if m.Route == nil && h.AllowUnrouted && !m.Partial {
		m.Route = Unrouted
		m.Guarded = true
	}
	return m
}

func (h *Handler) answer(
	w, refusal http.ResponseWriter, wire *http.Request, r *request.Request, dialect *dialect, selected routes.Selection,
	trace tracing.Trace,
) {
	if name := unreplacedIdentity(r); name != "" {
		h.refuseHeader(refusal, r, &auth.Decision{Route: selected.Route}, name)
		return
	}
	ctx := trace.Context(wire.Context())
	d := h.Decider.Decide(ctx, auth.Attempt{Request: r, Who: h.SignIn.Callers, IsCheck: true}, selected)
	h.Decider.Complete(ctx, &d) // with no proxy, a pending guard refuses
	auth.TraceDecision(trace, &selected, &d)
	if d.Verdict() != auth.Allow {
		auth.AllowOrigin(w.Header(), r, d.Route)
	} else if name := cmp.Or(h.foreignIdentity(r, d.Route), h.routesIdentity(r, &d)); name != "" {
		h.refuseHeader(refusal, r, &d, name)
		return
	}
	if d.Verdict() == auth.Allow && selected.Maintenance() != nil {
		h.SignIn.Show(refusal, r, &d, pages.Maintenance(selected.Maintenance().Notice))
		return
	}
	switch {
	case d.Verdict() == auth.Allow && wire.Header[explainHeader] != nil:
		h.SignIn.Brand.Write(refusal, r,
			pages.Page{Status: http.StatusServiceUnavailable, Title: "This request did not reach the app",
				Text: "The proxy in front refused it, though the gateway would now admit it.", Advice: "Send it again."})
	case d.Verdict() == auth.Allow:
		listen.ClientOf(wire.Context()).Account.Trust()
		// Each identity header is sent, even if empty, so that the front proxy replaces the client's.
		values := make([]string, 0, 8) // one allocation for all
		h.Decider.TellApp(r, &d, func(name, value string) {
			values = append(values, value)
			w.Header()[name] = slices.Clip(values[len(values)-1:])
		})
		if h.Rules == nil {
			returnClientHeaders(w.Header(), r, &d, dialect)
		}
		if trace.IsOn() {
			w.Header().Set(tracing.Header, trace.Traceparent())
		}
		w.WriteHeader(http.StatusOK)
		http1.Reuse(w) // a check starts no goroutine that has the request
	case r.IsRead() && h.SignIn.WantsMetadata(r, &selected, &d):
		redirectToMetadata(refusal, r, h.SignIn.MetadataURL(r), dialect)
	case dialect.statusOnly:
		if signin.WantsSignIn(r, &d) {
			w.Header().Set("Location", h.SignIn.StartURL(r, &d))
		}
		h.SignIn.Refuse(refusal, r, &d)
	default:
		h.SignIn.SignInOrRefuse(ctx, refusal, r, &d)
	}
}

func (h *Handler) refuseHeader(w http.ResponseWriter, r *request.Request, d *auth.Decision, name string) {
	h.SignIn.LogRefusalAs(r, d, signin.ForgedHeader, fmt.Sprintf("the header %.64s", name))
	h.SignIn.Brand.Write(w, r, headerRefusal(name))
}

// redirectToMetadata serves a front proxy that checks the well-known path, where a 200 would let the request through.
func redirectToMetadata(w http.ResponseWriter, r *request.Request, location string, dialect *dialect) {
	status := http.StatusSeeOther
	if dialect.statusOnly {
		status = http.StatusUnauthorized // which the recipe turns into a redirect
	}
	w.Header().Set("Access-Control-Allow-Origin", "*")
	pages.Redirect(w, status, location, r.ID)
}

// A refusalWriter keeps an answer to a check within what the front proxy takes
// for a refusal.
type refusalWriter struct {
	http.ResponseWriter
	statusOnly bool
}

func (w *refusalWriter) WriteHeader(status int) {
	switch {
	case w.statusOnly && status != http.StatusUnauthorized:
		// nginx would turn it into 500.
		w.Header().Set("X-Gateway-Status", strconv.Itoa(status))
		status = http.StatusForbidden
	case status < http.StatusMultipleChoices:
		// A page of our own. With no Location, browsers show it as they would a 200.
		status = http.StatusMultipleChoices
	}
	w.ResponseWriter.WriteHeader(status)
}
