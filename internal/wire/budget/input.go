package budget

import (
	"bytes"
	"time"

	"github.com/gateway/gateway/internal/wake/clock"
)

// This file is about what a client sends before it has a request in hand: a TLS handshake, and a header.

const (
	// stepBytes is the least that counts as progress. Each flight of a TLS handshake has more.
	stepBytes = 48
	// maxSteppingTime is for how long progress renews a client's busyGrace. Together they are a header's 10 s.
	maxSteppingTime = 7 * time.Second
)

// An arrival is a request that has begun to come. The first begins with its connection.
type arrival struct {
	hasBegun bool
	began    time.Duration // on the clock
	// needsRoom says that it is we who have stopped reading.
	needsRoom bool
}

// Received counts bytes that were read from the connection, before they are parsed. It waits for room to parse them.
func (a *Account) Received(n int) {
	if a.hasParsed() {
		return
	}
	total := a.received.Add(int64(n))
	if a.known.Load() && total <= freeKnownBytes {
		return
	}
	if total/stepBytes > (total-int64(n))/stepBytes {
		a.change(a.step)
	}
	a.awaitRoom()
}

// ReceivedText is also given what an HTTP/1 client sends, once decrypted, since many short lines cost most to parse.
func (a *Account) ReceivedText(text []byte) {
	if !a.hasParsed() && a.lines.Add(int64(bytes.Count(text, []byte("\n")))) > freeLines {
		a.awaitRoom()
	}
}

// Sent is told of each write. After a flight of our handshake, the client's time to answer begins.
func (a *Account) Sent() {
	if !a.hasParsed() {
		a.change(a.step)
	}
}

// hasParsed reports whether what arrives now is past the first header.
func (a *Account) hasParsed() bool { return a.active.Load() || a.multiplexed.Load() }

func (a *Account) step() {
	switch {
	case a.held.requests > 0:
	case !a.arrival.hasBegun:
		a.arrival = arrival{hasBegun: true, began: clock.Now()}
	case clock.Now()-a.arrival.began < maxSteppingTime:
		a.waiting.moveToEnd()
	}
}

func (a *Account) awaitRoom() {
	text := min(a.received.Load()-a.free, maxUnparsedBytes) * unparsedCopies
	cost := max(text, 0) + max(a.lines.Load()-freeLines, 0)*fieldBytes
	for cost > 0 && !a.tryInput(cost) {
		time.Sleep(roomWait)
	}
}

func (a *Account) tryInput(cost int64) bool {
	b := a.budget
	a.lockShared()
	defer b.unlock()
	fits := func(cost int64, s share) bool { return b.unadmitted.held+cost-a.input.bytes <= b.unadmitted.bytesOf(s) }
	for !a.closed && cost > a.input.bytes && !fits(cost, unparsedShare) {
		switch {
		case b.evict(b.heavy.oldest(0), Unadmitted), b.relieve(0):
		case cost > maxUsualInput:
			b.evict(a, Unadmitted)
		case fits(maxUsualInput, finishingShare):
			// It gets all that it can still need. If each got a little, all might come to wait with half a header.
			return a.grantInput(maxUsualInput)
		default:
			a.arrival.needsRoom = true
			a.recount()
			return false
		}
	}
	return a.grantInput(max(cost, a.input.bytes))
}

func (a *Account) grantInput(cost int64) bool {
	if a.arrival.needsRoom {
		a.arrival.needsRoom, a.arrival.began = false, clock.Now() // the wait was not its fault
	}
	a.setInput(cost)
	a.recount()
	return true
}

func (a *Account) setInput(cost int64) {
	a.held.add(a.input, -1)
	a.input = Charge{bytes: cost, unusual: cost}
	a.held.add(a.input, 1)
}
