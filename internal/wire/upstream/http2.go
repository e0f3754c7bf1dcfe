package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/wire/http1"
)

// StreamWindow is how much of an answer an HTTP/2 backend may send ahead of the client.
const StreamWindow = 256 << 10

const maxFrameBytes = 64 << 10

// connectTimeoutKey carries a route's limit to the transport's dial.
type connectTimeoutKey struct{}

func (e *endpoint) transport() *http.Transport {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.http2 != nil {
		return e.http2
	}
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		timeout, _ := ctx.Value(connectTimeoutKey{}).(time.Duration)
		stream, _, err := e.dial(ctx, timeout, "h2")
		return stream, err
	}
	e.http2 = &http.Transport{
		DialContext:            dial,
		DialTLSContext:         dial,
		Protocols:              new(http.Protocols),
		DisableCompression:     true,
		IdleConnTimeout:        maxIdleTime,
		ExpectContinueTimeout:  continueWait,
		MaxResponseHeaderBytes: http1.MaxReplyHeaderBytes,
		// No SendPingTimeout: net/http does not stop that timer when a connection ends, and so keeps its buffers
		// until then, which gRPC servers would have be five minutes. A Socket finds out itself that it is dead.
		HTTP2: &http.HTTP2Config{
			MaxReceiveBufferPerStream: StreamWindow,
			MaxReadFrameSize:          maxFrameBytes,
		},
	}
	e.http2.Protocols.SetHTTP2(true)
	e.http2.Protocols.SetUnencryptedHTTP2(true)
	return e.http2
}

func (e *endpoint) roundTripHTTP2(ctx context.Context, request *Request) (*Response, error) {
	ctx = context.WithValue(ctx, connectTimeoutKey{}, request.ConnectTimeout)
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		WroteRequest: func(info httptrace.WroteRequestInfo) {
			if info.Err == nil {
				request.Observer.Sent()
			}
		},
		Got1xxResponse: func(status int, header textproto.MIMEHeader) error {
			if status != http.StatusContinue {
				request.Observer.Informational(status, fieldsOf(http.Header(header)))
			}
			return nil
		},
	})
	out, err := e.standardRequest(request)
	if err != nil {
		return nil, err
	}
	reply, err := e.transport().RoundTrip(out.WithContext(ctx)) //nolint:bodyclose // the caller does
	if err != nil {
		_, unreached := errors.AsType[*DialError](err)
		if !unreached && !errors.Is(err, ErrNoDescriptor) && request.replayable() {
			err = &repeatableError{err}
		}
		return nil, fmt.Errorf("%s: %w", e.address, err)
	}
	if request.recording != nil {
		request.recording.answered.Store(true)
	}
	response := &Response{
		Status: reply.StatusCode,
		Header: fieldsOf(reply.Header),
		Length: reply.ContentLength,
		// A reply with no body must stay one frame, which is how gRPC recognizes a trailers-only reply.
		Ready: reply.ContentLength == 0,
	}
	for name := range reply.Trailer {
		response.Header = append(response.Header, Field{Name: "Trailer", Value: name})
	}
	response.Body = &http2Body{reply.Body, reply, response}
	return response, nil
}

func fieldsOf(header http.Header) (fields Fields) {
	for name, values := range header {
		for _, value := range values {
			fields = append(fields, Field{Name: name, Value: value})
		}
	}
	return fields
}

// An http2Body passes on the trailer when it ends.
type http2Body struct {
	io.ReadCloser
	from *http.Response
	to   *Response
}

func (b *http2Body) Read(p []byte) (int, error) {
	bodiless := b.from.StatusCode == http.StatusNoContent || b.from.StatusCode == http.StatusNotModified
	if bodiless && b.from.ContentLength > 0 {
		return 0, io.EOF // net/http would report the stated length as missing
	}
	n, err := b.ReadCloser.Read(p)
	if err == io.EOF { //nolint:errorlint // readers return it bare
		b.to.Trailer = fieldsOf(b.from.Trailer)
	}
	return n, err
}

func (e *endpoint) standardRequest(request *Request) (*http.Request, error) {
	u, err := url.ParseRequestURI(request.Target)
	if err != nil {
		return nil, errors.Unwrap(err) // without the query
	}
	if path, _, _ := strings.Cut(request.Target, "?"); !strings.HasPrefix(path, "//") {
		u.Opaque = path // or net/url would escape it anew
	}
	u.Scheme, u.Host = "http", e.address
	if e.balancer.tls != nil {
		u.Scheme = "https"
	}
	out := &http.Request{Method: request.Method, URL: u, Host: request.Host, Header: http.Header{"User-Agent": nil}}
	for _, field := range request.Fields {
		out.Header[field.Name] = append(out.Header[field.Name], field.Value)
	}
	if request.ExpectContinue {
		out.Header.Set("Expect", "100-continue")
	}
	if request.Body != nil {
		out.ContentLength = request.Length
		out.Trailer = request.trailer()
		request.recording = cmp.Or(request.recording, &recording{request: request})
		out.GetBody = func() (io.ReadCloser, error) {
			return &playback{recording: request.recording, trailer: out.Trailer}, nil
		}
		out.Body, _ = out.GetBody()
	}
	return out, nil
}
