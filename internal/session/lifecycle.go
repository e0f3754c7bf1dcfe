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
	session.Active = s.activity.last(session, session.Created)
	state := &stored{Session: session, Tokens: tokens, Progress: progress{Checked: session.Created}}
	if err := s.add(ctx, state); err != nil {
		return nil, err
	}

	// End other people's sessions in this browser. This follows the write, so that
	// of two sign-ins that race, at least one sees the other.
	known, err := s.knownOf(ctx, BrowserOf(session.ID))
	others := slices.DeleteFunc(known, func(record *Record) bool {
		other, err := s.open(record)
		return err == nil && other.Session.SamePerson(&session.Identity)
	})
	return &Ticket{ID: session.ID, Expires: session.Expires}, cmp.Or(err, s.removeAll(ctx, others))
}

// add writes a new record, within the limits.
func (s *Shared) add(ctx context.Context, state *stored) error {
	if size := s.scope.Size(); size.Sessions >= size.MaxSessions {
		return fmt.Errorf("the store holds its limit of %d sessions; shorten --session-lifetime", size.MaxSessions)
	}
	if _, err := s.write(ctx, state, nil); err != nil {
		return err
	}
	s.trim(ctx, state.Session.User, state.Session.ID)
	return nil
}

// trim ends a user's oldest sessions past the limit, but not the one to keep. It follows
// each write, so that of sign-ins that race, the last sees them all.
func (s *Shared) trim(ctx context.Context, user, keep string) {
	surplus := func() []*Record {
		own, _ := s.scope.OfUser(ctx, user) // after a failure, their next sign-in trims
		count := max(0, len(own)-maxSessionsPerUser)
		own = slices.DeleteFunc(own, func(r *Record) bool { return r.ID == keep })
		// In an order on which replicas agree.
		slices.SortFunc(own, func(a, b *Record) int { return cmp.Or(a.Expires.Compare(b.Expires), cmp.Compare(a.ID, b.ID)) })
		return own[:count]
	}
	if len(surplus()) == 0 {
		return
	}
	s.trimming.Lock()
	defer s.trimming.Unlock()
	for _, record := range surplus() {
		if err := s.remove(context.WithoutCancel(ctx), record.ID); err != nil {
			s.Log.Warn("a user's oldest sessions could not be ended", "user", user, "error", err)
			return
		}
	}
}

// trimAll catches sign-ins that raced on different replicas.
func (s *Shared) trimAll(ctx context.Context) {
	counts := map[string]int{}
	for _, record := range s.cache.filter(func(*Record) bool { return true }) {
		counts[record.User]++
	}
	for user, count := range counts {
		if count > maxSessionsPerUser {
			s.trim(ctx, user, "")
		}
	}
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
		// Google gives a refresh token only with a new consent.
		if former, err := s.open(record); err == nil {
			state.Tokens.Refresh = cmp.Or(grant.Tokens.Refresh, former.Tokens.Refresh)
			state.Session = former.Session.renewed(grant) // another tab may have stepped up meanwhile
			state.Session.Active = s.activity.last(former.Session, former.Progress.Checked)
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
	e, err := s.entryOf(ctx, ticket)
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

// UserOf implements Store.
func (s *Shared) UserOf(ctx context.Context, ticket *Ticket) string {
	e, err := s.entryOf(ctx, ticket)
	if err != nil {
		return ""
	}
	return e.record.User
}

// EndAll implements Store.
func (s *Shared) EndAll(ctx context.Context, selected Selector) error {
	if selected == (Selector{}) {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	if selected.Browser == "" {
		return s.endForProvider(ctx, selected)
	}
	found, err := s.Records.Find(ctx, selected)
	err = cmp.Or(err, s.removeAll(ctx, found))
	// Find misses a record that was last written by an older release, which did not label it with its browser.
	known, knownErr := s.knownOf(ctx, selected.Browser)
	return cmp.Or(err, knownErr, s.removeAll(ctx, known))
}

// knownOf returns the records of a browser.
func (s *Shared) knownOf(ctx context.Context, browser string) ([]*Record, error) {
	if browser == "" {
		return nil, nil
	}
	return s.scope.OfBrowser(ctx, browser)
}

// removeAll goes on after a failure, and returns the first.
func (s *Shared) removeAll(ctx context.Context, records []*Record) (err error) {
	for _, record := range records {
		err = cmp.Or(err, s.remove(ctx, record.ID))
	}
	return err
}
