package kube

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	jsonserializer "k8s.io/apimachinery/pkg/runtime/serializer/json"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	kjson "sigs.k8s.io/json"
)

// This file notices the fields of Gateway API that our Go types drop.
// A cluster's CRDs can be newer than those types, and a new field can be a guard.

// UnreadAnnotation carries the paths of those fields from the decoder to translation, one on a line.
// Kubernetes allows no space in a name, so no object arrives with it.
const UnreadAnnotation = "unread fields"

// maxStrictErrors is where the JSON library stops reporting unknown fields.
const maxStrictErrors = 100

// UnreadFields returns the paths that NoteUnread found, such as "spec.listeners[0].filters".
func UnreadFields(object metav1.Object) []string {
	if text := object.GetAnnotations()[UnreadAnnotation]; text != "" {
		return strings.Split(text, "\n")
	}
	return nil
}

// NoteUnread records on an object which fields of its JSON it has no room for: unknown ones, and
// values that do not fit their type. Metadata and status guard nothing, and are passed over.
func NoteUnread(object metav1.Object, data []byte) error {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(data, &members); err != nil {
		return err
	}
	delete(members, "metadata")
	delete(members, "status")
	data, err := json.Marshal(members)
	if err != nil {
		return err
	}
	empty := reflect.New(reflect.TypeOf(object).Elem()).Interface()
	unknown, err := kjson.UnmarshalStrict(data, empty, kjson.DisallowUnknownFields)
	var paths []string
	if misfit, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		paths = append(paths, misfit.Field) // it has no indexes, so it stands for the whole object
	} else if err != nil {
		return err
	}
	for _, failure := range unknown {
		field, _ := errors.AsType[kjson.FieldError](failure) // the library promises one
		paths = append(paths, fmt.Sprintf("%.200s", field.FieldPath()))
	}
	if len(unknown) >= maxStrictErrors {
		paths = append(paths, "spec")
	}
	if len(paths) > 0 {
		meta := object.(metav1.ObjectMetaAccessor).GetObjectMeta().(*metav1.ObjectMeta)
		metav1.SetMetaDataAnnotation(meta, UnreadAnnotation, strings.Join(paths, "\n"))
	}
	return nil
}

func asGatewayAPI(value any) (metav1.Object, bool) {
	object, ok := value.(metav1.Object)
	return object, ok && reflect.TypeOf(value).Elem().PkgPath() == reflect.TypeFor[gatewayv1.Gateway]().PkgPath()
}

// decodeGatewayAPI does not fail for a value that the CRD allows and the Go type cannot hold,
// or one tenant's object would keep every object of its kind from being read.
func decodeGatewayAPI(data []byte, object metav1.Object) error {
	unknown, err := kjson.UnmarshalStrict(data, object, kjson.DisallowUnknownFields)
	if _, isMisfit := errors.AsType[*json.UnmarshalTypeError](err); isMisfit || len(unknown) > 0 {
		return NoteUnread(object, data)
	}
	return err
}

// decodeListItem decodes the next object of a JSON list.
func decodeListItem(d kjson.Decoder, into any) error {
	object, ok := asGatewayAPI(into)
	if !ok {
		return d.Decode(into)
	}
	var data json.RawMessage
	if err := d.Decode(&data); err != nil {
		return err
	}
	return decodeGatewayAPI(data, object)
}

// gatewayAPISerializer has decodeGatewayAPI read the objects of a watch, and the answers to single calls.
type gatewayAPISerializer struct {
	runtime.NegotiatedSerializer
	scheme *runtime.Scheme
}

func (s gatewayAPISerializer) DecoderToVersion(d runtime.Decoder, version runtime.GroupVersioner) runtime.Decoder {
	return gatewayAPIDecoder{s.NegotiatedSerializer.DecoderToVersion(d, version), s.scheme}
}

type gatewayAPIDecoder struct {
	others runtime.Decoder // for lists, and for a Status
	scheme *runtime.Scheme
}

func (d gatewayAPIDecoder) Decode(
	data []byte, defaults *schema.GroupVersionKind, into runtime.Object,
) (runtime.Object, *schema.GroupVersionKind, error) {
	kind, err := jsonserializer.DefaultMetaFactory.Interpret(data)
	if err != nil {
		return nil, nil, err
	}
	if kind.Group == gatewayv1.GroupName {
		kind.Version = gatewayv1.GroupVersion.Version // its type reads the olderVersions too
	}
	decoded, _ := d.scheme.New(*kind) // the other decoder reports a kind that is unknown
	object, ok := asGatewayAPI(decoded)
	if !ok {
		return d.others.Decode(data, defaults, into)
	}
	if reflect.TypeOf(into) == reflect.TypeOf(decoded) {
		decoded, object = into, into.(metav1.Object)
	}
	return decoded, kind, decodeGatewayAPI(data, object)
}
