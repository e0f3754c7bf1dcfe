// Package wake says when goroutines run: it signals one worker, gathers requests into batches, and delays calls.
package wake

// A Signal wakes the goroutine that receives from it, once however often it was sent meanwhile.
type Signal chan struct{}

// New returns a Signal that has not been sent.
func New() Signal { return make(Signal, 1) }

// Send never waits.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}
