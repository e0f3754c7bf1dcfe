package integration

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
)

func TestShutdownGoesUnreadyThenFinishesOpenWork(t *testing.T) {
	t.Parallel()
	// Nothing can hold the delay open, so a run that a busy machine made miss it is repeated with a longer one.
	for delay := 500 * time.Millisecond; delay < kit.Patience; delay *= 2 {
		if checkShutdown(t, delay) {
			return
		}
	}
	t.Error("no request was answered between going unready and the end of --drain-delay")
}

// checkShutdown reports whether it was in time to see how a request fares during the delay.
func checkShutdown(t *testing.T, delay time.Duration) (inTime bool) {
	arrived, release := make(chan struct{}), make(chan struct{})
	slow := backend(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		close(arrived)
		<-release
	}))
	manifests := app(t, "site", "prefix: /", "auth: none") + appAt("slow", slow, "prefix: /slow", "auth: none")
	s := start(t, manifests, "--drain-delay", delay.String(), "--drain-timeout", "1m")
	b := s.browser()
	var work sync.WaitGroup
	defer work.Wait()
	finishSlow := sync.OnceFunc(func() { close(release) })
	defer finishSlow()
	socket := b.Socket(s.home + "/ws")
	defer func() { _ = socket.CloseNow() }()
	work.Go(func() { b.Get(s.home + "/slow").Want(http.StatusOK) })
	receive(t, "the slow request", arrived)

	began := time.Now()
	work.Go(s.shutDown)
	b.Await(s.admin+"/readyz", http.StatusServiceUnavailable)
	closes, err := askOnNewConnection(t, s)
	inTime = time.Since(began) < delay
	if inTime {
		kit.Equal(t, "a request during the delay", err, nil)
		kit.Equal(t, "its reply says Connection: close", closes, true)
	}

	s.browser().Await(s.home+"/", 0, "refused")
	kit.Equal(t, "the listener stayed open for the delay", time.Since(began) >= delay, true)
	b.Get(s.admin + "/healthz").Want(http.StatusOK)
	finishSlow()
	kit.Equal(t, "socket", kit.Ping(socket), nil)
	return inTime
}

// askOnNewConnection returns an error unless the home page answers 200.
func askOnNewConnection(t *testing.T, s *stack) (closes bool, err error) {
	request := kit.NewRequest(http.MethodGet, s.home+"/", nil)
	reply, err := s.browser().Client.Do(request.WithContext(t.Context()))
	if err != nil {
		return false, err
	}
	defer reply.Body.Close()
	return reply.Close, kit.Differ("status", reply.StatusCode, http.StatusOK)
}
