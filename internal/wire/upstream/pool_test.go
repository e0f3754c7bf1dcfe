package upstream_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/wire/budget"
	"github.com/gateway/gateway/internal/wire/upstream"
	"github.com/gateway/gateway/test/kit"
)

// A pod answers with its name, and counts what it gets. It hangs up on /drop and never
// answers /hang. After /last it ends its half of the connection.
type pod struct {
	address                  string
	accepted, open, requests atomic.Int64
}

func startPod(t *testing.T, name string) *pod { return servePod(kit.Listen(t, "127.0.0.1:0"), name) }

func servePod(listener net.Listener, name string) *pod {
	p := &pod{address: listener.Addr().String()}
	kit.ServeRaw(listener, func(conn net.Conn, from *bufio.Reader) {
		p.accepted.Add(1)
		p.open.Add(1)
		defer p.open.Add(-1)
		for {
			request, err := http.ReadRequest(from)
			if err != nil {
				return
			}
			p.requests.Add(1)
			switch request.URL.Path {
			case "/drop":
				return
			case "/hang":
				continue
			}
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n"+name)
			if request.URL.Path == "/last" {
				_ = conn.(*net.TCPConn).CloseWrite()
			}
		}
	})
	return p
}

func (p *pod) awaitOpen(t *testing.T, want int64) {
	t.Helper()
	kit.Eventually(t, func() error { return kit.Differ("open connections", p.open.Load(), want) })
}

// refusingAddress is a loopback port that a client socket holds, so that nothing can listen on it.
func refusingAddress(t *testing.T) string {
	return kit.Dial(t, kit.Listen(t, "127.0.0.1:0").Addr().String()).LocalAddr().String()
}

func poolOf(t *testing.T, backend routes.Backend, addresses ...string) *upstream.Pool {
	log, m := slog.New(slog.DiscardHandler), metrics.New()
	pool := upstream.NewPool(&backend, &upstream.Shared{Budget: budget.New(budget.Limits{}, log, m), Log: log, Metrics: m})
	pool.SetEndpoints(routes.Endpoints{Addresses: addresses})
	t.Cleanup(pool.Retire)
	return pool
}

type noObserver struct{}

func (noObserver) BodyFailed() bool                   { return false }
func (noObserver) Sent()                              {}
func (noObserver) Informational(int, upstream.Fields) {}

func requestFor(method, target string) *upstream.Request {
	return &upstream.Request{
		Method: method, Target: target, Host: "app.test", ConnectTimeout: kit.Patience, Observer: noObserver{},
	}
}

// served returns the names of the pods that answer some POSTs, which are never replayed.
func served(t *testing.T, pool *upstream.Pool, target string, count int) (names string) {
	t.Helper()
	for range count {
		response, err := pool.RoundTrip(t.Context(), requestFor(http.MethodPost, target))
		if err != nil {
			t.Fatal(err)
		}
		names += string(kit.Must(io.ReadAll(response.Body)))
		kit.Check(response.Body.Close())
	}
	return names
}

func wantDialError(t *testing.T, err error) {
	t.Helper()
	if _, ok := errors.AsType[*upstream.DialError](err); !ok {
		t.Errorf("the error is %v, want a DialError", err)
	}
}

func TestRequestsAreSharedEvenlyOverKeptConnections(t *testing.T) {
	a, b, c := startPod(t, "a"), startPod(t, "b"), startPod(t, "c")
	pool := poolOf(t, routes.Backend{}, a.address, b.address, c.address)
	kit.Equal(t, "size", pool.Size(), 3)
	served(t, pool, "/", 30)
	for _, p := range []*pod{a, b, c} {
		kit.Equal(t, "requests", p.requests.Load(), 10)
		kit.Equal(t, "connections", p.accepted.Load(), 1)
	}
}

func TestAPoolSaysWhyNothingWasSent(t *testing.T) {
	pool := poolOf(t, routes.Backend{})
	_, err := pool.RoundTrip(t.Context(), requestFor(http.MethodGet, "/"))
	kit.Equal(t, "it has no endpoints", errors.Is(err, upstream.ErrNoEndpoints), true)
	pool.SetEndpoints(routes.Endpoints{Addresses: []string{refusingAddress(t)}})
	for range 2 { // an endpoint that has failed is still tried if it is the only one
		_, err = pool.RoundTrip(t.Context(), requestFor(http.MethodGet, "/"))
		wantDialError(t, err)
	}
	pool.SetEndpoints(routes.Endpoints{Addresses: []string{startPod(t, "a").address}})
	kit.Equal(t, "with a pod", served(t, pool, "/", 1), "a")
}

func TestUnreachableEndpointsFailNoRequestOrDial(t *testing.T) {
	addresses := []string{refusingAddress(t), refusingAddress(t), refusingAddress(t), startPod(t, "a").address}
	kit.Equal(t, "served", served(t, poolOf(t, routes.Backend{}, addresses...), "/", 4), "aaaa")
	pool := poolOf(t, routes.Backend{}, addresses...)
	for range 4 {
		conn, err := pool.Dial(t.Context(), kit.Patience, nil)
		if err != nil {
			t.Fatal(err)
		}
		kit.Equal(t, "the peer", conn.RemoteAddr().String(), addresses[3])
		kit.Check(conn.Close())
	}
}

// A gatedListener hangs up on new connections until it is opened.
type gatedListener struct {
	net.Listener
	open    atomic.Bool
	refused atomic.Int64
}

func (l *gatedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil || l.open.Load() {
			return conn, err
		}
		l.refused.Add(1)
		_ = conn.Close()
	}
}

func TestAFailedEndpointIsLeftAloneAndLaterUsedAgain(t *testing.T) {
	// Over TLS a hang-up is a failed dial, and one that the listener can count.
	certificate := kit.Issue("pod", "app.test")
	gate := &gatedListener{Listener: kit.Listen(t, "127.0.0.1:0")}
	a := servePod(certificate.Secure(kit.Listen(t, "127.0.0.1:0")), "a")
	b := servePod(certificate.Secure(gate), "b")
	backend := routes.Backend{Protocol: routes.HTTPS, ServerName: "app.test", CA: kit.CA().PEM}
	pool := poolOf(t, backend, a.address, b.address)
	kit.Equal(t, "served", served(t, pool, "/", 40), strings.Repeat("a", 40))
	if dials := gate.refused.Load(); dials < 1 || dials > 5 { // five take more than 15 s
		t.Errorf("the failing endpoint was dialled %d times", dials)
	}
	gate.open.Store(true)
	kit.Eventually(t, func() error { return kit.Differ("its share", strings.Count(served(t, pool, "/", 10), "b"), 5) })
}

func TestOnlyHarmlessRequestsGoToAnotherEndpointAndNotToAll(t *testing.T) {
	for method, want := range map[string]int64{http.MethodGet: 3, http.MethodPost: 1, http.MethodDelete: 1} {
		var pods []*pod
		var addresses []string
		for range 5 {
			p := startPod(t, "a")
			pods = append(pods, p)
			addresses = append(addresses, p.address)
		}
		_, err := poolOf(t, routes.Backend{}, addresses...).RoundTrip(t.Context(), requestFor(method, "/drop"))
		kit.Equal(t, method+" failed", err != nil, true)
		var attempts int64
		for _, p := range pods {
			attempts += p.requests.Load()
		}
		kit.Equal(t, method+" attempts", attempts, want)
	}
}

func TestNewEndpointsKeepTheConnectionsOfThoseThatStay(t *testing.T) {
	stays, leaves, joins := startPod(t, "s"), startPod(t, "l"), startPod(t, "j")
	pool := poolOf(t, routes.Backend{}, stays.address, leaves.address)
	kit.Contains(t, served(t, pool, "/", 2), "s", "l")
	pool.SetEndpoints(routes.Endpoints{Addresses: []string{joins.address, stays.address}})
	names := served(t, pool, "/", 4)
	kit.Contains(t, names, "s", "j")
	kit.Omits(t, names, "l")
	kit.Equal(t, "connections to the one that stays", stays.accepted.Load(), 1)
	leaves.awaitOpen(t, 0)
}

func TestARetiredPoolFinishesItsRequestsAndKeepsNoConnection(t *testing.T) {
	p := startPod(t, "a")
	pool := poolOf(t, routes.Backend{}, p.address)
	underWay := kit.Must(pool.RoundTrip(t.Context(), requestFor(http.MethodGet, "/")))
	served(t, pool, "/", 1)
	p.awaitOpen(t, 2)
	pool.Retire()
	p.awaitOpen(t, 1)
	kit.Equal(t, "the reply under way", string(kit.Must(io.ReadAll(underWay.Body))), "a")
	kit.Check(underWay.Body.Close())
	kit.Equal(t, "a late request", served(t, pool, "/", 1), "a")
	p.awaitOpen(t, 0)
}

func TestASweepClosesOnlyConnectionsThatCannotBeUsed(t *testing.T) {
	keeping, closing := startPod(t, "a"), startPod(t, "b")
	kept := poolOf(t, routes.Backend{}, keeping.address)
	served(t, kept, "/", 1)
	// This connection falls idle later, so its sweep comes after the other's.
	served(t, poolOf(t, routes.Backend{}, closing.address), "/last", 1)
	closing.awaitOpen(t, 0)
	served(t, kept, "/", 1)
	kit.Equal(t, "connections", keeping.accepted.Load(), 1)
}

func TestACancelledRequestClosesItsConnectionAndGoesNowhereElse(t *testing.T) {
	a, b := startPod(t, "a"), startPod(t, "b")
	pool := poolOf(t, routes.Backend{}, a.address, b.address)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var failed atomic.Bool
	go func() {
		_, err := pool.RoundTrip(ctx, requestFor(http.MethodGet, "/hang"))
		failed.Store(err != nil)
	}()
	kit.Eventually(t, func() error { return kit.Differ("requests", a.requests.Load()+b.requests.Load(), 1) })
	cancel()
	kit.Eventually(t, func() error { return kit.Differ("the request has failed", failed.Load(), true) })
	a.awaitOpen(t, 0)
	b.awaitOpen(t, 0)
	kit.Equal(t, "requests", a.requests.Load()+b.requests.Load(), 1)
	kit.Contains(t, served(t, pool, "/", 2), "a", "b") // neither is blamed
}
