package budget

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/gateway/gateway/internal/wake/clock"
)

// An Account is what one client connection holds. It is closed as a whole.
type Account struct {
	budget *Budget
	conn   Connection
	free   int64         // bytes that it may send at no charge
	opened time.Duration // on the clock

	// active says that the server has a request of the connection in hand.
	active atomic.Bool
	// known says that some request of it has been let in.
	known           atomic.Bool
	multiplexed     atomic.Bool
	received, lines atomic.Int64 // since it was last idle

	detachment

	// The budget's lock guards the rest, or while the account is detached, its own.
	held Charge
	// kept is released when the connection falls idle, and input when its request has been read.
	kept, input Charge
	arrival     arrival
	hasAsked    bool // it has sent a whole request
	// promoted says that it counts as admitted for now, since it is we who keep it waiting.
	promoted             bool
	admitted, unadmitted int64 // its bytes in each part
	ranked, waiting      queueEntry
	closed               bool
}

// SetState follows the server's state of the connection.
func (a *Account) SetState(state http.ConnState) {
	a.active.Store(state != http.StateIdle && state != http.StateNew)
	if state == http.StateIdle {
		a.received.Store(0)
		a.lines.Store(0)
		a.change(func() {
			a.setInput(0)
			a.held.add(a.kept, -1)
			a.kept = Charge{}
			a.promoted = false
		})
	}
}

// Begin charges for a request that has been read. It reports true if that is to be the connection's last:
// a client that is refused again and again is never idle for long, and would keep newcomers waiting for ever.
func (a *Account) Begin(request Charge) (isLast bool) {
	a.change(func() {
		isLast = a.hasAsked && !a.known.Load() && a.budget.unadmitted.isPast(newcomersShare) &&
			clock.Now()-a.opened > busyGrace
		a.hasAsked, a.promoted, a.arrival = true, false, arrival{}
		a.setInput(0)
		a.held.add(request, 1)
	})
	return isLast
}

// Multiplex is told of each HTTP/2 request that finds the connection idle.
// From the first, its server does the charging.
func (a *Account) Multiplex() {
	if !a.multiplexed.Load() && !a.multiplexed.Swap(true) {
		a.Hold(Charge{bytes: secureBytes})
	}
}

// Answered is told that the handler of a request over HTTP/1 has returned. The server sends the end
// of the answer after that, so the request's charge is kept until the connection is idle.
func (a *Account) Answered(request Charge) { a.change(func() { a.kept.add(request, 1) }) }

// IsTrusted reports whether Trust or Admit has said so.
func (a *Account) IsTrusted() bool { return a.known.Load() }

// Trust says that a request of the connection has been let in, or is from someone who is signed in.
func (a *Account) Trust() {
	if !a.known.Load() {
		a.change(func() {
			a.known.Store(true)
			a.setInput(0)
		})
	}
}

// Admit lets in a request, with the charge for its upload, if there is room or room can be made. The
// caller must release both charges. For a TCP connection, size is zero.
func (a *Account) Admit(size HeaderSize, upload Charge, signedIn bool) (charge Charge, admitted bool) {
	charge = Charge{bytes: forwardingBytes, forwarded: 1}
	if signedIn {
		charge.signedIn = 1
	}
	if a.tryHoldAlone(charge, upload) {
		return charge, true
	}
	b := a.budget
	a.lockShared()
	defer b.unlock()
	a.setInput(0)
	unusual := ChargeOf(size).unusual
	if signedIn {
		charge.unusual = -unusual
	} else {
		charge.spared = unusual
	}
	wasKnown := a.known.Swap(true)
	a.arrival = arrival{}
	a.held.add(charge, 1)
	a.held.add(upload, 1)
	a.recount()
	if charge.spared > 0 && b.unadmitted.isPast(sparedShare) || !b.makeRoom(signedIn) {
		a.known.Store(wasKnown)
		a.held.add(charge, -1)
		a.held.add(upload, -1)
		a.recount()
		return Charge{}, false
	}
	return charge, true
}

// Hold adds a charge. If there is no room for it, this connection or another is closed.
func (a *Account) Hold(c Charge) { a.change(func() { a.held.add(c, 1) }) }

// TryHold adds a charge only if there is room for it, or room can be made as for a new request.
func (a *Account) TryHold(c Charge) (held bool) {
	return a.holdIf(c, func() bool { return a.budget.makeRoom(a.held.signedIn > 0) })
}

// TryBorrow is TryHold for what only makes a transfer cheaper, and so may keep no one out.
func (a *Account) TryBorrow(c Charge) (held bool) {
	return a.holdIf(c, func() bool {
		b := a.budget
		fits := func() bool { return b.admitted.held+c.bytes <= b.admitted.bytesOf(borrowedShare) }
		if !fits() {
			b.attachAll()
		}
		return fits()
	})
}

// holdIf adds a charge that the account's credit covers, or else asks hasRoom under the budget's lock.
func (a *Account) holdIf(c Charge, hasRoom func() bool) (held bool) {
	if a.tryHoldAlone(c, Charge{}) {
		return true
	}
	a.changeShared(func() {
		held = hasRoom()
		if held {
			a.held.add(c, 1)
		}
	})
	return held
}

// Release takes a charge away.
func (a *Account) Release(c Charge) { a.change(func() { a.held.add(c, -1) }) }

// change is given what reads and writes only the account.
func (a *Account) change(alter func()) {
	switch isDone, isWithinCredit := a.tryAlone(alter); {
	case !isDone:
		a.changeShared(alter)
	case !isWithinCredit:
		a.changeShared(func() {})
	}
}

func (a *Account) changeShared(alter func()) {
	a.lockShared()
	defer a.budget.unlock()
	defer a.detachIfCalm()
	admitted, unadmitted := a.admitted, a.unadmitted
	alter()
	a.recount()
	a.budget.attachAllIfShort()
	if a.unadmitted > unadmitted {
		a.budget.enforceUnadmitted(a)
	}
	if a.admitted > admitted {
		a.budget.enforceAdmitted(a)
	}
}

// recount brings the budget's totals and queues up to date with the account.
func (a *Account) recount() {
	b := a.budget
	b.admitted.held -= a.admitted
	b.unadmitted.held -= a.unadmitted
	bytes := a.held.bytes
	switch {
	case a.closed:
		bytes, a.unadmitted = 0, 0
	case a.known.Load():
		a.unadmitted = a.held.unusual
	case a.promoted:
		a.unadmitted = a.held.unusual - a.input.unusual
	default:
		a.unadmitted = bytes
	}
	a.admitted = bytes - a.unadmitted
	b.admitted.held += a.admitted
	b.unadmitted.held += a.unadmitted
	a.ranked.moveTo(a.rankQueue())
	a.waiting.moveTo(a.unadmittedQueue())
}
