package upstream

import (
	"bufio"
	"bytes"
	"io"
)

// A Stream is a two-way connection whose sending half can end on its own.
type Stream interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// Resume returns a stream that first gives the bytes that were read from another ahead of time.
func Resume(stream Stream, ahead []byte) Stream { return &resumed{stream, ahead} }

// Buffered returns a copy of what a reader has read ahead.
func Buffered(r *bufio.Reader) []byte {
	ahead, _ := r.Peek(r.Buffered()) // cannot fail: they are there
	return bytes.Clone(ahead)
}

type resumed struct {
	Stream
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
