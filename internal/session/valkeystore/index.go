package valkeystore

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/gateway/gateway/internal/session"
)

const (
	// maxRecords is the limit for sessions, and that for people.
	maxRecords = 1_000_000
	// maxIdleAtOnce bounds one round of collecting idle sessions.
	maxIdleAtOnce = 5_000
	idsInOneCall  = 500
)

// The terms that many records have. The first two also name the lists by expiry.
const (
	sessionsTerm   = "sessions"
	peopleTerm     = "people"
	restrictedTerm = "restricted"
)

// Whether a read brings the sealed part, which is most of a session.
const withSealed, withoutSealed = true, false

// term fits any value into a short word.
func term(kind, value string) string {
	sum := sha256.Sum256([]byte(kind + " " + value))
	return base64.RawURLEncoding.EncodeToString(sum[:15])
}

func listOf(id string) string {
	if session.IsPersonID(id) {
		return peopleTerm
	}
	return sessionsTerm
}

func termsOf(record *session.Record) []string {
	terms := []string{listOf(record.ID)}
	add := func(kind, value string) {
		if value != "" {
			terms = append(terms, term(kind, value))
		}
	}
	if person := record.Person; person != nil {
		add("account", person.Subject)
		if person.IsRestricted() {
			terms = append(terms, restrictedTerm)
		}
		return terms
	}
	add("user", record.User)
	add("browser", record.Owner.Browser)
	add("sid", record.Owner.ProviderSession)
	add("subject", record.Owner.Subject)
	return terms
}

// each reads a page at a time, so that it holds up no other client for long.
func (r *Records) each(ctx context.Context, sealed bool, term string, visit func(*session.Record) bool) error {
	for after := ""; ; {
		reply, err := redis.Values(r.call(ctx, "find", sealed, term, after))
		if err != nil {
			return err
		}
		var rows []any
		_, err = redis.Scan(reply, &after, &rows)
		records, err := recordsOf(rows, err)
		for _, record := range records {
			if !visit(record) {
				return nil
			}
		}
		if err != nil || after == "" {
			return err
		}
	}
}

func (r *Records) find(ctx context.Context, terms ...string) (found []*session.Record, err error) {
	for _, term := range terms {
		err := r.each(ctx, withSealed, term, func(record *session.Record) bool {
			found = append(found, record)
			return true
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// Find implements session.Records.
func (r *Records) Find(ctx context.Context, selected session.Selector) ([]*session.Record, error) {
	switch {
	case selected.Browser != "":
		return r.OfBrowser(ctx, selected.Browser)
	case selected.ProviderSession != "":
		return r.find(ctx, term("sid", selected.ProviderSession))
	case selected.Subject != "":
		return r.find(ctx, term("subject", selected.Subject))
	}
	return r.find(ctx, sessionsTerm, peopleTerm)
}

// OfBrowser implements session.Index.
func (r *Records) OfBrowser(ctx context.Context, browser string) ([]*session.Record, error) {
	return r.find(ctx, term("browser", browser))
}

// OfUser implements session.Index.
func (r *Records) OfUser(ctx context.Context, user string) ([]*session.Record, error) {
	return r.find(ctx, term("user", user))
}

// NamesOf implements session.Index.
func (r *Records) NamesOf(ctx context.Context, subject string) (people []*session.Person, err error) {
	records, err := r.find(ctx, term("account", subject))
	for _, record := range records {
		if record.Person != nil {
			people = append(people, record.Person)
		}
	}
	return people, err
}

// EachSession implements session.Index.
func (r *Records) EachSession(ctx context.Context, visit func(*session.Record) bool) error {
	return r.each(ctx, withoutSealed, sessionsTerm, visit)
}

// People returns the records of all people.
func (r *Records) People(ctx context.Context) ([]*session.Record, error) {
	return r.find(ctx, peopleTerm)
}

// Restricted returns the records of the people for whom IsRestricted holds.
func (r *Records) Restricted(ctx context.Context) ([]*session.Record, error) {
	return r.find(ctx, restrictedTerm)
}

// MayBeIdle implements session.Index.
func (r *Records) MayBeIdle(ctx context.Context, since time.Time) ([]string, error) {
	return redis.Strings(r.call(ctx, "inactive", milliseconds(since), maxIdleAtOnce))
}

// GetAll implements session.Indexed.
func (r *Records) GetAll(ctx context.Context, ids []string) (found []*session.Record, err error) {
	for some := range slices.Chunk(ids, idsInOneCall) {
		records, err := recordsOf(r.call(ctx, redis.Args{"get", withoutSealed}.AddFlat(some)...))
		if err != nil {
			return nil, err
		}
		found = append(found, records...)
	}
	return found, nil
}

// Size implements session.Index.
func (r *Records) Size() session.Size {
	return session.Size{
		Sessions: int(r.sessions.Load()), MaxSessions: maxRecords, People: int(r.people.Load()), MaxPeople: maxRecords,
	}
}
