package integration

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"

	"github.com/gateway/gateway/test/kit"
)

const (
	admittedBytes   = `gateway_client_memory_bytes{part="admitted"}`
	unadmittedBytes = `gateway_client_memory_bytes{part="unadmitted"}`
)

func (s *stack) flood() kit.Flood {
	return kit.Flood{T: s.t, Address: s.address, Host: "apps.example.test"}
}

func TestMaxRequestsBoundsOneBackendAlone(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	tcp := s.reserve()
	s.start(app(t, "small", "prefix: /small", "auth: none", "max-requests: 2",
		"prefix.free: /free", "max-requests.free: 0")+
		app(t, "typo", "prefix: /typo", "auth: none", "max-requests: 1k")+
		appAt("db", rawBackend(t, kit.Greeter("hello")), "listener: db", "auth: none", "max-requests: 1"),
		"--listener", "db=tcp://"+tcp)
	b := s.browser()
	sockets := b.FillWithSockets(s.home + "/small/ws")
	kit.Equal(t, "sockets", len(sockets), 2)
	refusal := b.Get(s.home+"/small").Want(http.StatusServiceUnavailable, "too busy", "gateway/max-requests")
	kit.Equal(t, "Retry-After", refusal.Header.Get("Retry-After"), "1")
	b.Get(s.home + "/free").Want(http.StatusOK)
	kit.Check(sockets[0].CloseNow())
	b.Await(s.home+"/small", http.StatusOK)
	s.log.Await(t, "requests are being refused", "default/small", `gateway/max-requests is \"1k\": write a whole number`)

	first := kit.Dial(t, tcp)
	kit.Equal(t, "the first connection", kit.Must(bufio.NewReader(first).ReadString('\n')), "hello\n")
	kit.Equal(t, "the second", kit.Converse(t, tcp, ""), "")
	kit.Omits(t, s.metrics(), "gateway_upstream_errors_total{")
}

func TestAHungBackendLeavesDescriptorsForTheOthers(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	s.descriptors = 256
	s.start(app(t, "hung", "prefix: /hung", "auth: none") + app(t, "other", "prefix: /other", "auth: none"))
	s.flood().Streams(1, http.MethodGet, "/hung/hang", 0)
	s.awaitMetric(`gateway_requests_shed_total{reason="max_requests"}`, 250-256/4)
	s.browser().Get(s.home + "/other").Want(http.StatusOK)
	kit.Omits(t, s.metrics(), "gateway_upstream_errors_total{")
}

func TestSocketsMayTakeNearlyAllDescriptors(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	s.descriptors = 256
	s.start(app(t, "chat", "prefix: /chat", "auth: none") + app(t, "other", "prefix: /other", "auth: none"))
	s.flood().Idle(100, "/nothing")
	s.awaitMetric("gateway_requests_total", 100)
	var sockets []*websocket.Conn
	b := s.browser()
	kit.Eventually(t, func() error { // the idle connections make way once they have had their grace
		sockets = append(sockets, b.FillWithSockets(s.home+"/chat/ws")...)
		return kit.Differ("there are 110 sockets, of two descriptors each", len(sockets) >= 110, true)
	})
	s.browser().Get(s.home + "/other").Want(http.StatusOK)
	kit.Equal(t, "the first socket", kit.Ping(sockets[0]), nil)
	s.awaitSome(`gateway_connections_shed_total{reason="descriptors"}`)
	s.awaitSome(`gateway_requests_shed_total{reason="descriptors"}`)
}

func TestTheLongestIdleConnectionMakesWay(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "site", "prefix: /", "auth: none"), "--max-connections", "3")
	socket := s.browser().Socket(s.home + "/ws")
	ask := func(conn net.Conn) error {
		_, _ = io.WriteString(conn, "HEAD /"+keptHead+"\r\n")
		_, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: http.MethodHead}) //nolint:bodyclose
		return err
	}
	older, newer := kit.Dial(t, s.address), kit.Dial(t, s.address)
	kit.Check(ask(older))
	for range 200 { // the server counts the older as idle only some time after its answer has arrived
		kit.Check(ask(newer))
	}
	s.browser().Get(s.home + "/").Want(http.StatusOK)
	kit.Equal(t, "the older is closed", ask(older) != nil, true)
	kit.Equal(t, "the newer", ask(newer), nil)
	kit.Equal(t, "the socket", kit.Ping(socket), nil)
	s.log.Await(t, "closing connections to make room", "--max-connections")
}

func TestFloodsShareAFixedBudgetAndSpareThoseSignedIn(t *testing.T) {
	t.Parallel()
	for name, flood := range map[string]func(kit.Flood){
		"unread refusals":            func(f kit.Flood) { f.Streams(8, http.MethodPost, "/app", 58) },
		"light ones":                 func(f kit.Flood) { f.Streams(8, http.MethodPost, "/app", 0) },
		"large cookies, to anyone's": func(f kit.Flood) { f.Streams(4, http.MethodGet, "/public/hang", 58) },
		"unfinished headers":         func(f kit.Flood) { f.UnfinishedHeaders(30, 9000) },
		"idle connections":           func(f kit.Flood) { f.Idle(700, "/app") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStack(t)
			s.memory = 128 << 20 // of which an eighth is for those not let in
			s.start(app(t, "app", "prefix: /app") + app(t, "public", "prefix: /public", "auth: none"))
			b := s.signedIn("admin")
			socket := b.Socket(s.home + "/app/ws")
			var flooding sync.WaitGroup
			defer flooding.Wait()
			flooding.Go(func() { flood(s.flood()) })
			kit.Eventually(t, func() error {
				b.Do(http.MethodPost, s.home+"/app", io.MultiReader(strings.NewReader("once"))).Want(http.StatusOK)
				kit.Between(t, "bytes held", s.metric(unadmittedBytes), 0, 16<<20)
				return kit.Differ("some are shed", s.metric(`gateway_connections_shed_total{reason="unadmitted"}`) > 0, true)
			})
			flooding.Wait()
			s.through(b).Get(s.home + "/app").Want(http.StatusOK) // on a new connection
			kit.Equal(t, "the socket", kit.Ping(socket), nil)
		})
	}
}

func TestWhenMemoryIsFullTheSignedOutGoFirst(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	s.memory = 16 << 20
	s.start(app(t, "app", "prefix: /app") + app(t, "public", "prefix: /public", "auth: none"))
	b := s.signedIn("admin")
	anonymous := s.browser().FillWithSockets(s.home + "/public/ws")
	kit.Between(t, "sockets in 2 MiB", len(anonymous), 30, 60)
	kit.Equal(t, "the first, though another was refused", kit.Ping(anonymous[0]), nil)

	own := b.Socket(s.home + "/app/ws")
	kit.Equal(t, "a socket of someone signed in", kit.Ping(own), nil)
	kit.Eventually(t, func() error { // once the room that is kept for them is used up
		kit.Check(kit.Ping(anonymous[0]))
		b.FillWithSockets(s.home + "/app/ws")
		return kit.Differ("some are shed", s.metric(`gateway_connections_shed_total{reason="memory"}`) > 0, true)
	})
	kit.AwaitClose(t, anonymous[1]) // which has been still the longest
	kit.Equal(t, "the one that was used lately", kit.Ping(anonymous[0]), nil)

	b.FillWithSockets(s.home + "/app/ws")
	kit.Equal(t, "the first of theirs, though another was refused", kit.Ping(own), nil)
	s.awaitSome(`gateway_requests_shed_total{reason="memory"}`)
}

func TestUnreadAnswersCountAndMakeWay(t *testing.T) {
	t.Parallel()
	endless := backend(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for piece := make([]byte, 1<<16); ; {
			if _, err := w.Write(piece); err != nil {
				return
			}
		}
	}))
	s := newStack(t)
	s.memory = 96 << 20
	s.start(app(t, "app", "prefix: /app") + appAt("big", endless, "prefix: /big", "auth: none", "backend-protocol: h2c"))
	b := s.signedIn("admin")
	s.flood().Streams(1, http.MethodGet, "/big", 0)
	s.awaitSome(`gateway_connections_shed_total{reason="memory"}`)
	b.Get(s.home + "/app").Want(http.StatusOK)
}

func TestAnIdleStreamHoldsNoLargeBuffer(t *testing.T) {
	t.Parallel()
	events := backend(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, strings.Repeat("x", 40<<10))
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	s := start(t, app(t, "site", "prefix: /", "auth: none")+appAt("events", events, "prefix: /events", "auth: none"))
	b := s.browser()
	awaitAtMost := func(bytes float64) {
		t.Helper()
		kit.Eventually(t, func() error { return kit.Differ("bytes held", max(s.metric(admittedBytes), bytes), bytes) })
	}
	socket := b.Socket(s.home + "/ws")
	for _, size := range []int{2 << 10, 4 << 10, 8 << 10, 30 << 10} {
		kit.Check(socket.Write(t.Context(), websocket.MessageBinary, make([]byte, size)))
		_, _, err := socket.Read(t.Context())
		kit.Check(err)
		awaitAtMost(64 << 10)
	}
	stream := kit.Must(b.Client.Get(s.home + "/events")) //nolint:bodyclose // on the next line
	defer stream.Body.Close()
	kit.Must(io.CopyN(io.Discard, stream.Body, 40<<10))
	awaitAtMost(2 * 64 << 10)
}

func TestAllThatClientsHeldIsReleased(t *testing.T) {
	t.Parallel()
	t.Run("with their connections", func(t *testing.T) {
		s, _ := startTLS(t, t.TempDir(), app(t, "site", "prefix: /", "auth: none")+app(t, "app", "prefix: /app"))
		b := s.browser()
		var all sync.WaitGroup
		for range 50 {
			all.Go(func() { b.Do(http.MethodPut, s.home+"/", strings.NewReader("body")).Want(http.StatusOK) })
			all.Go(func() { b.Get(s.home + "/app").Want(http.StatusSeeOther) })
		}
		all.Wait()
		kit.Eventually(t, func() error {
			b.Client.CloseIdleConnections()
			return kit.Differ("bytes held", s.metric("gateway_client_memory_bytes"), 0)
		})
	})
	t.Run("between requests", func(t *testing.T) {
		s, _ := startTLS(t, t.TempDir(), app(t, "site", "prefix: /", "auth: none"))
		b := s.browser()
		b.Get(s.home + "/").Want(http.StatusOK)
		var all sync.WaitGroup
		for range 50 {
			all.Go(func() { b.Get(s.home+"/", "Cookie: a="+strings.Repeat("x", 20_000)).Want(http.StatusOK) })
		}
		all.Wait()
		// One connection, with TLS and HTTP/2, and the buffer that its decoder keeps from a header of 17.5 kB.
		const connection, decoder = 80 << 10, 2 * 17_500
		kit.Eventually(t, func() error {
			left := s.metric("gateway_client_memory_bytes") - connection - decoder
			return kit.Differ("only those are held, to 100 bytes", 0 <= left && left <= 100, true)
		})
	})
}
