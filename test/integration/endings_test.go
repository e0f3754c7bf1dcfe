package integration

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
)

// These tests are of the less usual ways in which an exchange begins and ends.

func TestHalfABodyNeverPassesForAWholeOneInHTTP10(t *testing.T) {
	t.Parallel()
	s := start(t, appAt("app", rawBackend(t, func(conn net.Conn, from *bufio.Reader) {
		if request, err := http.ReadRequest(from); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n")
			if request.URL.Path == "/whole" {
				_, _ = io.WriteString(conn, "0\r\n\r\n")
			}
		}
	}), "prefix: /", "auth: none"))
	for path, wantReset := range map[string]bool{"/whole": false, "/cut": true} {
		conn := kit.Dial(t, s.address)
		kit.Must(fmt.Fprintf(conn, "GET %s HTTP/1.0\r\nHost: apps.example.test\r\n\r\n", path))
		_, err := io.ReadAll(conn)
		kit.Equal(t, path+" is reset", errors.Is(err, syscall.ECONNRESET), wantReset)
	}
}

func TestManyInformationalRepliesPass(t *testing.T) {
	t.Parallel()
	s := start(t, appAt("app", backend(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for range 20 {
			w.WriteHeader(http.StatusProcessing)
		}
	})), "prefix: /", "auth: none", "prefix.two: /two", "backend-protocol.two: h2c"))
	for _, path := range []string{"/", "/two"} {
		kit.Equal(t, "statuses", statusesIn(s.raw("GET "+path+requestHead+"\r\n")), strings.Repeat("102 ", 20)+"200")
	}
}

func TestEarlyHintsDuringTheDrainKeepItsClose(t *testing.T) {
	t.Parallel()
	s := start(t, appAt("app", backend(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
	})), "prefix: /", "auth: none"), "--drain-delay", "5s")
	var stopping sync.WaitGroup
	defer stopping.Wait()
	stopping.Go(s.shutDown)
	s.browser().Await(s.admin+"/readyz", http.StatusServiceUnavailable)
	kit.Eventually(t, func() error {
		conn := kit.Dial(t, s.address)
		defer conn.Close()
		kit.Must(io.WriteString(conn, "GET /"+keptHead+"\r\n"))
		from := bufio.NewReader(conn)
		hints, final := kit.Must(http.ReadResponse(from, nil)), kit.Must(http.ReadResponse(from, nil)) //nolint:bodyclose
		return kit.Differ("replies", fmt.Sprint(hints.StatusCode, hints.Close, final.StatusCode, final.Close),
			"103 false 200 true")
	})
	s.browser().Get(s.admin + "/servingz").Want(http.StatusOK)
}

func TestAClientThatHalfClosesGetsItsAnswerButOneThatLeftIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	arrived, cancelled := make(chan struct{}, 1), make(chan struct{}, 1)
	s := start(t, appAt("app", backend(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hang" {
			arrived <- struct{}{}
			<-r.Context().Done()
			cancelled <- struct{}{}
			return
		}
		time.Sleep(100 * time.Millisecond) // so that the FIN comes first
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, "the answer")
	})), "prefix: /", "auth: none", "timeout: 0"))
	kit.Contains(t, kit.Converse(t, s.address, "GET /"+keptHead+"\r\n"), "the answer")
	kit.Contains(t, kit.Converse(t, s.address, "PUT /"+keptHead+"Content-Length: 4\r\n\r\nbody"), "the answer")

	for _, linger := range []int{-1, 0} { // a FIN, and a reset
		conn := kit.Dial(t, s.address)
		kit.Must(io.WriteString(conn, "GET /hang"+keptHead+"\r\n"))
		receive(t, "the request", arrived)
		kit.Check(errors.Join(conn.SetLinger(linger), conn.Close()))
		receive(t, "its end", cancelled)
	}
	s.awaitMetric(`gateway_requests_total{code="499"`, 2)
}

func TestAnEarlyRefusalReachesAClientThatSendsItsBodyUninvited(t *testing.T) {
	t.Parallel()
	refusing := backend(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusUnauthorized)
	}))
	s := start(t, appAt("app", refusing, "prefix: /app", "auth: none")+app(t, "guarded", "prefix: /guarded"))
	b, body := s.browser(), strings.Repeat("x", 1<<20)
	var all sync.WaitGroup
	for _, path := range []string{"/app", "/guarded", "/app", "/guarded"} {
		all.Go(func() {
			for range 50 {
				b.Do(http.MethodPut, s.home+path, strings.NewReader(body), "Expect: 100-continue").Want(http.StatusUnauthorized)
			}
		})
	}
	all.Wait()
}
