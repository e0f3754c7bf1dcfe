package session

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gateway/gateway/internal/cache"
	"github.com/gateway/gateway/internal/wake/recheck"
)

const (
	maxSignOuts     = 100_000
	maxIDTokenBytes = 8 << 20
	maxBrowsers     = 100_000
	maxRenewalBytes = 8 << 20
)

// A CookieStore keeps the whole session in the cookie. It remembers sign-outs,
// but only in this process.
type CookieStore struct {
	Rechecks *recheck.Set // is told of sign-outs; may be nil

	lifetime time.Duration
	schedule schedule
	activity *activity
	// renewals are the latest renewed sessions that this process has seen, by ID. Open streams,
	// tokens and the cookies of other hosts hold earlier ones.
	renewals *cache.Cache[string, *Session]
	// idTokens are kept here by session ID. They would double the cookie's size, and sign-out can do without one.
	idTokens *cache.Cache[string, string]
	// latest is the last sign-in that this process saw in each browser.
	latest *cache.Cache[string, signOut]

	tokens *tokenBooks

	signOuts  sync.Map     // signOut to the time.Time at which it happened
	notBefore atomic.Int64 // Unix milliseconds; older sessions have ended

	mu       sync.Mutex
	count    int
	capacity int
}

// A signOut ends the sessions that match its fields and were made before it.
type signOut struct {
	id string // of a token or a session, or of the session's browser if it has one
	// With a browser's id, user and subject are set. With no id, either subject or providerSession is.
	user, subject, providerSession string
	// jwtsOf, alone, is a subject whose JWTs have ended.
	jwtsOf string
}

// signOutOf returns what ends a session, and the others of that person in its browser.
func signOutOf(s *Session) signOut {
	if browser := BrowserOf(s.ID); browser != "" {
		return signOut{id: browser, user: s.User, subject: s.Subject}
	}
	id, _ := SplitID(s.ID)
	return signOut{id: id}
}

// NewCookieStore returns a store for sessions that last at most lifetime, and are never due.
func NewCookieStore(lifetime time.Duration) *CookieStore {
	return &CookieStore{
		lifetime: lifetime,
		capacity: maxSignOuts,
		tokens:   newTokenBooks(),
		idTokens: cache.NewSized(maxIDTokenBytes, func(id, token string) int { return len(id) + len(token) }),
		latest:   cache.New[string, signOut](maxBrowsers),
		renewals: cache.NewSized(maxRenewalBytes, func(_ string, s *Session) int { return s.size() }),
	}
}

// RenewEvery makes sessions due after the interval, and overdue a grace later. Call it before any other method.
func (c *CookieStore) RenewEvery(interval, grace time.Duration) {
	c.schedule = newSchedule(interval, grace)
}

// EndIdleAfter ends a session in which this process sees no activity for so long. Call it before any other method.
func (c *CookieStore) EndIdleAfter(limit time.Duration) { c.activity = newActivity(limit, maxSessions) }

// Touch implements Store. Other processes learn of it only by a renewal.
func (c *CookieStore) Touch(s *Session) { c.activity.touch(s) }

// Reload implements Store. A cookie is as new as can be.
func (*CookieStore) Reload(context.Context, *Ticket) {}

// Enroll implements Store. It keeps no record of people.
func (*CookieStore) Enroll(context.Context, *Identity) error { return nil }

// Standing implements Store, by the provider's logouts that this process has seen.
func (c *CookieStore) Standing(s *Session) error {
	if s.ID == "" && s.Machine == "" &&
		c.hasEnded(s, signOut{jwtsOf: s.Subject}, signOut{providerSession: s.ProviderSession}) {
		return ErrRevoked
	}
	return nil
}

// Create implements Store.
func (c *CookieStore) Create(_ context.Context, s *Session, tokens Tokens) (*Ticket, error) {
	s.Active = c.activity.last(s, time.Time{})
	if tokens.ID != "" {
		c.idTokens.Set(s.ID, tokens.ID)
	}
	if browser := BrowserOf(s.ID); browser != "" {
		former, replaced := c.latest.Set(browser, signOutOf(s))
		if replaced && former != signOutOf(s) {
			c.remember(former, time.Now())
		}
	}
	return (*Ticket)(s), nil
}

// Renew implements Store.
func (c *CookieStore) Renew(ctx context.Context, s *Session, grant *Grant) (*Ticket, error) {
	renewed := s.renewed(grant)
	renewed.Active = c.activity.last(s, time.Time{})
	defer c.noteRenewal(renewed)
	return c.Create(ctx, renewed, grant.Tokens)
}

func (c *CookieStore) noteRenewal(s *Session) {
	c.renewals.Set(s.ID, s)
	c.Rechecks.Session(s.ID)
}

// newest returns the latest known version of a ticket's session.
func (c *CookieStore) newest(s *Session) *Session {
	isRenewed := s.Checked.After(s.Created)
	if c.schedule.interval == 0 || !isRenewed && !c.schedule.isDue(s) {
		return s
	}
	id, isToken := SplitID(s.ID)
	known, found := c.renewals.Get(id)
	switch {
	case isRenewed && !isToken && (!found || s.Checked.After(known.Checked)):
		c.noteRenewal(s) // it was renewed on another replica
	// A ticket from before this process began may have been ended since, so no renewal extends it.
	case found && known.Checked.After(s.Checked) && s.Checked.After(c.schedule.started):
		return known
	}
	return s
}

// IsDue implements Store. It goes by the ticket alone, so that replicas agree and each host gets a new cookie.
func (c *CookieStore) IsDue(ticket *Ticket) bool { return c.schedule.isDue((*Session)(ticket)) }

// Lookup implements Store.
func (c *CookieStore) Lookup(_ context.Context, ticket *Ticket) (*Session, error) {
	s := (*Session)(ticket)
	now := time.Now()
	// Sign-outs are remembered for one lifetime, so a cookie made under a longer one may not outlast that.
	expired := !now.Before(s.Expires) || now.Sub(s.Created) >= c.lifetime
	if !ticket.isWhole() || expired || s.Created.UnixMilli() < c.notBefore.Load() {
		return nil, ErrEnded
	}
	newest := c.newest(s)
	keys := []signOut{signOutOf(s), {subject: s.Subject}, {providerSession: newest.ProviderSession}, {id: s.ID}}
	if _, isToken := SplitID(s.ID); !isToken {
		keys = keys[:len(keys)-1]
	}
	switch {
	case c.hasEnded(s, keys...):
		return nil, ErrEnded
	case c.activity.isIdle(newest, time.Time{}):
		return nil, ErrIdle
	}
	return c.schedule.unlessOverdue(newest)
}

func (c *CookieStore) hasEnded(s *Session, keys ...signOut) bool {
	for _, key := range keys {
		if at, found := c.signOuts.Load(key); found && !s.Created.After(at.(time.Time)) {
			return true
		}
	}
	return false
}

// StandsFor implements Store.
func (c *CookieStore) StandsFor(s *Session) time.Duration {
	return c.activity.bound(min(s.timeLeft(c.lifetime), c.schedule.untilOverdue(s)), s, time.Time{})
}

// End implements Store.
func (c *CookieStore) End(_ context.Context, ticket *Ticket) (string, error) {
	c.remember(signOutOf((*Session)(ticket)), endOf(ticket))
	return c.idTokens.Delete(ticket.ID), nil
}

// endOf returns now, unless the ticket was made on a replica whose clock is further ahead.
func endOf(ticket *Ticket) time.Time {
	if ticket.Created.After(time.Now()) {
		return ticket.Created
	}
	return time.Now()
}

// UserOf implements Store.
func (c *CookieStore) UserOf(ctx context.Context, ticket *Ticket) string {
	if s, _ := c.Lookup(ctx, ticket); s == nil {
		return ""
	}
	return ticket.User
}

// EndAll implements Store.
func (c *CookieStore) EndAll(_ context.Context, selected Selector) error {
	var key signOut
	switch {
	case selected.Browser != "":
		key, _ = c.latest.Get(selected.Browser)
	case selected.ProviderSession != "":
		key.providerSession = selected.ProviderSession
	default:
		key.subject = selected.Subject
	}
	if key != (signOut{}) {
		c.remember(key, time.Now())
	}
	if selected.Subject != "" {
		c.remember(signOut{jwtsOf: selected.Subject}, time.Now())
	}
	return nil
}

func (c *CookieStore) remember(key signOut, at time.Time) {
	defer c.Rechecks.All()
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	last, known := c.signOuts.Load(key)
	if !known {
		c.count++
	}
	if !known || at.After(last.(time.Time)) {
		c.signOuts.Store(key, at)
	}
	if c.count <= c.capacity {
		return
	}
	c.forgetBefore(now.Add(-c.lifetime))
	if c.count > c.capacity*3/4 {
		// Forgetting a sign-out would revive its cookie, so all sessions end.
		c.notBefore.Store(now.UnixMilli() + 1)
		c.forgetBefore(now)
	}
}

func (c *CookieStore) forgetBefore(limit time.Time) {
	c.signOuts.Range(func(key, at any) bool {
		if !at.(time.Time).After(limit) {
			c.signOuts.Delete(key)
			c.count--
		}
		return true
	})
}
