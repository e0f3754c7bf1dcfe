package session

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gateway/gateway/test/kit"
)

func open() error { return nil }

func jwtOf(user, subject string, issued time.Time) *Session {
	return &Session{Identity: Identity{User: user, Subject: subject}, Created: issued}
}

func (w *world) block(name string, length time.Duration) {
	kit.Must(EditPerson(w.t.Context(), w, Person{Name: name}, func(p *Person) error {
		p.Block = &Block{Subject: p.Subject, Since: time.Now()}
		if length > 0 {
			p.Block.Until = time.Now().Add(length)
		}
		return nil
	}))
}

func TestANameBelongsToTheFirstAccountThatSignsInWithIt(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s, link := w.linked(open)
		boss, poser := &Identity{User: "boss", Subject: "1"}, &Identity{User: "boss", Subject: "2"}
		kit.Equal(t, "the first", s.Enroll(t.Context(), boss), nil)
		kit.Equal(t, "another, on a replica that has not heard", w.replica().Enroll(t.Context(), poser), ErrNameTaken)
		kit.Equal(t, "the first again", s.Enroll(t.Context(), boss), nil)

		link.listAgain()
		time.Sleep(PersonRetention - time.Hour)
		kit.Equal(t, "while the record is kept", s.Enroll(t.Context(), poser), ErrNameTaken)
		time.Sleep(2 * time.Hour)
		kit.Equal(t, "once it has gone", s.Enroll(t.Context(), poser), nil)
	})
}

// renaming is a provider at which every account has just changed its name.
type renaming string

func (name renaming) Refresh(_ context.Context, grant Grant) (Grant, error) {
	grant.Identity.User = string(name)
	return grant, nil
}

func TestARefreshCannotTakeAnothersName(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.replica()
		kit.Check(s.Enroll(t.Context(), &Identity{User: "boss", Subject: "1"}))
		for name, want := range map[renaming]string{"boss": "ended", "free": "[]"} {
			s.Refresher = name
			ticket := signInAs(s, "eve")
			time.Sleep(interval)
			kit.Equal(t, "a session whose account is now "+string(name), stateOf(s, ticket), want)
			synctest.Wait()
		}
	})
}

func TestABlockFollowsTheAccountAndOutlastsItsRecordsRetention(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s, link := w.linked(open)
		standing := func(user, subject string) error {
			return s.Standing(&Session{ID: "id", Identity: Identity{User: user, Subject: subject}})
		}
		kit.Check(s.Enroll(t.Context(), &Identity{User: "ann", Subject: "1"}))
		w.block("ann", 0)
		w.block("bob", time.Hour) // who has never signed in
		kit.Equal(t, "a sign-in before the news", s.Enroll(t.Context(), &Identity{User: "bob", Subject: "2"}), ErrBlocked)
		link.listAgain()

		kit.Equal(t, "by name", standing("ann", "9"), ErrBlocked)
		kit.Equal(t, "by subject", standing("anne", "1"), ErrBlocked)
		kit.Equal(t, "renamed", s.Enroll(t.Context(), &Identity{User: "rob", Subject: "2"}), ErrBlocked)
		kit.Equal(t, "someone else", standing("cy", "3"), nil)

		time.Sleep(time.Hour)
		kit.Equal(t, "once it has run out", standing("bob", "2"), nil)
		time.Sleep(PersonRetention + time.Hour)
		link.listAgain()
		kit.Equal(t, "one with no end", standing("ann", "1"), ErrBlocked)
	})
}

func TestALogoutEndsTheJWTsThatWereIssuedBeforeIt(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s, link := w.linked(open)
		before := time.Now()
		kit.Equal(t, "until the store is read", errors.Is(s.Standing(jwtOf("ann", "1", before)), errPeopleUnread), true)
		time.Sleep(time.Second)
		kit.Check(s.EndAll(t.Context(), Selector{Subject: "1"}))
		link.listAgain()
		time.Sleep(time.Second)
		kit.Equal(t, "an earlier one", s.Standing(jwtOf("ann", "1", before)), ErrRevoked)
		kit.Equal(t, "one with no iat", s.Standing(jwtOf("ann", "1", time.Time{})), ErrRevoked)
		kit.Equal(t, "a later one", s.Standing(jwtOf("ann", "1", time.Now())), nil)
		kit.Equal(t, "another person's", s.Standing(jwtOf("bob", "2", before)), nil)

		kit.Must(EditPerson(t.Context(), w, Everyone, RevokeAt(time.Now())))
		link.listAgain()
		kit.Equal(t, "anyone's, after all are revoked", s.Standing(jwtOf("bob", "2", before)), ErrRevoked)
		kit.Equal(t, "a machine's", s.Standing(&Session{Identity: Identity{Machine: "ci:job"}, Created: before}), nil)
	})
}

func TestActivityOnOneReplicaKeepsASessionOnAnother(t *testing.T) {
	const idle = 30 * time.Minute
	for _, refreshToken := range []string{"r", ""} {
		inWorld(t, func(t *testing.T, w *world) {
			w.idle = idle
			busy, busyLink := w.linked(open)
			other, otherLink := w.linked(open)
			busy.schedule, other.schedule = schedule{}, schedule{} // no browser renews it here
			ticket := signIn(busy, refreshToken)
			pollFor := func(length time.Duration) (err error) {
				for range length / time.Minute {
					time.Sleep(time.Minute)
					busyLink.listAgain()
					otherLink.listAgain()
					if _, err = other.Lookup(t.Context(), ticket); err != nil {
						break
					}
				}
				return err
			}
			for _, pause := range []time.Duration{time.Minute, time.Minute, idle - time.Minute, idle / 3, idle - time.Minute} {
				kit.Equal(t, "between two of the person's requests", pollFor(pause), nil)
				busy.Touch(kit.Must(busy.Lookup(t.Context(), ticket)))
			}
			kit.Equal(t, "with polling alone", pollFor(idle), ErrIdle)
			time.Sleep(grace + 2*collectEvery)
			kit.Equal(t, "in the end", stateOf(w.replica(), ticket), "ended")
		})
	}
}

func TestABusyPersonCostsFewWrites(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.idle = 30 * time.Minute
		s := w.replica()
		s.schedule = schedule{}
		ticket := signIn(s, "")
		for range 3600 {
			time.Sleep(time.Second)
			s.Touch(kit.Must(s.Lookup(t.Context(), ticket)))
		}
		synctest.Wait()
		kit.Between(t, "calls in an hour", w.calls, 4, 6)
	})
}

func TestARefreshKeepsAStepUpThatRacesWithIt(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s, other := w.replica(), w.replica()
		ticket := signInAs(s, "ann")
		session := kit.Must(s.Lookup(t.Context(), ticket))
		w.during = func() error {
			_, err := other.Renew(t.Context(), session,
				&Grant{Identity: session.Identity, Authentication: Authentication{ACR: []string{"mfa"}}})
			return err
		}
		time.Sleep(interval)
		kit.Must(s.Lookup(t.Context(), ticket)) // it may go on with the step-up, before the refresh is stored
		synctest.Wait()
		kit.Equal(t, "the session", stateOf(s, ticket), "[refreshed]")
		demand := &Demand{ACR: []string{"mfa"}}
		kit.Equal(t, "it has stepped up", demand.MetBy(kit.Must(s.Lookup(t.Context(), ticket)), time.Now()) != nil, true)
	})
}

// The last release deletes the oldest records of any user who has more than the limit, and reads no
// more of them than this.
func TestNoTwoRecordsThatAreNoSessionsShareAUser(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s, cookies := w.replica(), NewCookieStore(lifetime)
		for _, name := range []string{"ann", "bob"} {
			kit.Check(s.Enroll(t.Context(), &Identity{User: name, Subject: name}))
			kit.Equal(t, "an adopted session", stateOf(s, signInAs(cookies, name)), "[]")
		}
		users := map[string]bool{}
		for _, record := range w.records {
			users[record.User] = true
		}
		kit.Equal(t, "users of two sessions, two marks and two people", len(users), 6)
	})
}
