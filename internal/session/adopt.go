package session

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"
)

// A Shared store adopts a ticket of the cookie store when it first sees one: it writes the
// ticket's record, and then a second record as a mark. The mark stays when the session
// ends, so that the ticket is never adopted again.

const maxAdoptWait = 10 * time.Second

// markOf returns the ID of a ticket's mark. It has the form of a token's ID and names no
// browser, so that no release lists it as a session or ends it with one.
func markOf(id string) string {
	sum := sha256.Sum256([]byte(id))
	return "adopted." + hex.EncodeToString(sum[:16])
}

// entryOf is entry for a ticket of either store.
func (s *Shared) entryOf(ctx context.Context, ticket *Ticket) (*entry, error) {
	if err := s.adopt(ctx, ticket); err != nil {
		return nil, err
	}
	return s.entry(ctx, ticket.ID)
}

// adopt does nothing for a ticket of this store. It fails with ErrEnded for one that the cookie store would refuse.
func (s *Shared) adopt(ctx context.Context, ticket *Ticket) error {
	if !ticket.isWhole() {
		return nil
	}
	if mark := s.cache.get(markOf(ticket.ID)); mark != nil {
		mark.usage.note()
		return nil
	}
	session := Session(*ticket)
	if session.timeLeft(s.Lifetime) <= 0 {
		return ErrEnded
	}
	if s.schedule.untilOverdue(&session) <= 0 {
		// It can no longer be adopted, but it may have been, and its session renewed since.
		return s.scope.recall(ctx, markOf(ticket.ID))
	}
	session.Checked = s.schedule.checkedOrDue(&session)
	id, isToken := SplitID(ticket.ID)
	session.ID = id
	err := s.adoptOnce(ctx, &stored{Session: &session, Progress: progress{Checked: session.Checked}})
	if err != nil || !isToken {
		return err
	}
	return s.adoptOnce(ctx, storedToken(ticket.ID, &session))
}

// adoptOnce writes a record and its mark, unless the mark exists.
func (s *Shared) adoptOnce(ctx context.Context, state *stored) error {
	mark := &Session{ID: markOf(state.Session.ID), Expires: state.Session.Expires}
	_, err, _ := s.reads.Do(mark.ID, func() (any, error) {
		// Several requests may wait for this, and a record must not be left without its mark.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), maxAdoptWait)
		defer cancel()
		if err := s.readLimit.Wait(ctx); err != nil {
			return nil, errTooManyReads
		}
		// Not by fetch, which would take a mark that is still to be written for one that has ended.
		get := func() (*Record, error) { return s.Records.Get(ctx, mark.ID) }
		if _, err := s.keep(mark.ID, get); !errors.Is(err, ErrEnded) {
			return nil, err
		}
		if err := s.add(ctx, state); err != nil && !errors.Is(err, ErrConflict) {
			return nil, err
		}
		if _, err := s.write(ctx, &stored{Session: mark}, nil); !errors.Is(err, ErrConflict) {
			return nil, err
		}
		return nil, nil
	})
	return err
}
