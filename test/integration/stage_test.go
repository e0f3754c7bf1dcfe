package integration

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"net/textproto"
	"strings"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
)

// The protocols of a client or a backend, as gateway/backend-protocol names them.
const (
	plainHTTP = "http"
	overTLS   = "https"
	h2c       = "h2c"
)

func forEachProtocolPair(t *testing.T, test func(t *testing.T, client, backend string)) {
	for _, client := range []string{plainHTTP, h2c} {
		for _, backend := range []string{plainHTTP, overTLS, h2c} {
			t.Run(client+" to "+backend, func(t *testing.T) { test(t, client, backend) })
		}
	}
}

// receive returns the next value, and fails the test if none comes.
func receive[T any](t *testing.T, what string, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(kit.Patience):
		t.Fatalf("still waiting for %s", what)
	}
	return value
}

func listenAs(t *testing.T, protocol string) net.Listener {
	listener := kit.Listen(t, "127.0.0.1:0")
	if protocol == overTLS {
		return kit.Issue("backend", "app.default.svc", "127.0.0.1").Secure(listener)
	}
	return listener
}

func newTransport(t *testing.T, protocol string) *http.Transport {
	transport := &http.Transport{
		DisableCompression: true,
		TLSClientConfig:    &tls.Config{RootCAs: kit.CA().Pool},
		Protocols:          new(http.Protocols),
	}
	transport.Protocols.SetHTTP1(protocol != h2c)
	transport.Protocols.SetUnencryptedHTTP2(protocol == h2c)
	t.Cleanup(transport.CloseIdleConnections)
	return transport
}

// startGateway returns the address of a gateway in front of one backend.
func startGateway(t *testing.T, protocol, to string) string {
	annotations := []string{"prefix: /", "auth: none", "backend-protocol: " + protocol}
	if protocol == overTLS {
		annotations = append(annotations, "backend-ca-secret: ca")
	}
	return start(t, kit.CA().Secret("default", "ca")+appAt("app", to, annotations...)).address
}

// startStandardProxy returns the address of an httputil.ReverseProxy in front of one backend.
func startStandardProxy(t *testing.T, protocol, to string) string {
	scheme := "http"
	if protocol == overTLS {
		scheme = "https"
	}
	proxy := &httputil.ReverseProxy{
		Transport:     newTransport(t, protocol),
		ErrorLog:      log.New(io.Discard, "", 0),
		FlushInterval: -1,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.Trailer = scheme, to, r.In.Trailer
		},
		// net/http's server does this over HTTP/1 alone. Over HTTP/2, its own client takes such an answer to be cut short.
		ModifyResponse: func(r *http.Response) error {
			if r.StatusCode == http.StatusNotModified {
				r.Header.Del("Content-Type")
			}
			if r.StatusCode == http.StatusNotModified || r.StatusCode == http.StatusNoContent {
				r.Header.Del("Content-Length")
			}
			return nil
		},
	}
	return backend(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex() // both of net/http's servers can
		proxy.ServeHTTP(w, r)
	}))
}

// A stage is a proxy between a client and a backend that follow a script.
type stage struct {
	address      string
	script       chan func(net.Conn, *http.Request) (keep bool) // for an HTTP/1.1 backend
	http2Backend chan http.HandlerFunc                          // nil unless the backend speaks HTTP/2
	http2Client  *http.Transport                                // nil unless the client does
}

func newStages(t *testing.T, client, backend string) (ours, standard *stage) {
	ours, standard = &stage{}, &stage{}
	ours.address = startGateway(t, backend, ours.startBackend(t, backend))
	standard.address = startStandardProxy(t, backend, standard.startBackend(t, backend))
	if client == h2c {
		ours.http2Client = newTransport(t, h2c)
		standard.http2Client = newTransport(t, h2c)
	}
	return ours, standard
}

func (s *stage) startBackend(t *testing.T, protocol string) string {
	listener := listenAs(t, protocol)
	if protocol == h2c {
		s.http2Backend = make(chan http.HandlerFunc, 1)
		kit.Serve(t, listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			handler := <-s.http2Backend
			handler(w, r)
		}))
		return listener.Addr().String()
	}
	s.script = make(chan func(net.Conn, *http.Request) bool, 1)
	kit.ServeRaw(listener, func(conn net.Conn, from *bufio.Reader) {
		for {
			if request, err := http.ReadRequest(from); err != nil || !(<-s.script)(conn, request) {
				return
			}
		}
	})
	return listener.Addr().String()
}

// play returns what the backend and the client saw.
func (s *stage) play(t *testing.T, st story) string {
	backendSaw := make(chan string, 1)
	if s.http2Backend != nil {
		s.http2Backend <- func(w http.ResponseWriter, r *http.Request) {
			backendSaw <- describeRequest(r)
			st.answerOverHTTP2(w)
		}
	} else {
		s.script <- func(conn net.Conn, r *http.Request) bool {
			saw := describeRequest(r)
			_, _ = io.WriteString(conn, st.reply)
			if st.closes {
				_ = conn.Close()
			}
			backendSaw <- saw
			return !st.closes
		}
	}
	ask := s.askOverHTTP1
	if s.http2Client != nil {
		ask = s.askOverHTTP2
	}
	clientSaw := ask(t, st)
	return receive(t, "the request, after "+clientSaw, backendSaw) + "client: " + clientSaw
}

func describeRequest(r *http.Request) string {
	head := fmt.Sprintln("backend:", r.Proto, r.Method, r.RequestURI, r.Host, describe(r.Header))
	body := digest(r.Body)
	return fmt.Sprintln(head, body, describe(r.Trailer))
}

func describeReply(method string, reply *http.Response) string {
	head := fmt.Sprintln(reply.Proto, reply.StatusCode, describe(reply.Header))
	if method == http.MethodHead && reply.StatusCode == http.StatusOK {
		head += reply.Header.Get("Content-Length")
	}
	body := digest(reply.Body)
	return fmt.Sprintln(head, body, describe(reply.Trailer))
}

func (s *stage) askOverHTTP1(t *testing.T, st story) (saw string) {
	conn := kit.Dial(t, s.address)
	defer conn.Close()
	kit.Must(io.WriteString(conn, st.request))
	from := bufio.NewReader(conn)
	for {
		reply, err := http.ReadResponse(from, &http.Request{Method: st.method}) //nolint:bodyclose // with conn
		if err != nil {
			t.Fatalf("%v, for %.200q and %.200q", err, st.request, st.reply)
		}
		saw += describeReply(st.method, reply)
		if reply.StatusCode >= http.StatusOK {
			return saw
		}
	}
}

// askOverHTTP2 sends the story's request, less the headers that HTTP/2 forbids.
func (s *stage) askOverHTTP2(t *testing.T, st story) (saw string) {
	request := kit.Must(http.ReadRequest(bufio.NewReader(strings.NewReader(st.request))))
	request.URL.Scheme, request.URL.Host, request.RequestURI = "http", s.address, ""
	request.Header.Del("Connection")
	if len(request.Header["Te"]) > 1 {
		request.Header.Set("Te", "trailers")
	}
	ctx, cancel := context.WithTimeout(t.Context(), kit.Patience)
	defer cancel()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		Got1xxResponse: func(status int, header textproto.MIMEHeader) error {
			saw += fmt.Sprintln(status, describe(http.Header(header)))
			return nil
		},
	})
	reply, err := s.http2Client.RoundTrip(request.WithContext(ctx))
	if err != nil {
		t.Fatalf("%v, for %.200q and %.200q", err, st.request, st.reply)
	}
	defer reply.Body.Close()
	return saw + describeReply(st.method, reply)
}

// answerOverHTTP2 sends the story's reply, and resets the stream where that is cut short.
func (st story) answerOverHTTP2(w http.ResponseWriter) {
	from := bufio.NewReader(strings.NewReader(st.reply))
	for {
		reply, err := http.ReadResponse(from, &http.Request{Method: st.method}) //nolint:bodyclose // it reads a string
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		reply.Header.Del("Connection")
		reply.Header.Del("Keep-Alive")
		if reply.StatusCode == http.StatusNoContent || reply.StatusCode == http.StatusNotModified {
			reply.Header.Del("Content-Length") // the standard proxy takes it for a body that was cut short
		}
		maps.Copy(w.Header(), reply.Header)
		for name := range reply.Trailer {
			w.Header().Add("Trailer", name)
		}
		w.WriteHeader(reply.StatusCode)
		clear(w.Header())
		if reply.StatusCode < http.StatusOK {
			continue
		}
		if _, err := io.Copy(w, reply.Body); err != nil {
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}
		maps.Copy(w.Header(), reply.Trailer)
		return
	}
}
