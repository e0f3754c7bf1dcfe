package proxy

import (
	"sync"

	"github.com/gateway/gateway/internal/http1"
)

// spareExchanges are blank. Each collection of garbage goes through all routes,
// so in a large table the memory that a request leaves behind is much of its cost.
var spareExchanges = sync.Pool{New: func() any { return new(exchange) }}

// recycle gives a finished exchange's memory to another request, if only the handler's goroutine has seen it.
// Any other might read it late, and would then find another caller there.
func (x *exchange) recycle() {
	if x.wasShared() {
		return
	}
	http1.Reuse(x.w)
	*x = exchange{}
	spareExchanges.Put(x)
}

// wasShared is false only for the plainest exchange, so that a new control need not think of it.
func (x *exchange) wasShared() bool {
	return x.controlled != nil ||
		!x.watchdog.stoppedUnseen() || // a check may still be running, or it was never forwarded
		x.body != nil || // an upload has a goroutine
		x.target.Pool.Multiplexes(&x.out) // and so has an HTTP/2 stream
}
