package session

import (
	"container/list"
	"math"
	"sync"
	"sync/atomic"

	"github.com/gateway/gateway/internal/session/seal"
	"github.com/gateway/gateway/internal/wake/recheck"
)

// copies are this replica's cache of the records. Reading them takes no lock.
type copies struct {
	entries    sync.Map // ID to *entry
	tombstones tombstones
	// lists counts the full lists received. If one arrives during a read, the record
	// that was read may already be deleted, and no event would ever say so.
	lists atomic.Int64
	size  atomic.Int64

	rechecks *recheck.Set

	mu            sync.Mutex
	bytes, budget int
	order         list.List      // of the IDs, the next to be evicted first
	held          map[string]int // by ID
}

// An entry is one version of a record.
type entry struct {
	record *Record
	usage  *usage
	view   atomic.Pointer[view]
	tokens atomic.Pointer[Tokens] // nil until an app needs them
	// outdated is closed when the entry is replaced or removed.
	outdated chan struct{}
}

// A view is what requests need of an opened record. The tokens stay sealed.
type view struct {
	ring        *seal.Keyring
	session     *Session // nil if the record does not open
	refreshable bool
	progress
}

// needsBrowser reports whether refreshes cannot keep the session's identity current.
func (v *view) needsBrowser() bool { return !v.refreshable || v.StaleGroups }

func newCopies(rechecks *recheck.Set) *copies {
	return &copies{rechecks: rechecks, budget: math.MaxInt, held: map[string]int{}}
}

// outdate tells those who rely on an entry that it has been replaced or removed.
func (c *copies) outdate(e *entry) {
	close(e.outdated)
	c.recheck(e.record.ID)
}

func (c *copies) recheck(id string) {
	sessionID, _ := SplitID(id)
	c.rechecks.Session(sessionID)
}

func (c *copies) get(id string) *entry {
	e, _ := c.entries.Load(id)
	found, _ := e.(*entry)
	return found
}

func (c *copies) ended(id string) bool { return c.tombstones.has(id) }

// put keeps a record unless a later version, or its end, is known already.
func (c *copies) put(record *Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.wantsLocked(record) {
		c.putLocked(record)
	} else {
		c.recheck(record.ID)
	}
}

// putRead is put for a record that a call returned. lists is c.lists from before the call.
func (c *copies) putRead(record *Record, lists int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lists.Load() == lists || c.get(record.ID) != nil {
		c.putLocked(record)
	}
}

func (c *copies) putLocked(record *Record) {
	old := c.get(record.ID)
	// An edit of its labels gives a record a new Version in the same Generation.
	known := old != nil && (old.record.Generation > record.Generation || old.record.Version == record.Version)
	if !known && !c.ended(record.ID) {
		c.storeLocked(record, old)
	}
}

func (c *copies) storeLocked(record *Record, old *entry) {
	e := &entry{record: record, outdated: make(chan struct{})}
	if old != nil {
		e.usage = old.usage
		defer c.outdate(old)
	} else {
		e.usage = &usage{place: c.order.PushBack(record.ID)}
		c.size.Add(1)
	}
	c.entries.Store(record.ID, e)
	c.resizeLocked(e.usage, bytesOf(record))
}

// amend changes a session's view on this replica only, for a change that is not stored yet.
func (c *copies) amend(id string, change func(*view)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.get(id); old != nil && old.view.Load() != nil {
		next := &entry{record: old.record, usage: old.usage, outdated: make(chan struct{})}
		v := *old.view.Load()
		change(&v)
		next.view.Store(&v)
		c.entries.Store(id, next)
		c.outdate(old)
	}
}

func (c *copies) end(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tombstones.add(id)
	c.dropLocked(id)
}

func (c *copies) dropLocked(id string) {
	if e := c.get(id); e != nil {
		c.forgetLocked(e)
		c.outdate(e)
	} else {
		c.recheck(id) // a stream may have outlasted its entry
	}
}

// replace makes the cache match a full list. It leaves no tombstones, since a
// record that is not listed may be newer than the list. The list holds even against a later
// version, as the store may have been restored from a backup; if not, that version is reported next.
// It returns the listed records that are known to have ended.
func (c *copies) replace(all []*Record) (ended []*Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	listed := make(map[string]bool, len(all))
	for _, record := range all {
		listed[record.ID] = true
		switch old := c.get(record.ID); {
		case c.ended(record.ID):
			ended = append(ended, record)
		case old == nil || old.record.Version != record.Version || old.record.Sealed != record.Sealed:
			c.storeLocked(record, old)
		}
	}
	for _, record := range c.filter(func(r *Record) bool { return !listed[r.ID] }) {
		c.dropLocked(record.ID)
	}
	c.lists.Add(1)
	return ended
}

func (c *copies) each(visit func(*Record) bool) {
	c.entries.Range(func(_, e any) bool { return visit(e.(*entry).record) })
}

func (c *copies) filter(wanted func(*Record) bool) (records []*Record) {
	for record := range c.each {
		if wanted(record) {
			records = append(records, record)
		}
	}
	return records
}
