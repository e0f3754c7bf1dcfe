package session

import (
	"strconv"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestAReplicaRemembersTheSessionsThatEndedLast(t *testing.T) {
	const surplus = 10_000
	c := newCopies(nil)
	for i := range maxTombstones + surplus {
		c.end(strconv.Itoa(i))
		c.end(strconv.Itoa(i)) // the store reports a replica's own deletion too
	}
	for i := range surplus {
		c.putRead(&Record{ID: strconv.Itoa(maxTombstones + i)}, 0)
	}
	kit.Equal(t, "sessions that a late read has brought back", c.size.Load(), 0)
	kit.Equal(t, "the last that is forgotten", c.ended(strconv.Itoa(surplus-1)), false)
	kit.Equal(t, "the first that is not", c.ended(strconv.Itoa(surplus)), true)
}

func TestListingTokensCallsNothingOnAReplicaThatHasEveryRecord(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.replica()
		own := kit.Must(s.Lookup(t.Context(), signIn(s, "")))
		kit.Must(s.AddToken(t.Context(), own, Holder{}))
		gone := *own
		gone.ID = "gone"
		kit.Must(s.AddToken(t.Context(), &gone, Holder{}))
		w.setDown(true)
		kit.Equal(t, "tokens", len(kit.Must(s.TokensOf(t.Context(), &own.Identity))), 1)
	})
}
