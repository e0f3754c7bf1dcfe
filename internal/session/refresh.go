package session

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/gateway/gateway/internal/metrics/tracing"
	"github.com/gateway/gateway/internal/session/audit"
)

// A refresh token may be good for one use. So a replica first claims the
// refresh by a write that only one can win, then redeems the token, then writes
// the outcome. It renews the claim for as long as the provider takes. If it dies
// in between, the claim runs out and another takes it over.

const (
	// A replica has this many refreshes under way, and writes this many claims at once. Others wait their turn.
	maxRefreshes   = 64
	maxClaimWrites = 4

	claimLength = 15 * time.Second
	// refreshWait is how long after its start an attempt holds up requests.
	refreshWait  = 3 * time.Second
	firstBackoff = time.Second
	maxBackoff   = time.Minute
	storeRetry   = 250 * time.Millisecond
)

// A Refresher asks the provider whether a grant still stands.
type Refresher interface {
	// Refresh fails with ErrEnded if it does not. Even with another error, the
	// result holds the refresh token to use next. It returns soon after ctx ends.
	Refresh(ctx context.Context, old Grant) (Grant, error)
}

// awaitRefresh starts a refresh if none is under way, and may wait for it. It
// reports whether the entry has changed, and so must be looked up again. The request first asked at began.
func (s *Shared) awaitRefresh(ctx context.Context, e *entry, v *view, began time.Time) bool {
	if time.Now().After(v.Retry) && s.startRefresh(e, v, tracing.From(ctx)) {
		return true
	}
	wait := refreshWait - max(time.Since(v.Claimed), time.Since(began))
	// Once an attempt has failed, requests within the grace do not wait for the next.
	if wait <= 0 || v.Failures > 0 && !s.pastGrace(&v.progress) {
		return false
	}
	select {
	case <-e.outdated:
		return true
	case <-time.After(wait):
	case <-ctx.Done():
	}
	return false
}

// startRefresh reports whether the entry is outdated, as it is once a refresh has begun.
// The provider is called in the trace of the request that starts it.
func (s *Shared) startRefresh(e *entry, v *view, trace tracing.Trace) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := e.record.ID
	if s.cache.get(id) != e {
		return true
	}
	if s.refreshing == nil || s.refreshing[id] {
		return false
	}
	s.refreshing[id] = true
	letGo := s.cache.hold(id) // the entry may come to be the only copy of the outcome
	claim := v.claimed()
	s.cache.amend(id, func(v *view) { v.progress = claim })
	provider := v.session.Provider
	if s.refreshes[provider] == nil {
		s.refreshes[provider] = &queue{limit: maxRefreshes}
	}
	s.refreshes[provider].add(func() {
		release := sync.OnceFunc(func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(s.refreshing, id)
		})
		defer letGo()
		defer release()
		if result := s.refresh(trace.Context(s.finishing), e.record, claim, release); result != "" {
			s.Metrics.Refresh(result)
		}
	})
	return true
}

func (p progress) claimed() progress {
	now := time.Now().UTC()
	p.Since = cmp.Or(p.Since, now)
	p.Claimed = now
	p.Retry = now.Add(claimLength)
	return p
}

func (p progress) failed() progress {
	backoff := min(firstBackoff<<min(p.Failures, 10), maxBackoff)
	p.Claimed = time.Time{}
	p.Retry = time.Now().UTC().Add(backoff)
	p.Failures++
	return p
}

// refresh returns the result for the metric, or "" if another replica changed or ended the session first.
func (s *Shared) refresh(ctx context.Context, record *Record, claim progress, release func()) string {
	state, err := s.open(record)
	if err != nil {
		return "" // its secret has been withdrawn, which ends it
	}
	isTakeover := !state.Progress.Claimed.IsZero()
	state.Progress = claim
	claimed, err := s.claim(state, record, release)
	if err == nil && isTakeover {
		claimed, err = s.takeOver(state, claimed)
	}
	switch {
	case err == nil:
		return s.redeem(ctx, state, claimed, isTakeover)
	case isOvertaken(err) || s.running.Err() != nil:
		return ""
	}
	s.Log.Warn("a session could not be refreshed, as the store cannot be written", "user", record.User, "error", err)
	s.cache.amend(record.ID, func(v *view) { v.progress = claim.failed() })
	return "store_unavailable"
}

// redeem asks the provider about a session whose refresh this replica has claimed, and stores the answer.
func (s *Shared) redeem(ctx context.Context, state *stored, claimed *Record, isTakeover bool) string {
	ctx, cancel := context.WithTimeout(ctx, redeemTimeout)
	defer cancel()
	claim := state.Progress
	old := state.Session
	held := Grant{Identity: old.Identity, ProviderSession: old.ProviderSession, Tokens: state.Tokens}
	stopRenewing := s.keepClaim(ctx, claimed, *state)
	grant, err := s.Refresher.Refresh(ctx, held)
	if err == nil {
		err = s.enrollAfterRefresh(ctx, &old.Identity, &grant.Identity)
	}
	claimed = stopRenewing()
	next := &stored{Session: old, Tokens: grant.Tokens, Progress: claim.failed()}
	result := "provider_unavailable"
	switch {
	case err == nil:
		next.Session = new(*old)
		next.Session.Identity = grant.Identity
		next.Session.Active = s.activity.last(old, claim.Checked)
		next.Progress = progress{Checked: time.Now().UTC(), StaleGroups: grant.StaleGroups}
		next.Session.Checked = next.Progress.Checked
		if grant.StaleGroups {
			next.Session.Checked = s.schedule.checkedOrDue(old)
		}
		result = "ok"
	case errors.Is(err, ErrEnded) && isTakeover:
		s.Log.Info("a session is suspended, as the provider refused a token that another replica may have spent",
			audit.EndedByProvider.Attr(), "user", old.User, "session", old.ID, "error", err)
		next.Tokens = state.Tokens
		next.Progress.Refused = true
		result = "ended"
	case errors.Is(err, ErrEnded) || s.pastGrace(&claim):
		s.Log.Info("a session ended at its refresh", audit.EndedByProvider.Attr(),
			"user", old.User, "session", old.ID, "error", err)
		next = nil
		result = "ended"
	default:
		s.Log.Warn("a session could not be refreshed, and goes on for --session-grace", "user", old.User, "error", err)
	}
	s.storeOutcome(claimed, state.Tokens.Refresh, next)
	return result
}

// storeOutcome stores the outcome of redeeming a token; nil ends the session. It tries
// for as long as the grace, since the next token exists nowhere else.
func (s *Shared) storeOutcome(record *Record, redeemed string, next *stored) {
	for start := time.Now(); ; {
		err := s.tryStoreOutcome(record, redeemed, next)
		if err == nil || errors.Is(err, ErrEnded) {
			return
		}
		s.cache.amend(record.ID, func(v *view) {
			v.session = nil
			if next != nil {
				v.session = next.Session
				v.progress = next.Progress
			}
		})
		if sleep(s.finishing, storeRetry) && time.Since(start) < s.Grace {
			continue
		}
		s.Log.Error("a refresh could not be stored; the user may have to sign in again", "user", record.User, "error", err)
		return
	}
}

func (s *Shared) tryStoreOutcome(record *Record, redeemed string, next *stored) error {
	ctx := s.finishing // Records bounds its own calls
	if next != nil {
		if _, err := s.write(ctx, next, record); !errors.Is(err, ErrConflict) {
			return err
		}
	}
	// If the stored token has changed, another replica's refresh succeeded and must not be overwritten.
	record, err := s.fetch(ctx, record.ID)
	if err != nil {
		return err
	}
	current, err := s.open(record)
	if err != nil || current.Tokens.Refresh != redeemed {
		return nil //nolint:nilerr // a record that no longer opens has ended
	}
	if next == nil {
		return s.remove(ctx, record.ID)
	}
	_, err = s.write(ctx, next.over(current.Session), record)
	return err
}

// over returns an outcome that keeps what a step-up or the person's activity has stored meanwhile.
func (s *stored) over(current *Session) *stored {
	merged := &stored{Session: new(*s.Session), Tokens: s.Tokens, Progress: s.Progress}
	merged.Session.Authentications, merged.Session.ProviderSession = current.Authentications, current.ProviderSession
	if current.Active.After(merged.Session.Active) {
		merged.Session.Active = current.Active
	}
	return merged
}
