package budget

// This file sorts accounts by what they are doing, and so by who keeps whom waiting.

// A rank says what a connection is doing, and so whether and how soon it is closed to make room.
type rank int

const (
	idleStranger rank = iota // no request of it has been let in, and none is under way
	idle
	anonymousNotReading // an answer waits for it to read, or a backend for it to send
	anonymousStream     // it has only sockets and other streams that do not end by themselves
	anonymous           // none of its requests is from someone who is signed in
	notReading
	rankCount
	// Any other connection has no rank, and never makes way for another.
)

// heavyBytes is more than an ordinary client holds before it is let in.
const heavyBytes = 256 << 10

func (a *Account) isStranger() bool { return !a.known.Load() && !a.promoted }

func (a *Account) isBusy() bool { return a.held.requests+a.held.forwarded > 0 || a.active.Load() }

func (a *Account) rankQueue() *queue {
	byRank := &a.budget.byRank
	switch {
	case a.closed, a.arrival.hasBegun, a.isBusy() && a.isStranger():
		return nil
	case a.isStranger():
		return &byRank[idleStranger]
	case !a.isBusy():
		return &byRank[idle]
	case a.held.signedIn > 0 && a.held.stalls > 0:
		return &byRank[notReading]
	case a.held.signedIn > 0:
		return nil
	case a.held.stalls > 0:
		return &byRank[anonymousNotReading]
	case a.held.streams > 0 && a.held.streams == a.held.forwarded:
		return &byRank[anonymousStream]
	}
	return &byRank[anonymous]
}

// unadmittedQueue returns nil for an account that need not make way in that part, or does so by its rank.
func (a *Account) unadmittedQueue() *queue {
	b, bytes := a.budget, a.unadmitted-a.held.spared
	switch {
	case a.closed, a.arrival.needsRoom:
		return nil
	case a.isStranger() && a.waitsForUs():
		return &b.served
	case bytes > heavyBytes, bytes > 0 && a.input.bytes > maxUsualInput:
		return &b.heavy
	case a.arrival.hasBegun:
		return &b.arriving
	case bytes > 0 && a.isBusy():
		return &b.light
	}
	return nil
}

// waitsForUs reports whether at least half of its requests do, as they might for an auth server or the provider.
func (a *Account) waitsForUs() bool {
	inHand := a.held.requests - a.kept.requests
	return inHand > 0 && 2*a.held.stalls <= inHand
}
