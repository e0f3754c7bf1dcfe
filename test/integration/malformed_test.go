package integration

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/http2"

	"github.com/gateway/gateway/test/kit"
)

const requestHead = " HTTP/1.1\r\nHost: apps.example.test\r\nConnection: close\r\n"

func TestMalformedRequestsNeverBecomeAnotherRequest(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var completed []string
	address := backend(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err == nil {
			mu.Lock()
			defer mu.Unlock()
			completed = append(completed, r.RequestURI+r.Header.Get("Upgrade"))
		}
	}))
	s := start(t, appAt("site", address, "prefix: /", "auth: none")+appAt("admin", address, "prefix: /admin"))
	smuggled := "GET /admin HTTP/1.1\r\nHost: apps.example.test\r\n\r\n"
	for request, status := range map[string]string{
		"POST /1" + requestHead + "Content-Length: 1\r\nContent-Length: 50\r\n\r\nx" + smuggled:                     "400",
		"POST /2" + requestHead + "Content-Length: +1\r\n\r\nx":                                                     "400",
		"POST /3" + requestHead + "Transfer-Encoding: chunked\r\n\r\nzz\r\n" + smuggled:                             "400",
		"POST /4" + requestHead + "Transfer-Encoding: chunked\r\n\r\n1\nx\n0\n\n" + smuggled:                        "400",
		"POST /5" + requestHead + "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n":                               "501",
		"POST /6" + requestHead + "Transfer-Encoding : chunked\r\n\r\n0\r\n\r\n":                                    "400",
		"POST /both" + requestHead + "Content-Length: 60\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n" + smuggled: "200",
		"GET /h2c" + requestHead + "Connection: Upgrade\r\nUpgrade: h2c\r\nHTTP2-Settings: \r\n\r\n":                "200",
		"GET http://apps.example.test/admin" + requestHead + "\r\n":                                                 "303",
		"GET admin" + requestHead + "\r\n":                                                                          "400",
		"GET x:admin" + requestHead + "\r\n":                                                                        "400",
		"OPTIONS *" + requestHead + "\r\n":                                                                          "400",
		"CONNECT apps.example.test:80" + requestHead + "\r\n":                                                       "400",
		"GET /7" + requestHead + "Host: other.test\r\n\r\n":                                                         "400",
		"GET /8" + requestHead + "X: a\x00b\r\n\r\n":                                                                "400",
		"GET /" + strings.Repeat("a", 17<<10) + requestHead + "\r\n":                                                "414",
		"GET /9" + requestHead + "X: " + strings.Repeat("a", 70<<10) + "\r\n\r\n":                                   "431",
	} {
		reply := s.raw(request)
		if !strings.HasPrefix(reply, "HTTP/1.1 "+status) || strings.Count(reply, "HTTP/1.1 ") != 1 {
			t.Errorf("%.80q got %.200q, want one %s", request, reply, status)
		}
	}
	kit.Converse(t, s.address, "POST /cut"+requestHead+"Content-Length: 9\r\n\r\npart")
	mu.Lock()
	defer mu.Unlock()
	slices.Sort(completed)
	kit.Equal(t, "requests that the backend took for whole", strings.Join(completed, " "), "/both /h2c")
}

func TestMalformedRepliesNeverPassAsComplete(t *testing.T) {
	t.Parallel()
	replies := map[string]string{
		"/lengths":   "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab",
		"/negative":  "HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\nab",
		"/short":     "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npart",
		"/chunk":     "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\nzz\r\n",
		"/unended":   "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n",
		"/coding":    "HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip\r\n\r\nab",
		"/spaced":    "HTTP/1.1 200 OK\r\nContent-Length : 1\r\n\r\nab",
		"/head":      "HTTP/1.1 200 OK\r\nContent-Le",
		"/garbage":   "SSH-2.0-x\r\n\r\n",
		"/status":    "HTTP/1.1 042 Odd\r\n\r\n",
		"/unasked":   "HTTP/1.1 101 Switching Protocols\r\nUpgrade: h2c\r\nConnection: Upgrade\r\n\r\n",
		"/huge":      "HTTP/1.1 200 OK\r\nX: " + strings.Repeat("a", 300<<10) + "\r\n\r\n",
		"/ceaseless": strings.Repeat("HTTP/1.1 100 Continue\r\n\r\n", 100),
	}
	s := start(t, appAt("site", rawBackend(t, func(conn net.Conn, r *bufio.Reader) {
		_, _ = io.WriteString(conn, replies[kit.Must(http.ReadRequest(r)).URL.Path])
	}), "prefix: /", "auth: none"))
	for path := range replies {
		if reply := s.browser().Get(s.home + path); reply.Status != 0 && reply.Status != http.StatusBadGateway {
			t.Errorf("%s passed as %d %q", path, reply.Status, reply.Body)
		}
	}
}

func TestConnectionsPastTheLimitAreRefused(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "site", "prefix: /", "auth: none"), "--max-connections", "2")
	first, _ := s.browser().Socket(s.home+"/ws"), s.browser().Socket(s.home+"/ws")
	s.browser().Get(s.home + "/").Want(0)
	kit.Contains(t, s.metrics(), `gateway_connections_refused_total{reason="max_connections"}`)
	kit.Check(first.CloseNow())
	s.browser().Await(s.home+"/", http.StatusOK)
}

func TestSlowHeadersAreCutOff(t *testing.T) {
	t.Parallel()
	conn := kit.Dial(t, start(t, "").address)
	kit.Must(io.WriteString(conn, "GET / HTTP/1.1\r\nHost: apps.example.test\r\n"))
	_, err := io.ReadAll(conn)
	kit.Equal(t, "waiting for the gateway to close", err, nil)
}

func TestASlowReaderIsCutOffForIdleness(t *testing.T) {
	t.Parallel()
	s := start(t, appAt("site", backend(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for piece := make([]byte, 1<<16); ; {
			if _, err := w.Write(piece); err != nil {
				return
			}
		}
	})), "prefix: /", "auth: none", "idle-timeout: 300ms"))
	kit.Must(io.WriteString(kit.Dial(t, s.address), "GET /"+requestHead+"\r\n"))
	s.log.Await(t, "gateway/idle-timeout")
}

func TestHTTP2StreamsAreLimited(t *testing.T) {
	t.Parallel()
	conn := kit.Dial(t, start(t, "").address)
	kit.Must(io.WriteString(conn, http2.ClientPreface))
	limit, _ := kit.Must(http2.NewFramer(conn, conn).ReadFrame()).(*http2.SettingsFrame).Value(http2.SettingMaxConcurrentStreams)
	kit.Equal(t, "streams", limit, 250)
}

func TestAnUnfinishedUploadIsNeverAnsweredAsASuccess(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "site", "prefix: /", "auth: none"))
	kit.Omits(t, kit.Converse(t, s.address, "PUT / HTTP/1.1\r\nHost: apps.example.test\r\nContent-Length: 100\r\n\r\nabc"), "HTTP/1.1 200")
}
