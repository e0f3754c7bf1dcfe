package session

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestOfReplicasThatSpendOneSerialOneWinsAndTheTokenEnds(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		stores := []*Shared{w.replica(), w.replica(), w.replica()}
		ticket := signIn(stores[0], "")
		person := kit.Must(stores[0].Lookup(t.Context(), ticket))
		token := kit.Must(stores[0].AddToken(t.Context(), person, Holder{Agent: "helper"}))
		kit.Check(stores[1].Spend(t.Context(), token, 0))
		kit.Equal(t, "the holder", kit.Must(stores[0].TokensOf(t.Context(), &person.Identity))[0].Agent, "helper")

		var winners atomic.Int64
		var all sync.WaitGroup
		for _, store := range stores {
			all.Go(func() {
				if store.Spend(t.Context(), token, 1) == nil {
					winners.Add(1)
				}
			})
		}
		all.Wait()
		kit.Equal(t, "winners", winners.Load(), 1)
		kit.Equal(t, "the next serial", w.replica().Spend(t.Context(), token, 2), ErrEnded)
		kit.Must(w.replica().Lookup(t.Context(), ticket))
	})
}
