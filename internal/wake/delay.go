package wake

import (
	"sync"
	"time"

	"github.com/gateway/gateway/internal/wake/clock"
)

// A Delay makes calls after one fixed time, unless they are cancelled, as most are. It has one timer
// for each core: to set a timer for each call would often wake an idle core, which is
// a tenth of the CPU at a moderate load. The zero Delay is ready.
type Delay struct {
	// lanes is a pool for the sake of its cache for each core, by which cores seldom share a lane's lock.
	// A lane that the pool drops still makes its calls.
	lanes sync.Pool
}

// A lane has some of the waiting calls, the earliest first.
type lane struct {
	mu          sync.Mutex
	first, last *Call
	isSet       bool // a timer will call callDue
}

// A Call is one that a Delay is to make. It belongs to its caller, so that it can be part of a larger value.
type Call struct {
	lane *lane // nil if it was never added; its lock guards the rest

	due            time.Duration // on the clock
	do             func()
	isWaiting      bool
	previous, next *Call
}

// Add has do called on a goroutine of its own. The wait must be the same each time.
func (d *Delay) Add(call *Call, wait time.Duration, do func()) {
	l, found := d.lanes.Get().(*lane)
	if !found {
		l = new(lane)
	}
	defer d.lanes.Put(l)

	l.mu.Lock()
	defer l.mu.Unlock()
	*call = Call{lane: l, due: clock.Now() + wait, do: do, isWaiting: true, previous: l.last}
	if l.last == nil {
		l.first = call
	} else {
		l.last.next = call
	}
	l.last = call
	if !l.isSet {
		l.isSet = true
		time.AfterFunc(wait, l.callDue)
	}
}

// Cancel reports whether it has prevented the call. It does nothing to one that has begun, or was never added.
func (d *Delay) Cancel(call *Call) bool {
	l := call.lane
	if l == nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !call.isWaiting {
		return false
	}
	l.remove(call)
	return true
}

func (l *lane) remove(call *Call) {
	if call.previous == nil {
		l.first = call.next
	} else {
		call.previous.next = call.next
	}
	if call.next == nil {
		l.last = call.previous
	} else {
		call.next.previous = call.previous
	}
	call.isWaiting, call.previous, call.next = false, nil, nil
}

func (l *lane) callDue() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for call := l.first; call != nil; call = l.first {
		if wait := call.due - clock.Now(); wait > 0 {
			time.AfterFunc(wait, l.callDue)
			return
		}
		l.remove(call)
		go call.do()
	}
	l.isSet = false
}
