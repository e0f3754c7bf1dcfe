package session

import (
	"context"
	"time"
)

// AppTokens are the provider's tokens, for an app. One that has expired is empty.
type AppTokens struct{ Access, ID string }

// AppTokens returns a session's tokens. If they will soon expire, it waits a little for a refresh.
func (s *Shared) AppTokens(ctx context.Context, id string) (AppTokens, error) {
	for began := time.Now(); ; {
		e, err := s.entry(ctx, id)
		if err != nil {
			return AppTokens{}, err
		}
		v := s.viewOf(e)
		if v.session == nil {
			return AppTokens{}, ErrEnded
		}
		tokens := s.tokensOf(e)
		isDue := v.refreshable && !v.Refused && began.After(tokens.RenewAt) && v.Checked.Before(began)
		if !isDue || !s.awaitRefresh(ctx, e, v, began) {
			return tokens.unexpired(), nil
		}
	}
}

// tokensOf keeps the tokens open from now on, for the few sessions that need them.
func (s *Shared) tokensOf(e *entry) *Tokens {
	if tokens := e.tokens.Load(); tokens != nil {
		return tokens
	}
	tokens := &Tokens{}
	if state, err := s.open(e.record); err == nil {
		*tokens = state.Tokens
		tokens.Refresh = ""
		s.cache.charge(e, len(tokens.Access)+len(tokens.ID))
	}
	e.tokens.Store(tokens)
	return tokens
}

func (t *Tokens) unexpired() (fresh AppTokens) {
	now := time.Now()
	if t.AccessExpires.IsZero() || now.Before(t.AccessExpires) {
		fresh.Access = t.Access
	}
	if now.Before(t.IDExpires) {
		fresh.ID = t.ID
	}
	return fresh
}
