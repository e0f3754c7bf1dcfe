// Package memory keeps the process's memory in proportion to its work.
package memory

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// minHeadroom is how much a small heap may grow between collections. With Go's
// default it would be collected dozens of times a second under load.
const minHeadroom = 12 << 20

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
	return int(max(100, 100*minHeadroom/max(live, 4<<20))) //nolint:gosec // at most 300
}
