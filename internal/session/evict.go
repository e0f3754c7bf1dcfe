package session

import (
	"container/list"
	"sync/atomic"
	"time"

	"github.com/gateway/gateway/internal/wake/recheck"
)

// This file keeps the copies within their budget, by the clock algorithm. Package cache cannot do that
// here: it may turn away what has just been read, and it cannot spare an entry.

const (
	// maxCacheBytes is the budget for the copies of Indexed records.
	maxCacheBytes = 48 << 20
	// entryBytes is what an entry takes beside its sealed text and what is opened of that.
	entryBytes = 1024
	// A stream is checked at least once in each recheck.Backstop, and its session is spared for this long after.
	streamSpares = 2 * recheck.Backstop
	// maxSpared bounds the entries that one eviction passes over, should most belong to streams.
	maxSpared = 32
)

// A usage belongs to all versions of a record.
type usage struct {
	isRecent    atomic.Bool
	sparedUntil atomic.Int64 // in Unix seconds

	// These are under copies.mu.
	place *list.Element
	bytes int
}

// note writes only if it must, since the cores share this memory.
func (u *usage) note() {
	if !u.isRecent.Load() {
		u.isRecent.Store(true)
	}
}

// noteStream keeps a session and its tokens, so that the stream can ride out an outage.
func (u *usage) noteStream() { u.sparedUntil.Store(time.Now().Add(streamSpares).Unix()) }

// hold has the cache take in each change of a record, and evict none, until release is called.
func (c *copies) hold(id string) (release func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held[id]++
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.held[id]--; c.held[id] == 0 {
			delete(c.held, id)
		}
	}
}

// wantsLocked reports whether to keep a record that has changed. Other replicas' sessions displace none of this one's.
func (c *copies) wantsLocked(record *Record) bool {
	return c.bytes+bytesOf(record) <= c.budget || c.held[record.ID] > 0 || c.get(record.ID) != nil
}

func bytesOf(record *Record) int { return entryBytes + len(record.Sealed) }

// charge counts what has been opened of an entry.
func (c *copies) charge(e *entry, bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.get(e.record.ID) == e {
		c.resizeLocked(e.usage, e.usage.bytes+bytes)
	}
}

func (c *copies) resizeLocked(u *usage, bytes int) {
	c.bytes += bytes - u.bytes
	u.bytes = bytes
	for turns, spared := 2*c.order.Len(), 0; c.bytes > c.budget && turns > 0 && spared < maxSpared; turns-- {
		oldest := c.order.Front()
		c.order.MoveToBack(oldest)
		switch e := c.get(oldest.Value.(string)); {
		case e.usage.isRecent.Swap(false):
		case c.isSparedLocked(e.record.ID):
			spared++
		default:
			c.forgetLocked(e)
		}
	}
}

func (c *copies) isSparedLocked(id string) bool {
	sessionID, _ := SplitID(id)
	session := c.get(sessionID)
	return c.held[id] > 0 || session != nil && time.Now().Unix() < session.usage.sparedUntil.Load()
}

// forgetLocked tells no one, as the record has not changed.
func (c *copies) forgetLocked(e *entry) {
	c.entries.Delete(e.record.ID)
	c.order.Remove(e.usage.place)
	c.bytes -= e.usage.bytes
	c.size.Add(-1)
}
