package store

import (
	"cmp"
	"encoding/json"
	"reflect"
	"strings"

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
// and holds few pointers for the collector to follow. It never changes.
type Item struct {
	Key
	// Owner, if set, is the name under which Owned finds the object and changes to it are reported.
	Owner string
	data  string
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

// Pack encodes an object of any kind: a built-in one as protobuf, and a custom resource as JSON.
func Pack(object metav1.Object, owner string) *Item {
	var data []byte
	var err error
	if message, ok := asProtobuf(object); ok {
		data, err = message.Marshal()
	} else {
		data, err = json.Marshal(object)
	}
	if err != nil {
		panic(err) // it was decoded from one of these forms
	}
	return &Item{Key: KeyOf(object), Owner: owner, data: string(data)}
}

func unpack[T any](item *Item) *T {
	object := new(T)
	var err error
	if message, ok := asProtobuf(object); ok {
		err = message.Unmarshal([]byte(item.data))
	} else {
		err = json.Unmarshal([]byte(item.data), object)
	}
	if err != nil {
		panic(err) // Pack wrote it
	}
	return object
}

// changeKey is the key under which a change to the item is reported.
func (i *Item) changeKey() Key {
	return Key{i.Kind, routes.Object{Namespace: i.Namespace, Name: cmp.Or(i.Owner, i.Name)}}
}

// Compare orders keys by kind, namespace and name.
func (k Key) Compare(other Key) int {
	if k.Kind != other.Kind {
		return strings.Compare(k.Kind, other.Kind)
	}
	return k.Object.Compare(other.Object)
}
