package session

import (
	"context"
	"errors"
	"time"

	"github.com/gateway/gateway/internal/session/audit"
)

// Other replicas must learn of a person's activity before they would take the session for idle. A refresh
// carries it. If none has by half the idle timeout, the replica that saw it writes the record for that alone.

const (
	maxActivityWrites = 4
	activityRetry     = time.Second
)

// Touch implements Store.
func (s *Shared) Touch(session *Session) {
	if s.activity == nil {
		return
	}
	s.activity.touch(session)
	id, _ := SplitID(session.ID)
	if _, isScheduled := s.unsaved.LoadOrStore(id, true); !isScheduled {
		s.saveActivityIn(time.Until(session.Active.Add(s.Idle/2)), id)
	}
}

func (s *Shared) saveActivityIn(wait time.Duration, id string) {
	time.AfterFunc(wait, func() {
		s.activityWrites.add(func() {
			// It stays scheduled through the write, or a request meanwhile would begin a second one.
			if wait := s.saveActivity(id, s.Idle/2); wait > 0 {
				s.saveActivityIn(wait, id)
				return
			}
			s.unsaved.Delete(id)
			wait := s.saveActivity(id, s.Idle/2) // for what happened during the write
			if wait <= 0 {
				return
			}
			if _, isScheduled := s.unsaved.LoadOrStore(id, true); !isScheduled {
				s.saveActivityIn(wait, id)
			}
		})
	})
}

// saveActivity writes a session's activity once the stored one has reached an age.
// It returns when to call it again, or zero.
func (s *Shared) saveActivity(id string, age time.Duration) (wait time.Duration) {
	retry := min(activityRetry, s.Idle/8)
	e, err := s.entry(s.finishing, id)
	if errors.Is(err, ErrEnded) {
		return 0
	} else if err != nil {
		return retry
	}
	state, err := s.open(e.record)
	if err != nil {
		return 0
	}
	stored, last := state.Session.Active, s.activity.last(state.Session, state.Progress.Checked)
	switch {
	case !last.After(stored):
		return 0
	case time.Since(stored) < age:
		return max(age-time.Since(stored), time.Millisecond)
	case !state.Progress.Claimed.IsZero() && time.Now().Before(state.Progress.Retry):
		return retry // that refresh's outcome would overwrite it
	}
	state.Session.Active = last
	_, err = s.write(s.finishing, state, e.record)
	if errors.Is(err, ErrConflict) {
		_, _ = s.fetch(s.finishing, id) // for the next try
	}
	if err != nil {
		return retry
	}
	return 0
}

// saveAllActivity is for a replica that stops.
func (s *Shared) saveAllActivity() {
	s.activityWrites.close()
	for id := range s.unsaved.Range {
		if s.finishing.Err() == nil {
			s.saveActivity(id.(string), 0)
		}
	}
}

// collectIdle waits for the grace too, in which a replica that is cut off may know of activity.
func (s *Shared) collectIdle(ctx context.Context) {
	if s.activity == nil || s.outage.Load() != nil {
		return
	}
	ids, _ := s.scope.MayBeIdle(ctx, time.Now().Add(-s.Idle-s.Grace)) // after a failure, the next round tries again
	for _, id := range ids {
		e, err := s.entry(ctx, id)
		if errors.Is(err, ErrEnded) {
			continue
		} else if err != nil {
			return
		}
		v := s.viewOf(e)
		if v.session == nil || time.Since(s.activity.last(v.session, v.Checked)) < s.Idle+s.Grace {
			continue
		}
		if s.remove(ctx, id) != nil {
			return // until the next round
		}
		s.Log.Info("an idle session was removed", audit.Idle.Attr(), "user", e.record.User, "session", id)
	}
}
