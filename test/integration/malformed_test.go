package integration

import (
	"bufio"
	"cmp"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/net/http2"

	"github.com/gateway/gateway/test/kit"
)

const requestHead = " HTTP/1.1\r\nHost: apps.example.test\r\nConnection: close\r\n"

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
	controls := map[string]string{
		"/sized":   "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nab",
		"/chunked": "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n",
		"/closed":  "HTTP/1.1 200 OK\r\n\r\nab",
		"/large":   "HTTP/1.1 200 OK\r\nX: " + strings.Repeat("a", 200<<10) + "\r\n\r\nab",
		"/interim": "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\n\r\nab",
	}
	var asked kit.Log
	address := rawBackend(t, func(conn net.Conn, r *bufio.Reader) {
		request, err := http.ReadRequest(r)
		if err != nil {
			return
		}
		path := request.URL.Path
		_, _ = io.WriteString(&asked, path+"\n")
		_, _ = io.WriteString(conn, cmp.Or(replies[path], controls[path]))
	})
	s := start(t, appAt("site", address, "prefix: /", "auth: none"))
	for path := range controls {
		kit.Equal(t, path, s.browser().Get(s.home+path).Want(http.StatusOK).Body, "ab")
	}
	for path := range replies {
		if reply := s.browser().Get(s.home + path); reply.Status != 0 && reply.Status != http.StatusBadGateway {
			t.Errorf("%s passed as %d %q", path, reply.Status, reply.Body)
		}
		kit.Contains(t, asked.String(), path+"\n")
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
		piece := make([]byte, 1<<16)
		for {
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
	settings := kit.Must(http2.NewFramer(conn, conn).ReadFrame()).(*http2.SettingsFrame)
	limit, _ := settings.Value(http2.SettingMaxConcurrentStreams)
	kit.Equal(t, "streams", limit, 250)
}

func TestAnUnfinishedUploadIsNeverAnsweredAsASuccess(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "site", "prefix: /", "auth: none"))
	const truncated = "PUT / HTTP/1.1\r\nHost: apps.example.test\r\nContent-Length: 100\r\n\r\nabc"
	kit.Omits(t, kit.Converse(t, s.address, truncated), "HTTP/1.1 200")
}
