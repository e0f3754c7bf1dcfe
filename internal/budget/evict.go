package budget

import (
	"cmp"
	"time"
)

// A rank says what a connection is doing, and so how soon it is closed to make room.
type rank int

const (
	idleStranger rank = iota // no request of it has been let in, and none is under way
	idle
	anonymousNotReading // an answer is being written to it
	anonymous           // none of its requests is from someone who is signed in
	notReading
	rankCount
	// Any other connection has no rank, and never makes way for another.
)

const (
	// grace is the time that a client gets to send its first request, or to read.
	grace = time.Second
	// heavyBytes is more than an ordinary client holds before it is let in.
	heavyBytes = 256 << 10
)

type eviction struct {
	account *Account
	reason  Reason
}

// evict reports false if there is no account.
func (b *Budget) evict(a *Account, reason Reason) bool {
	if a == nil {
		return false
	}
	a.closeLocked()
	b.evicted = append(b.evicted, eviction{a, reason})
	return true
}

// unlock releases the lock, and then closes the connections that were evicted under it.
func (b *Budget) unlock() {
	evicted := b.evicted
	b.evicted = nil
	b.mu.Unlock()
	for _, e := range evicted {
		e.account.closeConnection()
		b.metrics.ConnectionShed(string(e.reason))
		b.report(e.reason, "closing connections to make room")
	}
}

// longestIdle prefers a stranger that has had its grace. It returns nil if none has been idle for so long.
func (b *Budget) longestIdle(atLeast time.Duration) *Account {
	strangers, known := &b.byRank[idleStranger], &b.byRank[idle]
	if known.first == nil || strangers.first != nil && strangers.first.since < known.first.since {
		return strangers.oldest(atLeast)
	}
	return cmp.Or(strangers.oldest(grace), known.oldest(atLeast))
}

// leastNeeded returns the account to close for the admitted part's memory, or nil.
func (b *Budget) leastNeeded(evenBusy bool) *Account {
	a := cmp.Or(b.byRank[idle].oldest(grace), b.byRank[anonymousNotReading].oldest(grace))
	if a != nil || !evenBusy {
		return a
	}
	return cmp.Or(
		b.byRank[anonymous].oldest(0),
		b.byRank[anonymousNotReading].oldest(0),
		b.byRank[idle].oldest(0),
		b.byRank[notReading].oldest(grace))
}

// enforce brings both parts within their limits, after an account has grown.
func (b *Budget) enforce(grown *Account) {
	for b.unadmitted.held > b.unadmitted.limit {
		b.evict(cmp.Or(b.heavy.oldest(0), b.light.oldest(0)), Unadmitted)
	}
	for b.admitted.held > b.admitted.limit && grown.admitted > 0 {
		b.evict(cmp.Or(b.leastNeeded(true), grown), Memory)
	}
}

// HasRoom reports whether to accept another connection now. While those before it are
// still within their grace it is better left in the kernel's queue, or a crowd that
// arrives at once would push out its own first members.
func (b *Budget) HasRoom() bool {
	b.mu.Lock()
	defer b.unlock()
	for b.unadmitted.held > b.unadmitted.limit/4*3 {
		if !b.evict(cmp.Or(b.heavy.oldest(grace), b.light.oldest(grace)), Unadmitted) {
			return false
		}
	}
	return true
}
