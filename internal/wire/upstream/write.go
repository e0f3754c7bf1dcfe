package upstream

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httputil"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// continueWait is for backends that never answer Expect: 100-continue.
	continueWait = time.Second
	// lastWriteWait allows for a reply that arrives before the body's last write has returned.
	lastWriteWait = 50 * time.Millisecond

	uploadBufferBytes = 32 << 10
	chunkFramingBytes = 32
)

var headBuffers = sync.Pool{New: func() any { return new(make([]byte, 0, 4<<10)) }}

func writeHead(w io.Writer, request *Request) (int, error) {
	buffer := headBuffers.Get().(*[]byte)
	defer headBuffers.Put(buffer)
	*buffer = append(appendHead((*buffer)[:0], request), request.Whole...)
	return w.Write(*buffer)
}

func appendHead(b []byte, request *Request) []byte {
	b = append(append(append(b, request.Method...), ' '), request.Target...)
	b = appendField(append(b, " HTTP/1.1\r\n"...), "Host", request.Host)
	for _, field := range request.Fields {
		b = appendField(b, cmp.Or(field.Spelling, field.Name), field.Value)
	}
	if request.maySwitch() {
		b = appendField(appendField(b, "Connection", "Upgrade"), "Upgrade", request.Upgrade)
	}
	if request.hasUnusualBody() {
		b = appendField(b, "Connection", "close")
	}
	switch {
	case request.Body != nil && request.Length < 0:
		b = appendField(b, "Transfer-Encoding", "chunked")
		for name := range request.trailer() {
			b = appendField(b, "Trailer", name)
		}
	case request.Body != nil:
		b = appendField(b, "Content-Length", strconv.FormatInt(request.Length, 10))
	case request.StatesLength,
		request.Method == http.MethodPost || request.Method == http.MethodPut || request.Method == http.MethodPatch:
		b = appendField(b, "Content-Length", "0") // some servers answer 411 without it
	}
	if request.ExpectContinue {
		b = appendField(b, "Expect", "100-continue")
	}
	return append(b, "\r\n"...)
}

func appendField(b []byte, name, value string) []byte {
	return append(append(append(append(b, name...), ": "...), value...), "\r\n"...)
}

func (r *Request) trailer() http.Header {
	if r.Trailer == nil {
		return nil
	}
	return r.Trailer()
}

// An upload sends a request's body. A nil upload stands for a request with no
// body; answer, await and succeeded work on it.
type upload struct {
	proceed chan bool // the backend's answer to Expect
	done    chan bool // whether all was written
	allRead atomic.Bool
}

func startUpload(c *conn, request *Request) *upload {
	u := &upload{proceed: make(chan bool, 1), done: make(chan bool, 1)}
	go func() {
		sent := u.awaitContinue(request) && u.send(c, request)
		u.done <- sent
		if sent {
			request.Observer.Sent()
		}
	}()
	return u
}

func (u *upload) awaitContinue(request *Request) bool {
	if !request.ExpectContinue {
		return true
	}
	select {
	case proceed := <-u.proceed:
		return proceed
	case <-time.After(continueWait):
		return true
	}
}

func (u *upload) answer(proceed bool) {
	if u != nil {
		select {
		case u.proceed <- proceed:
		default: // answered already
		}
	}
}

type uploadBuffers struct {
	data [uploadBufferBytes]byte
	out  *bufio.Writer
}

var uploadPool = sync.Pool{New: func() any {
	return &uploadBuffers{out: bufio.NewWriterSize(nil, uploadBufferBytes+chunkFramingBytes)}
}}

// send leaves the connection open after a failed write, as a backend that
// stops reading has often sent a reply that says why.
func (u *upload) send(c *conn, request *Request) bool {
	buffers := uploadPool.Get().(*uploadBuffers)
	out := buffers.out
	out.Reset(c.stream)
	defer func() {
		out.Reset(nil)
		uploadPool.Put(buffers)
	}()
	// A bufio.Writer keeps its first error for Flush to report.
	var body io.Writer = out
	if request.Length < 0 {
		body = httputil.NewChunkedWriter(out)
	}
	for {
		n, err := request.Body.Read(buffers.data[:])
		if err != nil && err != io.EOF { //nolint:errorlint // readers return it bare
			c.close() // so that the backend cannot mistake a partial body for a complete one
			return false
		}
		u.allRead.Store(err != nil)
		_, _ = body.Write(buffers.data[:n])
		if err != nil {
			break
		}
		if out.Flush() != nil {
			return false
		}
	}
	if request.Length < 0 {
		_, _ = out.WriteString("0\r\n")
		_ = request.trailer().Write(out)
		_, _ = out.WriteString("\r\n")
	}
	return out.Flush() == nil
}

// await returns once all of the body has been written, or cannot be.
func (u *upload) await(ctx context.Context) error {
	if u == nil {
		return nil
	}
	select {
	case sent := <-u.done:
		if !sent {
			return errors.New("the request's body was not all sent")
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (u *upload) succeeded() bool {
	if u == nil {
		return true
	}
	if !u.allRead.Load() {
		return false
	}
	select {
	case sent := <-u.done:
		return sent
	case <-time.After(lastWriteWait):
		return false
	}
}
