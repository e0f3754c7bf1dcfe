package livefile

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gateway/gateway/test/kit"
)

func TestAStuckFileTakesFewThreadsAndItsLateAnswerCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c calls[string]
		var begun atomic.Int64
		resumed := make(chan struct{})
		read := func(path string) (string, error) {
			begun.Add(1)
			<-resumed
			return path, nil
		}
		for range 1000 {
			_, err := c.do("stuck", read)
			kit.Equal(t, "the error", err, errStuck)
			time.Sleep(pollInterval)
		}
		kit.Between(t, "calls in half an hour", begun.Load(), 8, 11)
		close(resumed)
		synctest.Wait()
		kit.Equal(t, "the late answer", kit.Must(c.do("stuck", read)), "stuck")
	})
}

func TestAStuckCheckDoesNotKeepTheWatchFromEnding(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	var hasEnded atomic.Bool
	go func() {
		Watch(ctx, func() { cancel(); <-t.Context().Done() }, t.TempDir())
		hasEnded.Store(true)
	}()
	kit.Eventually(t, func() error { return kit.Differ("it has ended", hasEnded.Load(), true) })
}
