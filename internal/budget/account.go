package budget

import (
	"net/http"
	"sync/atomic"
)

// An Account is what one client connection holds. It is closed as a whole.
type Account struct {
	budget          *Budget
	closeConnection func()
	free            int64 // bytes that it may send at no charge

	// active says that net/http has a request of the connection in hand.
	active atomic.Bool
	// known says that some request of it has been let in.
	known       atomic.Bool
	multiplexed atomic.Bool
	received    atomic.Int64 // bytes since it was last idle

	// The budget's lock guards the rest.
	held Charge
	// kept is released when the connection falls idle, and input when its request has been read.
	kept, input          Charge
	admitted, unadmitted int64 // its bytes in each part
	ranked, waiting      place
	closed               bool
}

// Open returns the account of a new connection, or nil if it must be refused.
// closeConnection may be called from any goroutine once Start has been.
func (b *Budget) Open(secure bool, closeConnection func()) *Account {
	if !b.takeDescriptor(b.usable()) {
		b.refuse(Descriptors)
		return nil
	}
	a := &Account{budget: b, closeConnection: closeConnection, free: freePlainBytes, held: Charge{bytes: plainBytes}}
	if secure {
		a.free = freeSecureBytes
		a.held.bytes = secureBytes
	}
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
	a.budget.mu.Lock()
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

// Received counts bytes that were read from the connection.
func (a *Account) Received(n int) {
	parsed, free := a.active.Load() || a.multiplexed.Load(), a.free
	if a.known.Load() {
		if parsed {
			return
		}
		free = freeKnownBytes
	}
	total := a.received.Add(int64(n)) - free
	if total <= 0 {
		return
	}
	bytes := min(total, maxUnparsedBytes) * unparsedFactor
	if parsed {
		bytes = min(total, maxWindowBytes) // bodies that no one reads
	}
	a.change(func() { a.setInput(bytes) })
}

func (a *Account) setInput(bytes int64) {
	a.held.add(a.input, -1)
	a.input = Charge{bytes: bytes, unusual: bytes}
	a.held.add(a.input, 1)
}

// SetState follows net/http's state of the connection.
func (a *Account) SetState(state http.ConnState) {
	a.active.Store(state != http.StateIdle && state != http.StateNew)
	if state == http.StateIdle {
		a.received.Store(0)
		a.change(func() {
			a.setInput(0)
			a.held.add(a.kept, -1)
			a.kept = Charge{}
		})
	}
}

// Begin charges for a request that has been read.
func (a *Account) Begin(request Charge, multiplexed bool) {
	a.change(func() {
		if multiplexed && !a.multiplexed.Swap(true) {
			a.held.bytes += secureBytes
		}
		a.setInput(0)
		a.held.add(request, 1)
	})
}

// Keep releases a request's charge only once the connection is idle, as net/http sends the
// end of an answer after its handler has returned. It reports false if one is kept already,
// or if that could leave an HTTP/2 connection in the unadmitted part for as long as any stream is open.
func (a *Account) Keep(request Charge) (kept bool) {
	a.change(func() {
		kept = a.active.Load() && a.kept == Charge{} && (request.unusual == 0 || !a.multiplexed.Load())
		if kept {
			a.kept = request
		}
	})
	return kept
}

// Trust says that a request of the connection has been let in.
func (a *Account) Trust() {
	if !a.known.Load() {
		a.change(func() { a.known.Store(true) })
	}
}

// Admit lets in a request that will hold so many more bytes, if room can be made. Someone who is
// signed in takes the place of those who are not. The caller must release the charge.
// For a TCP connection, which is no one's, r is nil.
func (a *Account) Admit(r *http.Request, bytes int64, signedIn bool) (charge Charge, admitted bool) {
	charge = Charge{bytes: bytes, requests: 1}
	b := a.budget
	b.mu.Lock()
	defer b.unlock()
	wasKnown := a.known.Swap(true)
	a.setInput(0)
	if signedIn {
		charge.signedIn = 1
		if a.held.unusual > 0 {
			charge.unusual = -ChargeOf(r).unusual
		}
	}
	a.held.add(charge, 1)
	a.recount()
	// Some is left for what has been let in to grow, and for refusals to be sent.
	for !a.closed && b.admitted.held > b.admitted.limit/16*15 {
		if !b.evict(b.leastNeeded(signedIn), Memory) {
			a.known.Store(wasKnown)
			a.held.add(charge, -1)
			a.recount()
			return Charge{}, false
		}
	}
	return charge, true
}

// Hold adds a charge. If there is no room for it, this connection or another is closed.
func (a *Account) Hold(c Charge) { a.change(func() { a.held.add(c, 1) }) }

// Release takes a charge away.
func (a *Account) Release(c Charge) { a.change(func() { a.held.add(c, -1) }) }

func (a *Account) change(alter func()) {
	a.budget.mu.Lock()
	defer a.budget.unlock()
	before := a.admitted + a.unadmitted
	alter()
	a.recount()
	if a.admitted+a.unadmitted > before {
		a.budget.enforce(a)
	}
}

// recount brings the budget's totals and queues up to date with the account.
func (a *Account) recount() {
	b := a.budget
	b.admitted.held -= a.admitted
	b.unadmitted.held -= a.unadmitted
	switch {
	case a.closed:
		a.admitted, a.unadmitted = 0, 0
	case a.known.Load():
		a.admitted, a.unadmitted = a.held.bytes-a.held.unusual, a.held.unusual
	default:
		a.admitted, a.unadmitted = 0, a.held.bytes
	}
	b.admitted.held += a.admitted
	b.unadmitted.held += a.unadmitted

	a.ranked.moveTo(a.rankQueue())
	switch {
	case a.unadmitted > heavyBytes:
		a.waiting.moveTo(&b.heavy)
	case a.unadmitted > 0:
		a.waiting.moveTo(&b.light)
	default:
		a.waiting.moveTo(nil)
	}
}

func (a *Account) rankQueue() *queue {
	byRank, known := &a.budget.byRank, a.known.Load()
	busy := a.held.requests > 0 || a.active.Load()
	switch {
	case a.closed, busy && !known:
		return nil
	case !known:
		return &byRank[idleStranger]
	case !busy:
		return &byRank[idle]
	case a.held.signedIn == 0 && a.held.writing > 0:
		return &byRank[anonymousNotReading]
	case a.held.signedIn == 0:
		return &byRank[anonymous]
	case a.held.writing > 0:
		return &byRank[notReading]
	}
	return nil
}
