package listen

import (
	"net/http"

	"github.com/gateway/gateway/internal/wake"
	"github.com/gateway/gateway/internal/wire/budget"
)

var replies wake.Batch

// around does what every request needs, whatever its handler.
func (s *Set) around(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		client, charge := ClientOf(r.Context()), budget.ChargeOf(r)
		if r.ProtoMajor == 2 {
			r.TLS = client.secured
		}
		if isLast := client.Account.Begin(charge, r.ProtoMajor == 2); isLast || s.draining.Load() {
			w.Header().Set("Connection", "close") // GOAWAY, in HTTP/2
		}
		kept := false
		defer func() {
			if !kept {
				client.Account.Release(charge)
			}
		}()

		next.ServeHTTP(w, r)

		charge = client.Account.Answered(charge)
		kept = charge == budget.Charge{}
		if r.ProtoMajor == 1 {
			replies.Join() // a short one is written once we return
			return
		}
		client.frames.bodyIsReady.Store(true)
		if !kept && w.Header()["Grpc-Status"] == nil { // gRPC's status alone must stay one frame
			// So that a client which does not read keeps us here, where the request is still charged.
			w.(http.Flusher).Flush()
		}
	}
}
