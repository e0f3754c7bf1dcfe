package integration

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/gateway/gateway/internal/cli/devidp"
	"github.com/gateway/gateway/test/kit"
)

func TestAClientThatLeavesWhileItIsIdentifiedIsNoFailure(t *testing.T) {
	t.Parallel()
	fail := make(chan struct{})
	issuer := "http://" + backend(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-fail:
		case <-r.Context().Done():
		}
		w.WriteHeader(http.StatusBadGateway)
	}))
	s := start(t, app(t, "app", "prefix: /app"), "--machine-issuer", "ci="+issuer)
	bearer := "Authorization: Bearer " + s.idp.Sign(devidp.Claims{"iss": issuer, "sub": "job"})

	kit.Eventually(t, func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		request := kit.NewRequest(http.MethodGet, "http://"+s.address+"/app", nil, "Host: apps.example.test", bearer)
		if reply, err := newTransport(t, h2c).RoundTrip(request.WithContext(ctx)); err == nil {
			t.Fatalf("an answer: %s, %v", reply.Status, reply.Body.Close())
		}
		return kit.Differ("it is counted", s.metric(`gateway_auth_decisions_total{reason="client_left"`) > 0, true)
	})
	kit.Omits(t, s.log.String(), "request refused")

	close(fail)
	s.browser().Get(s.home+"/app", bearer).Want(http.StatusServiceUnavailable)
	s.log.Await(t, "request refused", "unavailable")
}
