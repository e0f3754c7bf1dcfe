package live

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/wire/upstream"
)

// A Plan is how one route's requests are served. It is made once, when the route
// enters the table. Clients, mirrors, auth servers' checks and TCP all go through it.
type Plan struct {
	Series *metrics.Route

	route *routes.Route
	// pools are those of the route's AllBackends, in that order.
	pools []*upstream.Pool
	// steps has a bit for each of allSteps that the route needs. Most need none.
	steps uint16
	// mirrorBytes is what the route's copies under way are charged.
	mirrorBytes atomic.Int64
}

func newPlan(route *routes.Route, series *metrics.Route, poolOf func(*routes.Backend) *upstream.Pool) *Plan {
	p := &Plan{Series: series, route: route}
	for _, backend := range route.AllBackends() {
		p.pools = append(p.pools, poolOf(backend))
	}
	for i, step := range allSteps {
		if len(step.describe(route)) > 0 {
			p.steps |= 1 << i
		}
	}
	return p
}

// poolOf returns nil for a backend that is not the route's.
func (p *Plan) poolOf(backend *routes.Backend) *upstream.Pool {
	if i := slices.Index(p.route.AllBackends(), backend); i >= 0 {
		return p.pools[i]
	}
	return nil
}

// regularPools yields those that take the route's usual requests.
func (p *Plan) regularPools(yield func(*upstream.Pool) bool) {
	for i := range p.route.Action.Backends {
		if b := &p.route.Action.Backends[i]; b.IsRegular() && b.Option().Fault == "" && !yield(p.pools[i]) {
			return
		}
	}
}

// AnswersFirst reports whether the route has answers of its own that come before the redirect to HTTPS.
func (p *Plan) AnswersFirst() bool {
	parts := p.route.Action.Parts()
	return (parts.CORS != nil || slices.ContainsFunc(parts.Answers, routes.Answer.IsEarly)) &&
		!p.route.AnyPolicy((*routes.Policy).AsksForCertificate)
}

// Describe lists what a request goes through once it is past sign-in, in order.
func (p *Plan) Describe() (lines []string) {
	for _, step := range allSteps {
		lines = append(lines, step.describe(p.route)...)
	}
	return slices.DeleteFunc(lines, func(line string) bool { return line == unlisted })
}

// DescribeBackends lists where the route sends requests.
func (p *Plan) DescribeBackends() (lines []string) {
	add := func(backend *routes.Backend, role string) {
		size, noun := p.poolOf(backend).Size(), "endpoints"
		if size == 1 {
			noun = "endpoint"
		}
		lines = append(lines, fmt.Sprintf("%s with %d %s%s", backend.Name(), size, noun, role))
	}
	action, total := &p.route.Action, 0
	for _, b := range action.Backends {
		total += b.Weight
	}
	for i := range action.Backends {
		b := &action.Backends[i]
		switch option := b.Option(); {
		case option.Fault != "":
			lines = append(lines, fmt.Sprintf("the answer %d, weight %d: %s", option.Status, b.Weight, option.Fault))
		case option.IsCanary && len(option.Conditions) == 0:
			add(&b.Backend, fmt.Sprintf(", a canary for %d in %d", b.Weight, total))
		case option.IsCanary:
			add(&b.Backend, fmt.Sprintf(", a canary for %d in %d, and by its header or cookie", b.Weight, total))
		case option.Backup != nil:
			add(&b.Backend, ", for errors")
		case action.IsSplit():
			add(&b.Backend, fmt.Sprintf(", weight %d", b.Weight))
		default:
			add(&b.Backend, "")
		}
	}
	for _, mirror := range action.Parts().Mirrors {
		if mirror.Backend != nil {
			add(mirror.Backend, ", a mirror")
		}
	}
	return lines
}
