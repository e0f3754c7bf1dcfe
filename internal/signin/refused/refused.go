// Package refused remembers a replica's latest refusals, for the console.
package refused

import (
	"cmp"
	"container/list"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	maxOfClass  = 3000
	maxOfCaller = 300
	// MaxFound bounds the refusals in one answer.
	MaxFound = 100
)

// A Refusal is one request or connection that was not let in. It holds no query, cookie or token.
type Refusal struct {
	At        time.Time `json:"at"`
	RequestID string    `json:"id"`
	Reason    string    `json:"reason"`
	Caller    string    `json:"caller,omitempty"` // a user or a machine
	Client    string    `json:"client,omitempty"`
	Request   string    `json:"request"` // the method, host and path
	Route     string    `json:"route,omitempty"`
	Detail    string    `json:"detail,omitempty"`
}

// A Class is a kind of caller. Each has room of its own, so that a flood from one pushes out nothing of another's.
type Class int

// The classes.
const (
	Anonymous Class = iota
	Outsider        // known, but not admitted by the global rules
	Member
	classCount
)

// A Memory is safe for concurrent use, and its zero value is empty.
type Memory struct{ classes [classCount]queue }

type queue struct {
	mu       sync.Mutex
	all      list.List                  // of *Refusal, the oldest first
	byCaller map[string][]*list.Element // likewise
}

func (r *Refusal) key() string { return cmp.Or(r.Caller, r.Client) }

// Add keeps a refusal. It copies the texts, which may be parts of a whole request's.
func (m *Memory) Add(class Class, r Refusal) {
	for _, text := range []*string{&r.RequestID, &r.Caller, &r.Request, &r.Route} {
		*text = clip(*text, 256)
	}
	r.Detail = clip(r.Detail, 768)
	q := &m.classes[class]
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.byCaller == nil {
		q.byCaller = map[string][]*list.Element{}
	}
	switch {
	case len(q.byCaller[r.key()]) == maxOfCaller:
		q.dropOldestOf(r.key())
	case q.all.Len() == maxOfClass:
		q.dropOldestOf(q.all.Front().Value.(*Refusal).key())
	}
	q.byCaller[r.key()] = append(q.byCaller[r.key()], q.all.PushBack(&r))
}

func clip(text string, bytes int) string {
	if len(text) > bytes {
		return strings.ToValidUTF8(text[:bytes], "") + "…"
	}
	return strings.Clone(text)
}

func (q *queue) dropOldestOf(key string) {
	own := q.byCaller[key]
	q.all.Remove(own[0])
	if len(own) == 1 {
		delete(q.byCaller, key)
	} else {
		q.byCaller[key] = slices.Delete(own, 0, 1)
	}
}

// Find returns the latest refusals with a request ID, a client's address, or a part of a caller's name.
// With no query, it returns those of callers who are known.
func (m *Memory) Find(query string) (found []Refusal) {
	part := strings.ToLower(query)
	for class := range m.classes {
		for _, r := range m.classes[class].snapshot() {
			isCallers := r.Caller != "" && strings.Contains(strings.ToLower(r.Caller), part)
			if isCallers || query != "" && (r.RequestID == query || r.Client == query) {
				found = append(found, *r)
			}
		}
	}
	slices.SortFunc(found, func(a, b Refusal) int { return b.At.Compare(a.At) })
	return found[:min(len(found), MaxFound)]
}

func (q *queue) snapshot() []*Refusal {
	q.mu.Lock()
	defer q.mu.Unlock()
	all := make([]*Refusal, 0, q.all.Len())
	for e := q.all.Front(); e != nil; e = e.Next() {
		all = append(all, e.Value.(*Refusal))
	}
	return all
}
