package listen

import (
	"context"
	"net"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/gateway/gateway/internal/wake/clock"
	"github.com/gateway/gateway/internal/wire/budget"
	"github.com/gateway/gateway/internal/wire/http1"
	"github.com/gateway/gateway/internal/wire/http2"
	"github.com/gateway/gateway/internal/wire/upstream"
)

// A Downstream is the client's side of one request. It has all in which the versions of HTTP differ,
// so that a handler never asks which one it speaks.
type Downstream interface {
	// Context ends when the client is known to have left.
	Context() context.Context
	// Watch has the request's own context end as soon as the client has no more to send. Any goroutine may call it.
	Watch()
	// Lines returns the order and spelling of the request's header, or nil if those are not known.
	Lines() []http1.Line
	// HeaderSize is the size for which the request was charged.
	HeaderSize() budget.HeaderSize
	// Imitate has the next head written as a backend wrote its own, where the protocol allows. See http1.Imitate.
	Imitate(reason string, like upstream.Fields)
	// Upgrade returns the protocol that the client may switch to, or "". Switch follows the 101.
	Upgrade() string
	Switch() (*upstream.End, error)
	CarriesGRPC() bool
	// TakesHints reports whether it can be sent a 1xx.
	TakesHints() bool
	// HasWholeBody reports whether all of the body has arrived.
	HasWholeBody() bool
	// CloseAfterAnswer keeps the rest of a body from being read as the next request.
	CloseAfterAnswer()
	// StopReading ends a read of the body that is under way.
	StopReading(isAnswered bool)
	// BreakOff ends a response so that the client cannot take it for a whole one. It does not return.
	BreakOff()
	// Reuse lets another request have this one's memory. See http1.Reuse.
	Reuse()
}

// An Incoming is a request as a handler gets it.
type Incoming struct {
	Writer  http.ResponseWriter
	Request *http.Request
	*Client
}

// NewIncoming is given what a handler of one of a Set's listeners is.
func NewIncoming(w http.ResponseWriter, r *http.Request) Incoming {
	return Incoming{w, r, ClientOf(r.Context())}
}

// Downstream returns a view of the Incoming, and so allocates nothing.
func (in *Incoming) Downstream() Downstream {
	if in.Request.ProtoMajor == 1 {
		return (*overHTTP1)(in)
	}
	return (*overHTTP2)(in)
}

type overHTTP1 Incoming

// Context is not the request's own, which ends at a FIN. That may be only a half-close.
func (d *overHTTP1) Context() context.Context { return d.Client.Context }
func (d *overHTTP1) Watch()                   { http1.WatchClient(d.Writer) }
func (d *overHTTP1) CarriesGRPC() bool        { return false }
func (d *overHTTP1) TakesHints() bool         { return d.Request.ProtoMinor > 0 }
func (d *overHTTP1) CloseAfterAnswer()        { d.Writer.Header().Set("Connection", "close") }
func (d *overHTTP1) HasWholeBody() bool       { return http1.HasWholeBody(d.Writer) }
func (d *overHTTP1) Reuse()                   { http1.Reuse(d.Writer) }
func (d *overHTTP1) Lines() []http1.Line      { return http1.Lines(d.Writer) }

func (d *overHTTP1) HeaderSize() budget.HeaderSize { return d.headerSize }

func (d *overHTTP1) Imitate(reason string, like upstream.Fields) {
	http1.Imitate(d.Writer, reason, like)
}

// Upgrade allows no switch to another HTTP, which would carry requests that we never see.
func (d *overHTTP1) Upgrade() string {
	header := d.Request.Header
	if len(header["Upgrade"]) != 1 {
		return ""
	}
	protocol := header["Upgrade"][0]
	if strings.ContainsAny(protocol, ", \t") || !httpguts.HeaderValuesContainsToken(header["Connection"], "upgrade") {
		return ""
	}
	for _, forbidden := range []string{"h2", "h3", "http", "tls"} {
		if strings.HasPrefix(strings.ToLower(protocol), forbidden) {
			return ""
		}
	}
	return protocol
}

func (d *overHTTP1) Switch() (*upstream.End, error) {
	conn, buffered, err := http.NewResponseController(d.Writer).Hijack()
	if err != nil {
		return nil, err
	}
	return upstream.NewEnd(conn.(upstream.Stream), upstream.Buffered(buffered.Reader)), nil
}

func (d *overHTTP1) StopReading(isAnswered bool) {
	control := http.NewResponseController(d.Writer)
	if isAnswered { // or a flush would make up a 200
		_ = control.Flush() // the answer need not wait for the read to end
	}
	_ = control.SetReadDeadline(clock.LongAgo) // the listener takes in the rest, before it closes
}

func (d *overHTTP1) BreakOff() {
	if d.Request.ProtoMinor == 0 {
		d.reset() // a body with no length ends with the connection
	}
	panic(http.ErrAbortHandler)
}

type overHTTP2 Incoming

func (d *overHTTP2) Context() context.Context        { return d.Request.Context() }
func (d *overHTTP2) Watch()                          {}
func (d *overHTTP2) Upgrade() string                 { return "" }
func (d *overHTTP2) Lines() []http1.Line             { return nil }
func (d *overHTTP2) Imitate(string, upstream.Fields) {}
func (d *overHTTP2) Switch() (*upstream.End, error)  { return nil, http.ErrNotSupported }
func (d *overHTTP2) CarriesGRPC() bool               { return true }
func (d *overHTTP2) TakesHints() bool                { return true }
func (d *overHTTP2) CloseAfterAnswer()               {}
func (d *overHTTP2) StopReading(bool)                { _ = d.Request.Body.Close() }
func (d *overHTTP2) BreakOff()                       { panic(http.ErrAbortHandler) }
func (d *overHTTP2) HeaderSize() budget.HeaderSize   { return http2.HeaderSize(d.Writer) }
func (d *overHTTP2) Reuse()                          { http2.Reuse(d.Writer) }
func (d *overHTTP2) HasWholeBody() bool              { return http2.HasWholeBody(d.Writer) }

// A Conn is a client's connection on a TCP listener, or before TLS begins.
type Conn interface {
	net.Conn
	CloseWrite() error
}
