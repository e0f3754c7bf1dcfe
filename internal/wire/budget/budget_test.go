package budget

import (
	"log/slog"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/test/kit"
)

// A client is an account that knows whether its connection was closed.
type client struct {
	*Account
	isClosed, isMoving, isUnread bool
}

func (c *client) Close()                        { c.isClosed = true }
func (c *client) HasUnreadBytes() bool          { return c.isUnread }
func (c *client) IsStillFor(time.Duration) bool { return !c.isMoving }

func newBudget(limits Limits) *Budget {
	return New(limits, slog.New(slog.DiscardHandler), metrics.New())
}

func connect(b *Budget) *client {
	c := &client{}
	if c.Account = b.Open(false, c); c.Account != nil {
		c.Start()
	}
	return c
}

func (c *client) ask(signedIn bool) bool {
	c.SetState(http.StateActive)
	_, admitted := c.Admit(0, Charge{}, signedIn)
	return admitted
}

func TestAnIdleConnectionMakesWayAndABusyOneDoesNot(t *testing.T) {
	synctest.Test(t, testAnIdleConnectionMakesWay)
}

func testAnIdleConnectionMakesWay(t *testing.T) {
	b := newBudget(Limits{Connections: 2})
	busy, idle := connect(b), connect(b)
	kit.Equal(t, "the first is admitted", busy.ask(false), true)
	next := connect(b)
	kit.Equal(t, "closed: busy, idle", [2]bool{busy.isClosed, idle.isClosed}, [2]bool{false, true})
	kit.Equal(t, "the newcomer is admitted", next.ask(false), true)
	kit.Equal(t, "one more is refused", connect(b).Account, nil)
	busy.Account.Close()
	kit.Equal(t, "one more, once there is room", connect(b).Account != nil, true)
}

func TestAClosedAccountHoldsNothing(t *testing.T) {
	b := newBudget(Limits{Memory: 64 << 20})
	c := connect(b)
	c.Received(100 << 10)
	kit.Between(t, "bytes held before it is admitted", b.unadmitted.held, 100<<10, b.unadmitted.limit)
	c.ask(true)
	c.Hold(Buffer(1 << 20))
	kit.Between(t, "bytes held", b.usageOf(&b.admitted)().Held, 1<<20, 2<<20)
	c.Account.Close()
	c.Release(Buffer(1 << 20))
	kit.Equal(t, "what is left", [...]int64{b.admitted.held, b.unadmitted.held, b.connections, b.descriptors.Load()},
		[4]int64{})
}
