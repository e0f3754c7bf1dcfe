// Package cache holds bounded maps that forget what is used least. They are safe for several goroutines.
package cache

import (
	"math"

	"github.com/maypok86/otter/v2"
)

// A Cache maps K to V.
type Cache[K comparable, V any] struct {
	// entries are untyped, since the library adds half a megabyte to the binary for each pair of types.
	entries *otter.Cache[any, any]
}

// New returns a cache of at most so many entries.
func New[K comparable, V any](maxEntries int) *Cache[K, V] {
	return &Cache[K, V]{otter.Must(&otter.Options[any, any]{MaximumSize: maxEntries})}
}

// NewSized returns a cache whose entries' sizes add up to at most maxBytes.
func NewSized[K comparable, V any](maxBytes uint64, sizeOf func(K, V) int) *Cache[K, V] {
	weigh := func(key, value any) uint32 {
		return uint32(min(sizeOf(key.(K), value.(V)), math.MaxInt32)) //nolint:gosec // bounded by min
	}
	return &Cache[K, V]{otter.Must(&otter.Options[any, any]{MaximumWeight: maxBytes, Weigher: weigh})}
}

// Get returns the value of a key, if it has one.
func (c *Cache[K, V]) Get(key K) (value V, found bool) {
	entry, _ := c.entries.GetIfPresent(key)
	value, found = entry.(V)
	return value, found
}

// GetOrAdd returns the value of a key, and makes one if it has none.
func (c *Cache[K, V]) GetOrAdd(key K, create func() V) V {
	entry, _ := c.entries.ComputeIfAbsent(key, func() (value any, cancel bool) { return create(), false })
	return entry.(V)
}

// Set gives a key a value, and returns the one that it replaces, if any.
func (c *Cache[K, V]) Set(key K, value V) (former V, replaced bool) {
	entry, isNew := c.entries.Set(key, value)
	if isNew {
		return former, false
	}
	return entry.(V), true
}

// Delete removes a key, and returns its value, or the zero V.
func (c *Cache[K, V]) Delete(key K) V {
	entry, _ := c.entries.Invalidate(key)
	value, _ := entry.(V)
	return value
}

// Len returns the number of entries, once those past the bound have been forgotten.
func (c *Cache[K, V]) Len() int {
	c.entries.CleanUp()
	return c.entries.EstimatedSize()
}
