package session

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gateway/gateway/test/kit"
)

// A slowProvider spends the token at once and answers late, unless the caller has given up.
type slowProvider struct {
	*world
	delay time.Duration
}

func (p slowProvider) Refresh(ctx context.Context, old Grant) (Grant, error) {
	grant, err := p.world.Refresh(ctx, old)
	if !sleep(ctx, p.delay) {
		return old, ctx.Err()
	}
	return grant, err
}

// slowReplica returns a replica with such a provider, and a function that stops it and waits.
func (w *world) slowReplica(delay time.Duration) (s *Shared, stop func()) {
	config := w.replica().SharedConfig
	config.Refresher = slowProvider{w, delay}
	s = NewShared(config)
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		s.Run(ctx)
		close(stopped)
	}()
	stop = func() {
		cancel()
		<-stopped
	}
	w.t.Cleanup(stop)
	return s, stop
}

func (m *memory) editLabels(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	record := m.records[id]
	record.Version += " labelled"
	m.records[id] = record
}

func TestALateRefreshIsKeptAndNoOtherReplicaSpendsItsToken(t *testing.T) {
	const delay = 90 * time.Second
	for name, disturb := range map[string]func(*world, *Ticket){
		"undisturbed":       func(*world, *Ticket) {},
		"labels are edited": func(w *world, ticket *Ticket) { w.editLabels(ticket.ID) },
		"the store is down for 8 s": func(w *world, _ *Ticket) {
			w.setDown(true)
			time.Sleep(8 * time.Second)
			w.setDown(false)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				s, _ := w.slowReplica(delay)
				ticket := signIn(s, "r")
				other := w.replica()
				time.Sleep(interval)
				began := time.Now()
				kit.Equal(t, "the first request", stateOf(s, ticket), "[]")
				kit.Equal(t, "its wait", time.Since(began), 3*time.Second)
				disturb(w, ticket)
				for ; time.Since(began) < delay; time.Sleep(time.Second) {
					asked := time.Now()
					kit.Equal(t, "meanwhile", stateOf(s, ticket)+stateOf(other, ticket), "[][]")
					kit.Equal(t, "a later request's wait", time.Since(asked), 0)
					state := kit.Must(s.open(kit.Must(w.Get(t.Context(), ticket.ID))))
					kit.Equal(t, "the stored retry is ahead", state.Progress.Retry.After(asked), true)
				}
				synctest.Wait()
				kit.Equal(t, "after the answer", stateOf(w.replica(), ticket), "[refreshed]")
				kit.Equal(t, "redemptions", w.refreshes.Load(), 1)
				time.Sleep(interval)
				kit.Equal(t, "after the next refresh", stateOf(w.replica(), ticket), "[refreshed]")
			})
		})
	}
}

func TestAPromptRefreshWritesTwice(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s, _ := w.slowReplica(time.Second)
		ticket := signIn(s, "r")
		time.Sleep(interval)
		kit.Equal(t, "the session", stateOf(s, ticket), "[refreshed]")
		time.Sleep(time.Minute)
		kit.Equal(t, "versions, with the first", kit.Must(w.Get(t.Context(), ticket.ID)).Generation, 3)
	})
}

func TestARefreshThatNeverAnswersIsGivenUpAsAnOutage(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s, _ := w.slowReplica(lifetime)
		ticket := signIn(s, "r")
		time.Sleep(interval)
		stateOf(s, ticket)
		time.Sleep(redeemTimeout)
		state := kit.Must(s.open(kit.Must(w.Get(t.Context(), ticket.ID))))
		kit.Equal(t, "failures", state.Progress.Failures, 1)
	})
}

func TestRenewingAClaimDoesNotUndoASignOut(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s, _ := w.slowReplica(time.Minute)
		ticket := signIn(s, "r")
		time.Sleep(interval)
		kit.Equal(t, "before", stateOf(s, ticket), "[]")
		kit.Must(w.replica().End(t.Context(), ticket))
		time.Sleep(2 * time.Minute)
		kit.Equal(t, "after", stateOf(s, ticket), "ended")
		kit.Equal(t, "records", w.size(), 0)
	})
}

func TestShutdownWaitsForARefreshButNotForLong(t *testing.T) {
	for _, tt := range []struct {
		delay, wait time.Duration
		token       string
	}{
		{11 * time.Second, 8 * time.Second, "r+"},
		{time.Hour, 12 * time.Second, "r"},
	} {
		inWorld(t, func(t *testing.T, w *world) {
			s, stop := w.slowReplica(tt.delay)
			ticket := signIn(s, "r")
			time.Sleep(interval)
			stateOf(s, ticket)
			began := time.Now()
			stop()
			kit.Equal(t, "the wait", time.Since(began), tt.wait)
			state := kit.Must(s.open(kit.Must(w.Get(t.Context(), ticket.ID))))
			kit.Equal(t, "the stored token", state.Tokens.Refresh, tt.token)
		})
	}
}
