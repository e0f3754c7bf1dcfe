package session

import (
	"context"
	"errors"
	"time"
)

const (
	// redeemTimeout is long because a provider that answers late has still spent
	// the token, and only its answer holds the next one.
	redeemTimeout = 2 * time.Minute
	// stopTimeout is how long a refresh may hold up shutdown.
	stopTimeout = 12 * time.Second
	// renewMargin is how much of a claim is left when it is renewed: time for a write to fail and be repeated.
	renewMargin = 10 * time.Second
)

// refreshContext ends after redeemTimeout, or stopTimeout after the store stops.
func (s *Shared) refreshContext() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(context.Background(), redeemTimeout)
	go func() {
		select {
		case <-s.stopping:
			sleep(ctx, stopTimeout)
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}

// keepClaim renews the claim in a record until stop is called, which returns
// the last version that was written.
func (s *Shared) keepClaim(ctx context.Context, record *Record, state stored) (stop func() *Record) {
	ctx, cancel := context.WithCancel(ctx)
	last := make(chan *Record, 1)
	go func() { last <- s.renewClaim(ctx, record, &state) }()
	return func() *Record {
		cancel()
		return <-last
	}
}

func (s *Shared) renewClaim(ctx context.Context, record *Record, state *stored) *Record {
	wait := time.Until(state.Progress.Retry) - renewMargin
	for sleep(ctx, wait) {
		state.Progress.Retry = time.Now().UTC().Add(claimLength)
		renewed, err := s.write(ctx, state, record)
		if errors.Is(err, ErrConflict) {
			renewed, err = s.rewriteOwnClaim(ctx, state)
		}
		switch {
		case err == nil:
			record = renewed
			wait = time.Until(state.Progress.Retry) - renewMargin
		case errors.Is(err, ErrEnded) || errors.Is(err, errClaimLost):
			return record
		default:
			wait = storeRetry
		}
	}
	return record
}

var errClaimLost = errors.New("another replica has claimed the refresh")

// rewriteOwnClaim writes over a version that still holds this claim, as one does
// after an edit of its labels or a write whose answer was lost.
func (s *Shared) rewriteOwnClaim(ctx context.Context, state *stored) (*Record, error) {
	record, err := s.fetch(ctx, state.Session.ID)
	if err != nil {
		return nil, err
	}
	current, err := s.open(record)
	if err != nil || !current.Progress.Claimed.Equal(state.Progress.Claimed) {
		return nil, errClaimLost
	}
	return s.write(ctx, state, record)
}
