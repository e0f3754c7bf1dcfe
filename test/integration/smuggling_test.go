package integration

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

const (
	keptHead = " HTTP/1.1\r\nHost: apps.example.test\r\n"
	smuggled = "GET /admin" + keptHead + "\r\n"
	// lastRequest follows each case. It is answered only if the connection was kept and is still in step.
	lastRequest = "GET /last" + requestHead + "\r\n"
)

// A recordingBackend keeps its connections, and lists the requests that it took for whole.
type recordingBackend struct {
	open      atomic.Int64
	begun     kit.Log
	completed kit.Log
}

func (b *recordingBackend) serve(conn net.Conn, from *bufio.Reader) {
	b.open.Add(1)
	defer b.open.Add(-1)
	for {
		request, err := http.ReadRequest(from)
		if err != nil {
			return
		}
		entry := request.RequestURI + request.Header.Get("Upgrade") + " "
		_, _ = io.WriteString(&b.begun, entry)
		if _, err := io.Copy(io.Discard, request.Body); err != nil {
			return
		}
		_, _ = io.WriteString(&b.completed, entry)
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
	}
}

// startRecorded serves a public / and a guarded /admin from one backend.
func startRecorded(t *testing.T) (*stack, *recordingBackend) {
	b := &recordingBackend{}
	address := rawBackend(t, b.serve)
	return start(t, appAt("site", address, "prefix: /", "auth: none")+appAt("admin", address, "prefix: /admin")), b
}

// finish stops the gateway, and returns the whole requests once the backend has read all that it was sent.
func (b *recordingBackend) finish(t *testing.T, s *stack) string {
	s.shutDown()
	kit.Eventually(t, func() error { return kit.Differ("connections to the backend", b.open.Load(), 0) })
	return strings.TrimSpace(b.completed.String())
}

var statusLine = regexp.MustCompile(`HTTP/1\.[01] (\d{3}) `)

func statusesIn(replies string) string {
	var statuses []string
	for _, match := range statusLine.FindAllStringSubmatch(replies, -1) {
		statuses = append(statuses, match[1])
	}
	return strings.Join(statuses, " ")
}

func TestMalformedRequestsNeverBecomeAnotherRequest(t *testing.T) {
	t.Parallel()
	const (
		post    = "POST /x" + keptHead
		chunked = "Transfer-Encoding: chunked\r\n\r\n"
		// sized is a body that reads as a request.
		sized = "Content-Length: 48\r\n\r\n" + smuggled
	)
	for _, tt := range []struct {
		name, request string
		statuses      string // of every reply on the connection
		completed     string // what the backend took for whole
	}{
		{"a request in a sized body", post + sized, "200 200", "/x /last"},
		{"a request in a chunk", post + chunked + "30\r\n" + smuggled + "\r\n0\r\n\r\n", "200 200", "/x /last"},
		{"a request in the body of a GET", "GET /x" + keptHead + sized, "200 200", "/x /last"},
		{"a length named in Connection", post + "Connection: Content-Length\r\n" + sized, "200 200", "/x /last"},
		{"a request in a refused body", "POST /admin" + keptHead + sized, "401", ""},
		{"two lengths", post + "Content-Length: 1\r\nContent-Length: 50\r\n\r\nx" + smuggled, "400", ""},
		{"a signed length", post + "Content-Length: +1\r\n\r\nx", "400", ""},
		{"a bad chunk size", post + chunked + "zz\r\n" + smuggled, "400", ""},
		{"chunks with bare LFs", post + chunked + "1\nx\n0\n\n" + smuggled, "400", ""},
		{"two codings", post + "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n", "501", ""},
		{"a space before the colon", post + "Transfer-Encoding : chunked\r\n\r\n0\r\n\r\n", "400", ""},
		{"a length and chunks", post + "Content-Length: 53\r\n" + chunked + "0\r\n\r\n" + smuggled, "400", ""},
		{"an upgrade to h2c", "GET /x" + keptHead + "Connection: Upgrade\r\nUpgrade: h2c\r\nHTTP2-Settings: \r\n\r\n",
			"200 200", "/x /last"},
		{"an absolute target", "GET http://apps.example.test/admin" + keptHead + "\r\n", "303 200", "/last"},
		{"a relative target", "GET admin" + keptHead + "\r\n", "400", ""},
		{"an opaque target", "GET x:admin" + keptHead + "\r\n", "400 200", "/last"},
		{"an asterisk", "OPTIONS *" + keptHead + "\r\n", "400 200", "/last"},
		{"CONNECT", "CONNECT apps.example.test:80" + keptHead + "\r\n", "400 200", "/last"},
		{"two hosts", "GET /x" + keptHead + "Host: other.test\r\n\r\n", "400", ""},
		{"a NUL in a header", "GET /x" + keptHead + "X: a\x00b\r\n\r\n", "400", ""},
		{"a long target", "GET /" + strings.Repeat("a", 17<<10) + keptHead + "\r\n", "414 200", "/last"},
		{"a long header", "GET /x" + keptHead + "X: " + strings.Repeat("a", 70<<10) + "\r\n\r\n", "431", ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s, b := startRecorded(t)
			kit.Equal(t, "statuses", statusesIn(s.raw(tt.request+lastRequest)), tt.statuses)
			kit.Equal(t, "requests that the backend took for whole", b.finish(t, s), tt.completed)
		})
	}
}

func TestNothingIsReadAfterARequestThatAsksToClose(t *testing.T) {
	t.Parallel()
	s, b := startRecorded(t)
	request := "POST /x" + requestHead + "Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n"
	kit.Equal(t, "statuses", statusesIn(s.raw(request+smuggled)), "200")
	kit.Equal(t, "requests that the backend took for whole", b.finish(t, s), "/x")
}

func TestAnUploadThatIsCutShortNeverReachesTheAppAsWhole(t *testing.T) {
	t.Parallel()
	for name, partOfBody := range map[string]string{
		"sized":   "Content-Length: 9\r\n\r\npart",
		"chunked": "Transfer-Encoding: chunked\r\n\r\n4\r\npart\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			s, b := startRecorded(t)
			conn := kit.Dial(t, s.address)
			kit.Must(io.WriteString(conn, "POST /cut"+keptHead+partOfBody))
			b.begun.Await(t, "/cut")
			kit.Check(conn.CloseWrite())
			_, _ = io.Copy(io.Discard, conn)
			kit.Equal(t, "requests that the backend took for whole", b.finish(t, s), "")
		})
	}
}
