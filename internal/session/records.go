package session

import (
	"context"
	"errors"
	"time"
)

// ErrConflict means that a record has changed since it was read.
var ErrConflict = errors.New("the record has changed")

// A Record is a session as a shared store keeps it. Only Sealed is trusted;
// the rest is for finding and collecting records.
type Record struct {
	ID         string
	Version    string // for Update to compare
	Generation int64  // grows with each Update
	// User is the ID itself in a record that is no session or token. Every release
	// deletes a user's oldest records past a limit, and the first release takes "" for a user.
	User    string
	Created time.Time
	Expires time.Time
	Owner   Selector // set on writing only
	Sealed  string
	Checked time.Time // when the provider last vouched for it; set on writing, and by Find if the record says
	Active  time.Time // of a session, its last stored activity; set on writing only
	Revoked bool      // an operator is about to delete it
	// RevokedBy is that operator, by their own word. It may be empty.
	RevokedBy string
	// Person is set, in place of Sealed, in the record of a person.
	Person *Person
}

// Records is the storage that replicas share. Get and Update fail with ErrEnded
// if there is no such record, and Create with ErrConflict if there is one.
type Records interface {
	Create(ctx context.Context, record *Record) (*Record, error)
	Get(ctx context.Context, id string) (*Record, error)
	// Update fails with ErrConflict unless the record's Version is the current one.
	Update(ctx context.Context, record *Record) (*Record, error)
	Delete(ctx context.Context, id string) error
	// Find returns the selected records as they are now; all for the zero Selector.
	Find(ctx context.Context, selected Selector) ([]*Record, error)
	// Follow reports all records and each change, until ctx ends.
	Follow(ctx context.Context, to Changes)
}

// Changes is told of what happens to Records.
type Changes struct {
	Replace func(all []*Record)
	Put     func(*Record)
	Delete  func(id string)
	// State is given an error when changes may be missed, and nil when they are not.
	State func(error)
}

// stored is what a Record seals.
type stored struct {
	Session  *Session `json:"session"`
	Tokens   Tokens   `json:"tokens"`
	Progress progress `json:"progress"`
	// Only the record of a token has these.
	Holder Holder `json:"holder,omitzero"`
	Spent  int    `json:"spent,omitempty"`
}

// FormatVersion implements seal.Versioned.
func (s *stored) FormatVersion() byte { return s.Session.FormatVersion() }

// progress is the state of a session's refresh.
type progress struct {
	Checked time.Time `json:"checked"` // when the provider last vouched for it
	// Since is the first attempt after that, from which the grace runs.
	Since    time.Time `json:"since,omitzero"`
	Failures int       `json:"failures,omitempty"`
	// Claimed is when the attempt under way began. None other begins before Retry.
	Claimed time.Time `json:"claimed,omitzero"`
	Retry   time.Time `json:"retry,omitzero"`
	// StaleGroups is that of the last refresh's Grant.
	StaleGroups bool `json:"staleGroups,omitempty"`
	// Refused says that the provider refused a token which another replica may have spent. The session
	// admits no one until that replica stores the next token, or its browser renews it.
	Refused bool `json:"refused,omitempty"`
}
