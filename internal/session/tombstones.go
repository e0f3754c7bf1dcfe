package session

import (
	"slices"
	"sync"
)

// maxTombstones bounds the memory of ended sessions.
const maxTombstones = 100_000

// tombstones are the IDs of the records that ended last. Those are the ones that a read in flight or a failover can
// bring back. Package cache would not do: once it is full, it keeps old entries in place of new ones.
type tombstones struct {
	ids sync.Map

	mu     sync.Mutex
	ring   []string
	oldest int // the place in a full ring
}

func (t *tombstones) has(id string) bool {
	_, found := t.ids.Load(id)
	return found
}

func (t *tombstones) add(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, isKnown := t.ids.LoadOrStore(id, nil); isKnown {
		return
	}
	if len(t.ring) < maxTombstones {
		t.ring = append(t.ring, id)
		return
	}
	t.ids.Delete(t.ring[t.oldest])
	t.ring[t.oldest] = id
	t.oldest = (t.oldest + 1) % maxTombstones
}

func (t *tombstones) all() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.ring)
}
