package spool

import (
	"io"
	"os"
	"sync"
)

// maxMemoryBytes is within what the memory budget charges for any upload of unknown length.
const maxMemoryBytes = 32 << 10

// A Body is written, and then read once. It may be closed from any goroutine, at any time.
type Body struct {
	spool *Spool
	owner string

	mu     sync.Mutex
	memory []byte   // all of it, while it is small
	file   *os.File // all of it, from then on
	// taken is the room that it has in the spool.
	size, offset, taken int64
	isClosed            bool
}

// NewBody returns an empty Body. It must be closed.
func (s *Spool) NewBody(owner string) *Body { return &Body{spool: s, owner: owner} }

func (b *Body) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	size := b.size + int64(len(p))
	switch {
	case b.isClosed:
		return 0, os.ErrClosed
	case size <= maxMemoryBytes:
		b.memory = append(b.memory, p...)
	default:
		if err := b.writeToDisk(p, size); err != nil {
			return 0, err
		}
	}
	b.size = size
	return len(p), nil
}

// writeToDisk is given the size that the body has with p.
func (b *Body) writeToDisk(p []byte, size int64) (err error) {
	if size > b.spool.MaxBody() {
		return ErrTooLarge
	}
	if err := b.spool.take(b.owner, size-b.taken); err != nil {
		return err
	}
	b.taken = size
	if b.file == nil {
		if b.file, err = b.spool.open(); err != nil {
			return err
		}
		p, b.memory = append(b.memory, p...), nil
	}
	if _, err := b.file.Write(p); err != nil {
		return diskError(err)
	}
	return nil
}

// Size returns how much has been written.
func (b *Body) Size() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.size
}

// Read gives the room back with the last byte, since the answer may go on for long.
func (b *Body) Read(p []byte) (n int, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	p = p[:min(int64(len(p)), b.size-b.offset)]
	switch {
	case b.offset == b.size:
		return 0, io.EOF
	case b.isClosed:
		return 0, os.ErrClosed
	case b.file == nil:
		n = copy(p, b.memory[b.offset:])
	default:
		if n, err = b.file.ReadAt(p, b.offset); err != nil {
			return 0, io.ErrUnexpectedEOF
		}
	}
	b.offset += int64(n)
	if b.offset < b.size {
		return n, nil
	}
	b.release()
	return n, io.EOF
}

// Close gives the room back.
func (b *Body) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.release()
}

func (b *Body) release() {
	if b.file != nil {
		b.spool.close(b.file)
	}
	if b.taken > 0 {
		b.spool.giveBack(b.owner, b.taken)
	}
	b.memory, b.file, b.taken, b.isClosed = nil, nil, 0, true
}
