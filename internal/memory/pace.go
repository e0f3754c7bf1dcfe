// Package memory keeps the process's memory in proportion to its work.
package memory

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// minHeap is how large the heap may always grow. With Go's default
// it would be collected dozens of times a second under load.
const minHeap = 16 << 20

// A large heap may grow by less than Go's default, since it is mostly routes or open sockets, and memory
// is then what runs out first. While the routes are first read, the time to collect counts for more.
const (
	minPercent   = 33
	startPercent = 66
)

// Pace takes over the collector's pace, unless GOGC is set. Once started has been called, the pace is set anew after
// each collection. Until then it is fixed: one that was set for a small heap would lag behind a heap that is filling.
func Pace() (started func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	debug.SetGCPercent(startPercent)
	return sync.OnceFunc(func() { setPace(struct{}{}) })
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
