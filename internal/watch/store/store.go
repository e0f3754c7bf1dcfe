// Package store holds the objects of one cluster, of whatever kind, and notes which have changed.
package store

import (
	"slices"
	"sync"

	"github.com/tidwall/btree"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gateway/gateway/internal/routes"
)

// A Store is safe for several goroutines.
type Store struct {
	mu      sync.Mutex
	items   *btree.BTreeG[Item] // by key
	owned   *btree.BTreeG[Item] // those with an owner, by owner
	changed *btree.BTreeG[Item] // of which only the keys count
	pinned  map[Key]bool        // see Pin
}

// New returns an empty store.
func New() *Store {
	return &Store{items: newTree(byKey), owned: newTree(byOwner), changed: newTree(byKey)}
}

func newTree(compare func(a, b Item) int) *btree.BTreeG[Item] {
	return btree.NewBTreeGOptions(func(a, b Item) bool { return compare(a, b) < 0 }, btree.Options{NoLocks: true})
}

// Put adds or replaces an object.
func (s *Store) Put(item Item) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.put(item)
}

// Pin adds or replaces an object, and has every later change to it passed over.
func (s *Store) Pin(item Item) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.put(item)
	if s.pinned == nil {
		s.pinned = map[Key]bool{}
	}
	s.pinned[item.Key()] = true
}

// Delete removes an object, if it is there.
func (s *Store) Delete(key Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pinned[key] {
		return
	}
	if old, found := s.items.Delete(newItem(key, "", nil)); found {
		s.forget(old)
	}
}

// Replace makes the items the only ones in a scope, in one step. An empty field
// of the scope stands for all; it may be followed only by others that are empty,
// except for the namespace of a kind that has none. It sorts the items.
func (s *Store) Replace(scope Key, items []Item) {
	slices.SortFunc(items, byKey)
	s.mu.Lock()
	defer s.mu.Unlock()
	var gone, changed []Item
	s.items.Ascend(newItem(scope, "", nil), func(old Item) bool {
		if !scope.covers(old.Key()) {
			return false
		}
		for len(items) > 0 && byKey(items[0], old) < 0 {
			changed = append(changed, items[0])
			items = items[1:]
		}
		if len(items) > 0 && items[0] == old {
			items = items[1:]
		} else if !s.pinned[old.Key()] {
			gone = append(gone, old)
		}
		return true
	})
	for _, old := range gone {
		s.items.Delete(old)
		s.forget(old)
	}
	for _, item := range append(changed, items...) {
		s.put(item)
	}
}

func (k Key) covers(other Key) bool {
	matches := func(wanted, got string) bool { return wanted == "" || wanted == got }
	return matches(k.Kind, other.Kind) && matches(k.Namespace, other.Namespace) && matches(k.Name, other.Name)
}

func (s *Store) put(item Item) {
	if s.pinned[item.Key()] {
		return
	}
	old, found := s.items.Set(item)
	if found && old == item {
		s.items.Set(old) // whose text the keys in use elsewhere point into
		return
	}
	if found {
		s.forget(old)
	}
	if item.owner() != "" {
		s.owned.Set(item)
	}
	s.noteChange(item)
}

func (s *Store) forget(old Item) {
	if old.owner() != "" {
		s.owned.Delete(old)
	}
	s.noteChange(old)
}

func (s *Store) noteChange(item Item) {
	if item.owner() != "" {
		item = newItem(item.changeKey(), "", nil)
	}
	s.changed.Set(item)
}

// A View is a store that stands still.
type View struct {
	store    *Store
	override *Item // see With
}

// With returns a view in which Get finds the object in place of the stored one of its name.
func (v View) With(object metav1.Object) View { return View{v.store, new(Pack(object, ""))} }

// Read calls read, and holds up all changes until it returns.
func (s *Store) Read(read func(View)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	read(View{store: s})
}

// TakeChanges returns, in order, the keys of the objects that have changed since its last call.
func (v View) TakeChanges() []Key {
	keys := make([]Key, 0, v.store.changed.Len())
	for item := range v.store.changed.Scan {
		keys = append(keys, item.Key())
	}
	v.store.changed.Clear()
	return keys
}

// SizeOf returns about how many bytes an object is encoded in, or zero if there is none.
func (v View) SizeOf(key Key) int {
	item, _ := v.store.items.Get(newItem(key, "", nil))
	return len(item.text)
}

// Get returns a copy of an object, or nil.
func Get[T any](v View, name routes.Object) *T {
	key := Key{KindOf[T](), name}
	if v.override != nil && v.override.Key() == key {
		return unpack[T](*v.override)
	}
	item, found := v.store.items.Get(newItem(key, "", nil))
	if !found {
		return nil
	}
	return unpack[T](item)
}

// Has reports whether an object is there, without reading it.
func (v View) Has(key Key) bool {
	_, found := v.store.items.Get(newItem(key, "", nil))
	return found
}

// HasAny reports whether there is an object of a kind.
func (v View) HasAny(kind string) (found bool) {
	v.store.items.Ascend(newItem(Key{Kind: kind}, "", nil), func(item Item) bool {
		found = item.Key().Kind == kind
		return false
	})
	return found
}

// Owned returns copies of the objects that were packed with an owner.
func Owned[T any](v View, owner routes.Object) []*T {
	first := newItem(Key{KindOf[T](), routes.Object{Namespace: owner.Namespace}}, owner.Name, nil)
	var objects []*T
	v.store.owned.Ascend(first, func(item Item) bool {
		isOwned := item.changeKey() == first.changeKey()
		if isOwned {
			objects = append(objects, unpack[T](item))
		}
		return isOwned
	})
	return objects
}

// All returns copies of the objects of a kind, by name. An empty namespace stands for all.
func All[T any](v View, namespace string) []*T {
	scope := Key{KindOf[T](), routes.Object{Namespace: namespace}}
	var objects []*T
	v.store.items.Ascend(newItem(scope, "", nil), func(item Item) bool {
		within := scope.covers(item.Key())
		if within {
			objects = append(objects, unpack[T](item))
		}
		return within
	})
	return objects
}

// Load decodes a stored object over an empty one of its kind that has only its name. It reports false if there is none.
func (v View) Load(object metav1.Object) bool {
	item, found := v.store.items.Get(newItem(KeyOf(object), "", nil))
	if found {
		unpackInto(item, object)
	}
	return found
}
