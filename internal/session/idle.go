package session

import (
	"cmp"
	"errors"
	"time"

	"github.com/gateway/gateway/internal/cache"
)

// ErrIdle means that a session has ended because its person has done nothing for too long.
var ErrIdle = errors.New("nothing was done in the session for --session-idle")

// activity is when this process last saw each session's person do something. A nil one ends no session.
type activity struct {
	limit time.Duration
	seen  *cache.Cache[string, time.Time] // by session ID
}

func newActivity(limit time.Duration, sessions int) *activity {
	if limit == 0 {
		return nil
	}
	return &activity{limit, cache.New[string, time.Time](2 * sessions)}
}

// storedActivity stands in for Active in a session from before there was an idle timeout.
func storedActivity(s *Session, checked time.Time) time.Time {
	return cmp.Or(s.Active, checked, s.Checked, s.Created)
}

func (a *activity) touch(s *Session) {
	if a != nil {
		id, _ := SplitID(s.ID)
		a.seen.Set(id, time.Now())
	}
}

// last returns the later of what this process has seen and what is stored. With no timeout it is zero.
func (a *activity) last(s *Session, checked time.Time) time.Time {
	if a == nil {
		return time.Time{}
	}
	id, _ := SplitID(s.ID)
	stored := storedActivity(s, checked)
	if seen, _ := a.seen.Get(id); seen.After(stored) {
		return seen.UTC()
	}
	return stored
}

// isIdle asks the cache only if the session does not settle it.
func (a *activity) isIdle(s *Session, checked time.Time) bool {
	return a != nil && time.Since(storedActivity(s, checked)) >= a.limit && time.Since(a.last(s, checked)) >= a.limit
}

// bound shortens a time so that it ends when the session would become idle.
func (a *activity) bound(left time.Duration, s *Session, checked time.Time) time.Duration {
	if a == nil {
		return left
	}
	return min(left, a.limit-time.Since(a.last(s, checked)))
}
