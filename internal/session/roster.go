package session

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
)

// MaxListed bounds the sessions in a Roster's list.
const MaxListed = maxSessions

// A Roster is a Store that knows all sessions and blocks. It begins no refresh.
type Roster interface {
	// Sessions returns the records of the sessions whose user is wanted, by user and then the newest first.
	Sessions(ctx context.Context, wanted func(user string) bool) ([]*Record, error)
	// SessionsOf returns those of one user.
	SessionsOf(ctx context.Context, user string) ([]*Record, error)
	// Peek returns the session in such a record, or nil if that can no longer be used.
	Peek(ctx context.Context, record *Record) *Session
	// Blocked returns those whose block holds, by name.
	Blocked() []*Person
	// Outage returns why the copies may be out of date, or nil.
	Outage() error
}

func isLiveSession(r *Record) bool {
	_, isToken := SplitID(r.ID)
	return !isToken && r.User != r.ID && time.Now().Before(r.Expires)
}

// Sessions implements Roster.
func (s *Shared) Sessions(ctx context.Context, wanted func(user string) bool) (records []*Record, err error) {
	err = s.scope.EachSession(ctx, func(r *Record) bool {
		if isLiveSession(r) && wanted(r.User) {
			records = append(records, r)
		}
		return len(records) < MaxListed
	})
	slices.SortFunc(records, func(a, b *Record) int {
		return cmp.Or(strings.Compare(a.User, b.User), b.Expires.Compare(a.Expires), strings.Compare(a.ID, b.ID))
	})
	return records, err
}

// SessionsOf implements Roster.
func (s *Shared) SessionsOf(ctx context.Context, user string) ([]*Record, error) {
	records, err := s.scope.OfUser(ctx, user)
	return slices.DeleteFunc(records, func(r *Record) bool { return !isLiveSession(r) }), err
}

// Peek implements Roster.
func (s *Shared) Peek(ctx context.Context, record *Record) *Session {
	e, err := s.entry(ctx, record.ID)
	if err != nil {
		return nil
	}
	v := s.viewOf(e)
	if v.session == nil || v.Refused || v.session.timeLeft(s.Lifetime) <= 0 || s.activity.isIdle(v.session, v.Checked) {
		return nil
	}
	return v.session
}

// Blocked implements Roster.
func (s *Shared) Blocked() (blocked []*Person) {
	s.people.mu.RLock()
	defer s.people.mu.RUnlock()
	for _, person := range s.people.blocked {
		if person.Block.Holds() {
			blocked = append(blocked, person)
		}
	}
	slices.SortFunc(blocked, func(a, b *Person) int { return strings.Compare(a.Name, b.Name) })
	return blocked
}

// Outage implements Roster.
func (s *Shared) Outage() error {
	if o := s.outage.Load(); o != nil {
		return o.err
	}
	return s.Ready()
}
