package proxy

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/wire/budget"
)

var (
	errBodyTooLarge = errors.New("the body is larger than gateway/max-body")
	errFinished     = errors.New("the exchange is over")
)

// A clientBody is a request's body as the upstream reads it, on another goroutine.
type clientBody struct {
	x     *exchange
	limit int64 // zero for none
	// isBuffered says that the body is still held once it has been read, and so stays charged.
	isBuffered bool
	ended      atomic.Bool
	reading    atomic.Bool
	failure    atomic.Pointer[error]

	mu       sync.Mutex // held through each read
	total    int64
	finished bool
}

func (b *clientBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.finished {
		return 0, errFinished
	}
	b.x.watchdog.touch() // the last piece has been sent
	n, err := b.readClient(p)
	b.x.watchdog.touch()
	b.total += int64(n)
	if b.limit > 0 && b.total > b.limit {
		n, err = 0, errBodyTooLarge
	}
	b.x.out.CopyBody(p[:n], err == io.EOF) //nolint:errorlint // readers return it bare
	if err == io.EOF {                     //nolint:errorlint // readers return it bare
		b.ended.Store(true)
		if !b.isBuffered {
			b.x.releaseUpload()
		}
	} else if err != nil {
		b.failure.Store(new(err))
	}
	return n, err
}

func (b *clientBody) readClient(p []byte) (int, error) {
	b.reading.Store(true)
	defer b.reading.Store(false)
	if !b.x.out.GRPC { // whose client may rightly have nothing to say
		b.x.in.Account.Hold(budget.Unsent)
		defer b.x.in.Account.Release(budget.Unsent)
	}
	return b.x.in.Request.Body.Read(p)
}

// err returns what went wrong on the client's side, if anything.
func (b *clientBody) err() error {
	if b == nil || b.failure.Load() == nil {
		return nil
	}
	return *b.failure.Load()
}

// finish ends all reading, as the server demands before a handler returns.
func (b *clientBody) finish() {
	if !b.ended.Load() {
		b.x.client.StopReading(b.x.status != 0 && b.x.status != pages.StatusClientClosed)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.finished = true
}
