package compress

import (
	"bufio"
	"io"
	"net/http"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/semaphore"

	"github.com/gateway/gateway/internal/wire/budget"
)

const (
	// windowBits gives zstd and Brotli a window of 128 KiB. That of gzip is always 32 KiB.
	windowBits = 17
	// outputBytes are gathered for one write, since gzip puts out a few hundred bytes at a time.
	outputBytes = 32 << 10
	// maxLentBytes bounds all encoders in use, also where the process has no memory limit and so the budget has none.
	maxLentBytes = 256 << 20
)

// A codec is the encoder of one of the libraries.
type codec interface {
	io.WriteCloser
	Flush() error
	Reset(io.Writer)
}

// kinds has, for each coding, the most memory that an Encoder takes, and the spare ones.
var kinds = [...]struct {
	bytes    int
	newCodec func() codec
	spare    sync.Pool
}{
	Zstd:   {bytes: 1152 << 10, newCodec: newZstd},
	Gzip:   {bytes: 1024 << 10, newCodec: newGzip},
	Brotli: {bytes: 1536 << 10, newCodec: newBrotli},
}

var lent = semaphore.NewWeighted(maxLentBytes)

func newZstd() codec {
	encoder, _ := zstd.NewWriter(nil, // fails only for a wrong option
		zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithWindowSize(1<<windowBits),
		zstd.WithLowerEncoderMem(true),
		zstd.WithEncoderConcurrency(1)) // so it starts no goroutine
	return encoder
}

func newGzip() codec {
	encoder, _ := gzip.NewWriterLevel(nil, 4) // fails only for a wrong level
	return encoder
}

func newBrotli() codec {
	return brotli.NewWriterOptions(nil, brotli.WriterOptions{Quality: 2, LGWin: windowBits})
}

// An Encoder compresses the body of one answer.
type Encoder struct {
	coding  Coding
	codec   codec
	output  *bufio.Writer
	client  countingWriter
	account *budget.Account
	err     error // of a flush, for the next write to report
	isWhole bool
}

type countingWriter struct {
	http.ResponseWriter
	written int64
}

func (w *countingWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p)
	w.written += int64(n)
	return n, err
}

// Borrow returns an Encoder that is charged to the account, or nil if memory is short. Release must follow.
func Borrow(coding Coding, account *budget.Account, to http.ResponseWriter) *Encoder {
	kind := &kinds[coding]
	if !lent.TryAcquire(int64(kind.bytes)) {
		return nil
	}
	if !account.TryBorrow(budget.Buffer(kind.bytes)) {
		lent.Release(int64(kind.bytes))
		return nil
	}
	e, _ := kind.spare.Get().(*Encoder)
	if e == nil {
		e = &Encoder{coding: coding, codec: kind.newCodec(), output: bufio.NewWriterSize(nil, outputBytes)}
	}
	e.client, e.account, e.isWhole = countingWriter{ResponseWriter: to}, account, false
	e.output.Reset(&e.client)
	e.codec.Reset(e.output)
	return e
}

func (e *Encoder) Write(p []byte) (int, error) {
	if e.err != nil {
		return 0, e.err
	}
	return e.codec.Write(p)
}

// Flush sends the client enough to decode all that has been written.
func (e *Encoder) Flush() {
	e.emit(e.codec.Flush)
	e.client.ResponseWriter.(http.Flusher).Flush()
}

// Close writes the mark by which a decoder knows that the body is whole. So it is not for a body that was cut short.
func (e *Encoder) Close() error {
	e.account.Hold(budget.Unread)
	defer e.account.Release(budget.Unread)
	e.emit(e.codec.Close)
	e.isWhole = e.err == nil
	return e.err
}

func (e *Encoder) emit(fromCodec func() error) {
	if e.err == nil {
		e.err = fromCodec()
	}
	if e.err == nil {
		e.err = e.output.Flush()
	}
}

// Written returns how many bytes have been passed on to the client.
func (e *Encoder) Written() int64 { return e.client.written }

// Release ends the loan. An Encoder that stopped halfway is not used again, so nothing of one answer can reach another.
func (e *Encoder) Release() {
	kind := &kinds[e.coding]
	e.account.Release(budget.Buffer(kind.bytes))
	lent.Release(int64(kind.bytes))
	if e.isWhole {
		e.client, e.account = countingWriter{}, nil
		kind.spare.Put(e)
	}
}
