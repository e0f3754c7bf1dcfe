//go:build e2e

package e2e

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// This file puts the gateway and real nginx between the same client and backends, and notes what each end sees.

// A script is what a client and a backend send. HOST stands for the name that leads to the backend.
type script struct{ request, reply string }

func (s script) method() string { return strings.Fields(s.request)[0] }

// A sight is a message as one end saw it.
type sight struct {
	first string // line
	lines []string
	body  string
}

func (s sight) String() string {
	return fmt.Sprintf("%s\n%s\n%s\n", s.first, strings.Join(s.lines, "\n"), s.body)
}

// proxyPorts are where a proxy takes each version of HTTP.
type proxyPorts struct{ http1, http2 string }

var (
	gatewayPorts = proxyPorts{"127.0.0.1:80", "127.0.0.1:80"}
	nginxPorts   = proxyPorts{"127.0.0.1:81", "127.0.0.1:82"}
)

// nginxAsIngress is how ingress-nginx passes requests on, but for the settings by which it holds back or drops more.
const nginxAsIngress = `
map $http_upgrade $connection_upgrade { default upgrade; '' ''; }
underscores_in_headers on; ignore_invalid_headers off; client_max_body_size 0;
proxy_http_version 1.1; proxy_buffering off; proxy_request_buffering off; proxy_redirect off;
proxy_buffer_size 16k; proxy_buffers 4 16k; grpc_buffer_size 16k; large_client_header_buffers 4 16k;
proxy_set_header Host $http_host; grpc_set_header Host $http_host;
proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection $connection_upgrade;
proxy_pass_header Server; proxy_pass_header Date; grpc_pass_header Server; grpc_pass_header Date;
`

// A wire plays one script at a time.
type wire struct {
	t          *testing.T
	playing    atomic.Pointer[script]
	backendSaw atomic.Pointer[sight]
}

func newWire(t *testing.T) *wire {
	w, manifests, servers := &wire{t: t}, "", nginxAsIngress
	passes := map[string]string{"http": "proxy_pass http", "https": "proxy_pass https", "h2c": "grpc_pass grpc"}
	for _, protocol := range []string{"http", "https", "h2c"} { // the first is nginx's default server
		address := rig.PodIP() + ":8080"
		annotations := []string{"host: " + protocol + ".test", "auth: none", "backend-protocol: " + protocol}
		switch listener := kit.Listen(t, address); protocol {
		case "http":
			kit.ServeRaw(listener, w.answerOverHTTP1)
		case "https":
			annotations = append(annotations, "backend-verify: false")
			kit.ServeRaw(kit.Issue("backend").Secure(listener), w.answerOverHTTP1)
		default:
			kit.Serve(t, listener, http.HandlerFunc(w.answerOverHTTP2))
		}
		manifests += kit.Service(protocol, annotations...) + kit.Endpoints(protocol, address)
		servers += fmt.Sprintf("server { listen %s; listen %s http2; server_name %s.test; location / { %s://%s; } }\n",
			nginxPorts.http1, nginxPorts.http2, protocol, passes[protocol], address)
	}
	rig.Start(t, rig.Nginx(t, servers)...).AwaitPort(nginxPorts.http2)
	serveFiles(t, manifests)
	return w
}

// play returns what the backend saw, if anything, and what the client did.
func (w *wire) play(s script, through proxyPorts, client, backend string) (request, reply sight) {
	s.request = strings.ReplaceAll(s.request, "HOST", backend+".test")
	w.playing.Store(&s)
	w.backendSaw.Store(&sight{})
	if client == "h2c" {
		reply = askOverHTTP2(s, through.http2)
	} else {
		reply = w.askOverHTTP1(s, through.http1)
	}
	return *w.backendSaw.Load(), reply
}

var endOfHead = regexp.MustCompile(`\r?\n\r?\n`)

// sightOf is given the bytes of an HTTP/1 message, from its start.
func sightOf(raw, body string) sight {
	lines := strings.Split(endOfHead.Split(raw, 2)[0], "\r\n")
	for i, line := range lines[1:] {
		name, value, _ := strings.Cut(line, ":")
		lines[1+i] = name + ": " + strings.Trim(value, " \t")
	}
	return sight{lines[0], lines[1:], body}
}

func linesOf(header http.Header) (lines []string) {
	for name, values := range header {
		for _, value := range values {
			lines = append(lines, name+": "+value)
		}
	}
	return lines
}

func summary(body io.Reader, trailer *http.Header) string {
	sum := sha256.New()
	n, err := io.Copy(sum, body)
	return fmt.Sprintf("%d bytes %.4x, error %v, trailer %q", n, sum.Sum(nil), err, linesOf(*trailer))
}

func (w *wire) answerOverHTTP1(conn net.Conn, _ *bufio.Reader) {
	var raw strings.Builder
	from := bufio.NewReader(io.TeeReader(conn, &raw))
	for {
		request, err := http.ReadRequest(from)
		if err != nil {
			return
		}
		body := summary(request.Body, &request.Trailer)
		w.backendSaw.Store(new(sightOf(raw.String(), body)))
		raw.Reset()
		reply := w.playing.Load().reply
		_, _ = io.WriteString(conn, reply)
		if strings.HasPrefix(reply, "HTTP/1.1 101") {
			_, _ = io.Copy(conn, from)
		}
		if strings.HasPrefix(reply, "HTTP/1.0") {
			return
		}
	}
}

func (w *wire) answerOverHTTP2(to http.ResponseWriter, r *http.Request) {
	r.Header.Set("Host", r.Host)
	w.backendSaw.Store(&sight{r.Method + " " + r.RequestURI, linesOf(r.Header), summary(r.Body, &r.Trailer)})
	reply, err := http.ReadResponse(bufio.NewReader(strings.NewReader(w.playing.Load().reply)), r)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer reply.Body.Close()
	maps.Copy(to.Header(), reply.Header)
	to.WriteHeader(reply.StatusCode)
	_, _ = io.Copy(to, reply.Body)
}

func (w *wire) askOverHTTP1(s script, address string) sight {
	conn := kit.Dial(w.t, address)
	defer conn.Close()
	_, _ = io.WriteString(conn, s.request) // a failure shows in the reply
	var raw strings.Builder
	from := bufio.NewReader(io.TeeReader(conn, &raw))
	for skipped := 0; ; skipped++ {
		reply, err := http.ReadResponse(from, &http.Request{Method: s.method()}) //nolint:bodyclose // with conn
		if err != nil {
			return sight{first: "no head", body: raw.String()}
		}
		head := endOfHead.Split(raw.String(), skipped+1)[skipped]
		switch reply.StatusCode {
		case http.StatusContinue:
		case http.StatusSwitchingProtocols:
			_, _ = io.WriteString(conn, "echo\n")
			line, err := from.ReadString('\n')
			return sightOf(head, fmt.Sprint(line, err))
		default:
			return sightOf(head, summary(reply.Body, &reply.Trailer))
		}
	}
}

func askOverHTTP2(s script, address string) sight {
	request := kit.Must(http.ReadRequest(bufio.NewReader(strings.NewReader(s.request))))
	request.URL.Scheme, request.URL.Host, request.RequestURI, request.Close = "http", address, "", false
	transport := &http.Transport{DisableCompression: true, Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	transport.ResponseHeaderTimeout = kit.Patience
	defer transport.CloseIdleConnections()
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return sight{first: err.Error()}
	}
	defer reply.Body.Close()
	return sight{reply.Status, linesOf(reply.Header), summary(reply.Body, &reply.Trailer)}
}

func nameOf(line string) string { return strings.ToLower(line[:strings.IndexByte(line, ':')]) }

// unordered gives some lines one spelling, and puts them last in the order of their names.
func (s sight) unordered(such func(name string) bool) sight {
	var fixed, loose []string
	for _, line := range s.lines {
		if name := nameOf(line); such(name) {
			loose = append(loose, name+line[len(name):])
		} else {
			fixed = append(fixed, line)
		}
	}
	slices.SortStableFunc(loose, func(a, b string) int { return strings.Compare(nameOf(a), nameOf(b)) })
	return sight{s.first, append(fixed, loose...), s.body}
}

func (s sight) without(lines *regexp.Regexp) sight {
	return sight{s.first, slices.DeleteFunc(slices.Clone(s.lines), lines.MatchString), s.body}
}
