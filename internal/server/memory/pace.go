// Package memory keeps the process's memory in proportion to its work.
package memory

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

// minHeap is how large the heap may always grow. With Go's default
// it would be collected dozens of times a second under load.
const minHeap = 16 << 20

// A large heap may grow by less than Go's default, since it is mostly routes or open sockets, and memory
// is then what runs out first.
const minPercent = 33

// Each collection goes through all routes. So these earn the heap more room, up to Go's usual pace, which
// with 5,000 of them saves a fifth of a request's CPU. What a flood makes us hold earns none.
const growthPerRoute, maxRoutesGrowth = 5 << 10, 24 << 20

// While the routes are first read, a heap past largeHeap may grow by startPercent, as collecting it takes long.
// A smaller one gets no more than that either: a pace takes effect up to a collection late, and
// one that was set for a tiny heap would be far too loose for a heap that is filling.
const (
	startPercent = 66
	largeHeap    = 20 << 20
)

// Pace takes over the collector's pace, unless GOGC is set. Call started each time that the routes have been read.
func Pace() (started func(routes int)) {
	if os.Getenv("GOGC") != "" {
		return func(int) {}
	}
	p := &pacer{}
	p.setAfterEachCollection()
	return func(routes int) {
		p.routesGrowth.Store(uint64(min(routes*growthPerRoute, maxRoutesGrowth))) //nolint:gosec // it is not negative
		if !p.started.Swap(true) {
			p.set()
		}
	}
}

type pacer struct {
	started      atomic.Bool
	routesGrowth atomic.Uint64
}

func (p *pacer) setAfterEachCollection() {
	p.set()
	// The next collection frees this object, and so makes this call again.
	runtime.AddCleanup(new([64]byte), (*pacer).setAfterEachCollection, p)
}

func (p *pacer) set() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(gcPercent(live[0].Value.Uint64(), p.routesGrowth.Load(), p.started.Load()))
}

func gcPercent(live, routesGrowth uint64, started bool) int {
	// Go takes a heap below 4 MB to be that large.
	percent := int(max(100+minPercent, 100*minHeap/max(live, 4<<20))) - 100 //nolint:gosec // at most 400
	switch {
	case started:
		return max(percent, int(100*min(live, routesGrowth)/max(live, 1))) //nolint:gosec // at most 100
	case live > largeHeap:
		return startPercent
	}
	return min(percent, startPercent)
}
