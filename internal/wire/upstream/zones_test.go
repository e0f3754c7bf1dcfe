package upstream

import (
	"strconv"
	"testing"
	"time"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/wake/clock"
	"github.com/gateway/gateway/test/kit"
)

func inTiers(tiers ...routes.Tier) (*balancer, []*endpoint) {
	b, _ := twoEndpoints()
	var given routes.Endpoints
	for i, tier := range tiers {
		given.Addresses = append(given.Addresses, "pod:"+strconv.Itoa(i))
		given.Localities = append(given.Localities, routes.Locality{Tier: tier})
	}
	b.setEndpoints(given)
	return b, b.all()
}

func answerIn(e *endpoint, took time.Duration, times int) {
	for range times {
		e.load.end(e.load.begin(true)-took, true, true)
	}
}

func TestOnlyAZoneThatStaysMuchSlowerIsLeft(t *testing.T) {
	b, all := inTiers(routes.ForZone, routes.Anywhere)
	near, far := all[0], all[1]
	for range 50 {
		near.load.begin(false)
	}
	kit.Equal(t, "while it is only busy", timesPicked(b, near, 100), 100)
	answerIn(near, 2*time.Second, 2)
	kit.Equal(t, "after two slow answers", timesPicked(b, near, 100), 100)
	answerIn(near, 2*time.Second, 10)
	kit.Equal(t, "after many", timesPicked(b, near, 100), 0)
	answerIn(far, time.Second, 10)
	kit.Equal(t, "when the other zone is slow too", timesPicked(b, near, 100), 100)
	far.load.lastSent.set(clock.Now() - 2*staleAfter)
	kit.Equal(t, "when that was long ago", timesPicked(b, near, 100), 95)
	answerIn(far, 0, 1)
	answerIn(near, 0, 1)
	kit.Equal(t, "once it is quick again", timesPicked(b, near, 100), 100)
}

func TestAFailingPodMakesWayForItsOwnZoneFirst(t *testing.T) {
	b, all := inTiers(routes.ForZone, routes.ForZone, routes.Anywhere)
	all[0].standing.failures.Store(minStrikes)
	kit.Equal(t, "to its peer", timesPicked(b, all[1], minPassedOver), minPassedOver)
	all[1].standing.asideUntil.set(clock.Now() + time.Hour)
	all[0].load.passedOver.Store(0)
	all[2].standing.failures.Store(1) // an old failure, which no request has come to undo
	kit.Equal(t, "to the other zone", timesPicked(b, all[2], minPassedOver), minPassedOver)
}

func TestTheLastSlowAttemptLeavesTheZone(t *testing.T) {
	b, all := inTiers(routes.ForNode, routes.ForZone, routes.ForZone, routes.ForZone, routes.Anywhere)
	var tried []*endpoint
	for range maxSlowAttempts {
		tried = append(tried, b.pick(tried))
	}
	kit.Equal(t, "the first is on the node", tried[0], all[0])
	kit.Equal(t, "the second is in the zone", tried[1] != all[4], true)
	kit.Equal(t, "the third is not", tried[2], all[4])
}
