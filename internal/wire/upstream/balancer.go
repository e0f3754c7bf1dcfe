package upstream

import (
	"context"
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gateway/gateway/internal/routes"
)

// maxTimedBytes is the largest body whose sending is no large share of the time to the answer.
const maxTimedBytes = 64 << 10

// A balancer is a pool that is in use. It picks the endpoint for each request.
type balancer struct {
	*Shared
	backend *routes.Backend
	tls     *tls.Config // nil unless the protocol is HTTPS

	endpoints atomic.Pointer[[]*endpoint]
	tiers     atomic.Pointer[[]*tier] // nil unless some endpoints are preferred
	turn      atomic.Uint64
	underWay  atomic.Int64
	// waiting and waitingBytes are the requests with no answer yet that count against the backend's share.
	waiting, waitingBytes atomic.Int64

	sockets atomic.Int64
	retries retryBudget
	prober  prober

	judging sync.Mutex // held to set an endpoint aside, or to let it back
}

func newBalancer(backend *routes.Backend, shared *Shared) *balancer {
	b := &balancer{Shared: shared, backend: backend}
	b.endpoints.Store(new([]*endpoint))
	if backend.Protocol == routes.HTTPS {
		b.tls = clientTLS(backend)
	}
	return b
}

func (b *balancer) all() []*endpoint { return *b.endpoints.Load() }

func (b *balancer) setEndpoints(given routes.Endpoints) {
	old := map[string]*endpoint{}
	for _, e := range b.all() {
		old[e.address] = e
	}
	endpoints := make([]*endpoint, len(given.Addresses))
	for i, address := range given.Addresses {
		endpoints[i] = old[address]
		if endpoints[i] == nil {
			endpoints[i] = &endpoint{address: address, balancer: b}
		}
		var locality routes.Locality
		if given.Localities != nil {
			locality = given.Localities[i]
		}
		endpoints[i].crossing.Store(uint32(locality.Crossing))
		delete(old, address)
	}
	b.endpoints.Store(&endpoints)
	b.tiers.Store(tiersOf(endpoints, given.Localities))
	for _, e := range old {
		e.retire()
	}
	b.letBackPastHalf()
}

func (b *balancer) retire() {
	for _, e := range b.all() {
		e.retire()
	}
}

func (b *balancer) multiplexes(request *Request) bool {
	protocol := b.backend.Protocol
	return !request.maySwitch() && (protocol == routes.H2C || protocol == routes.HTTPS && request.GRPC)
}

// pick returns nil only if every endpoint has been tried.
func (b *balancer) pick(tried []*endpoint) *endpoint {
	if tiers := b.tiers.Load(); tiers != nil {
		if e := pickNearest(*tiers, tried); e != nil {
			return e
		}
	}
	e, _ := pickAmong(b.all(), &b.turn, tried)
	return e
}

// pickAmong compares the endpoint whose turn it is with one other, and takes the less loaded.
// So equal endpoints share the requests exactly.
func pickAmong(endpoints []*endpoint, turn *atomic.Uint64, tried []*endpoint) (e *endpoint, isWilling bool) {
	e, isWilling = next(endpoints, turn, tried)
	// One that could not be reached gets a turn only once in each backoff, and must keep it.
	if e == nil || len(endpoints) == 1 || !e.reach.isWell() {
		return e, isWilling
	}
	other := anotherThan(e, endpoints)
	if other == nil || slices.Contains(tried, other) || !e.load.makesWayFor(&other.load) {
		return e, isWilling
	}
	return other, true
}

// next takes the endpoints in turn, passing over those that failed lately.
// If no other is left it returns one of those, which is not willing.
func next(endpoints []*endpoint, turn *atomic.Uint64, tried []*endpoint) (_ *endpoint, isWilling bool) {
	n := uint64(len(endpoints))
	var lastResort *endpoint
	start := turn.Add(1)
	for i := range n {
		switch e := endpoints[(start+i)%n]; {
		case slices.Contains(tried, e):
		case e.standing.takesRequest() && e.reach.takesRequest():
			if i > 0 {
				turn.Add(i) // or this one would also get the turns of those passed over
			}
			return e, true
		case lastResort == nil || !lastResort.reach.isWell():
			lastResort = e
		}
	}
	return lastResort, false
}

// anotherThan returns, by chance, an endpoint with nothing against it, or nil.
func anotherThan(e *endpoint, endpoints []*endpoint) *endpoint {
	return anyOf(endpoints, func(other *endpoint) bool { return other != e && other.isWell() })
}

// anyOf returns, by chance, an endpoint that is such, or nil.
func anyOf(endpoints []*endpoint, such func(*endpoint) bool) *endpoint {
	start := rand.IntN(max(1, len(endpoints))) //nolint:gosec // only spreads the load
	for i := range endpoints {
		if e := endpoints[(start+i)%len(endpoints)]; such(e) {
			return e
		}
	}
	return nil
}

// send sends a request to an endpoint, and learns from how that goes.
func (b *balancer) send(ctx context.Context, e *endpoint, request *Request) (*Response, error) {
	timed := request.Body == nil || request.Length >= 0 && request.Length <= maxTimedBytes
	began := e.load.begin(timed)
	response, err := e.roundTrip(ctx, request)
	e.load.end(began, timed, err == nil)

	_, unreached := errors.AsType[*DialError](err)
	switch {
	case err == nil && !cannotServe(response.Status):
		b.succeeded(e)
	case err == nil:
		b.failed(e, began)
	case errors.Is(context.Cause(ctx), ErrNoAnswer):
		e.dropConnectionsIfSilentSince(began)
		b.failed(e, began)
	case ctx.Err() != nil, unreached, errors.Is(err, ErrNoDescriptor):
	case request.Body == nil || !request.Observer.BodyFailed():
		b.failed(e, began)
	}
	return response, err
}
