package upstream

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net"
	"syscall"
)

// A Stream is a two-way connection whose sending half can end on its own.
type Stream interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// A plainStream can say which socket holds its bytes just as they are, with no TLS or buffer between. That may be nil.
type plainStream interface{ PlainSocket() *net.TCPConn }

// An End is one side of a tunnel. It first gives the bytes that were read from its stream ahead of time.
type End struct {
	Stream
	ahead []byte
	close func() error

	socket *net.TCPConn // nil unless the stream is plain
	raw    syscall.RawConn
	// These belong to Await, and are kept here so that it allocates nothing.
	isReadable func(fd uintptr) bool
	hasPeeked  bool
	failure    error
}

// NewEnd returns an End that reads and writes the stream.
func NewEnd(stream Stream, ahead []byte) *End {
	e := &End{Stream: stream, ahead: ahead, close: stream.Close}
	if plain, ok := stream.(plainStream); ok {
		e.socket = plain.PlainSocket()
	}
	if e.socket != nil {
		e.raw, _ = e.socket.SyscallConn() // fails only for a nil connection
		e.isReadable = e.peek
	}
	return e
}

// Buffered returns a copy of what a reader has read ahead.
func Buffered(r *bufio.Reader) []byte {
	ahead, _ := r.Peek(r.Buffered()) // cannot fail: they are there
	return bytes.Clone(ahead)
}

// ReadAfter reads what is left of the bytes that were read from r ahead of time, and then r.
func ReadAfter(ahead *[]byte, r io.Reader, p []byte) (int, error) {
	if len(*ahead) == 0 {
		*ahead = nil
		return r.Read(p)
	}
	n := copy(p, *ahead)
	*ahead = (*ahead)[n:]
	return n, nil
}

func (e *End) Read(p []byte) (int, error) { return ReadAfter(&e.ahead, e.Stream, p) }

// Close may be called more than once.
func (e *End) Close() error { return e.close() }

func (e *End) readsFromSocket() bool { return e.socket != nil && len(e.ahead) == 0 }

// Await waits until Read need not, so that no buffer is held meanwhile. Where that cannot be known, it returns at once.
func (e *End) Await() error {
	if framed, can := e.Stream.(interface{ Await() error }); can && len(e.ahead) == 0 {
		return framed.Await()
	}
	if !e.readsFromSocket() {
		return nil
	}
	e.hasPeeked = false
	if err := e.raw.Read(e.isReadable); err != nil {
		return err
	}
	return e.failure
}

// peek is called once, and again when the socket has become readable.
func (e *End) peek(fd uintptr) bool {
	if e.hasPeeked {
		return true
	}
	e.hasPeeked = true
	err := peekByte(fd)
	if errors.Is(err, syscall.EAGAIN) {
		return false
	}
	if !errors.Is(err, syscall.EINTR) {
		e.failure = err // a reset is reported only once, and Read would take it for an end
	}
	return true
}

func peekByte(fd uintptr) error {
	var one [1]byte
	_, _, err := syscall.Recvfrom(int(fd), one[:], syscall.MSG_PEEK) //nolint:gosec // a descriptor fits
	return err
}

// Spliceable returns how many bytes have arrived that Splice could move to another End.
func (e *End) Spliceable(to *End) int {
	if !e.readsFromSocket() || to.socket == nil {
		return 0
	}
	return unreadBytes(e.raw)
}

// Splice moves bytes that have arrived, within the kernel. It takes a pipe while it runs.
func (e *End) Splice(to *End, bytes int) (int64, error) {
	return io.CopyN(to.Stream, e.socket, int64(bytes))
}
