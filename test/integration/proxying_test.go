package integration

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
)

func TestEachTimeoutHasItsOwnEffect(t *testing.T) {
	t.Parallel()
	silent := rawBackend(t, func(_ net.Conn, r *bufio.Reader) { _, _ = io.Copy(io.Discard, r) })
	stalling := rawBackend(t, func(conn net.Conn, r *bufio.Reader) {
		if _, err := http.ReadRequest(r); err != nil {
			return
		}
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npart")
		_, _ = io.Copy(io.Discard, r)
	})
	s := start(t, app(t, "response", "prefix: /response", "auth: none", "timeout: 0.2")+
		app(t, "total", "prefix: /total", "auth: none", "total-timeout: 300ms")+
		appAt("idle", stalling, "prefix: /idle", "auth: none", "idle-timeout: 200ms")+
		appAt("connect", silent, "prefix: /connect", "auth: none", "backend-protocol: https", "connect-timeout: 200ms"))
	b := s.browser()
	b.Get(s.home+"/response/hang").Want(http.StatusGatewayTimeout, "200ms (gateway/timeout)")
	b.Get(s.home+"/total/hang").Want(http.StatusGatewayTimeout, "gateway/total-timeout")
	b.Get(s.home+"/connect").Want(http.StatusGatewayTimeout, "gateway/connect-timeout")
	b.Get(s.home+"/total/events").Want(0, "unexpected EOF")
	b.Get(s.home+"/idle").Want(0, "unexpected EOF")
	kit.Contains(t, s.metrics(), `gateway_upstream_errors_total{cause="timeout",route="default/response"} 1`)
}

func TestStreamsOutliveTheResponseTimeout(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "site", "prefix: /", "auth: none", "timeout: 500ms"))
	b := s.browser()
	socket := b.Socket(s.home + "/ws")
	response := kit.Must(b.Client.Get(s.home + "/events")) //nolint:bodyclose // on the next line
	defer response.Body.Close()
	events := bufio.NewReader(response.Body)
	for i := range 40 { // two seconds of events
		event := kit.Must(events.ReadString('\n')) + kit.Must(events.ReadString('\n'))
		kit.Equal(t, "event", event, fmt.Sprintf("data: %d\n\n", i))
		kit.Equal(t, "socket", kit.Ping(socket), nil)
	}
}

// trickle is an upload that pauses before each piece.
type trickle struct{ pieces int }

func (r *trickle) Read(p []byte) (int, error) {
	r.pieces--
	if r.pieces < 0 {
		return 0, io.EOF
	}
	time.Sleep(50 * time.Millisecond)
	return copy(p, "piece"), nil
}

func TestUploadsAreCutOnlyForIdlenessOrSize(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "site", "prefix: /", "auth: none", "timeout: 1s", "idle-timeout: 1s", "max-body: 1Ki"))
	b := s.browser()
	kit.Equal(t, "a slow upload", b.Do("PUT", s.home+"/", &trickle{40}).Seen().BodyBytes, 200)
	atLimit := b.Do("PUT", s.home+"/", strings.NewReader(strings.Repeat("x", 1024))).Seen().BodyBytes
	kit.Equal(t, "an upload at the limit", atLimit, 1024)
	b.Do("PUT", s.home+"/", strings.NewReader(strings.Repeat("x", 1025))).
		Want(http.StatusRequestEntityTooLarge, "gateway/max-body")
	b.Do("PUT", s.home+"/", io.MultiReader(strings.NewReader(strings.Repeat("x", 1025)))).
		Want(http.StatusRequestEntityTooLarge)
	const stalled = "PUT / HTTP/1.1\r\nHost: apps.example.test\r\nContent-Length: 100\r\n\r\npart"
	kit.Contains(t, s.raw(stalled), "408 Request Timeout")

	// Neither a refusal nor a check waits for a body.
	for _, address := range []string{s.address, s.checks[len("http://"):]} {
		conn := kit.Dial(t, address)
		kit.Must(io.WriteString(conn, "PUT /envoy/x HTTP/1.1\r\nHost: none.apps.example.test\r\nContent-Length: 100\r\n\r\n"))
		kit.Contains(t, kit.Must(bufio.NewReader(conn).ReadString('\n')), "401")
	}
}

// raw sends bytes to the proxy, and returns all that it says until it closes the connection.
func (s *stack) raw(request string) string {
	conn := kit.Dial(s.t, s.address)
	defer conn.Close()
	_, _ = io.WriteString(conn, request)
	reply, _ := io.ReadAll(conn)
	return string(reply)
}

// closedAddress is a loopback address on which nothing listens.
func closedAddress(t *testing.T) string {
	// The port stays taken on 127.0.0.1, so no other test's listener can get it.
	return kit.Dial(t, kit.Listen(t, "127.0.0.1:0").Addr().String()).LocalAddr().String()
}

func TestRequestsAreBalancedAndFailedDialsRetried(t *testing.T) {
	t.Parallel()
	var connections atomic.Int64
	counted := func(name string) string {
		return rawBackend(t, func(conn net.Conn, r *bufio.Reader) {
			connections.Add(1)
			for {
				request, err := http.ReadRequest(r)
				if err != nil {
					return
				}
				if _, err := io.Copy(io.Discard, request.Body); err != nil {
					return
				}
				_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n"+name)
			}
		})
	}
	s := start(t, kit.Service("site", "prefix: /", "auth: none")+
		kit.Endpoints("site", counted("a"), closedAddress(t), counted("b"))+
		appAt("dead", closedAddress(t), "prefix: /dead", "auth: none"))
	b, served := s.browser(), ""
	for range 40 {
		served += b.Do("POST", s.home+"/", strings.NewReader("x")).Want(http.StatusOK).Body
	}
	kit.Equal(t, "balance of "+served, strings.Count(served, "a") >= 17 && strings.Count(served, "b") >= 17, true)
	kit.Equal(t, "connections are reused", connections.Load() <= 6, true)
	b.Get(s.home+"/dead").Want(http.StatusBadGateway, "cannot be reached")
}

func TestOnlyHarmlessRequestsAreReplayed(t *testing.T) {
	t.Parallel()
	var posts atomic.Int64
	// This backend answers once on each connection, and closes it on the next request.
	address := rawBackend(t, func(conn net.Conn, r *bufio.Reader) {
		for _, answer := range []string{"HTTP/1.1 204 No Content\r\n\r\n", ""} {
			if request, err := http.ReadRequest(r); err == nil && request.Method == http.MethodPost {
				posts.Add(1)
			}
			_, _ = io.WriteString(conn, answer)
		}
	})
	s := start(t, appAt("site", address, "prefix: /", "auth: none"))
	b := s.browser()
	for range 5 {
		b.Get(s.home + "/").Want(http.StatusNoContent)
	}
	b.Do("POST", s.home+"/", nil).Want(http.StatusBadGateway)
	kit.Equal(t, "POSTs that arrived", posts.Load(), 1)
}

func TestAnIdleConnectionThatWasClosedOrSpokeIsNotUsed(t *testing.T) {
	t.Parallel()
	for _, afterwards := range []string{"", "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nstale"} {
		answered, done := make(chan struct{}), make(chan struct{})
		address := rawBackend(t, func(conn net.Conn, r *bufio.Reader) {
			if _, err := http.ReadRequest(r); err != nil {
				return
			}
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nfresh")
			<-answered
			_, _ = io.WriteString(conn, afterwards)
			if afterwards == "" {
				_ = conn.Close()
			}
			done <- struct{}{}
			_, _ = io.Copy(io.Discard, r)
		})
		s := start(t, appAt("site", address, "prefix: /", "auth: none"))
		for range 3 {
			s.browser().Do("POST", s.home+"/", nil).Want(http.StatusOK, "fresh")
			answered <- struct{}{}
			<-done
		}
	}
}

func TestRouteChangesLeaveSocketsAlone(t *testing.T) {
	t.Parallel()
	steady, other := app(t, "steady", "prefix: /steady", "auth: none"), app(t, "other", "prefix: /other", "auth: none")
	s := start(t, steady)
	b := s.browser()
	socket := b.Socket(s.home + "/steady/ws")
	for range 10 {
		s.apply(steady + other)
		b.Await(s.home+"/other", http.StatusOK)
		s.apply(steady)
		b.Await(s.home+"/other", http.StatusSeeOther)
		kit.Equal(t, "socket", kit.Ping(socket), nil)
	}
}
