package session

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gateway/gateway/internal/cache"
	"github.com/gateway/gateway/internal/recheck"
)

const (
	maxSignOuts     = 100_000
	maxIDTokenBytes = 8 << 20
	maxBrowsers     = 100_000
)

// A CookieStore keeps the whole session in the cookie. It remembers sign-outs,
// but only in this process.
type CookieStore struct {
	Rechecks *recheck.Set // is told of sign-outs; may be nil

	lifetime time.Duration
	// idTokens are kept here by session ID. They would double the cookie's size, and sign-out can do without one.
	idTokens *cache.Cache[string, string]
	// latest is the last sign-in that this process saw in each browser.
	latest *cache.Cache[string, signOut]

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
}

// signOutOf returns what ends a session, and the others of that person in its browser.
func signOutOf(s *Session) signOut {
	if browser := BrowserOf(s.ID); browser != "" {
		return signOut{id: browser, user: s.User, subject: s.Subject}
	}
	id, _ := SplitID(s.ID)
	return signOut{id: id}
}

// NewCookieStore returns a store for sessions that last at most lifetime.
func NewCookieStore(lifetime time.Duration) *CookieStore {
	return &CookieStore{
		lifetime: lifetime,
		capacity: maxSignOuts,
		idTokens: cache.NewSized(maxIDTokenBytes, func(id, token string) int { return len(id) + len(token) }),
		latest:   cache.New[string, signOut](maxBrowsers),
	}
}

// Create implements Store.
func (c *CookieStore) Create(_ context.Context, s *Session, tokens Tokens) (*Ticket, error) {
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
	return c.Create(ctx, s.renewed(grant), grant.Tokens)
}

// Lookup implements Store.
func (c *CookieStore) Lookup(_ context.Context, ticket *Ticket) (*Session, error) {
	s := (*Session)(ticket)
	now := time.Now()
	fromOtherStore := s.User == ""
	// Sign-outs are remembered for one lifetime, so a cookie made under a longer one may not outlast that.
	expired := !now.Before(s.Expires) || now.Sub(s.Created) >= c.lifetime
	if fromOtherStore || expired || s.Created.UnixMilli() < c.notBefore.Load() {
		return nil, ErrEnded
	}
	keys := []signOut{signOutOf(s), {subject: s.Subject}, {providerSession: s.ProviderSession}, {id: s.ID}}
	if _, isToken := SplitID(s.ID); !isToken {
		keys = keys[:len(keys)-1]
	}
	for _, key := range keys {
		if at, found := c.signOuts.Load(key); found && !s.Created.After(at.(time.Time)) {
			return nil, ErrEnded
		}
	}
	return s, nil
}

// StandsFor implements Store.
func (c *CookieStore) StandsFor(s *Session) time.Duration { return s.timeLeft(c.lifetime) }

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
	if _, err := c.Lookup(ctx, ticket); err != nil {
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
