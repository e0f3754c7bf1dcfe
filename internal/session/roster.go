package session

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// A Roster is a Store that knows all sessions and blocks. It reads this replica's copies, and begins no refresh.
type Roster interface {
	// Sessions returns the records of the sessions whose user is wanted, by user and then the newest first.
	Sessions(wanted func(user string) bool) []*Record
	// Peek returns the session in such a record, or nil if that can no longer be used.
	Peek(record *Record) *Session
	// Blocked returns those whose block holds, by name.
	Blocked() []*Person
	// Outage returns why the copies may be out of date, or nil.
	Outage() error
}

// Sessions implements Roster.
func (s *Shared) Sessions(wanted func(user string) bool) []*Record {
	now := time.Now()
	records := s.cache.filter(func(r *Record) bool {
		_, isToken := SplitID(r.ID)
		return !isToken && r.User != r.ID && now.Before(r.Expires) && wanted(r.User)
	})
	slices.SortFunc(records, func(a, b *Record) int {
		return cmp.Or(strings.Compare(a.User, b.User), b.Expires.Compare(a.Expires), strings.Compare(a.ID, b.ID))
	})
	return records
}

// Peek implements Roster.
func (s *Shared) Peek(record *Record) *Session {
	e := s.cache.get(record.ID)
	if e == nil {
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
