package watch

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// packed is an object in its protobuf form. That is much smaller than the
// struct, and holds no pointer for the collector to follow on every cycle.
type packed string

// pack gives "" for nil.
func pack(object metav1.Object) packed {
	if object == nil {
		return ""
	}
	data, err := object.(interface{ Marshal() ([]byte, error) }).Marshal()
	if err != nil {
		panic(err) // the API's types always encode
	}
	return packed(data)
}

// unpack gives nil for "".
func unpack[T any, P interface {
	*T
	Unmarshal([]byte) error
}](data packed) P {
	if data == "" {
		return nil
	}
	object := P(new(T))
	if err := object.Unmarshal([]byte(data)); err != nil {
		panic(err) // pack wrote it
	}
	return object
}
