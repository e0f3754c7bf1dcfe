package session

import (
	"context"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
)

func signInAt(store Store, browser, user string) *Ticket {
	s := New(&Grant{Identity: Identity{Subject: user, User: user}}, browser, lifetime)
	time.Sleep(time.Millisecond)
	return kit.Must(store.Create(context.Background(), s, Tokens{}))
}

func inEachStore(t *testing.T, test func(*testing.T, Store)) {
	inWorld(t, func(t *testing.T, w *world) { test(t, w.replica()) })
	inWorld(t, func(t *testing.T, _ *world) { test(t, NewCookieStore(lifetime)) })
}

func TestABrowsersSessionsEndTogether(t *testing.T) {
	inEachStore(t, func(t *testing.T, store Store) {
		first, second := signInAt(store, "a", "ann"), signInAt(store, "a", "ann")
		elsewhere := signInAt(store, "b", "ann")
		kit.Equal(t, "the first, beside the second", stateOf(store, first), "[]")
		kit.Must(store.End(t.Context(), second))
		kit.Equal(t, "the first", stateOf(store, first), "ended")
		kit.Equal(t, "another browser's", stateOf(store, elsewhere), "[]")
		time.Sleep(time.Millisecond)
		kit.Equal(t, "a later sign-in", stateOf(store, signInAt(store, "a", "ann")), "[]")

		kit.Check(store.EndAll(t.Context(), Selector{Browser: "b"}))
		kit.Equal(t, "a session whose cookie was lost", stateOf(store, elsewhere), "ended")
	})
}

func TestABrowserHoldsOnePerson(t *testing.T) {
	inEachStore(t, func(t *testing.T, store Store) {
		ann, bob := signInAt(store, "a", "ann"), signInAt(store, "a", "bob")
		kit.Equal(t, "the former", stateOf(store, ann), "ended")
		kit.Equal(t, "the latter", stateOf(store, bob), "[]")
	})
}

func TestASignOutEndsASessionThatItsReplicaHasNotHeardOf(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s, other := w.replica(), w.replica()
		signInAt(other, "a", "ann")
		signInAt(other, "b", "ann")
		kit.Must(s.End(t.Context(), signInAt(s, "a", "ann")))
		kit.Equal(t, "records", w.size(), 1)
	})
}
