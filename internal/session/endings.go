package session

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// This file ends, in the background, sessions that must not outlast a bad day of the store.

const (
	maxEndings  = 10_000
	endingRetry = time.Second
)

// endForProvider acts on a provider's logout. Few providers send one again, so after a failure it ends
// the sessions on this replica now, and in the store once that takes writes. It spares those that begin later.
func (s *Shared) endForProvider(ctx context.Context, selected Selector) error {
	asked := time.Now()
	isLater := func(record *Record) bool {
		state, err := s.open(record)
		return err == nil && state.Session.Created.After(asked)
	}
	var found []*Record // kept through the tries, as only these may say whose a sid is
	end := func(ctx context.Context) error {
		if found == nil {
			listed, err := s.Records.Find(ctx, selected)
			if err != nil {
				return err
			}
			found = slices.DeleteFunc(listed, isLater)
		}
		return cmp.Or(s.removeAll(ctx, found), s.revokeJWTs(ctx, selected, found, asked))
	}
	err := end(ctx)
	if err == nil {
		return nil
	}
	for _, record := range s.cache.filter(func(record *Record) bool {
		state, err := s.open(record)
		return err == nil && selected.picks(state.Session)
	}) {
		s.cache.end(record.ID)
	}
	s.untilDone(end)
	return err
}

// picks is for a Selector of the provider's, which names no browser.
func (selected Selector) picks(s *Session) bool {
	if selected.ProviderSession != "" {
		return s.ProviderSession == selected.ProviderSession
	}
	return s.Subject == selected.Subject
}

// endAgain removes records that this replica has seen end, and that a restore from a backup has brought back.
func (s *Shared) endAgain(records []*Record) {
	if len(records) == 0 {
		return
	}
	s.untilDone(func(ctx context.Context) error {
		for ; len(records) > 0; records = records[1:] {
			record := records[0]
			if err := s.remove(ctx, record.ID); err != nil {
				return err
			}
			s.Log.Info("a session that had ended was still in the store, and is removed",
				"user", record.User, "session", record.ID)
		}
		return nil
	})
}

// untilDone repeats a job in the background until it succeeds, or the store has stopped.
func (s *Shared) untilDone(job func(context.Context) error) {
	if s.unended.Add(1) > maxEndings {
		s.unended.Add(-1)
		s.Log.Error("too many sign-outs wait for the session store; once it works, run gateway sessions revoke --all")
		return
	}
	s.endings.add(func() {
		defer s.unended.Add(-1)
		for job(s.finishing) != nil {
			if !sleep(s.running, endingRetry) {
				return
			}
		}
	})
}
