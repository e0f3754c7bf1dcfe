package pages

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/gateway/gateway/internal/request"
)

// This file has the answers that are not pages, and what every answer of the gateway's own needs.

// bodyWait is how long a client may take to send a body that will be discarded.
const bodyWait = 10 * time.Second

// JSON answers 200 with a value.
func JSON[T any](w http.ResponseWriter, r *request.Request, value T) {
	JSONAs(w, r, http.StatusOK, value)
}

// JSONAs answers with any status.
func JSONAs[T any](w http.ResponseWriter, r *request.Request, status int, value T) {
	Private(w.Header(), r.ID)
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // the client may have left
}

// Redirect sends the browser to location, which it does not alter.
func Redirect(w http.ResponseWriter, status int, location, requestID string) {
	Private(w.Header(), requestID)
	w.Header().Set("Location", location)
	w.WriteHeader(status)
}

// BoundBody prepares to answer a request ourselves. A handler that
// reads the body would otherwise wait for it without limit.
func BoundBody(w http.ResponseWriter, wire *http.Request) {
	if wire.ContentLength == 0 {
		return
	}
	if wire.ProtoMajor == 1 {
		w.Header().Set("Connection", "close")
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyWait)) // fails only once the client is gone
}

// Private marks an answer as the gateway's own, and as not for any cache.
func Private(header http.Header, requestID string) {
	header.Set("Cache-Control", "no-store")
	header.Set("X-Request-Id", requestID)
}
