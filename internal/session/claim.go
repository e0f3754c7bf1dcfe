package session

import (
	"cmp"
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

	// A lapsed claim is taken over once this many writes in a row have succeeded, this far apart.
	takeoverWrites = 4
	takeoverPause  = 2 * time.Second
)

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}

// claim writes a state's claim over a record, when its turn comes. Each refresh begins so, and few
// claims are written at once, so refreshes go at the pace of the store. It fails with ErrConflict
// if the record has changed, and leaves the cache with its latest version.
func (s *Shared) claim(state *stored, record *Record, release func()) (*Record, error) {
	select {
	case s.claimTurns <- struct{}{}:
		defer func() { <-s.claimTurns }()
	case <-s.running.Done():
		return nil, s.running.Err()
	}
	if e := s.cache.get(record.ID); e == nil || e.record != record {
		return nil, ErrConflict
	}
	state.Progress = state.Progress.claimed()
	claimed, err := s.write(s.finishing, state, record)
	if errors.Is(err, ErrConflict) {
		release() // before the fetch, which wakes requests that may have to start another refresh
		_, err = s.fetch(s.running, record.ID)
		err = cmp.Or(err, ErrConflict)
	}
	if err != nil && !isOvertaken(err) {
		sleep(s.running, storeRetry)
	}
	return claimed, err
}

// isOvertaken reports whether another replica has changed or ended a record first.
func isOvertaken(err error) bool {
	return errors.Is(err, ErrConflict) || errors.Is(err, ErrEnded) || errors.Is(err, errClaimLost)
}

// takeOver follows a claim that has replaced a lapsed one. That one's replica may be alive, with the next token
// and a store that will not take it. It has had its chance only once the store has taken writes for a while.
func (s *Shared) takeOver(state *stored, record *Record) (*Record, error) {
	for written := 0; written < takeoverWrites; {
		if !sleep(s.running, takeoverPause) {
			return nil, s.running.Err()
		}
		extended, err := s.extendClaim(s.running, state, record)
		switch {
		case err == nil:
			record = extended
			written++
		case isOvertaken(err):
			return nil, err
		default:
			written = 0
		}
	}
	return record, nil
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
		renewed, err := s.extendClaim(ctx, state, record)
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

func (s *Shared) extendClaim(ctx context.Context, state *stored, record *Record) (*Record, error) {
	state.Progress.Retry = time.Now().UTC().Add(claimLength)
	extended, err := s.write(ctx, state, record)
	if errors.Is(err, ErrConflict) {
		return s.rewriteOwnClaim(ctx, state)
	}
	return extended, err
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
