package budget

import (
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gateway/gateway/test/kit"
)

// serve takes an account through one request, as a server and the proxy do.
func (c *client) serve(during func()) (admitted bool) {
	c.SetState(http.StateActive)
	c.Begin(ChargeOf(0))
	charge, admitted := c.Admit(0, Charge{}, true)
	during()
	c.Release(charge)
	c.Answered(ChargeOf(0))
	c.SetState(http.StateIdle)
	return admitted
}

func TestARequestOfAKnownClientNeedsNoSharedLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(Limits{Memory: 256 << 20})
		c := connect(b)
		c.serve(func() {})
		b.mu.Lock()
		defer b.mu.Unlock()
		kit.Equal(t, "the second is admitted", c.serve(func() { c.TryBorrow(Buffer(128 << 10)) }), true)
	})
}

func TestTheLongestIdleMakesWayThoughAllAreDetached(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(Limits{Connections: 2})
		first, second := connect(b), connect(b)
		for _, c := range []*client{first, second, first} {
			c.serve(func() {})
			time.Sleep(time.Millisecond)
		}
		connect(b)
		kit.Equal(t, "closed: first, second", [2]bool{first.isClosed, second.isClosed}, [2]bool{false, true})
	})
}

func TestCreditKeepsNoOneOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(Limits{Memory: 64 << 20})
		var clients []*client
		for c := connect(b); c.ask(false); c = connect(b) {
			clients = append(clients, c)
		}
		want := int(b.admitted.bytesOf(anonymousShare) / (plainBytes + forwardingBytes))
		kit.Equal(t, "clients that are let in", len(clients), want)
	})
}

func TestTheTotalsAreExactAfterAnyInterleaving(t *testing.T) {
	const connections = 8
	b := newBudget(Limits{Memory: 256 << 20})
	var working sync.WaitGroup
	for seed := range uint64(connections) {
		c, random := connect(b), rand.New(rand.NewPCG(seed, 0))
		working.Go(func() {
			for range 500 {
				buffer := Buffer(1 << random.IntN(21))
				c.serve(func() { c.Hold(buffer) })
				c.Release(buffer)
				if random.IntN(20) == 0 {
					b.usageOf(&b.admitted)()
				}
			}
		})
	}
	working.Wait()
	kit.Equal(t, "bytes held", b.usageOf(&b.admitted)().Held, connections*plainBytes)
}
