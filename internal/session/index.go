package session

import (
	"context"
	"time"
)

// An Index answers the questions that range over many records.
type Index interface {
	// OfBrowser and OfUser return the records of sessions and of their tokens.
	OfBrowser(ctx context.Context, browser string) ([]*Record, error)
	OfUser(ctx context.Context, user string) ([]*Record, error)
	// NamesOf returns the people's records that have a subject.
	NamesOf(ctx context.Context, subject string) ([]*Person, error)
	// EachSession visits the records that are not people's, until visit returns false. They may lack Sealed.
	EachSession(ctx context.Context, visit func(*Record) bool) error
	// MayBeIdle returns the IDs of sessions that may have had no activity since a time.
	MayBeIdle(ctx context.Context, since time.Time) ([]string, error)
	// Size does no I/O.
	Size() Size
}

// Size is how many records a store has, and may have. Tokens count as sessions.
type Size struct{ Sessions, MaxSessions, People, MaxPeople int }

// Indexed Records are too many for a replica to copy. It keeps those in use, and asks about the rest.
type Indexed interface {
	Records
	Index
	// FollowChanges is Follow, but its lists have only the people who are restricted.
	// It gives one whenever a change may have been missed.
	FollowChanges(ctx context.Context, to Changes)
	// GetAll returns those of the records that exist. They may lack Sealed.
	GetAll(ctx context.Context, ids []string) ([]*Record, error)
}

// Revocable Records can tell the replicas that it is an operator who ends a session.
type Revocable interface {
	Records
	Revoke(ctx context.Context, id, actor string) error
}

// A scope is how much of the records a replica holds, and so how it learns of the rest.
type scope interface {
	Index
	follow(ctx context.Context, to Changes)
	// mirrors reports whether the replica keeps a copy of a person's record.
	mirrors(*Person) bool
	// recall reads a record that the cache lacks, if it may exist all the same. It leaves no tombstone.
	recall(ctx context.Context, id string) error
}

// whole is the scope of a replica that has a copy of every record.
type whole struct{ *Shared }

func (w whole) follow(ctx context.Context, to Changes) { w.Records.Follow(ctx, to) }

func (whole) mirrors(*Person) bool { return true }

func (whole) recall(context.Context, string) error { return ErrEnded }

func (w whole) OfBrowser(_ context.Context, browser string) ([]*Record, error) {
	return w.cache.filter(func(r *Record) bool { return BrowserOf(r.ID) == browser }), nil
}

func (w whole) OfUser(_ context.Context, user string) ([]*Record, error) {
	return w.cache.filter(func(r *Record) bool { return r.User == user }), nil
}

func (w whole) NamesOf(_ context.Context, subject string) ([]*Person, error) {
	return w.people.withSubject(subject), nil
}

func (w whole) EachSession(_ context.Context, visit func(*Record) bool) error {
	w.cache.each(visit)
	return nil
}

func (w whole) MayBeIdle(context.Context, time.Time) (ids []string, _ error) {
	for record := range w.cache.each {
		if _, isToken := SplitID(record.ID); !isToken {
			ids = append(ids, record.ID)
		}
	}
	return ids, nil
}

func (w whole) Size() Size {
	return Size{int(w.cache.size.Load()), maxSessions, w.people.count(), maxPeople}
}

// partial is the scope of a replica on Indexed records.
type partial struct {
	Indexed
	store *Shared
}

func (partial) mirrors(p *Person) bool { return p.IsRestricted() }

func (p partial) recall(ctx context.Context, id string) error {
	if !p.store.readLimit.Allow() {
		return errTooManyReads
	}
	_, err := p.store.keep(id, func() (*Record, error) { return p.Get(ctx, id) })
	return err
}

func (p partial) follow(ctx context.Context, to Changes) {
	replace := to.Replace
	to.Replace = func(restricted []*Record) {
		replace(restricted) // which has no session, and so empties the cache
		p.store.untilDone(p.endRevived)
	}
	p.FollowChanges(ctx, to)
}

// endRevived looks for the sessions that this replica saw end, since the store may have gone back to an older state.
func (p partial) endRevived(ctx context.Context) error {
	revived, err := p.GetAll(ctx, p.store.cache.tombstones.all())
	p.store.endAgain(revived)
	return err
}
