package http2

import (
	"sync/atomic"
	"time"
)

// dismissAfter is about the longest that a goroutine waits for another stream. No budget pays for its stack meanwhile.
const dismissAfter = 100 * time.Millisecond

// runners are the goroutines of streams. A new stream goes to one that has finished, if one is waiting,
// since to start a goroutine and grow its stack is a twentieth of a request's CPU.
type runners struct {
	next    chan *stream // nil dismisses one
	waiting atomic.Int32
	isSet   atomic.Bool // a timer will call dismiss
}

func (r *runners) start(s *stream) {
	select {
	case r.next <- s:
	default:
		go r.run(s)
	}
}

func (r *runners) run(s *stream) {
	growStack(0)
	for s != nil {
		s.run()
		r.waiting.Add(1)
		r.dismissLater()
		s = <-r.next
		r.waiting.Add(-1)
	}
}

func (r *runners) dismissLater() {
	if !r.isSet.Load() && r.isSet.CompareAndSwap(false, true) {
		time.AfterFunc(dismissAfter, r.dismiss)
	}
}

func (r *runners) dismiss() {
	for range r.waiting.Load() {
		select {
		case r.next <- nil:
		default:
		}
	}
	r.isSet.Store(false)
	if r.waiting.Load() > 0 { // one may have come too late for this round, and too early to set a timer
		r.dismissLater()
	}
}

// growStack has a new goroutine's stack grow to 16 KiB while there is nothing on it to copy. A handler needs
// that much, and to grow deep in one is a tenth of a request's CPU. Its caller passes zero, so no byte is touched.
//
//go:noinline
func growStack(at int) byte {
	if at == 0 {
		return 0
	}
	var frame [10 << 10]byte
	frame[at/2] = 1
	return frame[at]
}
