// Package logqueue stands between a log and its file or pipe, so that no one who logs waits for whoever reads.
package logqueue

import (
	"bytes"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gateway/gateway/internal/wake"
)

const (
	// maxBytes is how much may wait to be written. Vital lines may go on to maxVitalBytes.
	maxBytes, maxVitalBytes = 4 << 20, 5 << 20
	// batchBytes is the most that a pipe takes in one piece, so that two logs on one pipe never mix within a line.
	batchBytes = 4096
)

// A Queue is a writer that never blocks and never fails. Each write is one line, and is kept or dropped whole.
type Queue struct {
	due wake.Signal
	// held is the bytes that are waiting or being written.
	held                  atomic.Int64
	dropped, droppedVital atomic.Int64

	mu      sync.Mutex
	waiting []*batch
}

// A batch is lines that share a write.
type batch struct {
	bytes.Buffer
	lines, vitalLines int64
}

var spareBatches = sync.Pool{New: func() any { return new(batch) }}

// New returns a Queue that writes for as long as the process runs. After writing
// all that it has, it pauses for gather, so that the next lines share a write.
func New(to io.Writer, gather time.Duration) *Queue {
	q := &Queue{due: wake.New()}
	go func() {
		for range q.due {
			for _, b := range q.take() {
				q.write(to, b)
			}
			time.Sleep(gather)
		}
	}()
	return q
}

func (q *Queue) Write(line []byte) (int, error) {
	if !q.add(line, false) {
		q.dropped.Add(1)
	}
	return len(line), nil
}

// Vital returns a writer to the same queue, whose lines are the last to be dropped.
func (q *Queue) Vital() io.Writer { return vital{q} }

type vital struct{ queue *Queue }

func (v vital) Write(line []byte) (int, error) {
	if !v.queue.add(line, true) {
		v.queue.droppedVital.Add(1)
	}
	return len(line), nil
}

// Dropped counts the lines, other than vital ones, that found no room or could not be written.
func (q *Queue) Dropped() int64 { return q.dropped.Load() }

// DroppedVital counts the vital lines that found no room or could not be written.
func (q *Queue) DroppedVital() int64 { return q.droppedVital.Load() }

// Flush waits until all lines have been written, but not past the deadline.
func (q *Queue) Flush(deadline time.Time) {
	for q.held.Load() > 0 && time.Now().Before(deadline) {
		time.Sleep(time.Millisecond)
	}
}

func (q *Queue) add(line []byte, isVital bool) (hadRoom bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	held := q.held.Load() + int64(len(line))
	if held > maxVitalBytes || held > maxBytes && !isVital {
		return false
	}
	q.held.Add(int64(len(line)))
	if len(q.waiting) == 0 || q.waiting[len(q.waiting)-1].Len()+len(line) > batchBytes {
		q.waiting = append(q.waiting, spareBatches.Get().(*batch))
		q.due.Send()
	}
	b := q.waiting[len(q.waiting)-1]
	_, _ = b.Write(line) // a buffer cannot fail
	if isVital {
		b.vitalLines++
	} else {
		b.lines++
	}
	return true
}

func (q *Queue) take() []*batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken := q.waiting
	q.waiting = nil
	return taken
}

func (q *Queue) write(to io.Writer, b *batch) {
	if _, err := to.Write(b.Bytes()); err != nil {
		q.dropped.Add(b.lines)
		q.droppedVital.Add(b.vitalLines)
	}
	q.held.Add(-int64(b.Len()))
	if b.Cap() <= 2*batchBytes { // or the batches that are held could be far larger than their lines
		b.Reset()
		b.lines, b.vitalLines = 0, 0
		spareBatches.Put(b)
	}
}
