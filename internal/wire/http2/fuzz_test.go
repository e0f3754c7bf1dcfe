package http2

import (
	"fmt"
	"io"
	"log"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	h2 "golang.org/x/net/http2"

	"github.com/gateway/gateway/internal/wire/budget"
	"github.com/gateway/gateway/test/kit"
)

// A script reads choices from a fuzzer's input. Past its end, each is the first, which is the most usual.
type script []byte

func (s *script) below(n int) int {
	if len(*s) == 0 {
		return 0
	}
	choice := int((*s)[0])
	*s = (*s)[1:]
	return choice % n
}

func (s *script) rarely() bool { return s.below(16) == 15 }

func (s *script) oneOf(items ...string) string { return items[s.below(len(items))] }

// split cuts bytes at up to three places.
func (s *script) split(whole []byte) (pieces [][]byte) {
	for range s.below(4) {
		at := s.below(len(whole) + 1)
		pieces, whole = append(pieces, whole[:at]), whole[at:]
	}
	return append(pieces, whole)
}

func (s *script) fields(id uint32, bodyBytes int) []string {
	fields := head(s.oneOf("POST", "GET", "OPTIONS", "query"), s.oneOf("/", "/a%2Fb?c=d", "//a", "*", "/a b"))
	for range s.below(6) {
		fields = append(fields, s.oneOf("accept */*", "cookie a=1", "cookie b=2", "x-a 1", "x-a 2", "x_a 3", "x-empty ",
			"x-spaced  a ", "te trailers", "trailer x-sum", "host other.test", "expect 100-continue",
			fmt.Sprint("content-length ", bodyBytes)))
	}
	if s.rarely() {
		odd := s.oneOf("content-length 1", "content-length -1", "transfer-encoding chunked", "X-A 1", "x-a \n", ":path /b",
			":status 200", "trailer content-length", ":method CONNECT", "te gzip", " nameless", ":authority ")
		fields = slices.Insert(fields, s.below(len(fields)+1), odd)
	}
	if s.rarely() {
		at := s.below(len(fields))
		fields = slices.Delete(fields, at, at+1)
	}
	return append(fields, fmt.Sprint("id ", id))
}

// request returns the steps that send one.
func (s *script) request(c *client, id uint32) (steps []func()) {
	body := []byte(strings.Repeat(fmt.Sprint(id, ";"), s.below(40)))
	fields, ending := s.fields(id, len(body)), s.oneOf("data", "data", "header", "trailer", "reset", "none")
	steps = append(steps, func() { c.fragments(id, ending == "header", s.split(c.encode(fields...))) })
	if ending == "header" {
		return steps
	}
	pieces := s.split(body)
	for i, piece := range pieces {
		padding := [][]byte{nil, {}, make([]byte, 9)}[s.below(3)]
		steps = append(steps, func() { _ = c.WriteDataPadded(id, ending == "data" && i == len(pieces)-1, piece, padding) })
	}
	switch ending {
	case "trailer":
		trailer := s.oneOf("x-sum 1", "x-other 1", "host other.test", ":path /b")
		return append(steps, func() { c.fragments(id, !s.rarely(), s.split(c.encode(trailer))) })
	case "reset":
		return append(steps, func() { _ = c.WriteRSTStream(id, h2.ErrCodeCancel) })
	}
	return steps
}

// play sends some requests, with their frames in any order, and other frames among them.
func (s script) play(c *client) {
	var open [][]func()
	for id, left := uint32(1), 1+s.below(5); left > 0 || len(open) > 0; synctest.Wait() {
		if s.rarely() {
			payload := []byte(s.oneOf("", "\x00\x00\x00\x01", "\x00\x00\x00\x00\x01", "\x00\x04\x00\x00\x00\x09", "12345678"))
			_ = c.WriteRawFrame(h2.FrameType(s.below(11)), h2.Flags(s.below(64)), uint32(s.below(6)), payload)
			synctest.Wait()
		}
		at := s.below(len(open) + min(left, 1))
		if at == len(open) {
			open = append(open, s.request(c, id))
			id, left = id+2, left-1
		}
		open[at][0]()
		if open[at] = open[at][1:]; len(open[at]) == 0 {
			open = slices.Delete(open, at, at+1)
		}
	}
}

// A dribbling connection writes a few bytes at a time.
type dribbling struct {
	net.Conn
	step int
}

func (d dribbling) Write(p []byte) (int, error) {
	for piece := range slices.Chunk(p, d.step) {
		if _, err := d.Conn.Write(piece); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// readBy returns each request that a server has read to its end, by its ID, and whether it kept the connection.
func readBy(t *testing.T, serve func(net.Conn, http.HandlerFunc), input script) (read map[string]string, isKept bool) {
	var mu sync.Mutex
	read = map[string]string{}
	near, far := net.Pipe()
	go serve(far, func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		// We give a handler what our server of HTTP/1 would: no Host, one length, and no space around a value.
		header := maps.Clone(r.Header)
		delete(header, "Host")
		header["Content-Length"] = slices.Compact(header["Content-Length"])
		for _, values := range header {
			for i := range values {
				values[i] = strings.TrimSpace(values[i])
			}
		}
		mu.Lock()
		defer mu.Unlock()
		if err == nil {
			read[r.Header.Get("Id")] = fmt.Sprintf("%q %q %q %v %d %q %q %q",
				r.Method, r.Host, r.RequestURI, r.URL, r.ContentLength, header, body, r.Trailer)
		}
	})
	c := newClient(t, dribbling{near, 1 << (12 - input.below(13))})
	c.greet()
	input.play(c)
	heard := c.heard()
	kit.Check(near.Close())
	time.Sleep(time.Minute)
	mu.Lock()
	defer mu.Unlock()
	return read, !strings.Contains(heard, "goaway") && !strings.Contains(heard, "closed")
}

// oneConn is a listener.
type oneConn struct{ conn net.Conn }

func (l *oneConn) Accept() (conn net.Conn, err error) {
	if conn, l.conn = l.conn, nil; conn == nil {
		return nil, net.ErrClosed
	}
	return conn, nil
}
func (*oneConn) Close() error   { return nil }
func (*oneConn) Addr() net.Addr { return &net.TCPAddr{} }

func serveByNetHTTP(conn net.Conn, handler http.HandlerFunc) {
	server := &http.Server{
		Handler:                      handler,
		Protocols:                    new(http.Protocols),
		DisableGeneralOptionsHandler: true,
		ReadHeaderTimeout:            time.Minute,
		ErrorLog:                     log.New(io.Discard, "", 0),
	}
	server.Protocols.SetUnencryptedHTTP2(true)
	_ = server.Serve(&oneConn{conn})
}

// compare returns how many requests both have read.
func compare(t *testing.T, input script) (agreed int) {
	synctest.Test(t, func(t *testing.T) {
		ours, _ := readBy(t, func(conn net.Conn, handler http.HandlerFunc) {
			s := newStage(t, handler, budget.Limits{})
			s.serve(conn)
		}, input)
		theirs, isKept := readBy(t, serveByNetHTTP, input)
		for id, request := range ours {
			// After some mistakes in one stream, net/http gives up the others too.
			if _, isRead := theirs[id]; isRead || isKept {
				kit.Equal(t, fmt.Sprintf("request %s of %q", id, []byte(input)), request, theirs[id])
				agreed++
			}
		}
	})
	return agreed
}

func FuzzNetHTTPReadsWhatWeAcceptAsTheSameRequests(f *testing.F) {
	f.Add([]byte{})
	f.Add([]byte("\x05\x04 a script with several requests, whose frames are split and padded in many ways"))
	f.Fuzz(func(t *testing.T, input []byte) { compare(t, input) })
}

func TestNetHTTPReadsRandomScriptsAsTheSameRequests(t *testing.T) {
	const scripts = 200
	random, agreed := rand.NewChaCha8([32]byte{}), 0
	for range scripts {
		input := make([]byte, 200)
		kit.Must(random.Read(input))
		agreed += compare(t, input)
	}
	kit.Between(t, "requests that were compared", agreed, scripts/2, 5*scripts)
}
