package session

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"
)

// A terminal or an agent holds a second ticket for a session. Its ID is the session's, a dot and a part
// of its own. In a shared store it has a record of its own, which says that it has not been
// ended. A list in the session's record would be lost when an older release rewrites that.

// ErrReused means that a code or a refresh token has been used before. Its grant has been ended.
var ErrReused = errors.New("it has been used before")

// A Holder says who has a token, for the person who may want to end it. A token that an older release made has none.
type Holder struct {
	Agent   string `json:"agent,omitempty"` // its name; empty for a terminal
	Address string `json:"address"`         // that the token opens
	// IsVouched says that the agent is the one that it is named as, by the word of a host that the operator lists.
	IsVouched bool `json:"vouched,omitempty"`
}

// A Token is one that has not been ended.
type Token struct {
	Holder
	ID      string
	Created time.Time
}

func newTokenID(sessionID string) string { return sessionID + "." + strings.ToLower(rand.Text()[:10]) }

// SplitID returns the ID of the session, given its own or that of one of its tokens.
func SplitID(id string) (sessionID string, isToken bool) {
	sessionID, _, isToken = strings.Cut(id, ".")
	return sessionID, isToken
}

// AddToken implements Store.
func (s *Shared) AddToken(ctx context.Context, session *Session, holder Holder) (*Ticket, error) {
	state := storedToken(newTokenID(session.ID), session)
	state.Holder = holder
	if err := s.add(ctx, state); err != nil {
		return nil, err
	}
	return &Ticket{ID: state.Session.ID, Expires: session.Expires}, nil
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

// Spend implements Store. Of replicas that race, one wins the write, and the others then see a reuse.
func (s *Shared) Spend(ctx context.Context, token *Ticket, serial int) error {
	ctx = context.WithoutCancel(ctx)
	for {
		record, err := s.fetch(ctx, token.ID)
		if err != nil {
			return err
		}
		state, err := s.open(record)
		if err != nil {
			return ErrEnded
		}
		if serial < state.Spent {
			return cmp.Or(s.remove(ctx, token.ID), ErrReused)
		}
		state.Spent = serial + 1
		if _, err := s.write(ctx, state, record); !errors.Is(err, ErrConflict) {
			return err
		}
	}
}

// TokensOf implements Store.
func (s *Shared) TokensOf(ctx context.Context, id *Identity) (tokens []Token, err error) {
	records, err := s.scope.OfUser(ctx, id.User)
	if err != nil {
		return nil, err
	}
	for _, record := range records {
		sessionID, isToken := SplitID(record.ID)
		if !isToken || time.Now().After(record.Expires) {
			continue
		}
		if err := s.checkExists(ctx, sessionID); errors.Is(err, ErrEnded) {
			continue
		} else if err != nil {
			return nil, err
		}
		if state, err := s.open(record); err == nil && state.Session.SamePerson(id) {
			tokens = append(tokens, Token{state.Holder, record.ID, record.Created})
		}
	}
	return tokens, nil
}

// checkExists fails with ErrEnded if a record does not. A replica that has a copy of every record calls nothing.
func (s *Shared) checkExists(ctx context.Context, id string) error {
	switch {
	case s.cache.get(id) != nil:
		return nil
	case s.cache.ended(id):
		return ErrEnded
	}
	return s.scope.recall(ctx, id)
}
