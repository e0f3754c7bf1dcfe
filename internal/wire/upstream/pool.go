package upstream

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/wire/budget"
)

const (
	// maxAttempts bounds the endpoints that one request tries, and maxSlowAttempts
	// those among them that cost a timeout or a replay.
	maxAttempts     = 10
	maxSlowAttempts = 3
)

// Shared is what all pools have in common.
type Shared struct {
	Budget  *budget.Budget
	Log     *slog.Logger
	Metrics *metrics.Metrics
	// IsProtected, if set, reports whether a Remote backend may not dial a host and port.
	IsProtected func(address string) bool
}

// A Pool is one backend: its endpoints and their connections.
type Pool struct {
	shared  *Shared
	backend *routes.Backend
	// started is nil until the first request, so that a backend with no traffic costs little.
	started atomic.Pointer[balancer]

	mu        sync.Mutex
	endpoints routes.Endpoints
	retired   bool
}

// NewPool returns a pool with no endpoints.
func NewPool(backend *routes.Backend, shared *Shared) *Pool {
	return &Pool{shared: shared, backend: backend}
}

func (p *Pool) balancer() *balancer {
	if b := p.started.Load(); b != nil {
		return b
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.started.Load() == nil {
		b := newBalancer(p.backend, p.shared)
		b.setEndpoints(p.endpoints)
		if p.retired {
			b.retire()
		}
		p.started.Store(b)
	}
	return p.started.Load()
}

// SetEndpoints replaces the addresses that take new requests. Requests under way at others finish.
func (p *Pool) SetEndpoints(endpoints routes.Endpoints) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.endpoints = endpoints
	if b := p.started.Load(); b != nil {
		b.setEndpoints(endpoints)
	}
}

// Size returns the number of endpoints.
func (p *Pool) Size() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.endpoints.Addresses)
}

// Has reports whether one of the endpoints has this host and port.
func (p *Pool) Has(address string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Contains(p.endpoints.Addresses, address)
}

// Retire closes the pool's connections as they fall idle. A request that
// already holds the pool is still served.
func (p *Pool) Retire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.retired = true
	if b := p.started.Load(); b != nil {
		b.retire()
	}
}

// Enter counts a request or a connection as under way, unless the backend has as many as it may.
// If it returns nil, Leave must follow.
func (p *Pool) Enter() error {
	b := p.balancer()
	if b.underWay.Add(1) > p.backend.MaxRequests && p.backend.MaxRequests > 0 {
		b.underWay.Add(-1)
		return ErrMaxRequests
	}
	return nil
}

// Leave undoes Enter.
func (p *Pool) Leave() { p.balancer().underWay.Add(-1) }

// roundTrip sends a request to an endpoint, and to another if that one was not reached or
// says that it cannot serve. A request that may have had an effect is never sent again.
func (p *Pool) roundTrip(ctx context.Context, request *Request) (*Response, error) {
	b := p.balancer()
	// A gRPC call may rightly wait long for its headers, and shares its descriptor.
	if p.backend.MaxRequests == 0 && (!request.GRPC || !b.multiplexes(request)) {
		defer b.waiting.Add(-1)
		defer b.waitingBytes.Add(-request.HeldBytes)
		requests, bytes := b.waiting.Add(1), b.waitingBytes.Add(request.HeldBytes)
		if share := b.Budget.WaitingShare(); requests > share.Requests || bytes > share.Bytes {
			return nil, ErrMaxRequests
		}
	}
	owner := privateOwner{b, request.Caller}
	if e := request.Private.find(owner); e != nil {
		response, err := e.roundTrip(ctx, request)
		if _, unreached := errors.AsType[*DialError](err); !unreached {
			return response, err
		}
		request.Private.drop(owner)
	}
	if request.signsInConnection() {
		response, _, err := attempt(ctx, b, request.Pin, func(e *endpoint) (*Response, error) {
			return request.Private.open(owner, e).roundTrip(ctx, request)
		})
		return response, err
	}
	b.retries.earn()
	response, e, err := attempt(ctx, b, request.Pin, func(e *endpoint) (*Response, error) {
		return b.send(ctx, e, request)
	})
	if err == nil && request.Pin != nil { // another endpoint would lack the caller's state
		response.Endpoint = e.name()
		return response, nil
	}
	if err == nil && cannotServe(response.Status) && request.replayable() && request.Retry == nil {
		return b.retry(ctx, request, e, response)
	}
	return response, err
}

// Multiplexes reports whether a request goes to the backend over HTTP/2.
func (p *Pool) Multiplexes(request *Request) bool { return p.balancer().multiplexes(request) }

// Dial opens a TCP connection to an endpoint. The pin may be nil.
func (p *Pool) Dial(ctx context.Context, timeout time.Duration, pin *Pin) (*Socket, error) {
	socket, _, err := attempt(ctx, p.balancer(), pin, func(e *endpoint) (*Socket, error) {
		return e.dialTCP(ctx, timeout)
	})
	return socket, err
}

// attempt tries endpoints until one is reached, and returns that one too.
func attempt[T any](
	ctx context.Context, b *balancer, pin *Pin, try func(*endpoint) (*T, error),
) (*T, *endpoint, error) {
	var tried []*endpoint
	failure := ErrNoEndpoints
	for slow := 0; len(tried) < maxAttempts && slow < maxSlowAttempts; {
		e := b.pickPinned(pin, tried)
		if e == nil {
			break
		}
		result, err := try(e)
		if err == nil {
			e.reach.succeeded()
			e.countCrossing(pin)
			return result, e, nil
		}
		if ctx.Err() != nil {
			return nil, nil, err
		}
		_, unreached := errors.AsType[*DialError](err)
		if _, repeatable := errors.AsType[*repeatableError](err); !unreached && !repeatable {
			return nil, nil, err
		}
		if unreached {
			e.reach.failed()
		}
		if !unreached || errors.Is(err, context.DeadlineExceeded) {
			slow++
		}
		tried = append(tried, e)
		failure = err
	}
	return nil, nil, failure
}
