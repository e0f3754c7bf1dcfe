package session

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gateway/gateway/test/kit"
)

// smallReplica has room for a few sessions.
func (w *world) smallReplica() *Shared {
	s := w.replica()
	synctest.Wait()
	s.cache.budget = 5 * 2 * entryBytes
	return s
}

func crowd(t *testing.T, from, at *Shared) {
	for range 50 {
		kit.Equal(t, "one of the crowd", stateOf(at, signIn(from, "")), "[]")
	}
}

func TestTheCacheKeepsToItsBudgetAndReadsAgainWhatItEvicted(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.smallReplica()
		first := signIn(s, "")
		crowd(t, w.replica(), s)
		kit.Between(t, "bytes", s.cache.bytes, 1, s.cache.budget)
		kit.Equal(t, "the first is cached", s.cache.get(first.ID) != nil, false)
		kit.Equal(t, "the first", stateOf(s, first), "[]")
	})
}

func TestAStreamsSessionAndTokenAreNotEvicted(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.smallReplica()
		plain, session := signIn(s, ""), kit.Must(s.Lookup(t.Context(), signIn(s, "")))
		token := kit.Must(s.AddToken(t.Context(), session, Holder{}))
		s.StandsFor(session)
		crowd(t, w.replica(), s)
		w.setDown(true)
		kit.Equal(t, "the stream's, in an outage", stateOf(s, token), "[]")
		kit.Equal(t, "another", stateOf(s, plain), "unknown")
	})
}

func TestARefreshThatCannotBeStoredIsNotEvicted(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s, other := w.smallReplica(), w.replica()
		ticket := signIn(s, "r")
		time.Sleep(interval)
		w.during = func() error {
			crowd(t, other, s)
			w.setDown(true)
			return nil
		}
		kit.Equal(t, "with the store down", stateOf(s, ticket), "[refreshed]")
		w.setDown(false)
		time.Sleep(time.Second)
		kit.Equal(t, "on another replica", stateOf(w.replica(), ticket), "[refreshed]")
		kit.Equal(t, "redemptions", w.refreshes.Load(), 1)
	})
}

// lateAnswers reports a later version while a read is on its way back.
type lateAnswers struct {
	*world
	meanwhile func(*Record)
}

func (l lateAnswers) Get(ctx context.Context, id string) (*Record, error) {
	record, err := l.world.Get(ctx, id)
	l.meanwhile(record)
	return record, err
}

func TestAFullCacheTakesAChangeThatOvertakesARead(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.smallReplica()
		crowd(t, w.replica(), s)
		ticket := signIn(w.replica(), "")
		s.Records = lateAnswers{w, func(read *Record) { s.cache.put(kit.Must(w.Update(t.Context(), read))) }}
		kit.Equal(t, "the session", stateOf(s, ticket), "[]")
		kit.Equal(t, "its generation", s.cache.get(ticket.ID).record.Generation, 2)
	})
}
