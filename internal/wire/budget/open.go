package budget

import (
	"time"

	"github.com/gateway/gateway/internal/wake/clock"
)

// A Connection is a client's. Its methods may be called from any goroutine once its account has started.
type Connection interface {
	Close()
	// IsStillFor reports whether no byte has moved either way for so long. Like
	// HasUnreadBytes, it is called under the budget's lock.
	IsStillFor(time.Duration) bool
	HasUnreadBytes() bool
}

// Open returns the account of a new connection, or nil if it must be refused. It may wait for room.
func (b *Budget) Open(secure bool, conn Connection) *Account {
	for !b.hasRoom() {
		time.Sleep(roomWait)
	}
	if !b.takeDescriptor(b.usable()) {
		b.refuse(Descriptors)
		return nil
	}
	a := &Account{budget: b, conn: conn, opened: clock.Now(), free: freePlainBytes, held: Charge{bytes: plainBytes}}
	if secure {
		a.free = freeSecureBytes
		a.held.bytes = secureBytes
	}
	a.arrival = arrival{hasBegun: true, began: a.opened}
	a.ranked.account = a
	a.waiting.account = a

	b.mu.Lock()
	defer b.unlock()
	if b.connections >= b.limits.Connections && !b.evict(b.longestIdle(0), MaxConnections) {
		b.descriptors.Add(-1)
		b.refuse(MaxConnections)
		return nil
	}
	b.connections++
	return a
}

// Start begins to count the account, and so lets it be evicted.
func (a *Account) Start() { a.change(func() {}) }

func (b *Budget) refuse(reason Reason) {
	b.metrics.ConnectionRefused(string(reason))
	b.report(reason, "refusing connections, since none is idle")
}

// Close releases all that the connection holds. It may be called again.
func (a *Account) Close() {
	a.lockShared()
	defer a.budget.mu.Unlock()
	a.closeLocked()
}

func (a *Account) closeLocked() {
	if a.closed {
		return
	}
	a.closed = true
	a.budget.connections--
	a.budget.descriptors.Add(-1)
	a.recount()
}

// hasRoom reports whether to take another connection now. While those before it are
// still within their grace it is better left waiting, or a crowd that
// arrives at once would push out its own first members.
func (b *Budget) hasRoom() bool {
	b.mu.Lock()
	defer b.unlock()
	for b.unadmitted.isPast(newcomersShare) {
		if !b.relieve(longWait) {
			return false
		}
	}
	full := b.connections >= b.limits.Connections || b.descriptors.Load() >= b.usable()
	hasGraceToEnd := b.byRank[idleStranger].first != nil || b.arriving.first != nil
	return !full || !hasGraceToEnd || b.longestIdle(grace) != nil
}
