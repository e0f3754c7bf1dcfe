package integration

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

// These tests are of ordinary traffic near the limits, which must lose nothing.

func startWithMemory(t *testing.T, mebibytes int64, manifests string) *stack {
	s := newStack(t)
	s.memory = mebibytes << 20
	return s.start(manifests)
}

func statusOn(conn net.Conn) int {
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // with its connection
	if err != nil {
		return 0
	}
	return reply.StatusCode
}

// overH2C returns a client that sends all its requests on one connection.
func overH2C(t *testing.T) *http.Client {
	transport := &http.Transport{Protocols: new(http.Protocols), MaxConnsPerHost: 1}
	transport.Protocols.SetUnencryptedHTTP2(true)
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

func TestACrowdWithLargeCookiesIsServed(t *testing.T) {
	s := startWithMemory(t, 96, app(t, "site", "prefix: /", "auth: none"))
	head := "GET /" + keptHead + "Cookie: a=" + strings.Repeat("x", 6000)
	var crowd []net.Conn
	for range 200 {
		conn := kit.Dial(t, s.address)
		kit.Must(io.WriteString(conn, head))
		crowd = append(crowd, conn)
	}
	for _, conn := range crowd {
		kit.Must(io.WriteString(conn, "\r\n\r\n"))
	}
	for _, conn := range crowd {
		kit.Equal(t, "status", statusOn(conn), http.StatusOK)
	}
}

func TestANewcomerAtTheLimitDoesNotCutOffARequest(t *testing.T) {
	s := start(t, app(t, "site", "prefix: /", "auth: none"), "--max-connections", "1")
	first := kit.Dial(t, s.address)
	kit.Must(io.WriteString(first, "GET /"+requestHead))
	kit.Dial(t, s.address)
	s.awaitSome(unadmittedBytes)
	kit.Must(io.WriteString(first, "\r\n"))
	kit.Equal(t, "status", statusOn(first), http.StatusOK)
}

func TestUploadsToAHungBackendLeaveMemoryForTheOthers(t *testing.T) {
	t.Parallel()
	s := startWithMemory(t, 64, app(t, "hung", "prefix: /hung", "auth: none")+app(t, "other", "prefix: /", "auth: none"))
	for range 150 {
		kit.Must(io.WriteString(kit.Dial(t, s.address), "POST /hung/hang"+keptHead+"Content-Length: 100000\r\n\r\nsome"))
	}
	s.awaitSome(`gateway_requests_shed_total{reason="max_requests"}`)
	s.browser().Await(s.home+"/", http.StatusOK)
}

func TestUploadsOnOneConnectionShareItsWindow(t *testing.T) {
	t.Parallel()
	const uploads = 100
	var arrived sync.WaitGroup
	arrived.Add(uploads)
	s := startWithMemory(t, 128, appAt("site", backend(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		arrived.Done()
		arrived.Wait()
	})), "prefix: /", "auth: none", "timeout: 20s"))
	client := overH2C(t)
	var all sync.WaitGroup
	defer all.Wait()
	for range uploads {
		all.Go(func() {
			body := io.MultiReader(strings.NewReader("of no stated length"))
			request := kit.NewRequest("POST", "http://"+s.address+"/", body, "Host: apps.example.test")
			reply := kit.Must(client.Do(request)) //nolint:bodyclose // on the next line
			kit.Check(reply.Body.Close())
			if reply.StatusCode != http.StatusOK {
				arrived.Done()
				t.Error("status", reply.StatusCode)
			}
		})
	}
}

func TestABroadcastToStreamsThatNearlyFillTheMemoryReachesAll(t *testing.T) {
	t.Parallel()
	broadcast := make(chan struct{})
	s := startWithMemory(t, 56, appAt("site", backend(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		select {
		case <-broadcast:
			_, _ = fmt.Fprint(w, "news")
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		case <-r.Context().Done():
		}
	})), "prefix: /", "auth: none", "backend-protocol: h2c"))
	client := overH2C(t)
	var streams []io.Reader
	for range 180 {
		request := kit.NewRequest("GET", "http://"+s.address+"/", nil, "Host: apps.example.test")
		reply := kit.Must(client.Do(request)) //nolint:bodyclose // on the next line
		defer reply.Body.Close()
		streams = append(streams, reply.Body)
	}
	close(broadcast)
	for _, stream := range streams {
		_, err := io.CopyN(io.Discard, stream, 4)
		kit.Equal(t, "the message", err, nil)
	}
}
