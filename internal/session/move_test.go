package session

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

// stepped is a store of a move, which calls a function before each step. That may fail the step.
type stepped struct {
	*memory
	before func() error
}

func (s stepped) Get(ctx context.Context, id string) (*Record, error) {
	if err := s.before(); err != nil {
		return nil, err
	}
	return s.memory.Get(ctx, id)
}

func (s stepped) Create(ctx context.Context, record *Record) (*Record, error) {
	if _, err := s.Get(ctx, record.ID); !errors.Is(err, ErrEnded) {
		return nil, errors.Join(err, ErrConflict)
	}
	return s.memory.Create(ctx, record)
}

func (s stepped) Update(ctx context.Context, record *Record) (*Record, error) {
	if err := s.before(); err != nil {
		return nil, err
	}
	return s.memory.Update(ctx, record)
}

func (s stepped) Delete(ctx context.Context, id string) error {
	if err := s.before(); err != nil {
		return err
	}
	return s.memory.Delete(ctx, id)
}

func (s stepped) Revoke(ctx context.Context, id, _ string) error { return s.Delete(ctx, id) }

func (s stepped) Find(context.Context, Selector) (all []*Record, _ error) {
	for record := range maps.Values(s.records) {
		all = append(all, &record)
	}
	return all, nil
}

// Something happens before each step of a record's move in turn. The move then goes on, or is cut short and run again.
func TestNoMomentOfAMoveLosesAWriteOrRevivesASession(t *testing.T) {
	const steps = 7
	for name, want := range map[string]string{"sign-out": "ended", "write": "[renewed]", "second move": "[]"} {
		for run := range 2 * steps {
			at, isCutShort := run/2, run%2 == 1
			t.Run(fmt.Sprint(name, " at step ", at, ", cut short: ", isCutShort), func(t *testing.T) {
				inWorld(t, func(t *testing.T, w *world) { interruptMove(t, w, name, want, at, isCutShort) })
			})
		}
	}
}

func interruptMove(t *testing.T, w *world, event, want string, at int, isCutShort bool) {
	ctx, to, old := t.Context(), &memory{records: map[string]Record{}}, w.replica()
	moving := func(before func() error) *Moving {
		return &Moving{From: stepped{&w.memory, before}, To: stepped{to, before}, Keys: old.Keys}
	}
	plain, ticket := moving(func() error { return nil }), signIn(old, "")
	happen := func() {
		switch event {
		case "sign-out":
			kit.Check(plain.Delete(ctx, ticket.ID))
		case "write":
			grant := &Grant{Identity: Identity{Subject: "sub", User: "user", Groups: []string{"renewed"}}}
			kit.Must(w.replicaOn(unfollowed{plain}).Renew(ctx, &Session{ID: ticket.ID}, grant))
		default:
			kit.Check(plain.moveRecord(ctx, ticket.ID))
		}
	}
	step := -1
	_ = moving(func() error {
		if step++; step == at {
			happen()
		}
		if isCutShort && step > at {
			return errDown
		}
		return nil
	}).moveRecord(ctx, ticket.ID)
	if step < at {
		happen()
	}
	kit.Equal(t, "on both stores", stateOf(w.replicaOn(unfollowed{plain}), ticket), want)
	kit.Must(plain.Move(ctx))
	kit.Equal(t, "on the new store alone", stateOf(w.replicaOn(to), ticket), want)
	kit.Equal(t, "records in the old store", len(w.records), 0)
	for _, record := range to.records {
		kit.Equal(t, "a record is blank", isBlank(&record), false)
	}
}

type unfollowed struct{ Records }

func (unfollowed) Follow(ctx context.Context, _ Changes) { <-ctx.Done() }
