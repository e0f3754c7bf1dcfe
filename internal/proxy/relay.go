package proxy

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/gateway/gateway/internal/upstream"
)

// A stream waits on a small buffer, and takes a large one only while it fills
// the one it has. So idle streams are cheap, and busy ones make few system calls.
var (
	smallBuffers = sync.Pool{New: func() any { return new(make([]byte, 2<<10)) }}
	largeBuffers = sync.Pool{New: func() any { return new(make([]byte, 128<<10)) }}
)

// A writeError is a failure of the receiving side of a relay.
type writeError struct{ error }

// relay copies until src ends, flushing each piece but the last if flusher is set.
func relay(dst io.Writer, src io.Reader, flusher http.Flusher, d *watchdog) (total int64, err error) {
	small := smallBuffers.Get().(*[]byte)
	defer smallBuffers.Put(small)
	for busy := false; ; {
		buffer := small
		if busy {
			buffer = largeBuffers.Get().(*[]byte)
		}
		n, err := src.Read(*buffer)
		if n > 0 {
			d.touch()
			if _, failed := dst.Write((*buffer)[:n]); failed != nil {
				err = writeError{failed}
			}
			total += int64(n)
		}
		if busy {
			largeBuffers.Put(buffer)
		}
		if err == io.EOF { //nolint:errorlint // readers return it bare
			return total, nil
		} else if err != nil {
			return total, err
		}
		if flusher != nil {
			flusher.Flush()
		}
		d.touch()
		busy = n >= len(*small)
	}
}

// join relays both ways until both have ended, either fails, or ctx ends. It
// returns the bytes that went to the client.
func join(ctx context.Context, client, backend upstream.Stream, d *watchdog) int64 {
	closeBoth := sync.OnceFunc(func() { _, _ = client.Close(), backend.Close() })
	defer closeBoth()
	defer context.AfterFunc(ctx, closeBoth)()
	oneWay := func(dst, src upstream.Stream) int64 {
		n, err := relay(dst, src, nil, d)
		if err != nil || dst.CloseWrite() != nil {
			closeBoth()
		}
		return n
	}
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() { oneWay(backend, client) })
	return oneWay(client, backend)
}

// A resumed stream first gives the bytes that were read from it ahead of time.
type resumed struct {
	upstream.Stream
	ahead []byte
}

func (r *resumed) Read(p []byte) (int, error) {
	if len(r.ahead) == 0 {
		return r.Stream.Read(p)
	}
	n := copy(p, r.ahead)
	r.ahead = r.ahead[n:]
	return n, nil
}

// tunnel joins the client to a backend that has switched protocols.
func (x *exchange) tunnel(response *upstream.Response) {
	conn, buffered, err := http.NewResponseController(x.w).Hijack()
	if err != nil {
		x.fail(err)
		return
	}
	defer conn.Close()
	x.status, x.latency = response.Status, time.Since(x.start)
	if err := writeSwitch(buffered.Writer, response.Header); err != nil {
		return
	}
	ahead, _ := buffered.Peek(buffered.Reader.Buffered()) // cannot fail: they are there
	x.written = join(x.ctx, &resumed{conn.(upstream.Stream), ahead}, response.Body.(upstream.Stream), &x.watchdog)
}

func writeSwitch(w *bufio.Writer, from upstream.Fields) error {
	header := http.Header{"Connection": {"Upgrade"}, "Upgrade": {from.Get("Upgrade")}}
	copyResponseHeader(header, from, "")
	_, _ = w.WriteString("HTTP/1.1 101 Switching Protocols\r\n") // Flush reports any error
	err := header.Write(w)
	_, _ = w.WriteString("\r\n")
	return errors.Join(err, w.Flush())
}
