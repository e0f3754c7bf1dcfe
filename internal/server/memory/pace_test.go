package memory

import (
	"runtime"
	"runtime/metrics"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestThePaceFollowsTheHeapAndTheStart(t *testing.T) {
	t.Setenv("GOGC", "")
	awaitPace := func(heap string, size int, want uint64) {
		held := make([]byte, size)
		kit.Eventually(t, func() error {
			runtime.GC()
			pace := []metrics.Sample{{Name: "/gc/gogc:percent"}}
			metrics.Read(pace)
			return kit.Differ("the pace for "+heap, pace[0].Value.Uint64(), want)
		})
		runtime.KeepAlive(held)
	}
	started := Pace()
	awaitPace("a tiny heap at the start", 0, 66)
	awaitPace("a small heap at the start", 13<<20, 33)
	awaitPace("a large heap at the start", 40<<20, 66)
	started(1)
	awaitPace("a flood", 20<<20, 33)
	started(5000)
	awaitPace("a few thousand routes", 20<<20, 100)
	awaitPace("a large heap", 80<<20, 33)
	awaitPace("a tiny heap", 0, 300)
}
