package budget

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/gateway/gateway/internal/wake/clock"
)

// This file keeps the budget's lock off a request's path. While memory is plentiful, a connection that has been let in
// is detached: the totals count a credit for it, within which it keeps its own books, and it is in no queue.
// Before the budget compares accounts, or refuses anything for lack of room, it attaches them all again.

const (
	// minCreditBytes is enough for a few requests at once, or for a download's buffer.
	minCreditBytes = 192 << 10
	// maxDetachedTime keeps the credit of idle connections from adding up, and their time in a queue about right.
	maxDetachedTime = 100 * time.Millisecond
)

// A detachment is the part of an account that says which lock guards it. To change that takes both, the budget's first.
type detachment struct {
	mu         sync.Mutex
	isDetached bool
	lastChange time.Duration // on the clock
	isListed   bool          // under the budget's lock
}

// isPlain reports whether all that the account holds is in the admitted part, and only its rank could end it.
// One with a socket or another lasting stream is not, since those make way in the exact order of their stillness.
func (a *Account) isPlain() bool {
	return a.held.unusual == 0 && a.held.streams == 0 && !a.arrival.hasBegun
}

// tryAlone makes a change to a detached account.
func (a *Account) tryAlone(alter func()) (isDone, isWithinCredit bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.isDetached {
		return false, false
	}
	alter()
	if !a.isBusy() {
		a.lastChange = clock.Now()
	}
	return true, a.held.bytes <= a.admitted && a.isPlain()
}

// tryHoldAlone adds both charges if the account's credit covers them.
func (a *Account) tryHoldAlone(first, second Charge) (held bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	held = a.isDetached && a.isPlain() && a.held.bytes+first.bytes+second.bytes <= a.admitted
	if held {
		a.held.add(first, 1)
		a.held.add(second, 1)
	}
	return held
}

// lockShared takes the budget's lock, and has that guard the account. The caller must recount it.
func (a *Account) lockShared() {
	a.budget.mu.Lock()
	a.attach()
}

func (a *Account) attach() {
	if a.isDetached {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.isDetached = false
	}
}

// detachIfCalm is the last use of the account under the budget's lock.
func (a *Account) detachIfCalm() {
	b, credit := a.budget, max(a.held.bytes, minCreditBytes)
	if a.closed || !a.known.Load() || !a.isPlain() || b.admitted.held+credit > b.admitted.bytesOf(detachingShare) {
		return
	}
	a.admitted += credit
	b.admitted.held += credit
	a.ranked.moveTo(nil)
	if !a.isListed {
		b.list(a)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.isDetached, a.lastChange = true, clock.Now()
}

func (b *Budget) list(a *Account) {
	a.isListed = true
	b.detached = append(b.detached, a)
	switch {
	case b.attaching == nil:
		b.attaching = time.AfterFunc(maxDetachedTime, func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.attachAll()
		})
	case len(b.detached) == 1:
		b.attaching.Reset(maxDetachedTime)
	}
}

func (b *Budget) attachAllIfShort() {
	if b.admitted.isPast(detachedShare) {
		b.attachAll()
	}
}

// attachAll makes the totals and the queues exact.
func (b *Budget) attachAll() {
	for _, a := range b.detached {
		a.attach()
		a.isListed = false
	}
	slices.SortFunc(b.detached, func(x, y *Account) int { return cmp.Compare(x.lastChange, y.lastChange) })
	for _, a := range b.detached {
		a.recount()
	}
	clear(b.detached)
	b.detached = b.detached[:0]
}
