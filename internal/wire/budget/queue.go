package budget

import (
	"time"

	"github.com/gateway/gateway/internal/wake/clock"
)

// A queue holds accounts, the one that has been there longest first.
// Unlike container/list, it allocates nothing as they move between queues.
type queue struct{ first, last *queueEntry }

// A queueEntry is an account's position in at most one queue.
type queueEntry struct {
	account        *Account
	queue          *queue
	previous, next *queueEntry
	since          time.Duration // on the clock
}

// moveTo puts the entry at the end of a queue, unless it is in that one already. Nil is no queue.
func (p *queueEntry) moveTo(to *queue) {
	if p.queue == to {
		return
	}
	if p.queue != nil {
		p.leave()
	}
	if to == nil {
		return
	}
	p.queue = to
	p.since = clock.Now()
	p.previous = to.last
	if to.last == nil {
		to.first = p
	} else {
		to.last.next = p
	}
	to.last = p
}

// moveToEnd starts the entry's time in its queue afresh.
func (p *queueEntry) moveToEnd() {
	same := p.queue
	p.moveTo(nil)
	p.moveTo(same)
}

func (p *queueEntry) leave() {
	if p.previous == nil {
		p.queue.first = p.next
	} else {
		p.previous.next = p.next
	}
	if p.next == nil {
		p.queue.last = p.previous
	} else {
		p.next.previous = p.previous
	}
	*p = queueEntry{account: p.account}
}

// oldest returns the first account, if it has been there for so long, and otherwise nil.
func (q *queue) oldest(atLeast time.Duration) *Account {
	if q.first == nil || clock.Now()-q.first.since < atLeast {
		return nil
	}
	return q.first.account
}

// stillest is oldest for an account on whose connection no byte has moved for as long.
func (q *queue) stillest(atLeast time.Duration) *Account {
	return q.oldestThat(atLeast, func(c Connection) bool { return c.IsStillFor(atLeast) })
}

// quietest is oldest for an account that has sent nothing more. When the CPU is short, we may just not have read it.
func (q *queue) quietest(atLeast time.Duration) *Account {
	return q.oldestThat(atLeast, func(c Connection) bool { return !c.HasUnreadBytes() })
}

// oldestThat sends the accounts that it passes over to the end.
func (q *queue) oldestThat(atLeast time.Duration, holds func(Connection) bool) *Account {
	for last := q.last; q.oldest(atLeast) != nil; {
		first := q.first
		if holds(first.account.conn) {
			return first.account
		}
		first.moveToEnd()
		if first == last {
			break
		}
	}
	return nil
}
