package proxy

import (
	"testing"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/upstream"
	"github.com/gateway/gateway/test/kit"
)

// An upload or a stream outlives its handler too seldom for a test over sockets to show it.
func TestOnlyAnExchangeThatNoOtherGoroutineHasSeenIsWiped(t *testing.T) {
	poolOf := func(protocol routes.Protocol) *upstream.Pool {
		return upstream.NewPool(&routes.Backend{Protocol: protocol}, &upstream.Shared{})
	}
	for name, alter := range map[string]func(*exchange){
		"plain":      func(*exchange) {},
		"checked":    func(x *exchange) { x.watchdog.neverTicked = false },
		"upload":     func(x *exchange) { x.body = &clientBody{} },
		"controlled": func(x *exchange) { x.controlled = &controlled{} },
		"h2c":        func(x *exchange) { x.target.Pool = poolOf(routes.H2C) },
		"gRPC":       func(x *exchange) { x.target.Pool, x.out.GRPC = poolOf(routes.HTTPS), true },
	} {
		x := &exchange{}
		x.request.ID = "its own"
		x.target.Pool = poolOf(routes.HTTP)
		x.watchdog.neverTicked = true
		alter(x)
		x.recycle()
		kit.Equal(t, name+" is wiped", x.request.ID == "", name == "plain")
	}
}
