package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// This file holds the writes by which a Shared store begins and ends sessions.

// maxRenewTries allows for refreshes and other callbacks that write the same record.
const maxRenewTries = 5

// Create implements Store.
func (s *Shared) Create(ctx context.Context, session *Session, tokens Tokens) (*Ticket, error) {
	own := s.cache.filter(func(r *Record) bool { return r.User == session.User })
	if len(own) >= maxSessionsPerUser {
		oldest := slices.MinFunc(own, func(a, b *Record) int { return a.Expires.Compare(b.Expires) })
		if err := s.remove(ctx, oldest.ID); err != nil {
			return nil, err
		}
	}
	if s.cache.size.Load() >= maxSessions {
		return nil, fmt.Errorf("the store holds its limit of %d sessions; shorten --session-lifetime", maxSessions)
	}
	state := &stored{Session: session, Tokens: tokens, Progress: progress{Checked: session.Created}}
	if _, err := s.write(ctx, state, nil); err != nil {
		return nil, err
	}
	// End other people's sessions in this browser. This follows the write, so that
	// of two sign-ins that race, at least one sees the other.
	others := slices.DeleteFunc(s.knownOf(BrowserOf(session.ID)), func(record *Record) bool {
		other, err := s.open(record)
		return err == nil && other.Session.SamePerson(&session.Identity)
	})
	return &Ticket{ID: session.ID, Expires: session.Expires}, s.removeAll(ctx, others)
}

// Renew implements Store. Some providers keep one refresh token for each user,
// so the latest must be the one that is stored.
func (s *Shared) Renew(ctx context.Context, session *Session, grant *Grant) (*Ticket, error) {
	state := &stored{Session: session.renewed(grant), Tokens: grant.Tokens, Progress: progress{Checked: time.Now().UTC()}}
	for range maxRenewTries {
		record, err := s.fetch(ctx, session.ID)
		if err != nil {
			return nil, err
		}
		_, err = s.write(ctx, state, record)
		if err == nil {
			break
		}
		if !errors.Is(err, ErrConflict) {
			return nil, err
		}
	}
	// If every try met a conflict, the grant that was written instead is as new as this one.
	return &Ticket{ID: session.ID, Expires: session.Expires}, nil
}

// End implements Store.
func (s *Shared) End(ctx context.Context, ticket *Ticket) (idToken string, err error) {
	// Not cancelled with the request: the sign-out must finish even if the client leaves.
	ctx = context.WithoutCancel(ctx)
	e, err := s.entry(ctx, ticket.ID)
	if err == nil {
		if state, err := s.open(e.record); err == nil {
			idToken = state.Tokens.ID
		}
		err = s.remove(ctx, ticket.ID)
	}
	if err != nil && !errors.Is(err, ErrEnded) {
		return "", err
	}
	return idToken, s.EndAll(ctx, Selector{Browser: BrowserOf(ticket.ID)})
}

// EndAll implements Store.
func (s *Shared) EndAll(ctx context.Context, selected Selector) error {
	if selected == (Selector{}) {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	found, err := s.Records.Find(ctx, selected)
	err = cmp.Or(err, s.removeAll(ctx, found))
	// Find misses a record that was last written by an older release, which did not label it with its browser.
	return cmp.Or(err, s.removeAll(ctx, s.knownOf(selected.Browser)))
}

// knownOf returns the cached records of a browser.
func (s *Shared) knownOf(browser string) []*Record {
	if browser == "" {
		return nil
	}
	return s.cache.filter(func(r *Record) bool { return BrowserOf(r.ID) == browser })
}

// removeAll goes on after a failure, and returns the first.
func (s *Shared) removeAll(ctx context.Context, records []*Record) (err error) {
	for _, record := range records {
		err = cmp.Or(err, s.remove(ctx, record.ID))
	}
	return err
}
