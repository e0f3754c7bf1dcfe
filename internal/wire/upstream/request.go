// Package upstream carries requests to backends: it balances over endpoints,
// and keeps pools of connections that outlive route tables.
package upstream

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/gateway/gateway/internal/metrics/tracing"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/wire/http1"
)

var (
	// ErrNoEndpoints means that the backend has no ready endpoint.
	ErrNoEndpoints = errors.New("no ready endpoint")
	// ErrMaxRequests and ErrNoDescriptor mean that the backend has had its share, so nothing was sent.
	ErrMaxRequests  = errors.New("the backend has as many requests as gateway/max-requests allows")
	ErrNoDescriptor = errors.New("the backend has as many connections as the limit on open files allows")
	// ErrNoAnswer, as the cause of a context's end, blames the endpoint.
	ErrNoAnswer = errors.New("no response headers")
)

// ErrAttemptTimeout means that the last attempt of a Retry has reached its limit.
var ErrAttemptTimeout = errors.New("no response headers within the limit for one attempt")

// A DialError means that no connection was made, so nothing was sent.
type DialError struct{ Err error }

func (e *DialError) Error() string { return e.Err.Error() }
func (e *DialError) Unwrap() error { return e.Err }

// The lines of a header.
type (
	Field  = http1.Field
	Fields = http1.Fields
)

// A Request is what a backend is to receive. Its text must be valid on the
// wire, as it is written without further checks.
type Request struct {
	Method string
	Target string // path and query
	Host   string
	Fields Fields // none that frames the message or concerns the connection; not read after RoundTrip

	Body    io.Reader          // nil if there is none
	Length  int64              // of Body; -1 if unknown
	Trailer func() http.Header // asked for names before Body is read, and for values after; may be nil
	// Whole, if set, is all that Body has. Over HTTP/1.1 it leaves with the head, and Body is not read.
	Whole []byte
	// StatesLength sends a length of 0 in place of no body, whatever the method. A signature may cover that line.
	StatesLength bool

	Upgrade        string // the protocol to switch to, if any
	ExpectContinue bool
	GRPC           bool
	// Retry, if set, takes the place of the one further try that a request gets by default.
	Retry *routes.Retry

	// Private keeps the connections on which Caller has signed in. If it is nil,
	// such a connection serves this one request.
	Private *Private
	Caller  Caller
	Pin     *Pin // nil for any endpoint

	// Trace, if it is sampled, gets a span for each try, which the traceparent in Fields then names.
	Trace  tracing.Trace
	Callee tracing.Callee

	// HeldBytes is the memory that the request takes while it waits for its answer.
	HeldBytes      int64
	ConnectTimeout time.Duration
	Observer       Observer

	// loans counts the attempts that may still have the request.
	loans     int
	recording *recording // of Body, shared by all attempts over HTTP/2
	first     exchange   // over HTTP/1.1; it is here to save an allocation
}

// IsReturned reports whether nothing here still has the request, its Body or its Observer, once
// the response is closed. Each attempt borrows them. Only one that is known to keep nothing gives them back.
func (r *Request) IsReturned() bool { return r.loans == 0 && !r.isUploaded() }

// isUploaded reports whether an attempt over HTTP/1.1 reads the Body, which it does on another goroutine.
func (r *Request) isUploaded() bool { return r.Body != nil && r.Whole == nil }

// An Observer is told how an exchange is going, from any goroutine.
type Observer interface {
	// Sent says that all of the request has been written.
	Sent()
	// Informational passes on a 1xx reply other than 100 and 101. Over HTTP/2, a call
	// may come after RoundTrip has failed.
	Informational(status int, header Fields)
	// BodyFailed reports whether the request's body could not be read, which is no fault of the backend's.
	BodyFailed() bool
}

// replayable reports whether sending the request twice can do no harm.
func (r *Request) replayable() bool {
	switch r.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return r.Body == nil
	}
	return false
}

// hasUnusualBody reports whether the request has a body on a method that seldom has one.
// Many servers do not read such a body, and would take it for the next request.
func (r *Request) hasUnusualBody() bool {
	switch r.Method {
	case http.MethodPost, http.MethodPut, http.MethodPatch, "QUERY", "PROPFIND", "PROPPATCH", "REPORT", "SEARCH", "LOCK":
		return false
	}
	return r.Body != nil
}

// maySwitch reports whether the Upgrade is passed on. An unusual body needs Connection: close in its place.
func (r *Request) maySwitch() bool { return r.Upgrade != "" && !r.hasUnusualBody() }

// spoilsConnection reports whether an HTTP/1.1 connection is unfit for another request, given the reply's status.
func (r *Request) spoilsConnection(status int) bool {
	switch {
	case r.hasUnusualBody():
		return true
	case status == http.StatusUnauthorized && r.signsInConnection():
		return false // the handshake must go on there, and the connection serves no one else
	case r.Upgrade != "":
		return true // the backend may have joined it to another server, which then declined
	}
	// A backend that refuses a body may not have read it, though all of it was written.
	return r.Body != nil && status >= http.StatusMultipleChoices
}

// A Response is a backend's final reply.
type Response struct {
	Status  int
	Reason  string // as an HTTP/1.1 backend gave it
	Header  Fields
	Length  int64         // -1 if unknown; it overrides the header
	Body    io.ReadCloser // must be closed; a Stream if Status is 101
	Trailer Fields        // set once Body has been read
	// Ready says that some of the body has arrived already.
	Ready bool
	// Endpoint names the one that answered a request with a Pin.
	Endpoint string
}
