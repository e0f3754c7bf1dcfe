package integration

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/gateway/gateway/test/kit"
)

func TestRequestsThatAnHTTP2BackendDidNotTakeAreSentAgain(t *testing.T) {
	t.Parallel()
	var served atomic.Int64
	s := start(t, appAt("app", backend(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if served.Add(1)%50 == 0 {
			w.Header().Set("Connection", "close") // GOAWAY
		}
		kit.Must(w.Write(kit.Must(io.ReadAll(r.Body))))
	})), "prefix: /", "auth: none", "backend-protocol: h2c"))
	b := s.browser()
	var clients sync.WaitGroup
	for range 16 {
		clients.Go(func() {
			for range 50 {
				b.Do(http.MethodPost, s.home, strings.NewReader("the body")).Want(http.StatusOK, "the body")
			}
		})
	}
	clients.Wait()
	kit.Equal(t, "requests that the backend acted on", served.Load(), 16*50)
}

// awaitFrame sends one request from a client that never reads a body, and waits for a frame.
func awaitFrame(t *testing.T, address, path, contentType string, kind http2.FrameType) {
	conn := kit.Dial(t, address)
	kit.Must(io.WriteString(conn, http2.ClientPreface))
	var block bytes.Buffer
	framer, encoder := http2.NewFramer(conn, conn), hpack.NewEncoder(&block)
	for _, field := range [][2]string{
		{":method", "POST"},
		{":scheme", "http"},
		{":authority", "apps.example.test"},
		{":path", path},
		{"content-type", contentType},
	} {
		kit.Check(encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1]}))
	}
	kit.Check(framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize}))
	kit.Check(framer.WriteHeaders(http2.HeadersFrameParam{
		StreamID:      1,
		BlockFragment: block.Bytes(),
		EndStream:     true,
		EndHeaders:    true,
	}))
	for {
		if frame, err := framer.ReadFrame(); err != nil {
			t.Fatalf("no %v frame: %v", kind, err)
		} else if frame.Header().Type == kind {
			return
		}
	}
}

func TestIdleHTTP2StreamsEnd(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "app", "prefix: /", "auth: none", "backend-protocol: h2c", "idle-timeout: 200ms")+
		app(t, "plain", "prefix: /plain", "auth: none", "idle-timeout: 200ms"))
	awaitFrame(t, s.address, "/plain", "text/plain", http2.FrameHeaders) // though its body cannot follow
	awaitFrame(t, s.address, "/plain", "text/plain", http2.FrameRSTStream)
	awaitFrame(t, s.address, "/hang", "application/grpc", http2.FrameHeaders)
	kit.Eventually(t, func() error { return kit.Lacks(s.metrics(), `code="504",route="default/app"`) })
}

func TestAnHTTP2BackendMayStateALengthWhereNoBodyFollows(t *testing.T) {
	t.Parallel()
	address := backend(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.Path[1:])
		w.Header().Set("Content-Length", "1234")
		w.WriteHeader(status)
	}))
	s := start(t, appAt("app", address, "prefix: /", "auth: none", "backend-protocol: h2c"))
	// The second request is answered only if the first reply left the connection whole.
	for status, want := range map[string]string{"304": "304 304", "204": "204 204", "200": "200"} {
		replies := s.raw("GET /" + status + keptHead + "\r\nGET /" + status + requestHead + "\r\n")
		kit.Equal(t, "statuses", statusesIn(replies), want)
	}
	kit.Contains(t, s.metrics(), `gateway_upstream_errors_total{cause="broken_reply",route="default/app"} 1`+"\n")
}

func TestAnUploadThatNoOneReadsHoldsUpNoOtherOnItsConnection(t *testing.T) {
	t.Parallel()
	deaf := backend(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() }))
	s := start(t, appAt("deaf", deaf, "prefix: /deaf", "auth: none")+app(t, "site", "prefix: /", "auth: none"))
	transport := newTransport(t, "h2c")
	transport.MaxConnsPerHost = 1
	post := func(path string, body io.Reader) (*http.Response, error) {
		request := kit.NewRequest(http.MethodPost, "http://"+s.address+path, body, "Host: apps.example.test")
		return transport.RoundTrip(request.WithContext(t.Context()))
	}

	source := &endlessBody{}
	go func() {
		if reply, err := post("/deaf/", source); err == nil {
			_ = reply.Body.Close()
		}
	}()
	// Others are answered all along, until ten in a row have found the upload stuck.
	for stuck, last := 0, int64(0); stuck < 10; {
		reply, err := post("/", strings.NewReader(strings.Repeat("x", 200)))
		kit.Check(err)
		kit.Contains(t, string(kit.Must(io.ReadAll(reply.Body))), ":200}")
		kit.Check(reply.Body.Close())
		if sent := source.sent.Load(); sent > last || sent < 1<<20 {
			stuck, last = 0, sent
		} else {
			stuck++
		}
	}
}

type endlessBody struct{ sent atomic.Int64 }

func (b *endlessBody) Read(p []byte) (int, error) {
	b.sent.Add(int64(len(p)))
	return len(p), nil
}
