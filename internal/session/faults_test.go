package session

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gateway/gateway/test/kit"
)

// A link is one replica's way to the world's records. Each update first passes its gate.
type link struct {
	*world
	gate    func() error
	changes Changes
}

func (w *world) linked(gate func() error) (*Shared, *link) {
	l := &link{world: w, gate: gate}
	s := w.replicaOn(l)
	synctest.Wait()
	return s, l
}

func (l *link) Update(ctx context.Context, record *Record) (*Record, error) {
	if err := l.gate(); err != nil {
		return nil, err
	}
	return l.world.Update(ctx, record)
}

func (l *link) Follow(ctx context.Context, to Changes) {
	l.changes = to
	<-ctx.Done()
}

func (l *link) listAgain() {
	l.mu.Lock()
	var all []*Record
	for _, record := range l.records {
		all = append(all, &record)
	}
	l.mu.Unlock()
	l.changes.Replace(all)
	synctest.Wait()
}

func signInAs(store Store, user string) *Ticket {
	s := New(&Grant{Identity: Identity{Subject: user, User: user}}, user, lifetime)
	return kit.Must(store.Create(context.Background(), s, Tokens{Refresh: user}))
}

// throttled returns a gate that is shut for a time from the first redemption on.
func (w *world) throttled(length time.Duration) func() error {
	var until time.Time
	return func() error {
		if w.refreshes.Load() == 0 {
			return nil
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		if until.IsZero() {
			until = time.Now().Add(length)
		}
		if time.Now().Before(until) {
			return errDown
		}
		return nil
	}
}

func TestAThrottledStoreHasNoTokenRedeemedTwice(t *testing.T) {
	for _, length := range []time.Duration{10 * time.Second, 25 * time.Second, 10 * time.Minute} {
		inWorld(t, func(t *testing.T, w *world) {
			holder, _ := w.linked(w.throttled(length + 5*time.Second)) // the last to get through
			other, _ := w.linked(w.throttled(length))
			ticket := signInAs(holder, "ann")
			time.Sleep(interval)
			kit.Equal(t, "on the replica that redeemed", stateOf(holder, ticket), "[refreshed]")
			for began := time.Now(); time.Since(began) < length+time.Minute; time.Sleep(time.Second) {
				kit.Contains(t, stateOf(other, ticket), "[")
			}
			kit.Equal(t, "on the other", stateOf(other, ticket), "[refreshed]")
			for token := range w.redeemed.Range {
				w.refreshes.Add(-1)
				kit.Contains(t, token.(string), "ann")
			}
			kit.Equal(t, "redemptions of a spent token", w.refreshes.Load(), 0)
		})
	}
}

func TestASessionOutlivesALongPartitionOfTheReplicaThatHoldsItsToken(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		holder, _ := w.linked(w.throttled(2 * time.Minute))
		other, link := w.linked(func() error { return nil })
		ticket := signInAs(holder, "ann")
		time.Sleep(interval)
		stateOf(holder, ticket)
		for range 60 {
			stateOf(other, ticket)
			time.Sleep(time.Second)
		}
		_, err := other.Lookup(t.Context(), ticket)
		kit.Equal(t, "once the provider has refused the spent token", err, ErrOverdue)
		kit.Equal(t, "its browser is to renew it", other.IsDue(ticket), true)
		time.Sleep(2 * time.Minute)
		link.listAgain()
		kit.Equal(t, "once the holder is back", stateOf(other, ticket), "[refreshed]")
	})
}

func TestACrowdOfRefreshesGoesAtTheStoresPace(t *testing.T) {
	const crowd, eachWrite, timeout = 1500, 50 * time.Millisecond, 5 * time.Second
	inWorld(t, func(t *testing.T, w *world) {
		var writing, timedOut atomic.Int64
		starved := func() error { // writes share the server, so each slows the others
			defer writing.Add(-1)
			takes := time.Duration(writing.Add(1)) * eachWrite
			time.Sleep(min(takes, timeout))
			if takes > timeout {
				timedOut.Add(1)
				return errDown
			}
			return nil
		}
		s, _ := w.linked(starved)
		var tickets []*Ticket
		for i := range crowd {
			tickets = append(tickets, signInAs(s, fmt.Sprint("user", i)))
		}
		time.Sleep(interval)
		began := time.Now()
		var requests sync.WaitGroup
		for _, ticket := range tickets {
			requests.Go(func() { kit.Contains(t, stateOf(s, ticket), "[") })
		}
		requests.Wait()
		kit.Equal(t, "the longest wait of a request", time.Since(began), refreshWait)
		time.Sleep(2 * crowd * eachWrite)
		kit.Equal(t, "redemptions", w.refreshes.Load(), crowd)
		kit.Equal(t, "writes that timed out", timedOut.Load(), 0)
		for _, ticket := range tickets {
			kit.Equal(t, "a session", stateOf(s, ticket), "[refreshed]")
		}
	})
}

func TestARestoreFromABackupRevivesNoSignOutAndWedgesNoSession(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s, link := w.linked(func() error { return nil })
		idle, refreshed, signedOut := signInAs(s, "ann"), signInAs(s, "bob"), signInAs(s, "cy")
		backup := maps.Clone(w.records)
		time.Sleep(interval)
		kit.Equal(t, "before", stateOf(s, refreshed), "[refreshed]")
		kit.Must(s.End(t.Context(), signedOut))
		synctest.Wait()

		w.records = backup
		link.listAgain()
		kit.Equal(t, "one that has not changed", stateOf(s, idle), "[refreshed]")
		kit.Equal(t, "one whose stored token is spent", stateOf(s, refreshed), "ended")
		kit.Equal(t, "one that signed out, on a new replica", stateOf(w.replica(), signedOut), "ended")
	})
}

func TestTheProvidersLogoutOutlastsAFailingStore(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.replica()
		ann, bob := signInAs(s, "ann"), signInAs(s, "bob")
		w.setDown(true)
		kit.Equal(t, "the answer", s.EndAll(t.Context(), Selector{Subject: "ann"}), errDown)
		kit.Equal(t, "on this replica", stateOf(s, ann), "ended")
		time.Sleep(time.Minute + endingRetry/2)
		w.setDown(false)
		later := signInAs(s, "ann")
		time.Sleep(endingRetry)
		other := w.replica()
		kit.Equal(t, "on another", stateOf(other, ann), "ended")
		kit.Equal(t, "her later sign-in", stateOf(other, later), "[]")
		kit.Equal(t, "someone else", stateOf(other, bob), "[]")
	})
}
