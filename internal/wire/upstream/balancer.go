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

func (b *balancer) setEndpoints(addresses []string) {
	old := map[string]*endpoint{}
	for _, e := range b.all() {
		old[e.address] = e
	}
	endpoints := make([]*endpoint, len(addresses))
	for i, address := range addresses {
		endpoints[i] = old[address]
		if endpoints[i] == nil {
			endpoints[i] = &endpoint{address: address, balancer: b}
		}
		delete(old, address)
	}
	b.endpoints.Store(&endpoints)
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

// pick compares the endpoint whose turn it is with one other, and takes the less loaded.
// So equal endpoints share the requests exactly.
func (b *balancer) pick(tried []*endpoint) *endpoint {
	e := b.next(tried)
	// One that could not be reached gets a turn only once in each backoff, and must keep it.
	if e == nil || len(b.all()) == 1 || !e.reach.isWell() {
		return e
	}
	other := b.anotherThan(e)
	if other == nil || slices.Contains(tried, other) || !e.load.makesWayFor(&other.load) {
		return e
	}
	return other
}

// next takes the endpoints in turn, passing over those that failed lately
// unless no other is left.
func (b *balancer) next(tried []*endpoint) *endpoint {
	endpoints := b.all()
	n := uint64(len(endpoints))
	var lastResort *endpoint
	start := b.turn.Add(1)
	for i := range n {
		switch e := endpoints[(start+i)%n]; {
		case slices.Contains(tried, e):
		case e.standing.takesRequest() && e.reach.takesRequest():
			if i > 0 {
				b.turn.Add(i) // or this one would also get the turns of those passed over
			}
			return e
		case lastResort == nil || !lastResort.reach.isWell():
			lastResort = e
		}
	}
	return lastResort
}

// anotherThan returns, by chance, an endpoint with nothing against it, or nil.
func (b *balancer) anotherThan(e *endpoint) *endpoint {
	endpoints := b.all()
	start := rand.IntN(max(1, len(endpoints))) //nolint:gosec // only spreads the load
	for i := range endpoints {
		other := endpoints[(start+i)%len(endpoints)]
		if other != e && other.reach.isWell() && other.standing.isWell() {
			return other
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
