package http2

import "sync"

// A chunk is a piece of a queue.
type chunk struct {
	bytes []byte
	next  *chunk
}

const (
	smallChunkBytes = 4 << 10
	// largeChunkBytes fill a TLS record.
	largeChunkBytes = 16 << 10
)

var smallChunks, largeChunks = newChunkPool(smallChunkBytes), newChunkPool(largeChunkBytes)

func newChunkPool(size int) *sync.Pool {
	return &sync.Pool{New: func() any { return &chunk{bytes: make([]byte, 0, size)} }}
}

// poison, which tests set, spoils each chunk as it goes back to its pool.
var poison func([]byte)

// A queue holds bytes in pooled chunks, and none while it is empty. It copies what goes in and what comes out.
type queue struct {
	pool        *sync.Pool
	first, last *chunk
	offset      int // of the first unread byte
	length      int
}

// Write never fails.
func (q *queue) Write(p []byte) (int, error) {
	q.length += len(p)
	for rest := p; len(rest) > 0; {
		if q.last == nil || len(q.last.bytes) == cap(q.last.bytes) {
			q.grow()
		}
		n := min(len(rest), cap(q.last.bytes)-len(q.last.bytes))
		q.last.bytes, rest = append(q.last.bytes, rest[:n]...), rest[n:]
	}
	return len(p), nil
}

func (q *queue) grow() {
	next := q.pool.Get().(*chunk)
	if q.last == nil {
		q.first = next
	} else {
		q.last.next = next
	}
	q.last = next
}

func (q *queue) read(p []byte) (total int) {
	for q.first != nil && total < len(p) {
		n := copy(p[total:], q.first.bytes[q.offset:])
		total, q.offset, q.length = total+n, q.offset+n, q.length-n
		if q.offset == len(q.first.bytes) {
			q.giveBack(q.take())
		}
	}
	return total
}

// take removes the first chunk, which the caller must give back.
func (q *queue) take() *chunk {
	taken := q.first
	q.length -= len(taken.bytes) - q.offset
	q.first, q.offset = taken.next, 0
	if q.first == nil {
		q.last = nil
	}
	return taken
}

func (q *queue) giveBack(c *chunk) {
	if poison != nil {
		poison(c.bytes[:cap(c.bytes)])
	}
	c.bytes, c.next = c.bytes[:0], nil
	q.pool.Put(c)
}

func (q *queue) release() {
	for q.first != nil {
		q.giveBack(q.take())
	}
}
