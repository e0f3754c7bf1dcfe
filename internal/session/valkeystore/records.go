package valkeystore

import (
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/gateway/gateway/internal/session"
)

//go:embed records.lua
var recordsSource string

// recordsScript has a command for each call, so that each is one atomic step.
var recordsScript = redis.NewScript(0, recordsSource)

// Records implements session.Indexed in one database.
type Records struct {
	*client
	sessions, people atomic.Int64 // as of the last poll
}

// NewRecords makes no connection yet.
func NewRecords(server Server) *Records { return &Records{client: newClient(server)} }

func (r *Records) call(ctx context.Context, args ...any) (any, error) {
	return r.run(ctx, recordsScript, args...)
}

// head is the part of a record that is in plain view. Its JSON is a stored format.
type head struct {
	User    string          `json:"user"`
	Expires time.Time       `json:"expires"`
	Checked time.Time       `json:"checked,omitzero"`
	Person  *session.Person `json:"person,omitempty"`
}

// The fields of a row.
const (
	idField = iota
	versionField
	generationField
	createdField
	headField
	sealedField
	rowLength
)

var errMalformed = errors.New("an answer of Valkey is not as the gateway's script gives it")

// recordOf takes a record that has been spoilt by hand for one that has expired.
func recordOf(row []string) *session.Record {
	var h head
	if json.Unmarshal([]byte(row[headField]), &h) != nil || h.Person != nil && h.Person.ID() != row[idField] {
		h = head{}
	}
	generation, _ := strconv.ParseInt(row[generationField], 10, 64) // the script has written both
	created, _ := strconv.ParseInt(row[createdField], 10, 64)
	return &session.Record{
		ID: row[idField], Version: row[versionField], Generation: generation, Created: time.UnixMilli(created),
		User: h.User, Expires: h.Expires, Checked: h.Checked, Person: h.Person, Sealed: row[sealedField],
	}
}

func recordsOf(reply any, err error) ([]*session.Record, error) {
	rows, err := redis.Values(reply, err)
	records := make([]*session.Record, len(rows))
	for i := range rows {
		row, _ := redis.Strings(rows[i], nil)
		if len(row) != rowLength {
			return nil, errMalformed
		}
		records[i] = recordOf(row)
	}
	return records, err
}

// newVersion is random, since a counter would repeat itself on a server that has gone back to an older state.
func newVersion() string { return rand.Text()[:16] }

// milliseconds gives 0 for the zero time.
func milliseconds(t time.Time) int64 { return max(t.UnixMilli(), 0) }

// put replaces a version, or with none adds the record.
func (r *Records) put(ctx context.Context, record *session.Record, former string) (*session.Record, error) {
	text, err := json.Marshal(head{record.User, record.Expires.UTC(), record.Checked.UTC(), record.Person})
	if err != nil {
		return nil, fmt.Errorf("the record %s: %w", record.ID, err)
	}
	version := newVersion()
	reply, err := redis.Strings(r.call(ctx, "put", record.ID, former, version, milliseconds(record.Created),
		text, record.Sealed, listOf(record.ID), milliseconds(record.Expires), milliseconds(record.Active),
		strings.Join(termsOf(record), " ")))
	switch {
	case err != nil:
		return nil, err
	case len(reply) == 3:
		return recordOf([]string{record.ID, version, reply[1], reply[2], string(text), record.Sealed}), nil
	case len(reply) == 1 && reply[0] == "ended":
		return nil, session.ErrEnded
	}
	return nil, session.ErrConflict
}

// Create implements session.Records.
func (r *Records) Create(ctx context.Context, record *session.Record) (*session.Record, error) {
	return r.put(ctx, record, "")
}

// Update implements session.Records.
func (r *Records) Update(ctx context.Context, record *session.Record) (*session.Record, error) {
	return r.put(ctx, record, record.Version)
}

// Get implements session.Records.
func (r *Records) Get(ctx context.Context, id string) (*session.Record, error) {
	records, err := recordsOf(r.call(ctx, "get", withSealed, id))
	if err != nil {
		return nil, err
	}
	if len(records) == 0 {
		return nil, session.ErrEnded
	}
	return records[0], nil
}

// Delete implements session.Records.
func (r *Records) Delete(ctx context.Context, id string) error {
	_, err := r.call(ctx, "delete", id, newVersion())
	return err
}

// Revoke implements session.Revocable.
func (r *Records) Revoke(ctx context.Context, id, actor string) error {
	_, err := r.call(ctx, "revoke", id, newVersion(), actor)
	return err
}
