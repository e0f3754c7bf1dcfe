package store

import (
	"cmp"
	"reflect"
	"strings"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gateway/gateway/internal/routes"
)

// A Key names an object in one cluster.
type Key struct {
	Kind string
	routes.Object
}

// KindOf returns the kind of an API type, which is the name of its Go type.
func KindOf[T any]() string { return reflect.TypeFor[T]().Name() }

// KeyOf returns the key of an object.
func KeyOf(object metav1.Object) Key {
	name := routes.Object{Namespace: object.GetNamespace(), Name: object.GetName()}
	return Key{reflect.TypeOf(object).Elem().Name(), name}
}

// An Item is an object in its encoded form. That is much smaller than the struct,
// and is one string, in which the collector has nothing to follow. It never changes.
type Item struct {
	// text is the kind, the namespace, the name, the owner and the data, one after the other,
	// with a separator after each of the first two.
	text                                 string
	namespaceAt, nameAt, ownerAt, dataAt uint32
}

// separator sorts before any other byte, so that texts compare as their keys do.
const separator = "\x00"

func newItem(key Key, owner string, data []byte) Item {
	var item Item
	item.namespaceAt = lengthOf(key.Kind) + 1
	item.nameAt = item.namespaceAt + lengthOf(key.Namespace) + 1
	item.ownerAt = item.nameAt + lengthOf(key.Name)
	item.dataAt = item.ownerAt + lengthOf(owner)
	item.text = key.Kind + separator + key.Namespace + separator + key.Name + owner + string(data)
	return item
}

func lengthOf(text string) uint32 { return uint32(len(text)) } //nolint:gosec // every source bounds its objects

// Key returns the object's key.
func (i Item) Key() Key {
	name := routes.Object{Namespace: i.text[i.namespaceAt : i.nameAt-1], Name: i.name()}
	return Key{i.text[:i.namespaceAt-1], name}
}

func (i Item) name() string  { return i.text[i.nameAt:i.ownerAt] }
func (i Item) owner() string { return i.text[i.ownerAt:i.dataAt] }

func byKey(a, b Item) int { return strings.Compare(a.text[:a.ownerAt], b.text[:b.ownerAt]) }

// byOwner orders items by kind, namespace, owner and name.
func byOwner(a, b Item) int {
	if order := strings.Compare(a.text[:a.nameAt], b.text[:b.nameAt]); order != 0 {
		return order
	}
	if order := strings.Compare(a.owner(), b.owner()); order != 0 {
		return order
	}
	return strings.Compare(a.name(), b.name())
}

// protobuf is what the API server's own types implement.
type protobuf interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// asProtobuf goes by the package, since a custom resource may inherit the methods of its metadata.
func asProtobuf(object any) (protobuf, bool) {
	message, ok := object.(protobuf)
	return message, ok && strings.HasPrefix(reflect.TypeOf(object).Elem().PkgPath(), "k8s.io/api/")
}

// Pack encodes an object of any kind: a built-in one as protobuf, and a custom resource as compressed JSON.
// An owner, if given, is the name under which Owned finds the object and changes to it are reported.
func Pack(object metav1.Object, owner string) Item {
	var data []byte
	var err error
	if message, ok := asProtobuf(object); ok {
		data, err = message.Marshal()
	} else {
		data, err = compress(object)
	}
	if err != nil {
		panic(err) // it was decoded from one of these forms
	}
	return newItem(KeyOf(object), owner, data)
}

func unpack[T any](item Item) *T {
	object := new(T)
	unpackInto(item, object)
	return object
}

func unpackInto[T any](item Item, object T) {
	data := []byte(item.text[item.dataAt:])
	var err error
	if message, ok := asProtobuf(object); ok {
		err = message.Unmarshal(data)
	} else {
		err = decompress(data, object)
	}
	if err != nil {
		panic(err) // Pack wrote it
	}
}

// changeKey is the key under which a change to the item is reported.
func (i Item) changeKey() Key {
	key := i.Key()
	key.Name = cmp.Or(i.owner(), key.Name)
	return key
}

// Detached returns a copy that does not keep an Item in memory, as that item's own key does.
func (k Key) Detached() Key {
	shared := func(text string) string { return unique.Make(text).Value() }
	return Key{shared(k.Kind), routes.Object{Namespace: shared(k.Namespace), Name: strings.Clone(k.Name)}}
}

// Compare orders keys by kind, namespace and name.
func (k Key) Compare(other Key) int {
	if k.Kind != other.Kind {
		return strings.Compare(k.Kind, other.Kind)
	}
	return k.Object.Compare(other.Object)
}
