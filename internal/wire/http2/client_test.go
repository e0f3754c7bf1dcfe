package http2

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	h2 "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/wire/budget"
	"github.com/gateway/gateway/test/kit"
)

func TestMain(m *testing.M) {
	poison = func(spoilt []byte) { copy(spoilt, poisonBytes) }
	os.Exit(m.Run())
}

var poisonBytes = bytes.Repeat([]byte{0xdb}, largeChunkBytes)

var quiet = slog.New(slog.DiscardHandler)

// A stage is a server with a budget. Its tests run in a bubble, where they can tell that nothing more will happen.
type stage struct {
	*Server
	t       *testing.T
	budget  *budget.Budget
	metrics *metrics.Metrics
	drain   context.CancelFunc
}

func newStage(t *testing.T, handler http.HandlerFunc, limits budget.Limits) *stage {
	s := &stage{t: t, metrics: metrics.New()}
	s.budget = budget.New(limits, quiet, s.metrics)
	s.Server = &Server{
		Handler:        handler,
		MaxHeaderBytes: 64 << 10,
		HeaderTimeout:  10 * time.Second,
		IdleTimeout:    10 * time.Minute,
		StallTimeout:   time.Minute,
		Log:            quiet,
	}
	s.Draining, s.drain = context.WithCancel(t.Context())
	t.Cleanup(func() { time.Sleep(2 * dismissAfter) }) // a runner that is left then fails the bubble
	return s
}

// held returns the bytes in both parts of the budget.
func (s *stage) held() int {
	scrape := httptest.NewRecorder()
	s.metrics.Handler().ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/", nil))
	const series = `gateway_client_memory_bytes{part="%s"}`
	text := scrape.Body.String()
	return int(kit.Metric(text, fmt.Sprintf(series, "admitted")) + kit.Metric(text, fmt.Sprintf(series, "unadmitted")))
}

type budgeted struct{ close func() }

func (b budgeted) Close()                      { b.close() }
func (budgeted) IsStillFor(time.Duration) bool { return true }
func (budgeted) HasUnreadBytes() bool          { return false }

type accountKey struct{}

func trust(r *http.Request) { r.Context().Value(accountKey{}).(*budget.Account).Trust() }

func (s *stage) serve(conn net.Conn) {
	ctx, cancel := context.WithCancel(s.t.Context())
	defer cancel()
	account := s.budget.Open(false, budgeted{cancel})
	account.Start()
	defer conn.Close()
	defer account.Close()
	s.Serve(Client{Conn: conn, Context: context.WithValue(ctx, accountKey{}, account), Account: account})
}

func (s *stage) dial(settings ...h2.Setting) *client {
	near, far := net.Pipe()
	go s.serve(far)
	c := newClient(s.t, near)
	c.greet(settings...)
	return c
}

// talk runs a test with one connection.
func talk(t *testing.T, handler http.HandlerFunc, test func(*testing.T, *stage, *client), settings ...h2.Setting) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, handler, budget.Limits{})
		test(t, s, s.dial(settings...))
	})
}

// A client sends any frames, and notes what comes back. It ignores a failed write: what it has heard says why.
type client struct {
	*h2.Framer
	conn    net.Conn
	encoder *hpack.Encoder
	encoded bytes.Buffer
	// hearing holds a value while the client reads.
	hearing chan struct{}

	mu      sync.Mutex
	lines   []string
	bodies  map[uint32][]byte
	credits map[uint32]int
}

func newClient(t *testing.T, conn net.Conn) *client {
	c := &client{conn: conn, hearing: make(chan struct{}, 1), bodies: map[uint32][]byte{}, credits: map[uint32]int{}}
	c.Framer, c.encoder = h2.NewFramer(conn, conn), hpack.NewEncoder(&c.encoded)
	c.AllowIllegalWrites, c.ReadMetaHeaders = true, hpack.NewDecoder(headerTableBytes, nil)
	c.hearing <- struct{}{}
	t.Cleanup(func() { _ = conn.Close() })
	go c.listen(t.Context())
	return c
}

func (c *client) greet(settings ...h2.Setting) {
	_, _ = io.WriteString(c.conn, h2.ClientPreface)
	_ = c.WriteSettings(settings...)
	c.heard()
}

func (c *client) listen(ctx context.Context) {
	for {
		frame, err := c.ReadFrame()
		c.note(frame, err)
		if err != nil {
			return
		}
		select {
		case <-c.hearing:
			c.hearing <- struct{}{}
		case <-ctx.Done():
			return
		}
	}
}

// stopReading takes effect after the next frame.
func (c *client) stopReading() { <-c.hearing }
func (c *client) readOn()      { c.hearing <- struct{}{} }

func (c *client) note(frame h2.Frame, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.lines = append(c.lines, "closed")
		return
	}
	id, end := frame.Header().StreamID, map[bool]string{true: " end"}
	var line string
	switch f := frame.(type) {
	case *h2.MetaHeadersFrame:
		var fields []string
		for _, field := range f.Fields {
			if field.Name != "date" {
				fields = append(fields, field.Name+"="+field.Value)
			}
		}
		slices.Sort(fields)
		line = fmt.Sprint(id, " ", strings.Join(fields, " "), end[f.StreamEnded()])
	case *h2.DataFrame:
		c.bodies[id] = append(c.bodies[id], f.Data()...)
		line = fmt.Sprint(id, " data ", len(f.Data()), end[f.StreamEnded()])
	case *h2.RSTStreamFrame:
		line = fmt.Sprint(id, " reset ", f.ErrCode)
	case *h2.GoAwayFrame:
		line = fmt.Sprint("goaway ", f.LastStreamID, " ", f.ErrCode)
	case *h2.PingFrame:
		line = map[bool]string{false: "ping", true: "pong"}[f.IsAck()]
	case *h2.WindowUpdateFrame:
		c.credits[id] += int(f.Increment)
		return
	default:
		return
	}
	c.lines = append(c.lines, line)
}

// heard returns what has come since it was last called, once nothing more will without a wait.
func (c *client) heard() string {
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	defer func() { c.lines = nil }()
	return strings.Join(c.lines, "; ")
}

func (c *client) takeCredit(id uint32) int {
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	defer delete(c.credits, id)
	return c.credits[id]
}

// encode is given each field as a name, a space and a value.
func (c *client) encode(fields ...string) []byte {
	c.encoded.Reset()
	for _, field := range fields {
		name, value, _ := strings.Cut(field, " ")
		kit.Check(c.encoder.WriteField(hpack.HeaderField{Name: name, Value: value}))
	}
	return c.encoded.Bytes()
}

func (c *client) headers(id uint32, isLast bool, fields ...string) {
	c.fragments(id, isLast, slices.Collect(slices.Chunk(c.encode(fields...), maxFrameBytes)))
}

func (c *client) fragments(id uint32, isLast bool, pieces [][]byte) {
	if len(pieces) == 0 {
		pieces = [][]byte{nil}
	}
	_ = c.WriteHeaders(h2.HeadersFrameParam{
		StreamID: id, BlockFragment: pieces[0], EndStream: isLast, EndHeaders: len(pieces) == 1,
	})
	for i, piece := range pieces[1:] {
		_ = c.WriteContinuation(id, i == len(pieces)-2, piece)
	}
}

func head(method, path string, fields ...string) []string {
	return append([]string{":method " + method, ":scheme https", ":authority site.test", ":path " + path}, fields...)
}

func (c *client) get(id uint32, path string, fields ...string) {
	c.headers(id, true, head("GET", path, fields...)...)
}

func (c *client) post(id uint32, path string, fields ...string) {
	c.headers(id, false, head("POST", path, fields...)...)
}

func (c *client) send(id uint32, length int) {
	for piece := range slices.Chunk(make([]byte, length), maxFrameBytes) {
		_ = c.WriteData(id, false, piece)
	}
}

// app does what each path says.
func app(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/hang":
		<-r.Context().Done()
	case "/sleep":
		time.Sleep(time.Second)
	case "/read":
		trust(r)
		if n, err := io.Copy(io.Discard, r.Body); err == nil {
			w.Header().Set("Read", fmt.Sprint(n))
		}
	case "/large":
		_, _ = w.Write(make([]byte, 1<<20))
	default:
		_, _ = io.WriteString(w, "ok")
	}
}

func ok(id uint32) string {
	return fmt.Sprintf("%d :status=200 content-length=2; %[1]d data 2 end", id)
}

func windowOf(bytes uint32) h2.Setting {
	return h2.Setting{ID: h2.SettingInitialWindowSize, Val: bytes}
}
