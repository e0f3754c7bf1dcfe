package session

import (
	"context"
	"errors"
	"fmt"
	"time"
)

var errTooManyReads = errors.New("too many unknown sessions are being looked up")

// entry returns the cached record, and reads it first if the cache does not know of it.
func (s *Shared) entry(ctx context.Context, id string) (*entry, error) {
	for {
		if e := s.cache.get(id); e != nil {
			e.usage.note()
			return e, nil
		}
		if s.cache.ended(id) {
			return nil, ErrEnded
		}
		select {
		case result := <-s.reads.DoChan(id, func() (any, error) { return nil, s.read(id) }):
			if result.Err != nil {
				return nil, result.Err
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// read has a context of its own, as several requests may wait for it.
func (s *Shared) read(id string) error {
	ctx, cancel := context.WithTimeout(context.Background(), maxReadWait)
	defer cancel()
	if err := s.readLimit.Wait(ctx); err != nil {
		return errTooManyReads
	}
	_, err := s.fetch(ctx, id)
	return err
}

// fetch reads a record as it is now, and tells the cache.
func (s *Shared) fetch(ctx context.Context, id string) (*Record, error) {
	record, err := s.keep(id, func() (*Record, error) { return s.Records.Get(ctx, id) })
	if errors.Is(err, ErrEnded) {
		s.cache.end(id)
	}
	return record, err
}

func (s *Shared) viewOf(e *entry) *view {
	v := e.view.Load()
	ring := s.Keys.Load()
	if v == nil || v.ring != ring {
		v = &view{ring: ring}
		if state, err := s.open(e.record); err == nil {
			v.session = state.Session
			v.refreshable = state.Tokens.Refresh != ""
			v.progress = state.Progress
			s.cache.charge(e, v.session.size())
		}
		e.view.Store(v)
	}
	return v
}

// Lookup implements Store. If a refresh is due it waits a little for the outcome.
func (s *Shared) Lookup(ctx context.Context, ticket *Ticket) (*Session, error) {
	if err := s.adopt(ctx, ticket); err != nil {
		return nil, err
	}
	id, isToken := SplitID(ticket.ID)
	if isToken {
		if _, err := s.entry(ctx, ticket.ID); err != nil {
			return nil, err
		}
	}
	began := time.Now()
	for now := began; ; now = time.Now() {
		if !now.Before(ticket.Expires) {
			return nil, ErrEnded
		}
		e, err := s.entry(ctx, id)
		if err != nil {
			return nil, err
		}
		v := s.viewOf(e)
		if v.session == nil || now.Sub(v.session.Created) >= s.Lifetime {
			return nil, ErrEnded
		}
		if o := s.outage.Load(); o != nil && now.Sub(o.since) > s.Grace {
			return nil, fmt.Errorf("the session store has been out of reach for longer than --session-grace: %w", o.err)
		}
		if s.activity.isIdle(v.session, v.Checked) {
			return nil, ErrIdle
		}
		if v.Refused {
			return v.session, ErrOverdue
		}
		if !v.refreshable || s.Interval == 0 || now.Sub(v.Checked) < s.Interval {
			return s.sessionOf(v)
		}
		if s.awaitRefresh(ctx, e, v, began) {
			continue
		}
		if s.pastGrace(&v.progress) {
			return nil, errors.New("the session has not been refreshed within --session-grace")
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		return s.sessionOf(v)
	}
}

func (s *Shared) sessionOf(v *view) (*Session, error) {
	if v.needsBrowser() {
		return s.schedule.unlessOverdue(v.session)
	}
	return v.session, nil
}

// Reload implements Store.
func (s *Shared) Reload(_ context.Context, ticket *Ticket) {
	_ = s.read(ticket.ID) // Lookup then goes by what is known
}

// IsDue implements Store. A refresh that fails may mean a removed account, as Dex answers 500 for one.
func (s *Shared) IsDue(ticket *Ticket) bool {
	e := s.cache.get(ticket.ID)
	if e == nil || s.outage.Load() != nil {
		return false
	}
	v := s.viewOf(e)
	return v.session != nil && (v.needsBrowser() || v.Failures > 0) && s.schedule.isDue(v.session)
}

// StandsFor implements Store.
func (s *Shared) StandsFor(session *Session) time.Duration {
	id, _ := SplitID(session.ID)
	e := s.cache.get(id)
	if e == nil {
		return 0
	}
	e.usage.noteStream()
	left := session.timeLeft(s.Lifetime)
	if o := s.outage.Load(); o != nil {
		left = min(left, s.Grace-time.Since(o.since))
	}
	v := s.viewOf(e)
	if v.refreshable && s.Interval > 0 {
		left = min(left, s.Interval-time.Since(v.Checked))
	}
	if v.session != nil {
		left = s.activity.bound(left, v.session, v.Checked)
	}
	if v.needsBrowser() {
		left = min(left, s.schedule.untilOverdue(session))
	}
	return left
}

func (s *Shared) pastGrace(p *progress) bool {
	return !p.Since.IsZero() && time.Since(p.Since) > s.Grace
}
