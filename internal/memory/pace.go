// Package memory keeps the process's memory in proportion to its work.
package memory

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// minHeap is how large the heap may always grow. With Go's default
// it would be collected dozens of times a second under load.
const minHeap = 16 << 20

// minPercent is how much a large heap may grow. It is less than Go's default, since such
// a heap is mostly routes or open sockets, and memory is then what runs out first.
const minPercent = 66

// Pace sets the collector's pace anew after each collection, unless GOGC is set.
func Pace() {
	if os.Getenv("GOGC") == "" {
		setPace(struct{}{})
	}
}

func setPace(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(gcPercent(live[0].Value.Uint64()))
	// The next collection frees this object, and so calls setPace again.
	runtime.AddCleanup(new([64]byte), setPace, struct{}{})
}

func gcPercent(live uint64) int {
	// Go takes a heap below 4 MB to be that large.
	return int(max(100+minPercent, 100*minHeap/max(live, 4<<20))) - 100 //nolint:gosec // at most 400
}
