// Package auth decides who may reach a route, and what the app is told of them. Nothing else says yes: the
// proxy, forward-auth, TCP, subrequests, open streams, the portal and explain all ask its one Decider.
package auth

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/gateway/gateway/internal/auth/guard"
	"github.com/gateway/gateway/internal/cache"
	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/provider"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/session/seal"
)

// Config configures a Decider.
type Config struct {
	Members routes.Allow // which machines, and who of the default provider, may come in at all
	// Providers says the same of each further provider. It may be nil.
	Providers *provider.Directory
	// Standing and Touch, if set, are those of a session.Store.
	Standing func(*session.Session) error
	Touch    func(*session.Session)
	// Home is the host on which, and one label below which, sign-in comes before
	// any 404. It is empty if no one can sign in.
	Home string
	// CrossSiteCookies says that cookies are SameSite=None, so each route's origins must do that work.
	CrossSiteCookies bool

	// URL is the issuer of assertions, and an audience that a machine's token may have.
	URL       string
	Audiences []string // of JWTs, where a route does not say
	Keys      *seal.Keys
	Tokens    TokenStore // nil if no app may have the provider's tokens
	// JWTs, if set, finds the tokens to keep from apps, and Table the routes that serve their issuers.
	JWTs  *provider.Bearers
	Table func() *routes.Table

	Log     *slog.Logger
	Metrics *metrics.Metrics
}

// A Decider judges requests.
type Decider struct {
	Config
	decisions                             [reasonCount]metrics.Counter
	assertions                            *cache.Cache[assertionKey, assertion]
	checkers                              *guard.Checkers
	groupsTrimmed, proofMissing, setApart rate.Sometimes
}

// New returns a Decider.
func New(config Config) *Decider {
	a := &Decider{Config: config, assertions: newAssertionCache(), checkers: guard.NewCheckers()}
	a.groupsTrimmed.Interval = time.Minute
	a.proofMissing.Interval = time.Minute
	a.setApart.Interval = time.Minute
	for reason := range reasonCount {
		a.decisions[reason] = config.Metrics.AuthOutcome(reason.String())
	}
	return a
}

// An Attempt is a request, with what the asker can find out about it.
type Attempt struct {
	Request *request.Request
	Who     Identifier
	// Proxy is nil unless the gateway carries the request itself. Guards that need it then stay pending.
	Proxy guard.Proxy
	// IsCheck says that another proxy asks, and would carry the request.
	IsCheck bool
	// Began, if set, is when a request that will end by itself arrived. Its sign-in need only have been recent then.
	Began time.Time
}

// Decide judges a request, given the route that the table selected for it. It calls
// no backend. Its verdict is Pending, and never Allow, while a guard has yet to be completed.
func (a *Decider) Decide(ctx context.Context, at Attempt, m routes.Selection) Decision {
	d := a.Suppose(ctx, at, m)
	d.renewalFirst()
	if d.Reason == Admitted && len(d.Route.Policy.Headers) > 0 {
		if i := slices.IndexFunc(m.Stacked, func(s routes.Selection) bool { return s.Route == d.Route }); i >= 0 {
			m = m.Stacked[i]
		}
		a.addProofs(ctx, at.Request, m, &d)
	}
	d.excuseLeaving(ctx)
	a.NoteActivity(at.Request, &d)
	if d.Verdict() != Pending {
		a.decisions[d.Reason].Inc()
	}
	return d
}

// Suppose is Decide with nothing counted, and no proof for the app.
func (a *Decider) Suppose(ctx context.Context, at Attempt, m routes.Selection) Decision {
	t := trial{Decider: a, Attempt: at, route: m.Route}
	d := t.signIn(ctx, &m)
	for i := 0; i < len(m.Stacked) && d.Verdict() == Allow; i++ {
		other := &m.Stacked[i]
		isFloor := other.Route.Policy.IsFloor
		if isFloor && (other.Public || d.Reason == Public && t.isProvidersRoute()) {
			continue
		}
		next := t.signIn(ctx, other)
		if isFloor {
			next.Route, next.Floor = m.Route, other.Route
		}
		// The app is told of the caller by the first policy that has asked who that is.
		if next.Verdict() != Allow || d.Session == nil && next.Session != nil {
			d = next
		}
	}
	if d.Verdict() == Allow {
		d.OwnsAuthorization = a.ownsAuthorization(ctx, at.Request, &d)
		a.judgeGuards(at, &m, &d)
		t.conclude(&d)
	}
	return d
}

// DecideMember judges a request for one of our own pages, by the global rules alone.
func (a *Decider) DecideMember(ctx context.Context, r *request.Request, who Identifier) Decision {
	t := trial{Decider: a, Attempt: Attempt{Request: r, Who: who}}
	caller := t.identify(ctx, nil)
	d := caller.decision(caller.Unknown, nil)
	if caller.Session != nil {
		d.Reason = t.judgeMember()
	}
	d.renewalFirst()
	d.excuseLeaving(ctx)
	a.NoteActivity(r, &d)
	return d
}

// NoteActivity counts each use of a terminal's or an agent's token, since nothing shows whether a person is behind it.
func (a *Decider) NoteActivity(r *request.Request, d *Decision) {
	if a.Touch != nil && d.Session != nil && d.Reason != CrossOrigin &&
		(d.Credential == CommandLineToken || d.Credential == AgentToken || d.Credential == Cookie && r.ShowsActivity()) {
		a.Touch(d.Session)
	}
}

// MembersFor returns the global rules that hold for someone.
func (a *Decider) MembersFor(id *session.Identity) *routes.Allow {
	if id.Provider == "" {
		return &a.Members
	}
	if p := a.Providers.Named(id.Provider); p != nil {
		return &p.Members
	}
	return &routes.Allow{}
}

// IsMember reports whether the global rules admit someone.
func (a *Decider) IsMember(id *session.Identity) bool { return admits(a.MembersFor(id), id) }

// Hides reports whether sign-in comes before a 404 on the request's host.
func (a *Decider) Hides(r *request.Request, m routes.Selection) bool {
	return m.Guarded || a.Home != "" && urlpath.IsAtOrJustBelow(r.Hostname, a.Home)
}
