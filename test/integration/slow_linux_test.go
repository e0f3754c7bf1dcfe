package integration

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
)

// These tests are of crowds that are slow, or wait for something slow. Each is larger than its part of the budget.

const connectionsShed = "gateway_connections_shed_total"

// crowdOf counts the statuses that some visits end with. 0 is for a visit that was cut short.
func crowdOf(size int, visit func() (status int)) map[int]int {
	var mu sync.Mutex
	var visiting sync.WaitGroup
	statuses := map[int]int{}
	for range size {
		visiting.Go(func() {
			status := visit()
			mu.Lock()
			defer mu.Unlock()
			statuses[status]++
		})
	}
	visiting.Wait()
	return statuses
}

// askOn sends pieces of a request, and closes the connection once it has the status.
func askOn(conn net.Conn, pieces ...string) int {
	defer conn.Close()
	for _, piece := range pieces {
		_, _ = io.WriteString(conn, piece)
	}
	return statusOn(conn)
}

// slowBackend answers no request until some time after its first.
func slowBackend(t *testing.T, delay time.Duration) string {
	wait := sync.OnceFunc(func() { time.Sleep(delay) })
	return backend(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { wait() }))
}

func TestACrowdThatWaitsForAnAuthServerIsAnswered(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	s.memory = 16 << 20 // so about 70 connections can be short of being let in
	s.start(ing(t, "site", "apps.example.test", "/", "auth-url: http://sso.test/check")+
		appAt("sso", slowBackend(t, 3500*time.Millisecond), "max-requests: 0")+kit.NginxIngress("sso", "sso.test", "/")+
		ing(t, "other", "other.test", "/"), asNginx...)
	statuses := crowdOf(150, func() int { return askOn(kit.Dial(t, s.address), "GET /"+keptHead+"\r\n") })
	kit.Between(t, "served", statuses[http.StatusOK], 10, 150)
	kit.Equal(t, "served or told to come back", statuses[http.StatusOK]+statuses[http.StatusServiceUnavailable], 150)
}

func TestACrowdThatWaitsForTheProviderIsAnswered(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	s.memory = 16 << 20
	listener, provider := kit.Listen(t, "127.0.0.1:0"), s.idp.Provider
	provider.Issuer = "http://" + listener.Addr().String()
	wait := sync.OnceFunc(func() { time.Sleep(3500 * time.Millisecond) })
	kit.Serve(t, listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			wait()
		}
		provider.ServeHTTP(w, r)
	}))
	s.start(app(t, "app", "prefix: /"))
	b := s.browser()
	began := b.Get(s.home + "/_oauth/start").Want(http.StatusSeeOther)
	state := kit.Must(url.Parse(began.Header.Get("Location"))).Query().Get("state")
	cookie, _, _ := strings.Cut(began.Header.Get("Set-Cookie"), ";")
	callback := "GET /_oauth?code=x&state=" + url.QueryEscape(state) + " HTTP/1.1\r\nHost: " +
		strings.TrimPrefix(s.home, "http://") + "\r\nCookie: " + cookie + "\r\n\r\n"
	since := time.Now()
	statuses := crowdOf(100, func() int { return askOn(kit.Dial(t, s.address), callback) })
	kit.Equal(t, "they waited for the provider", time.Since(since) > 3*time.Second, true)
	kit.Equal(t, "cut short", statuses[0], 0)
}

func TestACrowdWithVeryLargeCookiesIsServedByASlowApp(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	s.memory = 96 << 20 // of which the cookies would fill the 12 MiB for those not let in
	s.start(appAt("site", slowBackend(t, 3500*time.Millisecond), "prefix: /", "auth: none", "max-requests: 0"))
	half := strings.Repeat("x", 8500)
	statuses := crowdOf(350, func() int {
		return askOn(kit.Dial(t, s.address), "GET /"+keptHead+"Cookie: a="+half, half+"\r\n\r\n")
	})
	kit.Equal(t, "served", statuses[http.StatusOK], 350)
}

// A farConn is a long way off, so its second write comes a round trip after the first.
type farConn struct {
	net.Conn
	writes atomic.Int32
}

func (c *farConn) Write(p []byte) (int, error) {
	if c.writes.Add(1) == 2 {
		time.Sleep(1200 * time.Millisecond)
	}
	return c.Conn.Write(p)
}

func startSecureWithMemory(t *testing.T, mebibytes int64) *stack {
	s := newStack(t)
	s.memory, s.home = mebibytes<<20, strings.Replace(s.home, "http:", "https:", 1)
	return s.start(app(t, "site", "prefix: /", "auth: none", "max-requests: 0"),
		append(kit.Issue("file", "apps.example.test").Flags(t.TempDir()), "--listen", "off", "--tls-listen", s.address)...)
}

func TestACrowdWithSlowHandshakesIsServed(t *testing.T) {
	t.Parallel()
	s := startSecureWithMemory(t, 64) // for about 150 handshakes at a time
	statuses := crowdOf(180, func() int {
		config := &tls.Config{RootCAs: kit.CA().Pool, ServerName: "apps.example.test"}
		return askOn(tls.Client(&farConn{Conn: kit.Dial(t, s.address)}, config), "GET /"+keptHead+"\r\n")
	})
	kit.Equal(t, "served", statuses[http.StatusOK], 180)
}

func TestSlowDownloadsAreNotCutShortForNewOnes(t *testing.T) {
	t.Parallel()
	const size = 8 << 20 // more than the sockets on the way hold
	file := make([]byte, size)
	for protocol, served := range map[string][2]int{"http": {20, 20}, "h2c": {3, 8}} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			files := backend(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Length", strconv.Itoa(size))
				_, _ = w.Write(file)
			}))
			s := startWithMemory(t, 16, appAt("files", files, "prefix: /", "auth: none", "max-requests: 0",
				"backend-protocol: "+protocol))
			var downloads []io.Reader
			for range 20 {
				conn := kit.Dial(t, s.address)
				kit.Must(io.WriteString(conn, "GET /"+keptHead+"\r\n"))
				reply := kit.Must(http.ReadResponse(bufio.NewReader(conn), nil)) //nolint:bodyclose // with its connection
				if reply.StatusCode == http.StatusOK {
					downloads = append(downloads, reply.Body)
				} else {
					kit.Equal(t, "the refusal", reply.StatusCode, http.StatusServiceUnavailable)
					kit.Check(conn.Close())
				}
				for _, download := range downloads {
					kit.Must(io.CopyN(io.Discard, download, 5000))
				}
				time.Sleep(100 * time.Millisecond) // which makes 50 kB/s
			}
			kit.Between(t, "downloads", len(downloads), served[0], served[1])
			kit.Equal(t, "connections closed", s.metric(connectionsShed), 0)
			_, err := io.Copy(io.Discard, downloads[0])
			kit.Equal(t, "the rest of the first", err, nil)
		})
	}
}

func TestUnfinishedHeadersOfTinyLinesAreFoundUnderTLS(t *testing.T) {
	t.Parallel()
	s := startSecureWithMemory(t, 128)
	kit.Flood{T: t, Address: s.address, Host: "apps.example.test", TLS: true}.UnfinishedHeaders(30, 9000)
	s.awaitSome(connectionsShed + `{reason="unadmitted"}`)
	kit.Between(t, "bytes held", s.metric(unadmittedBytes), 0, 16<<20)
	s.browser().Get(s.home + "/").Want(http.StatusOK)
}

func TestAFloodOfChecksThatAreNotReadIsClosed(t *testing.T) {
	t.Parallel()
	s := startWithMemory(t, 64, app(t, "app", "prefix: /"))
	kit.Flood{T: t, Address: strings.TrimPrefix(s.checks, "http://"), Host: "apps.example.test"}.
		Streams(4, http.MethodPost, "/nothing", 0)
	s.awaitSome(connectionsShed + `{reason="unadmitted"}`)
	kit.Between(t, "bytes held", s.metric(unadmittedBytes), 0, 8<<20)
}
