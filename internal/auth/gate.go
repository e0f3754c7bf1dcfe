// Package auth decides who may reach a route, and signs people in and out.
// The proxy and the forward-auth server both stand on its one Decide.
package auth

import (
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/time/rate"

	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/provider"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/seal"
	"github.com/gateway/gateway/internal/session"
)

// Config configures a Gate.
type Config struct {
	// URL is the home host, where the provider calls back. It is nil for a DropIn.
	URL           *url.URL
	AllowedHosts  []HostPattern // hosts to sign in on, beside those of the table
	CookieDomains []string      // hosts under one of these share a cookie
	Allow         routes.Allow  // who may sign in at all
	Lifetime      time.Duration
	KeepFragments bool
	// CrossSiteCookies sets SameSite=None, and has each route's origins take its place.
	CrossSiteCookies bool

	// Providers are keyed by Policy.Provider. With none, no one can sign in.
	Providers map[string]provider.Provider
	Bearers   BearerVerifier // nil refuses bearer tokens
	Logouts   LogoutVerifier // nil refuses back-channel logout
	Keys      *seal.Keys
	Store     session.Store
	Table     func() *routes.Table
	DropIn    *DropIn

	// For the portal: each named HTTP listener's scheme and port, and how many
	// endpoints a route has, or -1 if that is not known.
	Listeners map[string]*url.URL
	Endpoints func(*routes.Route) int

	Log     *slog.Logger
	Metrics *metrics.Metrics
}

// A BearerVerifier says whom a bearer token stands for.
type BearerVerifier interface {
	VerifyBearer(ctx context.Context, token string) (*session.Session, error)
}

// A LogoutVerifier says which sessions a logout token ends.
type LogoutVerifier interface {
	VerifyLogout(ctx context.Context, token string) (session.Selector, error)
}

// DropIn makes a Gate keep the conventions of traefik-forward-auth: any host
// that the front proxy sends is served, and each is its own home.
type DropIn struct {
	BasePath       string
	AuthHost       string // the home of all hosts that share its cookie domain
	SessionCookie  string
	LoginCookie    string
	SecureCookies  bool
	LogoutRedirect string
	// OldCookie is the other program's cookie, and OpenOld reads one that was
	// made for the domain. It returns nil for one that is not valid.
	OldCookie string
	OpenOld   func(value, domain string) *session.Ticket
}

// A Gate makes decisions and runs the sign-in flows.
type Gate struct {
	Config
	home     origin // zero for a DropIn
	basePath string
	statuses statuses

	tickets       *otter.Cache[cookieKey, openedTicket]
	outcomes      [reasonCount]metrics.Counter
	groupsTrimmed rate.Sometimes
}

// statuses are the status codes in which a DropIn differs.
type statuses struct{ redirect, forbidden, badCallback int }

// New returns a Gate.
func New(config Config) *Gate {
	g := &Gate{
		Config:        config,
		basePath:      "/_oauth",
		statuses:      statuses{http.StatusSeeOther, http.StatusForbidden, http.StatusBadRequest},
		tickets:       newTicketCache(),
		groupsTrimmed: rate.Sometimes{Interval: time.Minute},
	}
	if config.DropIn != nil {
		g.basePath = config.DropIn.BasePath
		g.statuses = statuses{http.StatusTemporaryRedirect, http.StatusUnauthorized, http.StatusUnauthorized}
	} else {
		g.home, _ = originOf(config.URL)
	}
	for reason := range reasonCount {
		g.outcomes[reason] = config.Metrics.AuthOutcome(reason.String())
	}
	return g
}
