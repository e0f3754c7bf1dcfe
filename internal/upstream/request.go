// Package upstream carries requests to backends: it balances over endpoints,
// and keeps pools of connections that outlive route tables.
package upstream

import (
	"errors"
	"io"
	"net/http"
	"time"
)

// ErrNoEndpoints means that the backend has no ready endpoint.
var ErrNoEndpoints = errors.New("no ready endpoint")

// A DialError means that no connection was made, so nothing was sent.
type DialError struct{ Err error }

func (e *DialError) Error() string { return e.Err.Error() }
func (e *DialError) Unwrap() error { return e.Err }

// A Field is one line of a header.
type Field struct{ Name, Value string }

// A Request is what a backend is to receive. Its text must be valid on the
// wire, as it is written without further checks.
type Request struct {
	Method string
	Target string // path and query
	Host   string
	Fields []Field // none that frames the message or concerns the connection

	Body    io.Reader          // nil if there is none
	Length  int64              // of Body; -1 if unknown
	Trailer func() http.Header // asked for names before Body is read, and for values after; may be nil

	Upgrade        string // the protocol to switch to, if any
	ExpectContinue bool
	GRPC           bool

	ConnectTimeout time.Duration
	Observer       Observer
}

// An Observer is told how an exchange is going, from any goroutine.
type Observer interface {
	// Sent says that all of the request has been written.
	Sent()
	// Informational passes on a 1xx reply other than 100 and 101. It is called
	// before RoundTrip returns.
	Informational(status int, header http.Header)
}

// replayable reports whether sending the request twice can do no harm.
func (r *Request) replayable() bool {
	switch r.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return r.Body == nil
	}
	return false
}

// A Response is a backend's final reply.
type Response struct {
	Status  int
	Header  http.Header
	Length  int64         // -1 if unknown
	Body    io.ReadCloser // must be closed; a Stream if Status is 101
	Trailer *http.Header  // has the announced names at first, and all values once Body is read
	// Ready says that some of the body has arrived already.
	Ready bool
}

// A Stream is a two-way connection whose sending half can end on its own.
type Stream interface {
	io.ReadWriteCloser
	CloseWrite() error
}
