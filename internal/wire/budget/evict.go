package budget

import (
	"cmp"
	"time"
)

const (
	// grace is the time that a client gets to begin its next request.
	grace = time.Second
	// busyGrace is the longest pause before or in a handshake or a header, and the time to read our own answer.
	busyGrace = 3 * time.Second
	// stallGrace is the longest pause in a transfer. A slow reader opens its window only every few seconds.
	stallGrace = 10 * time.Second
	// longWait is when a request counts as waiting for something, and not just as being worked on.
	longWait = 250 * time.Millisecond
	// roomWait is the pause before the budget is asked again whether it has room.
	roomWait = 10 * time.Millisecond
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
		e.account.conn.Close()
		b.metrics.ConnectionShed(string(e.reason))
		b.report(e.reason, "closing connections to make room")
	}
}

// pastGrace returns a connection that has had its time to begin a request or to go on with it, or nil.
func (b *Budget) pastGrace() *Account {
	return cmp.Or(b.byRank[idleStranger].quietest(grace), b.arriving.quietest(busyGrace))
}

// longestIdle prefers one that has had its grace, to another that has been idle for at least so long.
func (b *Budget) longestIdle(atLeast time.Duration) *Account {
	b.attachAll()
	return cmp.Or(b.pastGrace(), b.byRank[idle].oldest(atLeast))
}

// relieve frees some of the unadmitted part at no cost to a client that is making progress, or reports false.
// One that has waited for us so long moves to the other part, if there is room.
func (b *Budget) relieve(waited time.Duration) bool {
	if b.evict(cmp.Or(b.heavy.oldest(grace), b.pastGrace(), b.light.oldest(busyGrace)), Unadmitted) {
		return true
	}
	a := b.served.oldest(waited)
	if a == nil || !b.makeRoom(false) {
		return false
	}
	a.promoted = true
	a.recount()
	return true
}

// makeRoom reports whether the admitted part can take more for such a client.
func (b *Budget) makeRoom(signedIn bool) bool {
	allowed := anonymousShare
	if signedIn {
		allowed = signedInShare
	}
	b.attachAllIfShort()
	for b.admitted.isPast(allowed) {
		if !b.evict(b.leastNeeded(signedIn), Memory) {
			return false
		}
	}
	return true
}

// leastNeeded returns an account on which nothing moves, or nil.
func (b *Budget) leastNeeded(forSignedIn bool) *Account {
	a := cmp.Or(b.byRank[idle].oldest(grace), b.byRank[anonymousNotReading].stillest(stallGrace))
	if a != nil || !forSignedIn {
		return a
	}
	return cmp.Or(
		b.byRank[anonymousStream].stillest(grace),
		b.byRank[idle].oldest(0),
		b.byRank[notReading].stillest(stallGrace))
}

// enforceUnadmitted brings that part within its limit, after an account has grown by what could not be refused.
func (b *Budget) enforceUnadmitted(grown *Account) {
	for b.unadmitted.isPast(wholeShare) && grown.unadmitted > 0 {
		if !b.evict(b.heavy.oldest(0), Unadmitted) && !b.relieve(0) {
			b.evict(cmp.Or(b.byRank[idleStranger].oldest(0), b.light.oldest(0), grown), Unadmitted)
		}
	}
}

// enforceAdmitted is enforceUnadmitted for the admitted part. It must close a connection, or memory would run out.
func (b *Budget) enforceAdmitted(grown *Account) {
	for b.admitted.isPast(wholeShare) && grown.admitted > 0 {
		unread := &b.byRank[anonymousNotReading]
		victim := cmp.Or(b.leastNeeded(true), unread.stillest(grace), unread.oldest(0), b.byRank[anonymous].oldest(0))
		b.evict(cmp.Or(victim, grown), Memory)
	}
}
