package session

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gateway/gateway/internal/cache"
)

// The cookie store knows only of the tokens that this process has made, or has seen spent.
const (
	maxListedTokens    = 50 // of one person
	maxTokenListBytes  = 8 << 20
	maxSpentTokenCount = 100_000
)

type listedToken struct {
	Token
	ticket *Ticket
}

type tokenBooks struct {
	mu     sync.Mutex
	listed *cache.Cache[signOut, []listedToken] // by user and subject
	spent  *cache.Cache[string, int]            // how many serials, by ID
}

func newTokenBooks() *tokenBooks {
	sizeOf := func(_ signOut, tokens []listedToken) (size int) {
		for _, token := range tokens {
			size += (*Session)(token.ticket).size()
		}
		return size
	}
	return &tokenBooks{listed: cache.NewSized(maxTokenListBytes, sizeOf),
		spent: cache.New[string, int](maxSpentTokenCount)}
}

// AddToken implements Store.
func (c *CookieStore) AddToken(_ context.Context, s *Session, holder Holder) (*Ticket, error) {
	token := Ticket(*s)
	token.ID = newTokenID(s.ID)
	c.tokens.mu.Lock()
	defer c.tokens.mu.Unlock()
	person := signOut{user: s.User, subject: s.Subject}
	listed, _ := c.tokens.listed.Get(person)
	listed = slices.Clone(listed[max(0, len(listed)+1-maxListedTokens):])
	c.tokens.listed.Set(person, append(listed, listedToken{Token{holder, token.ID, time.Now()}, &token}))
	return &token, nil
}

// EndToken implements Store.
func (c *CookieStore) EndToken(_ context.Context, token *Ticket) error {
	c.remember(signOut{id: token.ID}, endOf(token))
	return nil
}

// Spend implements Store.
func (c *CookieStore) Spend(ctx context.Context, token *Ticket, serial int) error {
	c.tokens.mu.Lock()
	defer c.tokens.mu.Unlock()
	if spent, _ := c.tokens.spent.Get(token.ID); serial < spent {
		return cmp.Or(c.EndToken(ctx, token), ErrReused)
	}
	c.tokens.spent.Set(token.ID, serial+1)
	return nil
}

// TokensOf implements Store.
func (c *CookieStore) TokensOf(ctx context.Context, id *Identity) (tokens []Token, _ error) {
	listed, _ := c.tokens.listed.Get(signOut{user: id.User, subject: id.Subject})
	for _, token := range listed {
		if s, _ := c.Lookup(ctx, token.ticket); s != nil {
			tokens = append(tokens, token.Token)
		}
	}
	return tokens, nil
}
