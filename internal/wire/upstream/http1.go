package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/wake"
	"github.com/gateway/gateway/internal/wake/clock"
	"github.com/gateway/gateway/internal/wire/http1"
)

// maxInformational allows for a backend that sends 102 every few seconds of a long task.
const maxInformational = 1000

var writes, reads wake.Batch

// A repeatableError is a failure after which the request may be sent again.
type repeatableError struct{ err error }

func (e *repeatableError) Error() string { return e.err.Error() }
func (e *repeatableError) Unwrap() error { return e.err }

func (e *endpoint) roundTripHTTP1(ctx context.Context, request *Request) (*Response, error) {
	request.loans-- // but for the Body, all of it is read on the caller's goroutine
	writes.Join()
	for c := e.takeIdle(); c != nil; c = e.takeIdle() {
		if !c.usable() {
			c.close()
			continue
		}
		response, err := e.exchange(ctx, c, request)
		if err == nil {
			return response, nil
		}
		if _, repeatable := errors.AsType[*repeatableError](err); !repeatable || ctx.Err() != nil || c.socket.dead.Load() {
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
	http1.Body
	response Response
	buffer   [10]Field // holds a usual reply's header without another allocation
	endpoint *endpoint
	conn     *conn
	upload   *upload     // nil if the request has no body
	detach   func() bool // stops the context from closing conn
	keepFor  time.Duration
}

func (e *endpoint) exchange(ctx context.Context, c *conn, request *Request) (*Response, error) {
	x := &request.first
	if x.endpoint != nil { // the last attempt's response may still be in use
		x = new(exchange)
	}
	x.endpoint, x.conn = e, c
	x.detach = context.AfterFunc(ctx, c.closeFunc)
	if err := x.run(ctx, request); err != nil {
		_ = x.Close()
		return nil, fmt.Errorf("%s: %w", e.address, err)
	}
	return &x.response, nil
}

func (x *exchange) run(ctx context.Context, request *Request) error {
	c := x.conn
	if written, err := writeHead(c.stream, request); err != nil {
		if written == 0 || request.replayable() {
			return &repeatableError{err}
		}
		return err
	}
	if request.isUploaded() {
		// On a goroutine of its own, since the reply may begin before it ends.
		x.upload = startUpload(c, request)
	} else {
		request.Observer.Sent()
	}
	reads.Join() // a read now would find nothing, and cost a system call
	if _, err := c.reader.Peek(1); err != nil {
		err = fmt.Errorf("no reply: %w", err)
		if request.replayable() {
			return &repeatableError{err}
		}
		return err
	}
	reply, err := x.readFinalHead(request)
	if err != nil {
		return fmt.Errorf("reading the reply: %w", err)
	}
	x.response = Response{
		Status: reply.Status,
		Reason: reply.Reason,
		Header: reply.Fields,
		Length: reply.Length(),
		Body:   x,
		Ready:  c.reader.Buffered() > 0,
	}
	if reply.Status == http.StatusSwitchingProtocols {
		return x.switchProtocols(ctx, request)
	}
	x.Body = reply.Body(c.reader, request.Method, &x.response.Trailer)
	if !reply.Closes() && !request.spoilsConnection(reply.Status) {
		x.keepFor = keepAlive(reply.Fields.Get("Keep-Alive"))
	}
	return nil
}

func (x *exchange) readFinalHead(request *Request) (http1.Reply, error) {
	for range maxInformational {
		reply, err := http1.ReadReply(x.conn.reader, x.buffer[:0])
		switch {
		case err != nil:
			return reply, err
		case reply.Status == http.StatusContinue:
			x.upload.answer(true)
		case reply.Status >= http.StatusOK || reply.Status == http.StatusSwitchingProtocols:
			// A backend that will keep the connection may yet read the body.
			x.upload.answer(reply.Status < http.StatusMultipleChoices && !reply.Closes())
			return reply, nil
		default:
			request.Observer.Informational(reply.Status, reply.Fields)
		}
	}
	return http1.Reply{}, errors.New("too many 1xx replies")
}

// keepAlive returns how long to keep a connection idle. If a backend says when it
// will close, as Node.js does, we close earlier, so that no request is sent just
// as the backend closes.
func keepAlive(header string) time.Duration {
	if _, rest, found := strings.Cut(header, "timeout="); found {
		rest, _, _ = strings.Cut(rest, ",")
		if seconds, err := strconv.ParseUint(strings.TrimSpace(rest), 10, 16); err == nil {
			return min(time.Duration(seconds)*time.Second*3/4, maxIdleTime)
		}
	}
	return maxIdleTime
}

// Close returns the connection to the pool if both messages ended cleanly.
func (x *exchange) Close() error {
	c := x.conn
	if c == nil {
		return nil
	}
	x.conn = nil
	x.upload.answer(false)
	if x.detach() && x.Ended() && x.keepFor > 0 && x.upload.succeeded() && c.drained() {
		c.idleUntil = clock.Now() + x.keepFor
		x.endpoint.putIdle(c)
	} else {
		c.close()
	}
	return nil
}

// switchProtocols makes the connection the body of a 101.
func (x *exchange) switchProtocols(ctx context.Context, request *Request) error {
	if offered := x.response.Header.Get("Upgrade"); !request.maySwitch() || !strings.EqualFold(offered, request.Upgrade) {
		return fmt.Errorf("the backend switched to %.40q, which was not asked for", offered)
	}
	// The new protocol begins where the request's body ends, however early the backend has answered.
	if err := x.upload.await(ctx); err != nil {
		return err
	}
	end := NewEnd(x.conn.stream.(Stream), Buffered(x.conn.reader))
	end.close = x.closeSwitched
	x.conn.reader = nil // a tunnel does not need its buffer
	x.response.Body = end
	return nil
}

func (x *exchange) closeSwitched() error {
	x.detach()
	x.conn.close()
	return nil
}
