package session

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
)

const (
	maxSignOuts     = 100_000
	maxIDTokenBytes = 8 << 20
)

// A CookieStore keeps the whole session in the cookie. It remembers sign-outs,
// but only in this process.
type CookieStore struct {
	lifetime time.Duration
	// idTokens would double the cookie, and sign-out can do without one.
	idTokens *otter.Cache[string, string]

	signOuts  sync.Map     // signOut to the time.Time at which it happened
	notBefore atomic.Int64 // Unix milliseconds; older sessions have ended

	mu       sync.Mutex
	count    int
	capacity int
}

// A signOut ends the sessions that were made before it and match its one field.
type signOut struct {
	id string
	Selector
}

// NewCookieStore returns a store for sessions that last at most lifetime.
func NewCookieStore(lifetime time.Duration) *CookieStore {
	return &CookieStore{lifetime: lifetime, capacity: maxSignOuts, idTokens: otter.Must(&otter.Options[string, string]{
		MaximumWeight: maxIDTokenBytes,
		Weigher:       func(id, token string) uint32 { return uint32(min(len(id)+len(token), maxIDTokenBytes)) }, //nolint:gosec // bounded by min
	})}
}

// Create implements Store.
func (c *CookieStore) Create(_ context.Context, s *Session, tokens Tokens) (*Ticket, error) {
	if tokens.ID != "" {
		c.idTokens.Set(s.ID, tokens.ID)
	}
	return (*Ticket)(s), nil
}

// Lookup implements Store.
func (c *CookieStore) Lookup(_ context.Context, ticket *Ticket) (*Session, error) {
	s, now := (*Session)(ticket), time.Now()
	// A ticket with no user is another store's. Sign-outs are remembered for
	// one lifetime, so a cookie made under a longer one may not outlast that.
	if s.User == "" || !now.Before(s.Expires) || now.Sub(s.Created) >= c.lifetime || s.Created.UnixMilli() < c.notBefore.Load() {
		return nil, ErrEnded
	}
	if _, ended := c.signOuts.Load(signOut{id: s.ID}); ended {
		return nil, ErrEnded
	}
	for _, selector := range []Selector{{Subject: s.Subject}, {ProviderSession: s.ProviderSession}} {
		if at, found := c.signOuts.Load(signOut{Selector: selector}); found && !s.Created.After(at.(time.Time)) {
			return nil, ErrEnded
		}
	}
	return s, nil
}

// End implements Store.
func (c *CookieStore) End(_ context.Context, ticket *Ticket) (string, error) {
	c.remember(signOut{id: ticket.ID})
	idToken, _ := c.idTokens.Invalidate(ticket.ID)
	return idToken, nil
}

// EndAll implements Store.
func (c *CookieStore) EndAll(_ context.Context, selected Selector) error {
	if selected.ProviderSession != "" {
		selected.Subject = ""
	}
	if selected != (Selector{}) {
		c.remember(signOut{Selector: selected})
	}
	return nil
}

func (c *CookieStore) remember(key signOut) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if _, known := c.signOuts.Swap(key, now); !known {
		c.count++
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
