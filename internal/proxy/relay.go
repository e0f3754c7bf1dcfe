package proxy

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/gateway/gateway/internal/wire/budget"
	"github.com/gateway/gateway/internal/wire/upstream"
)

// A stream waits on a small buffer, or on none, and takes a large one only while more is sure to come.
// So idle streams are cheap, and busy ones make few system calls.
const (
	// smallBytes is more than a reader under the stream buffers, and no round
	// number, which a message might fill exactly.
	smallBytes = 4861
	largeBytes = 128 << 10
)

var (
	smallBuffers = sync.Pool{New: func() any { return new(make([]byte, smallBytes)) }}
	largeBuffers = sync.Pool{New: func() any { return new(make([]byte, largeBytes)) }}
)

// A writeError is a failure of the receiving side of a relay.
type writeError struct{ error }

func isWriteError(err error) bool {
	_, is := errors.AsType[writeError](err)
	return is
}

// A relay carries bytes one way.
type relay struct {
	to      io.Writer
	from    io.Reader
	flusher http.Flusher // if set, each piece but the last is flushed
	// sized says that the length is known, so that a pause is not the end of a message.
	sized    bool
	toClient bool
	// backlog is what the source piles up in this process while it is not read.
	backlog  int
	account  *budget.Account
	watchdog *watchdog

	total int64
}

// run copies until the source ends.
func (r *relay) run() error {
	for {
		err := r.await()
		if err == nil {
			err = r.passArrived()
		}
		if err == io.EOF { //nolint:errorlint // readers return it bare
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (r *relay) await() error {
	if end, isTunnel := r.from.(*upstream.End); isTunnel {
		return end.Await()
	}
	return nil
}

func (r *relay) passArrived() error {
	small := smallBuffers.Get().(*[]byte)
	n, err := r.pass(*small)
	smallBuffers.Put(small)
	if err != nil || n < smallBytes {
		return err
	}
	if spliced, err := r.splice(); spliced {
		return err
	}
	return r.passWhileBusy()
}

// passWhileBusy borrows a buffer for each piece, so that slow readers give theirs back once memory is short.
func (r *relay) passWhileBusy() error {
	for r.account.TryBorrow(budget.Buffer(largeBytes)) { // or else the small one will do
		n, err := r.passLarge()
		if err != nil || n < largeBytes && !r.sized || n < smallBytes {
			return err
		}
	}
	return nil
}

func (r *relay) passLarge() (int, error) {
	defer r.account.Release(budget.Buffer(largeBytes))
	large := largeBuffers.Get().(*[]byte)
	defer largeBuffers.Put(large)
	return r.pass(*large)
}

// pass carries one piece.
func (r *relay) pass(buffer []byte) (int, error) {
	n, err := r.from.Read(buffer)
	if n == 0 {
		return 0, err
	}
	r.watchdog.touch()
	r.total += int64(n)
	if isShortEnd := err != nil && n <= smallBytes; r.toClient && !isShortEnd {
		r.account.Hold(budget.Unread)
		defer r.account.Release(budget.Unread)
		if r.backlog > 0 {
			defer r.chargeBacklogOnStall()()
		}
	}
	if _, failed := r.to.Write(buffer[:n]); failed != nil {
		return n, writeError{failed}
	}
	if err == nil && r.flusher != nil {
		r.flusher.Flush()
	}
	r.watchdog.touch()
	return n, err
}

// stallTime is how long a write takes before the client is held not to be reading.
const stallTime = 500 * time.Millisecond

// chargeBacklogOnStall returns what to call once the write is over.
func (r *relay) chargeBacklogOnStall() (written func()) {
	account, charge, held := r.account, budget.Buffer(r.backlog), make(chan struct{})
	stall := time.AfterFunc(stallTime, func() {
		account.Hold(charge)
		close(held)
	})
	return func() {
		if !stall.Stop() {
			<-held
			account.Release(charge)
		}
	}
}
