package session

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gateway/gateway/test/kit"
)

// slowCreates lets sign-ins overlap.
type slowCreates struct{ *world }

func (s slowCreates) Create(ctx context.Context, record *Record) (*Record, error) {
	time.Sleep(time.Millisecond)
	return s.world.Create(ctx, record)
}

func TestAUsersLimitHoldsWhenSignInsRace(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.replica()
		synctest.Wait()
		s.Records = slowCreates{w}
		var last *Ticket
		for range 10 {
			var signingIn sync.WaitGroup
			for range 99 {
				signingIn.Go(func() { signIn(s, "") })
			}
			last = signIn(s, "")
			signingIn.Wait()
		}
		kit.Equal(t, "records", w.size(), maxSessionsPerUser)
		kit.Equal(t, "the last", stateOf(s, last), "[]")
	})
}
