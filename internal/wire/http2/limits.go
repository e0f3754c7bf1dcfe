package http2

import (
	"errors"
	"fmt"

	h2 "golang.org/x/net/http2"
	"golang.org/x/time/rate"
)

const (
	maxStreams = 250
	// maxHandlers also counts those whose streams have been reset, by either side, and that are still at work.
	maxHandlers = 2 * maxStreams
	// maxBlockFrames is for one header.
	maxBlockFrames = 64
	maxSettings    = 32 // in one frame
	// maxUnsentReplies is how many small frames the client can cause and not read, before we stop reading too.
	maxUnsentReplies = 256
	// minUsefulBytes tells data from a trickle that a client has forced with a tiny window, or that no one reads.
	minUsefulBytes = 256
)

// An allowance bounds what costs us work and carries nothing. Busy clients send much of that,
// such as a PING and two WINDOW_UPDATEs for each message, so useful work earns more of it.
type allowance struct {
	earned int
	free   *rate.Limiter
}

const (
	freeAtOnce, freePerSecond = 1000, 100
	maxEarned                 = 100_000
	// overheadPerFrame is what a useful frame earns, in either direction.
	overheadPerFrame = 8
)

func newAllowance() allowance { return allowance{free: rate.NewLimiter(freePerSecond, freeAtOnce)} }

func (a *allowance) earn(n int) { a.earned = min(a.earned+n, maxEarned) }

func (a *allowance) spend() (wasLeft bool) {
	if a.earned == 0 {
		return a.free.Allow()
	}
	a.earned--
	return true
}

// countOverhead is for a frame that carries no part of a request.
func (c *conn) countOverhead(kind h2.FrameType) error {
	if c.overhead.spend() {
		return nil
	}
	return fault(h2.ErrCodeEnhanceYourCalm, "too many frames that carry nothing, such as this %v", kind)
}

// countReset is for a stream that the client has ended early, or has made us end. Past the limit the open
// streams may still finish, since a proxy in front may carry other people's on the same connection.
func (c *conn) countReset() {
	if !c.resets.spend() {
		c.goAway(h2.ErrCodeNo, "too many streams were reset") // on any other code, some clients drop theirs
	}
}

var (
	errClosed = errors.New("the client's connection is closed")
	errReset  = errors.New("the stream was reset")
	errEnded  = errors.New("the stream has ended")
)

// A connError is a mistake of the client's after which the connection cannot go on. The client is told the reason.
type connError struct {
	code   h2.ErrCode
	reason string
}

func (e *connError) Error() string { return e.code.String() + ": " + e.reason }

func fault(code h2.ErrCode, format string, kind h2.FrameType) error {
	return &connError{code, fmt.Sprintf(format, kind)}
}
