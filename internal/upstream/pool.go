package upstream

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gateway/gateway/internal/routes"
)

const (
	// maxAttempts bounds the endpoints that one request tries, and maxSlowAttempts
	// those among them that cost a timeout or a replay.
	maxAttempts     = 10
	maxSlowAttempts = 3
)

// A Pool is one backend: its endpoints and their connections.
type Pool struct {
	protocol  routes.Protocol
	tls       *tls.Config // nil unless the protocol is HTTPS
	endpoints atomic.Pointer[[]*endpoint]
	turn      atomic.Uint64
}

// NewPool returns a pool with no endpoints.
func NewPool(backend routes.Backend) *Pool {
	p := &Pool{protocol: backend.Protocol}
	p.endpoints.Store(new([]*endpoint))
	if backend.Protocol == routes.HTTPS {
		p.tls = &tls.Config{ServerName: backend.ServerName, MinVersion: tls.VersionTLS12}
		if backend.CA != "" {
			p.tls.RootCAs = x509.NewCertPool()
			p.tls.RootCAs.AppendCertsFromPEM([]byte(backend.CA)) // with none, nothing is trusted
		}
	}
	return p
}

// SetEndpoints replaces the addresses that take new requests. Requests under
// way at others finish. Calls must not overlap.
func (p *Pool) SetEndpoints(addresses []string) {
	old := map[string]*endpoint{}
	for _, e := range *p.endpoints.Load() {
		old[e.address] = e
	}
	endpoints := make([]*endpoint, len(addresses))
	for i, address := range addresses {
		endpoints[i] = old[address]
		if endpoints[i] == nil {
			endpoints[i] = &endpoint{address: address, tls: p.tls}
		}
		delete(old, address)
	}
	p.endpoints.Store(&endpoints)
	for _, e := range old {
		e.retire()
	}
}

// Size returns the number of endpoints.
func (p *Pool) Size() int { return len(*p.endpoints.Load()) }

// Retire closes the pool's connections as they fall idle. A request that
// already holds the pool is still served.
func (p *Pool) Retire() {
	for _, e := range *p.endpoints.Load() {
		e.retire()
	}
}

// RoundTrip sends a request to an endpoint, and to another if that one was not
// reached. A request that may have had an effect is never sent again.
func (p *Pool) RoundTrip(ctx context.Context, request *Request) (*Response, error) {
	multiplexed := request.Upgrade == "" && (p.protocol == routes.H2C || p.protocol == routes.HTTPS && request.GRPC)
	send := func(e *endpoint) (*Response, error) {
		if multiplexed {
			return e.roundTripHTTP2(ctx, request)
		}
		return e.roundTripHTTP1(ctx, request)
	}
	owner := privateOwner{p, request.Caller}
	if e := request.Private.find(owner); e != nil {
		response, err := send(e)
		if _, unreached := errors.AsType[*DialError](err); !unreached {
			return response, err
		}
		request.Private.drop(owner)
	}
	if !request.signsInConnection() {
		return attempt(ctx, p, send)
	}
	return attempt(ctx, p, func(e *endpoint) (*Response, error) { return send(request.Private.open(owner, e)) })
}

// Dial opens a TCP connection to an endpoint.
func (p *Pool) Dial(ctx context.Context, timeout time.Duration) (*net.TCPConn, error) {
	return attempt(ctx, p, func(e *endpoint) (*net.TCPConn, error) { return e.dialTCP(ctx, timeout) })
}

func attempt[T any](ctx context.Context, p *Pool, try func(*endpoint) (*T, error)) (*T, error) {
	var tried []*endpoint
	failure := ErrNoEndpoints
	for slow := 0; len(tried) < maxAttempts && slow < maxSlowAttempts; {
		e := p.pick(tried)
		if e == nil {
			break
		}
		result, err := try(e)
		if err == nil {
			e.succeeded()
			return result, nil
		}
		if ctx.Err() != nil {
			return nil, err
		}
		_, unreached := errors.AsType[*DialError](err)
		if _, repeatable := errors.AsType[*repeatableError](err); !unreached && !repeatable {
			return nil, err
		}
		if unreached {
			e.failed()
		}
		if !unreached || errors.Is(err, context.DeadlineExceeded) {
			slow++
		}
		tried = append(tried, e)
		failure = err
	}
	return nil, failure
}

// pick takes the endpoints in turn, passing over those that failed lately
// unless no other is left.
func (p *Pool) pick(tried []*endpoint) *endpoint {
	endpoints := *p.endpoints.Load()
	n := uint64(len(endpoints))
	var lastResort *endpoint
	start := p.turn.Add(1)
	for i := range n {
		switch e := endpoints[(start+i)%n]; {
		case slices.Contains(tried, e):
		case e.available():
			if i > 0 {
				p.turn.Add(i) // or this one would also get the turns of those passed over
			}
			return e
		case lastResort == nil:
			lastResort = e
		}
	}
	return lastResort
}
