package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	moveWorkers = 8
	// blankLasts is how long a blank record stays if its move is cut short.
	blankLasts = time.Hour
)

// Move brings every record to To, while the replicas work on. It may be cut short, and called again.
// It returns how many records it found in From.
func (m *Moving) Move(ctx context.Context) (int, error) {
	if err := m.checkMove(ctx); err != nil {
		return 0, err
	}
	if _, err := EditPerson(ctx, m, Everyone, notePresence); err != nil {
		return 0, err
	}
	if err := m.moveRecord(ctx, Everyone.ID()); err != nil {
		return 0, err
	}
	// New records are now made in To, so this list is the last.
	records, err := m.From.Find(ctx, Selector{})
	if err != nil {
		return 0, err
	}
	if err := m.moveAll(ctx, records); err != nil {
		return 0, err
	}
	left, err := m.To.Find(ctx, Selector{})
	if err != nil {
		return 0, err
	}
	return len(records), m.moveAll(ctx, slices.DeleteFunc(left, func(r *Record) bool { return !isBlank(r) }))
}

// checkMove finds what would stop a move halfway.
func (m *Moving) checkMove(ctx context.Context) error {
	records, err := m.From.Find(ctx, Selector{})
	if err != nil {
		return err
	}
	var sessions, people int
	for _, record := range records {
		if record.Person != nil {
			people++
		} else if !isBlank(record) && time.Now().Before(record.Expires) {
			sessions++
			if _, err := m.copyOf(record); err != nil {
				return err
			}
		}
	}
	if _, isLarge := m.To.(Indexed); !isLarge && (sessions > maxSessions || people > maxPeople) {
		return fmt.Errorf("there are %d sessions and %d people, and the new store takes %d and %d; stay on this one",
			sessions, people, maxSessions, maxPeople)
	}
	return nil
}

func (m *Moving) moveAll(ctx context.Context, records []*Record) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(moveWorkers)
	for _, record := range records {
		group.Go(func() error {
			if time.Now().After(record.Expires) && !isBlank(record) && record.Person == nil {
				return m.Delete(ctx, record.ID)
			}
			return m.moveRecord(ctx, record.ID)
		})
	}
	return group.Wait()
}

func (m *Moving) moveRecord(ctx context.Context, id string) (err error) {
	for range maxEditTries {
		if err = m.tryMove(ctx, id); !isOvertaken(err) {
			break
		}
	}
	return err
}

// tryMove takes a place in To before it reads the record. So a sign-out either comes before the
// read, or deletes that place. The write that blanks the record in From is the moment of the move:
// it fails if the record has changed since it was copied, and so does each later write there.
func (m *Moving) tryMove(ctx context.Context, id string) error {
	place, err := m.To.Get(ctx, id)
	if errors.Is(err, ErrEnded) {
		place, err = m.To.Create(ctx, blank(id, ""))
	}
	if err != nil {
		return err
	}
	record, err := getFilled(ctx, m.From, id)
	if errors.Is(err, ErrEnded) {
		return m.clearBlanks(ctx, id)
	} else if err != nil {
		return err
	}
	copied, err := m.copyOf(record)
	if err != nil {
		return err
	}
	copied.Version = place.Version
	if _, err := m.To.Update(ctx, copied); err != nil {
		return err
	}
	if _, err := m.From.Update(ctx, blank(id, record.Version)); err != nil {
		return err
	}
	return m.From.Delete(ctx, id)
}

func blank(id, version string) *Record {
	return &Record{ID: id, User: id, Version: version, Expires: time.Now().Add(blankLasts)}
}

// clearBlanks is for a record that has left From. It reads To again, as another move may just have filled the place.
func (m *Moving) clearBlanks(ctx context.Context, id string) error {
	place, err := m.To.Get(ctx, id)
	if err == nil && isBlank(place) {
		err = m.To.Delete(ctx, id)
	}
	if err != nil && !errors.Is(err, ErrEnded) {
		return err
	}
	return m.From.Delete(ctx, id)
}

// copyOf opens a session's record, since a store does not give back what it indexes that by.
func (m *Moving) copyOf(record *Record) (*Record, error) {
	if record.Person != nil {
		return &Record{ID: record.ID, User: record.User, Expires: record.Expires, Person: record.Person}, nil
	}
	state, err := openRecord(m.Keys.Load(), record)
	if err != nil {
		return nil, fmt.Errorf("the record %s of %q does not open; give all of the gateway's cookie secrets, "+
			"or if its secret has been withdrawn, wait until it expires at %s",
			record.ID, record.User, record.Expires.UTC().Format(time.RFC3339))
	}
	copied := recordOf(state, record.Sealed)
	copied.Created = record.Created
	return copied, nil
}
