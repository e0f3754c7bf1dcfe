// Package signin serves the gateway's own endpoints: it signs people in and out,
// keeps their cookies, explains refusals and shows the portal.
package signin

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/cache"
	"github.com/gateway/gateway/internal/live"
	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/provider"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/session/audit"
	"github.com/gateway/gateway/internal/session/seal"
	"github.com/gateway/gateway/internal/signin/refused"
)

// Config configures Flows.
type Config struct {
	Conventions   Conventions
	AllowedHosts  []HostPattern // hosts to sign in on, beside those of the table
	CookieDomains []string      // hosts under one of these share a cookie
	Lifetime      time.Duration
	Idle          time.Duration // the Store's idle timeout, or zero
	KeepFragments bool
	Brand         *pages.Brand
	Renewal       Renewal

	Decider *auth.Decider
	// Providers are keyed by Policy.Provider. With none, no one can sign in.
	Providers map[string]provider.Provider
	// Title is that of the default provider, for when the Decider's directory has further ones to choose from.
	Title   string
	JWTs    *provider.Bearers // nil refuses tokens of every kind
	Logouts LogoutVerifier    // nil refuses back-channel logout
	// Resource is what agents are told of where to get a token.
	Resource    ResourceMetadata
	OAuthServer *OAuthServer // nil if it is off
	Keys        *seal.Keys
	Store       session.Store
	Table       func() *routes.Table

	// For the portal: each named HTTP listener's scheme and port, and the backends, unless no traffic is carried.
	Listeners map[string]*url.URL
	Backends  *live.State

	Log     *slog.Logger
	Metrics *metrics.Metrics
}

// A LogoutVerifier says which sessions a logout token ends.
type LogoutVerifier interface {
	VerifyLogout(ctx context.Context, token string) (session.Selector, error)
}

// Flows answers the reserved paths, and the requests that were not allowed.
type Flows struct {
	*loginFlow
	portalPage

	signOut  logoutFlow
	terminal terminalFlow
	agents   *agentFlow // nil with no OAuthServer
}

// Each flow embeds the one that it builds on, and can call no other.
type (
	// refusals says why a request was not allowed.
	refusals struct{ *common }
	// loginFlow takes a browser to the provider and back, and on to other hosts.
	loginFlow struct{ refusals }
	// logoutFlow ends sessions, on the word of the browser or of the provider.
	logoutFlow struct{ *loginFlow }
	// terminalFlow issues, opens and ends command-line tokens.
	terminalFlow struct {
		*loginFlow
		longCodes *cache.Cache[string, string]
	}
	// portalPage lists the apps that someone may open.
	portalPage struct {
		*loginFlow
		catalog catalog
	}
)

// common is what all flows share.
type common struct {
	Config
	// Callers identifies a request by its cookie or its token.
	Callers auth.Identifier
	// Console and Refused are nil unless there is a console. They are set before the first request.
	Console *Console
	Refused *refused.Memory

	quotas logQuotas

	hosts   *signInHosts
	cookies *cookieJar
}

// New returns Flows.
func New(config Config) *Flows {
	base := &loginFlow{refusals{&common{Config: config, hosts: newSignInHosts(&config), quotas: newLogQuotas()}}}
	f := &Flows{base, portalPage{loginFlow: base}, logoutFlow{base}, terminalFlow{base, newLongCodes()}, nil}
	f.agents = newAgentFlow(&f.terminal)
	f.cookies = &cookieJar{
		hosts:     f.hosts,
		names:     config.Conventions.Cookies,
		crossSite: config.Decider.CrossSiteCookies,
		lifetime:  config.Lifetime,
		renewal:   config.Renewal,
		keys:      config.Keys,
		store:     config.Store,
		providers: config.Decider.Providers,
		opened:    newTicketCache(),
	}
	switch {
	case len(config.Providers) == 0:
		f.Callers = auth.Caller{Unknown: auth.NoProvider}
	case config.JWTs == nil:
		f.Callers = f.cookies
	case f.agents != nil:
		f.Callers = &auth.CookieOrToken{Cookies: f.cookies, CommandLine: f.agents.identifyToken, JWTs: config.JWTs}
	default:
		f.Callers = &auth.CookieOrToken{Cookies: f.cookies, CommandLine: f.terminal.identifyToken, JWTs: config.JWTs}
	}
	return f
}

// audit writes a line of the audit trail about a session or a token.
func (f *common) audit(r *request.Request, event audit.Event, message, user, id string, more ...slog.Attr) {
	sessionID, isToken := session.SplitID(id)
	attrs := []slog.Attr{
		event.Attr(),
		slog.String("user", user),
		slog.String("provider", cmp.Or(f.Decider.Providers.OfName(user), routes.DefaultProvider)),
		slog.String("session", sessionID),
		slog.String("client", r.Client.String()),
	}
	if isToken {
		attrs = append(attrs, slog.String("token_id", id))
	}
	r.Log(f.Log, slog.LevelInfo, message, append(attrs, more...)...)
}

func (f *common) redirect(w http.ResponseWriter, r *request.Request, location string) {
	status := f.Conventions.Statuses.Redirect
	if !r.IsRead() {
		status = http.StatusSeeOther // a 307 would send the form's content along
	}
	pages.Redirect(w, status, location, r.ID)
}

// fail counts, logs and shows a sign-in that went wrong.
func (f *common) fail(w http.ResponseWriter, r *request.Request, result string, err error, page pages.Page) {
	f.failFor("", w, r, result, err, page)
}

// failFor is fail for when the provider has said who it is.
func (f *common) failFor(
	user string, w http.ResponseWriter, r *request.Request, result string, err error, page pages.Page,
) {
	if !errors.Is(err, context.Canceled) { // or the browser has left
		f.Metrics.SignIn(result)
		r.Log(f.Log, slog.LevelWarn, "sign-in failed", slog.String("result", result), slog.String("error", err.Error()))
		f.remember(r, refused.Refusal{Reason: result, Caller: user, Detail: err.Error()}, false)
	}
	f.Brand.Write(w, r, page)
}
