package wake

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gateway/gateway/test/kit"
)

func TestADelayMakesEachCallOnTimeUnlessItIsCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var delay Delay
		began, made := time.Now(), make(chan string, 10)
		add := func(name string) *Call {
			call := &Call{}
			delay.Add(call, time.Second, func() { made <- fmt.Sprint(name, " at ", time.Since(began)) })
			time.Sleep(300 * time.Millisecond)
			return call
		}
		cancelled, first := add("cancelled"), add("first")
		kit.Equal(t, "a waiting call is prevented", delay.Cancel(cancelled), true)
		add("second")
		kit.Equal(t, "call", <-made, "first at 1.3s")
		for _, notWaiting := range []*Call{first, cancelled, {}} {
			kit.Equal(t, "another is prevented", delay.Cancel(notWaiting), false)
		}
		kit.Equal(t, "call", <-made, "second at 1.6s")

		time.Sleep(time.Second)
		add("after a pause")
		kit.Equal(t, "call", <-made, "after a pause at 3.6s")
	})
}
