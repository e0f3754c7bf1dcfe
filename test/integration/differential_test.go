package integration

import (
	"bufio"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

// These tests hold the tuned upstream path to the standard library's: both get the
// same bytes from a client and a backend, and each side must see the same.

// A story is what a client and a backend send.
type story struct {
	method, request, reply string
	closes                 bool // the backend, after its reply
}

// describe leaves out what only frames a message, and what the gateway adds by design.
func describe(header http.Header) (text string) {
	for _, name := range slices.Sorted(maps.Keys(header)) {
		ignored := []string{"X-Request-Id", "X-Real-Ip", "Server", "Date", "Content-Length"}
		if !strings.HasPrefix(name, "X-Forwarded-") && !slices.Contains(ignored, name) {
			text += fmt.Sprintf("%s=%.20q in %d bytes; ", name, header[name], len(strings.Join(header[name], "")))
		}
	}
	return text
}

func digest(body io.Reader) string {
	sum := sha256.New()
	n, err := io.Copy(sum, body)
	if err != nil {
		return "a body that was cut short"
	}
	return fmt.Sprintf("%d bytes %.4x", n, sum.Sum(nil))
}

type teller struct{ *rand.Rand }

func (r teller) pick(choices ...string) string { return choices[r.IntN(len(choices))] }

func (r teller) headers(choices ...string) (lines string) {
	for range r.IntN(5) {
		lines += r.pick(append(choices, "X-One: a", "x-one: b,  c", "X-Empty:", "Connection: X-One",
			"Keep-Alive: max=5", "X-Long: "+strings.Repeat("v", 5000))...) + "\r\n"
	}
	return lines
}

// framed returns the last header lines of a message, and its body.
func (r teller) framed() (head, body string) {
	content := strings.Repeat("0123456789abcdef", 20_000)[:[]int{0, 1, 1024, 4096, 70_000, 300_000}[r.IntN(6)]]
	if r.IntN(2) == 0 {
		return fmt.Sprintf("Content-Length: %d\r\n\r\n", len(content)), content
	}
	for content != "" {
		n := 1 + r.IntN(len(content))
		body, content = body+fmt.Sprintf("%x%s\r\n%s\r\n", n, r.pick("", ";a=b"), content[:n]), content[n:]
	}
	if r.IntN(2) == 0 {
		return "Trailer: X-Sum\r\nTransfer-Encoding: chunked\r\n\r\n", body + "0\r\nX-Sum: 7\r\n\r\n"
	}
	return "Transfer-Encoding: chunked\r\n\r\n", body + "0\r\n\r\n"
}

func (r teller) story() story {
	st := story{method: r.pick("GET", "GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS")}
	st.request = fmt.Sprintf("%s %s HTTP/1.1\r\nHost: apps.example.test\r\n%s", st.method,
		r.pick("/", "/a/b?c=d&e", "/a%2Fb", "/caf%C3%A9?%26", "/a/?"),
		r.headers("Te: trailers", "Proxy-Authorization: x", "Authorization: Basic eA==",
			"Accept-Encoding: gzip", "Range: bytes=0-"))
	head, body := "\r\n", ""
	if st.method[0] == 'P' {
		head, body = r.framed()
	}
	st.request += head + body

	status := r.pick("200", "200", "200", "201", "204", "304", "404", "503")
	st.reply = r.pick("", "", "", "HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n") +
		"HTTP/1.1 " + status + " Status\r\nContent-Type: a/b\r\n" +
		r.headers("Set-Cookie: a=b", "Set-Cookie: c=d", "Content-Encoding: gzip", "Proxy-Authenticate: x")
	head, body = r.framed()
	switch {
	case st.method == http.MethodHead || status == "204" || status == "304":
		st.reply += r.pick("\r\n", "Content-Length: 1234\r\n\r\n")
	case r.IntN(6) == 0:
		st.reply, st.closes = st.reply+"\r\n"+body, true
	case r.IntN(6) == 0 && len(body) > 100:
		st.reply, st.closes = st.reply+head+body[:len(body)/2], true
	default:
		st.reply += head + body
	}
	return st
}

func TestSeededExchangesPassAsThroughTheStandardProxy(t *testing.T) {
	forEachProtocolPair(t, func(t *testing.T, client, backend string) {
		ours, standard := newStages(t, client, backend)
		random := teller{rand.New(rand.NewPCG(9, 10))}
		count := 200
		if client == plainHTTP && backend == plainHTTP {
			count = 600
		}
		for i := range count {
			st := random.story()
			got := ours.play(t, st)
			want := standard.play(t, st)
			if got != want {
				t.Fatalf("story %d:\n%.400q\n%.400q\ngot  %.900s\nwant %.900s", i, st.request, st.reply, got, want)
			}
		}
	})
}

func TestConversationsPassAsThroughTheStandardProxy(t *testing.T) {
	const (
		head  = " / HTTP/1.1\r\nHost: apps.example.test\r\n"
		plain = "HTTP/1.1 200 OK\r\nContent-Type: a/b\r\nContent-Length: 2\r\n\r\nok"
	)
	get := story{method: "GET", request: "GET" + head + "\r\n", reply: plain}
	// A failed write shows in what the other side sees.
	say := func(conn net.Conn, text string) { _, _ = io.WriteString(conn, text) }
	// begin returns once the client has the head of the backend's reply.
	begin := func(
		t *testing.T, s *stage, request, reply string, then func(net.Conn, *http.Request),
	) (net.Conn, *bufio.Reader, *http.Response) {
		s.script <- func(conn net.Conn, r *http.Request) bool { say(conn, reply); then(conn, r); return false }
		conn := kit.Dial(t, s.address)
		say(conn, request)
		from := bufio.NewReader(conn)
		return conn, from, kit.Must(http.ReadResponse(from, nil))
	}
	// afterIdle has the backend misbehave once its reply is out, and then asks again.
	afterIdle := func(reply string, act func(net.Conn)) func(*testing.T, *stage) string {
		return func(t *testing.T, s *stage) string {
			acted := make(chan struct{})
			then := func(conn net.Conn, _ *http.Request) { act(conn); close(acted) }
			_, _, first := begin(t, s, get.request, reply, then) //nolint:bodyclose // with its connection
			receive(t, "the backend to act", acted)
			return digest(first.Body) + s.play(t, get)
		}
	}
	for name, converse := range map[string]func(*testing.T, *stage) string{
		"a reply that starts before the upload ends": func(t *testing.T, s *stage) string {
			request := "POST" + head + "Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n"
			const answer = "HTTP/1.1 200 OK\r\nContent-Type: a/b\r\n\r\n"
			conn, _, reply := begin(t, s, request, answer, //nolint:bodyclose // with its connection
				func(conn net.Conn, r *http.Request) { say(conn, digest(r.Body)) })
			say(conn, "1\r\nb\r\n0\r\n\r\n")
			return string(kit.Must(io.ReadAll(reply.Body)))
		},
		"a client that leaves": func(t *testing.T, s *stage) string {
			noticed := make(chan string)
			notice := func(conn net.Conn, _ *http.Request) { noticed <- digest(conn) }
			const answer = "HTTP/1.1 200 OK\r\n\r\nfirst"
			conn, _, _ := begin(t, s, get.request, answer, notice) //nolint:bodyclose // with its connection
			kit.Check(conn.Close())
			return receive(t, "the backend to notice", noticed)
		},
		"an upgrade": func(t *testing.T, s *stage) string {
			const upgrade = "Connection: Upgrade\r\nUpgrade: echo\r\n\r\n"
			const answer = "HTTP/1.1 101 Switching Protocols\r\nX-One: a\r\n" + upgrade + "early\n"
			conn, from, reply := begin(t, s, "GET"+head+upgrade, answer, //nolint:bodyclose // with its connection
				func(conn net.Conn, r *http.Request) {
					line, err := bufio.NewReader(conn).ReadString('\n')
					say(conn, fmt.Sprint(describe(r.Header), line, err))
				})
			say(conn, "hello\n")
			return fmt.Sprint(reply.StatusCode, describe(reply.Header), string(kit.Must(io.ReadAll(from))))
		},
		"a backend that closes an idle connection": afterIdle(plain, func(conn net.Conn) { _ = conn.Close() }),
		"a backend that sends extra bytes": afterIdle(plain+strings.Replace(plain, "ok", "no", 1),
			func(conn net.Conn) { digest(conn) }),
	} {
		for _, backend := range []string{plainHTTP, overTLS} {
			t.Run(name+" over "+backend, func(t *testing.T) {
				ours, standard := newStages(t, plainHTTP, backend)
				kit.Equal(t, "the outcome", converse(t, ours), converse(t, standard))
			})
		}
	}
}

func TestBodiesStreamAndCancelAsThroughTheStandardProxy(t *testing.T) {
	forEachProtocolPair(t, func(t *testing.T, client, backend string) {
		cancelled := make(chan struct{}, 2)
		echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			control := http.NewResponseController(w)
			_ = control.EnableFullDuplex()
			lines := bufio.NewScanner(r.Body)
			for lines.Scan() {
				_, _ = fmt.Fprintln(w, lines.Text())
				_ = control.Flush()
			}
			<-r.Context().Done()
			cancelled <- struct{}{}
		})
		listener := listenAs(t, backend)
		kit.Serve(t, listener, echo)
		address := listener.Addr().String()
		for name, proxy := range map[string]string{
			"ours":     startGateway(t, backend, address),
			"standard": startStandardProxy(t, backend, address),
		} {
			t.Run(name, func(t *testing.T) {
				echoLinesAndLeave(t, newTransport(t, client), proxy)
				receive(t, "the backend's cancellation", cancelled)
			})
		}
	})
}

// echoLinesAndLeave sends each line only when the last has come back, so a proxy that buffers fails.
func echoLinesAndLeave(t *testing.T, transport *http.Transport, address string) {
	ctx, cancel := context.WithTimeout(t.Context(), kit.Patience)
	defer cancel()
	rest, upload := io.Pipe()
	context.AfterFunc(ctx, func() { _ = upload.Close() })
	body := io.MultiReader(strings.NewReader("first\n"), rest)
	request := kit.NewRequest(http.MethodPost, "http://"+address+"/", body, "Host: apps.example.test")
	reply, err := transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	lines := bufio.NewScanner(reply.Body)
	lines.Scan()
	kit.Equal(t, "the first echo", lines.Text(), "first")
	_, _ = io.WriteString(upload, "second\n")
	kit.Check(upload.Close())
	lines.Scan()
	kit.Equal(t, "the second echo", lines.Text(), "second")
}
