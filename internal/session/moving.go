package session

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/session/seal"
)

// Moving is two stores as one, while the records go from one to the other.
//
// Each record has one home at any time, in which all its writes are decided: From if that has it, else To.
// New records are made where Everyone's record is. That is From until Move is called, so replicas
// that know only From can run beside these until then, and those that know only To from its return.
type Moving struct {
	From, To Revocable
	Keys     *seal.Keys
}

// A record that is read from To is marked, so that its update goes there, and it outranks each version from From.
const (
	movedVersion    = "moved "
	movedGeneration = 1 << 40
)

func markMoved(record *Record, err error) (*Record, error) {
	if err != nil {
		return nil, err
	}
	marked := *record
	marked.Version = movedVersion + record.Version
	marked.Generation += movedGeneration
	return &marked, nil
}

// isBlank reports whether a record only holds a place during its move. It counts as absent.
func isBlank(record *Record) bool { return record.Sealed == "" && record.Person == nil }

func getFilled(ctx context.Context, records Records, id string) (*Record, error) {
	record, err := records.Get(ctx, id)
	if err == nil && isBlank(record) {
		return nil, ErrEnded
	}
	return record, err
}

// Get implements Records. A record reaches To before it leaves From, so this order cannot miss it.
func (m *Moving) Get(ctx context.Context, id string) (*Record, error) {
	record, err := getFilled(ctx, m.From, id)
	if errors.Is(err, ErrEnded) {
		return markMoved(getFilled(ctx, m.To, id))
	}
	return record, err
}

func isMoved(record *Record) bool { return strings.HasPrefix(record.Version, movedVersion) }

// hasBegun reports whether Move has been called.
func (m *Moving) hasBegun(ctx context.Context) (bool, error) {
	record, err := m.Get(ctx, Everyone.ID())
	if errors.Is(err, ErrEnded) {
		return false, nil
	}
	return err == nil && isMoved(record), err
}

// Create implements Records.
func (m *Moving) Create(ctx context.Context, record *Record) (*Record, error) {
	hasBegun, err := m.hasBegun(ctx)
	if err != nil {
		return nil, err
	}
	if hasBegun {
		if _, err := getFilled(ctx, m.From, record.ID); !errors.Is(err, ErrEnded) {
			return nil, cmp.Or(err, ErrConflict)
		}
		return markMoved(m.To.Create(ctx, record))
	}
	created, err := m.From.Create(ctx, record)
	if err != nil {
		return nil, err
	}
	// Either Move will list this record, or it has begun by now.
	if hasBegun, err := m.hasBegun(ctx); err != nil || !hasBegun {
		return created, err
	}
	if err := m.moveRecord(ctx, record.ID); err != nil {
		return nil, err
	}
	return m.Get(ctx, record.ID)
}

// Update implements Records.
func (m *Moving) Update(ctx context.Context, record *Record) (*Record, error) {
	if isMoved(record) {
		plain := *record
		plain.Version = strings.TrimPrefix(record.Version, movedVersion)
		return markMoved(m.To.Update(ctx, &plain))
	}
	updated, err := m.From.Update(ctx, record)
	if errors.Is(err, ErrEnded) {
		return nil, ErrConflict // it may have moved, which the next Get tells
	}
	return updated, err
}

// Delete implements Records. In this order it also ends a copy that is on its way.
func (m *Moving) Delete(ctx context.Context, id string) error {
	return cmp.Or(m.From.Delete(ctx, id), m.To.Delete(ctx, id))
}

// Revoke implements Revocable.
func (m *Moving) Revoke(ctx context.Context, id, actor string) error {
	return cmp.Or(m.From.Revoke(ctx, id, actor), m.To.Revoke(ctx, id, actor))
}

// Find implements Records.
func (m *Moving) Find(ctx context.Context, selected Selector) ([]*Record, error) {
	found, err := m.From.Find(ctx, selected)
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, isBlank)
	isFound := map[string]bool{}
	for _, record := range found {
		isFound[record.ID] = true
	}
	moved, err := m.To.Find(ctx, selected)
	for _, record := range moved {
		if !isFound[record.ID] && !isBlank(record) {
			record, _ = markMoved(record, nil)
			found = append(found, record)
		}
	}
	return found, err
}
