package http1

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
)

// A script is a connection that gives its text in pieces of seeded sizes, and discards what it is sent.
type script struct {
	net.Conn
	text   string
	random *rand.Rand
}

func (s *script) Read(p []byte) (int, error) {
	if s.text == "" {
		return 0, io.EOF
	}
	n := copy(p, s.text[:min(len(s.text), 1+s.random.IntN(1<<s.random.IntN(14)))])
	s.text = s.text[n:]
	return n, nil
}

func (*script) Write(p []byte) (int, error)      { return len(p), nil }
func (*script) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (*script) SetReadDeadline(time.Time) error  { return nil }
func (*script) SetWriteDeadline(time.Time) error { return nil }

// A taken request is described only once all have been read, so that a reused byte would show.
type taken struct {
	request *http.Request
	body    []byte
}

func (r taken) String() string {
	q := r.request
	if q.Header.Get("Pragma") == "no-cache" && q.Header["Cache-Control"] == nil {
		q.Header.Set("Cache-Control", "no-cache") // as net/http does
	}
	return fmt.Sprintf("%q %q %q %q close=%t length=%d %q %q %q",
		q.Method, q.RequestURI, q.Proto, q.Host, q.Close, q.ContentLength, q.Header, r.body, q.Trailer)
}

func takenByUs(wire string, seed uint64) (all []taken) {
	newServer(func(_ http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil {
			all = append(all, taken{r, body})
		}
	}).Serve(clientOn(&script{text: wire, random: rand.New(rand.NewPCG(seed, 1))}))
	return all
}

// oneConn is a listener that has one connection to give.
type oneConn struct {
	net.Listener
	conn net.Conn
}

func (l *oneConn) Accept() (net.Conn, error) {
	conn := l.conn
	if conn == nil {
		return nil, net.ErrClosed
	}
	l.conn = nil
	return conn, nil
}

func (*oneConn) Close() error { return nil }

type closingScript struct {
	script
	closed chan struct{}
}

func (s *closingScript) Close() error      { close(s.closed); return nil }
func (*closingScript) LocalAddr() net.Addr { return &net.TCPAddr{} }

func takenByNetHTTP(wire string) (all []taken) {
	conn := &closingScript{script{text: wire, random: rand.New(rand.NewPCG(1, 1))}, make(chan struct{})}
	server := &http.Server{DisableGeneralOptionsHandler: true, ReadHeaderTimeout: kit.Patience}
	server.Handler = http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil {
			all = append(all, taken{r, body})
		}
	})
	_ = server.Serve(&oneConn{conn: conn})
	<-conn.closed
	return all
}

// ordinary is traffic as real clients send it.
var ordinary = []string{
	next,
	"GET /a%20b?c=%zz HTTP/1.1\r\nhost: a:80\r\nCookie: a=1\r\nCookie: b=2\r\nPragma: no-cache\r\nEmpty:\r\n\r\n",
	"GET /caf\xc3\xa9 HTTP/1.1\r\nHost: a\r\nUser-Agent: \tcaf\xe9 \r\n\r\n",
	"GET http://b/c?d HTTP/1.1\r\nHost: a\r\n\r\n",
	"OPTIONS * HTTP/1.1\r\nHost: a\r\n\r\n",
	"GET / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n",
	"GET /typed HTTP/1.1\nHost: a\n\n",
	"GET /ws HTTP/1.1\r\nHost: [::1]:80\r\nConnection: keep-alive, Upgrade\r\nUpgrade: websocket\r\n\r\n",
	"GET /large HTTP/1.1\r\nHost: a\r\nCookie: " + strings.Repeat("a", 9000) + "\r\n\r\n",
	post + "Content-Length: 3\r\nContent-Length: 3\r\n\r\nabc\r\n",
	post + "Expect: 100-Continue\r\nContent-Length: 5000\r\n\r\n" + strings.Repeat("b", 5000),
	post + "Transfer-Encoding: Chunked\r\nTrailer: a, B\r\n\r\n" +
		"00A;sig=1f\r\n0123456789\r\n1\r\nx\r\n0\r\nA: 1\r\nC: 2\r\n\r\n",
	post + "Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
}

func TestOrdinaryTrafficIsAcceptedHoweverItIsSplit(t *testing.T) {
	for seed := range uint64(200) {
		var wire string
		for _, i := range rand.New(rand.NewPCG(seed, 2)).Perm(len(ordinary)) {
			wire += ordinary[i]
		}
		ours := takenByUs(wire, seed)
		kit.Equal(t, "requests", len(ours), len(ordinary))
		kit.Equal(t, "how they are read", fmt.Sprint(ours), fmt.Sprint(takenByNetHTTP(wire)))
	}
}

func FuzzRequests(f *testing.F) {
	for i, request := range ordinary {
		if len(request) < 1000 {
			f.Add(request+next+request, uint64(i))
		}
	}
	f.Fuzz(func(t *testing.T, wire string, seed uint64) {
		ours := takenByUs(wire, seed)
		if len(ours) == 0 {
			return
		}
		theirs := takenByNetHTTP(wire)
		if len(theirs) < len(ours) || fmt.Sprint(ours) != fmt.Sprint(theirs[:len(ours)]) {
			t.Fatalf("%q\nwe read       %v\nnet/http reads %v", wire, ours, theirs)
		}
	})
}
