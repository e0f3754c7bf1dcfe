package build

import (
	"cmp"
	"crypto/tls"
	"iter"
	"slices"

	"github.com/tidwall/btree"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/watch/store"
)

// An index records which other objects each translation read, and the reverse.
type index struct {
	reads   map[store.Key][]store.Key
	readers *btree.BTreeG[dependency] // by the object that was read
}

type dependency struct{ read, reader store.Key }

func newIndex() *index {
	before := func(a, b dependency) bool { return cmp.Or(a.read.Compare(b.read), a.reader.Compare(b.reader)) < 0 }
	return &index{
		reads:   map[store.Key][]store.Key{},
		readers: btree.NewBTreeGOptions(before, btree.Options{NoLocks: true}),
	}
}

// set replaces what an object reads, and returns what it read before.
func (x *index) set(reader store.Key, reads []store.Key) []store.Key {
	former := x.reads[reader]
	for _, read := range former {
		x.readers.Delete(dependency{read, reader})
	}
	for _, read := range reads {
		x.readers.Set(dependency{read, reader})
	}
	if len(reads) == 0 {
		delete(x.reads, reader)
	} else {
		x.reads[reader] = reads
	}
	return former
}

func (x *index) readersOf(read store.Key) iter.Seq[store.Key] {
	return func(yield func(store.Key) bool) {
		x.readers.Ascend(dependency{read: read}, func(d dependency) bool { return d.read == read && yield(d.reader) })
	}
}

func (x *index) isRead(key store.Key) bool {
	for range x.readersOf(key) {
		return true
	}
	return false
}

// lookups implements gatewayapi.Objects, and notes what was asked for.
type lookups struct {
	view     store.View
	hosts    hosts
	rules    *routes.Builder
	api      *apiState
	options  translate.Options
	previous *routes.Declaration // of the object that is being translated; may be nil
	reads    []store.Key
}

// maxSearched is how many of the latest reads are searched for a repeat. Other repeats are removed at the end.
const maxSearched = 16

func (l *lookups) note(key store.Key) {
	if !slices.Contains(l.reads[max(0, len(l.reads)-maxSearched):], key) {
		l.reads = append(l.reads, key)
	}
}

// maxDecodedAgain is the size up to which an object is decoded for each reader. Keeping all would double the store.
const maxDecodedAgain = 8 << 10

func lookUp[T any](l *lookups, name routes.Object) *T {
	key := store.Key{Kind: store.KindOf[T](), Object: name}
	l.note(key)
	if l.view.SizeOf(key) <= maxDecodedAgain {
		return store.Get[T](l.view, name)
	}
	return translate.Remember(l.options.Memo, key.Kind, name, "decoded", func() *T { return store.Get[T](l.view, name) })
}

func (l *lookups) ConfigMap(name routes.Object) *corev1.ConfigMap {
	return lookUp[corev1.ConfigMap](l, name)
}

func (l *lookups) Service(name routes.Object) *corev1.Service { return lookUp[corev1.Service](l, name) }
func (l *lookups) Secret(name routes.Object) *corev1.Secret   { return lookUp[corev1.Secret](l, name) }

func (l *lookups) IngressClass(name string) *networkingv1.IngressClass {
	return lookUp[networkingv1.IngressClass](l, routes.Object{Name: name})
}

func (l *lookups) LastCertificate(secret routes.Object) *tls.Certificate {
	if l.previous == nil {
		return nil
	}
	for _, rule := range l.previous.Rules {
		for _, certificate := range rule.Certificates {
			if certificate.Secret == secret {
				return certificate.Pair
			}
		}
	}
	return nil
}
