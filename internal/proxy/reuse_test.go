package proxy

import (
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/wire/budget"
	"github.com/gateway/gateway/internal/wire/listen"
	"github.com/gateway/gateway/internal/wire/upstream"
	"github.com/gateway/gateway/test/kit"
)

// An upload or a stream outlives its handler too seldom for a test over sockets to show it.
func TestOnlyAnExchangeThatHasBeenGivenBackIsWiped(t *testing.T) {
	backend := kit.Listen(t, "127.0.0.1:0")
	kit.Serve(t, backend, kit.Echo("app"))
	m, log := metrics.New(), slog.New(slog.DiscardHandler)
	shared := &upstream.Shared{Budget: budget.New(budget.Limits{}, log, m), Log: log, Metrics: m}
	for name, c := range map[string]struct {
		protocol     routes.Protocol
		body         io.Reader
		grpc, ticked bool
	}{
		"plain":   {},
		"checked": {ticked: true},
		"upload":  {body: strings.NewReader("")},
		"h2c":     {protocol: routes.H2C},
		"gRPC":    {protocol: routes.HTTPS, grpc: true},
	} {
		pool := upstream.NewPool(&routes.Backend{Protocol: c.protocol}, shared)
		pool.SetEndpoints(routes.Endpoints{Addresses: []string{backend.Addr().String()}})
		x := &exchange{in: listen.Incoming{Request: &http.Request{ProtoMajor: 1}}}
		x.request.ID, x.client, x.watchdog.neverTicked = "its own", x.in.Downstream(), !c.ticked
		x.out.Request = upstream.Request{Method: "POST", Target: "/", Host: "a", Body: c.body, GRPC: c.grpc, Observer: x}
		if response, err := pool.RoundTrip(t.Context(), &x.out.Request); err == nil { // a failed attempt counts too
			kit.Check(response.Body.Close())
		}
		pool.Retire()
		x.recycle()
		kit.Equal(t, name+" is wiped", x.request.ID == "", name == "plain")
	}
}
