package upstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const maxInformational = 16

// A repeatableError is a failure after which the request may be sent again.
type repeatableError struct{ err error }

func (e *repeatableError) Error() string { return e.err.Error() }
func (e *repeatableError) Unwrap() error { return e.err }

func (e *endpoint) roundTripHTTP1(ctx context.Context, request *Request) (*Response, error) {
	for c := e.takeIdle(); c != nil; c = e.takeIdle() {
		if !c.usable() {
			c.close()
			continue
		}
		response, err := e.exchange(ctx, c, request)
		if err == nil {
			return response, nil
		}
		if _, repeatable := errors.AsType[*repeatableError](err); !repeatable || ctx.Err() != nil {
			return nil, err
		}
		break // the backend closed it just now, and maybe the others too
	}
	c, err := e.dialHTTP1(ctx, request.ConnectTimeout)
	if err != nil {
		return nil, err
	}
	return e.exchange(ctx, c, request)
}

// An exchange is one request and its reply on a conn. It is the reply's Body.
type exchange struct {
	response Response
	endpoint *endpoint
	conn     *conn
	body     io.Reader
	upload   *upload     // nil if the request has no body
	detach   func() bool // stops the context from closing conn
	keepFor  time.Duration
	complete bool
}

func (e *endpoint) exchange(ctx context.Context, c *conn, request *Request) (*Response, error) {
	x := &exchange{endpoint: e, conn: c, detach: context.AfterFunc(ctx, c.closeFunc)}
	if err := x.run(request); err != nil {
		_ = x.Close()
		return nil, fmt.Errorf("%s: %w", e.address, err)
	}
	return &x.response, nil
}

func (x *exchange) run(request *Request) error {
	c := x.conn
	if written, err := writeHead(c.stream, request); err != nil {
		if written == 0 || request.replayable() {
			return &repeatableError{err}
		}
		return err
	}
	if request.Body == nil {
		request.Observer.Sent()
	} else {
		// On a goroutine of its own, since the reply may begin before it ends.
		x.upload = startUpload(c, request)
	}
	c.allowance = maxResponseHeaderBytes
	if _, err := c.reader.Peek(1); err != nil {
		err = fmt.Errorf("no reply: %w", err)
		if request.replayable() {
			return &repeatableError{err}
		}
		return err
	}
	reply, err := x.readFinalHead(request)
	if err != nil {
		return err
	}
	c.allowance = math.MaxInt64
	x.response = Response{Status: reply.StatusCode, Header: reply.Header, Length: reply.ContentLength,
		Trailer: &reply.Trailer, Body: x, Ready: c.reader.Buffered() > 0}
	if reply.StatusCode == http.StatusSwitchingProtocols {
		if offered := reply.Header.Get("Upgrade"); request.Upgrade == "" || !strings.EqualFold(offered, request.Upgrade) {
			return fmt.Errorf("the backend switched to %.40q, which was not asked for", offered)
		}
		x.response.Body = switched{x}
		return nil
	}
	x.body, x.complete = reply.Body, reply.Body == http.NoBody
	if !reply.Close {
		x.keepFor = keepAlive(reply.Header["Keep-Alive"])
	}
	return nil
}

// headRequest tells net/http that a reply has no body, whatever its length says.
var headRequest = &http.Request{Method: http.MethodHead}

func (x *exchange) readFinalHead(request *Request) (*http.Response, error) {
	var asked *http.Request
	if request.Method == http.MethodHead {
		asked = headRequest
	}
	for range maxInformational {
		reply, err := http.ReadResponse(x.conn.reader, asked) //nolint:bodyclose // closing it would drain the connection
		switch {
		case err != nil:
			return nil, fmt.Errorf("reading the reply: %.200s", err.Error())
		case reply.StatusCode < http.StatusContinue || reply.ProtoMajor != 1:
			return nil, fmt.Errorf("the reply has the status line %q %d", reply.Proto, reply.StatusCode)
		case reply.StatusCode == http.StatusContinue:
			x.upload.answer(true)
		case reply.StatusCode >= http.StatusOK || reply.StatusCode == http.StatusSwitchingProtocols:
			// A backend that will keep the connection may yet read the body.
			x.upload.answer(reply.StatusCode < http.StatusMultipleChoices && !reply.Close)
			return reply, nil
		default:
			request.Observer.Informational(reply.StatusCode, reply.Header)
		}
	}
	return nil, errors.New("too many 1xx replies")
}

// keepAlive returns how long to keep a connection idle. A backend that says
// when it will close, as Node.js does, is beaten to it, so that no request
// crosses its close on the wire.
func keepAlive(header []string) time.Duration {
	for _, line := range header {
		_, rest, _ := strings.Cut(line, "timeout=")
		rest, _, _ = strings.Cut(rest, ",")
		if seconds, err := strconv.ParseUint(strings.TrimSpace(rest), 10, 16); err == nil {
			return min(time.Duration(seconds)*time.Second*3/4, maxIdleTime)
		}
	}
	return maxIdleTime
}

func (x *exchange) Read(p []byte) (int, error) {
	n, err := x.body.Read(p)
	if err == io.EOF { //nolint:errorlint // readers return it bare
		x.complete = true
	}
	return n, err
}

// Close returns the connection to the pool if both messages ended cleanly.
func (x *exchange) Close() error {
	c := x.conn
	if c == nil {
		return nil
	}
	x.conn = nil
	x.upload.answer(false)
	if x.detach() && x.complete && x.keepFor > 0 && x.upload.succeeded() && c.drained() {
		c.idleUntil = now() + x.keepFor
		x.endpoint.putIdle(c)
	} else {
		c.close()
	}
	return nil
}

// switched is the connection after a 101.
type switched struct{ x *exchange }

func (s switched) Read(p []byte) (int, error)  { return s.x.conn.reader.Read(p) }
func (s switched) Write(p []byte) (int, error) { return s.x.conn.stream.Write(p) }
func (s switched) CloseWrite() error           { return s.x.conn.stream.(Stream).CloseWrite() }

func (s switched) Close() error {
	s.x.detach()
	s.x.conn.close()
	return nil
}
