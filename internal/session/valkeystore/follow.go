package valkeystore

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/gateway/gateway/internal/session"
)

// A replica asks for the changes after the last one that it has. They are numbered, so it sees if one is lost. That
// last one must still be there with its random version, so it also sees if the server has been emptied, or has gone
// back to an older state and on from there. In each case it starts again with a list. So it does after a connection
// has failed: its own reads and writes run ahead of the changes that it has, and a failover may have lost just those.

const pollEvery = 100 * time.Millisecond

var errGap = errors.New("a change has been missed")

// A change is an entry of the stream.
type change struct {
	number      int64
	kind, actor string
	row         []string
}

func changeOf(reply any, err error) (*change, error) {
	fields, err := redis.Strings(reply, err)
	if err != nil {
		return nil, err
	}
	if len(fields) != 3+rowLength {
		return nil, errMalformed
	}
	number, err := strconv.ParseInt(fields[0], 10, 64)
	return &change{number, fields[1], fields[2], fields[3:]}, err
}

func (c *change) report(to session.Changes) {
	switch c.kind {
	case "put":
		to.Put(recordOf(c.row))
	case "revoke":
		record := recordOf(c.row)
		record.Revoked, record.RevokedBy = true, c.actor
		to.Put(record)
	case "delete":
		to.Delete(c.row[idField])
	}
}

type follower struct {
	*Records
	to           session.Changes
	terms        []string // of the records that a list has
	last         *change  // nil if a list is needed
	failedBefore int64    // the client's last failure before that list
}

// Follow implements session.Records.
func (r *Records) Follow(ctx context.Context, to session.Changes) {
	(&follower{Records: r, to: to, terms: []string{sessionsTerm, peopleTerm}}).follow(ctx)
}

// FollowChanges implements session.Indexed.
func (r *Records) FollowChanges(ctx context.Context, to session.Changes) {
	(&follower{Records: r, to: to, terms: []string{restrictedTerm}}).follow(ctx)
}

func (f *follower) follow(ctx context.Context) {
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for {
		err := f.catchUp(ctx)
		if errors.Is(err, errGap) {
			f.last = nil
			err = f.catchUp(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		f.to.State(err)
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (f *follower) catchUp(ctx context.Context) error {
	if f.last == nil || f.failed.Load() != f.failedBefore {
		if err := f.list(ctx); err != nil {
			return err
		}
	}
	for {
		if isCurrent, err := f.poll(ctx); isCurrent || err != nil {
			return err
		}
	}
}

// list takes its place in the stream first, so that what changes meanwhile is reported afterwards.
func (f *follower) list(ctx context.Context) error {
	failed := f.failed.Load()
	last, err := changeOf(f.call(ctx, "position", newVersion()))
	if err != nil {
		return err
	}
	records, err := f.find(ctx, f.terms...)
	if err != nil {
		return err
	}
	if _, err := f.ask(ctx, last); err != nil { // for the counts
		return err
	}
	f.last, f.failedBefore = last, failed
	f.to.Replace(records)
	return nil
}

// news is the answer to a poll.
type news struct {
	latest  int64
	changes []any
}

func (f *follower) ask(ctx context.Context, after *change) (n news, err error) {
	reply, err := redis.Values(f.call(ctx, "poll", after.number, newVersion()))
	if err != nil {
		return n, err
	}
	var sessions, people int64
	var version string
	if _, err := redis.Scan(reply, &n.latest, &sessions, &people, &version, &n.changes); err != nil {
		return n, err
	}
	f.sessions.Store(sessions)
	f.people.Store(people)
	if version != after.row[versionField] || len(n.changes) == 0 && n.latest != after.number {
		return n, errGap
	}
	return n, nil
}

func (f *follower) poll(ctx context.Context) (isCurrent bool, err error) {
	n, err := f.ask(ctx, f.last)
	if err != nil {
		return false, err
	}
	for _, entry := range n.changes {
		next, err := changeOf(entry, nil)
		if err != nil || next.number != f.last.number+1 {
			return false, errGap
		}
		next.report(f.to)
		f.last = next
	}
	return f.last.number == n.latest, nil
}
