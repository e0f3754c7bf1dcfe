package status

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/gateway/gateway/internal/wake"
)

// A queue is a set of things that are still to be written.
type queue[T comparable] struct {
	due wake.Signal

	mu      sync.Mutex
	items   map[T]bool
	delayed map[time.Duration]map[T]bool // what addLater will add
}

func newQueue[T comparable]() *queue[T] {
	return &queue[T]{due: wake.New(), items: map[T]bool{}, delayed: map[time.Duration]map[T]bool{}}
}

func (q *queue[T]) add(item T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.items[item] = true
	q.due.Send()
}

// addLater adds an item within a delay, together with all others that wait out the same one.
func (q *queue[T]) addLater(item T, delay time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.delayed[delay] == nil {
		q.delayed[delay] = map[T]bool{}
		time.AfterFunc(delay, func() {
			q.mu.Lock()
			defer q.mu.Unlock()
			maps.Copy(q.items, q.delayed[delay])
			delete(q.delayed, delay)
			q.due.Send()
		})
	}
	q.delayed[delay][item] = true
}

func (q *queue[T]) remove(item T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.items, item)
}

func (q *queue[T]) take() (item T, found bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for item = range q.items {
		delete(q.items, item)
		return item, true
	}
	q.items = map[T]bool{} // an emptied map keeps its size
	return item, false
}

// work calls write for each item until ctx ends. If write reports false, the item
// goes back, and the next call comes after a pause.
func (q *queue[T]) work(ctx context.Context, write func(T) (done bool)) {
	for ctx.Err() == nil {
		item, found := q.take()
		var retry <-chan time.Time
		due := q.due
		switch {
		case !found:
		case write(item):
			continue
		default:
			q.add(item)
			due = nil
			retry = time.After(writeRetry)
		}
		select {
		case <-due:
		case <-retry:
		case <-ctx.Done():
		}
	}
}
