package session

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gateway/gateway/test/kit"
)

func renewingCookieStore() *CookieStore {
	store := NewCookieStore(lifetime)
	store.RenewEvery(interval, grace)
	time.Sleep(time.Second) // so that its sessions are younger than it is
	return store
}

// standing says what a page load would find.
func standing(store Store, ticket *Ticket) string {
	_, err := store.Lookup(context.Background(), ticket)
	synctest.Wait()
	switch {
	case errors.Is(err, ErrOverdue):
		return "overdue"
	case err != nil:
		return stateOf(store, ticket)
	case store.IsDue(ticket):
		return "due"
	}
	return "fresh"
}

func renew(store Store, ticket *Ticket, groups ...string) *Ticket {
	s, _ := store.Lookup(context.Background(), ticket)
	grant := &Grant{Identity: Identity{Subject: s.Subject, User: s.User, Groups: groups}}
	return kit.Must(store.Renew(context.Background(), s, grant))
}

// staleGroups is a provider whose refreshes do not confirm the groups.
type staleGroups struct{}

func (staleGroups) Refresh(_ context.Context, grant Grant) (Grant, error) {
	grant.StaleGroups = true
	return grant, nil
}

func TestASessionThatNoRefreshKeepsCurrentFallsDueAndThenOverdue(t *testing.T) {
	for name, begin := range map[string]func(*world) (Store, string){
		"the cookie store": func(*world) (Store, string) { return renewingCookieStore(), "r" },
		"no refresh token": func(w *world) (Store, string) { return w.replica(), "" },
		"groups only in the first ID token": func(w *world) (Store, string) {
			store := w.replica()
			store.Refresher = staleGroups{}
			return store, "r"
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				store, refreshToken := begin(w)
				ticket := signIn(store, refreshToken)
				token := kit.Must(store.AddToken(t.Context(), kit.Must(store.Lookup(t.Context(), ticket)), Holder{}))
				time.Sleep(interval - time.Second)
				kit.Equal(t, "within the interval", standing(store, ticket), "fresh")
				time.Sleep(time.Second)
				kit.Equal(t, "after it", standing(store, ticket), "due")
				time.Sleep(grace - time.Second)
				kit.Equal(t, "a stream's time", store.StandsFor(kit.Must(store.Lookup(t.Context(), token))), time.Second)
				time.Sleep(time.Second)
				kit.Equal(t, "after the grace", standing(store, ticket)+" "+standing(store, token), "overdue overdue")
				kit.Equal(t, "once renewed", standing(store, renew(store, ticket, "new")), "fresh")
				kit.Equal(t, "its earlier cookie and its token", stateOf(store, ticket)+stateOf(store, token), "[new][new]")
			})
		})
	}
}

func TestARefreshableSessionIsDueOnlyWhileItsRefreshFails(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		store := w.replica()
		ticket := signIn(store, "r")
		time.Sleep(2 * (interval + grace))
		kit.Equal(t, "after a long pause", standing(store, ticket), "fresh")
		w.during = func() error { return errDown }
		time.Sleep(interval)
		kit.Equal(t, "after a failure", standing(store, ticket), "due")
		kit.Equal(t, "on another replica", standing(w.replica(), ticket), "due")
		kit.Equal(t, "once renewed", standing(store, renew(store, ticket)), "fresh")
		w.during = func() error { return nil }
		time.Sleep(interval)
		kit.Equal(t, "the refresh token was kept", stateOf(store, ticket), "[refreshed]")
	})
}

func TestAReplicaOfTheCookieStoreLearnsOfARenewalFromTheNewCookie(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := renewingCookieStore(), renewingCookieStore()
		first := signIn(a, "")
		time.Sleep(interval)
		second := renew(a, first, "new")
		kit.Equal(t, "before it sees that", stateOf(b, first), "[]")
		kit.Equal(t, "afterwards", stateOf(b, second)+stateOf(b, first), "[new][new]")
	})
}

func TestARestartRevivesATokenOnlyUntilItIsOverdue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := renewingCookieStore()
		ticket := signIn(store, "")
		token := kit.Must(store.AddToken(t.Context(), (*Session)(ticket), Holder{}))
		kit.Check(store.EndToken(t.Context(), token))
		time.Sleep(interval + grace)
		restarted := renewingCookieStore()
		kit.Equal(t, "its session", standing(restarted, renew(restarted, ticket)), "fresh")
		kit.Equal(t, "the token", standing(restarted, token), "overdue")
	})
}

func TestACookieOfTheFirstReleaseGetsTheWholeGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ticket := signIn(NewCookieStore(lifetime), "")
		ticket.Checked = time.Time{}
		time.Sleep(3 * time.Hour)
		store := renewingCookieStore()
		kit.Equal(t, "after the upgrade", standing(store, ticket), "due")
		time.Sleep(grace)
		kit.Equal(t, "a grace later", standing(store, ticket), "overdue")
	})
}

func TestASharedStoreAdoptsTheCookieStoresTicketsOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		cookies := renewingCookieStore()
		overdue := signIn(cookies, "")
		time.Sleep(interval + grace)
		kept, unseen, revoked := signIn(cookies, ""), signIn(cookies, ""), signIn(cookies, "")
		token := kit.Must(cookies.AddToken(t.Context(), (*Session)(kept), Holder{}))
		store := w.replica()
		for _, ticket := range []*Ticket{token, kept, revoked} {
			kit.Equal(t, "at first sight", standing(store, ticket), "fresh")
		}
		kit.Must(store.End(t.Context(), unseen))
		kit.Check(store.EndToken(t.Context(), token))
		kit.Check(w.Delete(t.Context(), revoked.ID))

		restarted := w.replica()
		for name, ticket := range map[string]*Ticket{
			"signed out": unseen, "an ended token": token, "revoked": revoked, "overdue": overdue,
		} {
			kit.Equal(t, name, standing(restarted, ticket), "ended")
		}
		time.Sleep(interval)
		kit.Equal(t, "one that goes on", standing(restarted, kept), "due")
		kit.Equal(t, "once renewed", stateOf(restarted, renew(restarted, kept, "new")), "[new]")
	})
}
