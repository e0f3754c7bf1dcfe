package listen

import (
	"net/http"

	"github.com/gateway/gateway/internal/wake"
	"github.com/gateway/gateway/internal/wire/budget"
)

var replies wake.Batch

// steering has each answer of a drain tell its client to go elsewhere. In HTTP/2, that header stands for GOAWAY.
func (s *Set) steering(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if s.draining.Load() {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	}
}

// charging pays for each request over HTTP/1. The server of HTTP/2 does that itself, before it builds one.
func charging(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		client := ClientOf(r.Context())
		client.headerSize = budget.SizeOf(r.RequestURI, r.Header)
		account, charge := client.Account, budget.ChargeOf(client.headerSize)
		if isLast := account.Begin(charge); isLast {
			w.Header().Set("Connection", "close")
		}
		defer account.Answered(charge)
		next.ServeHTTP(w, r)
		replies.Join() // a short one is written once we return
	}
}
