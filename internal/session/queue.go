package session

import "sync"

// A queue runs jobs in the order of their arrival, a limited number at once. One that waits costs no goroutine.
type queue struct {
	limit int

	mu      sync.Mutex
	waiting []func()
	running int
	closed  bool
	workers sync.WaitGroup
}

// add does not wait. It drops the job once the queue has closed.
func (q *queue) add(job func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return
	}
	q.waiting = append(q.waiting, job)
	if q.running < q.limit {
		q.running++
		q.workers.Go(q.work)
	}
}

func (q *queue) work() {
	for job := q.next(); job != nil; job = q.next() {
		job()
	}
}

// next returns nil to a worker that is to end.
func (q *queue) next() func() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		q.waiting = nil
		q.running--
		return nil
	}
	job := q.waiting[0]
	q.waiting[0] = nil
	q.waiting = q.waiting[1:]
	return job
}

// close drops the jobs that have not begun, and waits for the others.
func (q *queue) close() {
	q.mu.Lock()
	q.closed = true
	q.waiting = nil
	q.mu.Unlock()
	q.workers.Wait()
}
