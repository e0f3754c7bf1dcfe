package session

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"
)

// A command-line token is a second ticket for a session. Its ID is the session's, a dot and a part
// of its own. In a shared store it has a record of its own, which says only that it has not been
// ended. A list in the session's record would be lost when an older release rewrites that.

func newTokenID(sessionID string) string { return sessionID + "." + strings.ToLower(rand.Text()[:10]) }

// SplitID returns the ID of the session, given its own or that of one of its tokens.
func SplitID(id string) (sessionID string, isToken bool) {
	sessionID, _, isToken = strings.Cut(id, ".")
	return sessionID, isToken
}

// AddToken implements Store.
func (c *CookieStore) AddToken(_ context.Context, s *Session) (*Ticket, error) {
	token := Ticket(*s)
	token.ID = newTokenID(s.ID)
	return &token, nil
}

// EndToken implements Store.
func (c *CookieStore) EndToken(_ context.Context, token *Ticket) error {
	c.remember(signOut{id: token.ID}, endOf(token))
	return nil
}

// AddToken implements Store.
func (s *Shared) AddToken(ctx context.Context, session *Session) (*Ticket, error) {
	id := newTokenID(session.ID)
	if err := s.add(ctx, storedToken(id, session)); err != nil {
		return nil, err
	}
	return &Ticket{ID: id, Expires: session.Expires}, nil
}

func storedToken(id string, session *Session) *stored {
	token := *session
	token.ID = id
	token.Identity = Identity{Subject: session.Subject, User: session.User, Provider: session.Provider}
	return &stored{Session: &token, Progress: progress{Checked: time.Now().UTC()}}
}

// EndToken implements Store.
func (s *Shared) EndToken(ctx context.Context, token *Ticket) error {
	ctx = context.WithoutCancel(ctx)
	if err := s.adopt(ctx, token); err != nil && !errors.Is(err, ErrEnded) {
		return err
	}
	return s.remove(ctx, token.ID)
}
