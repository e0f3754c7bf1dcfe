package watch

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
)

const (
	kindSlice  = "EndpointSlice"
	kindSecret = "Secret"
	kindClass  = "IngressClass"
)

type key struct {
	kind string
	routes.Object
}

func keyOf(object metav1.Object) key {
	return key{reflect.TypeOf(object).Elem().Name(), routes.Object{Namespace: object.GetNamespace(), Name: object.GetName()}}
}

// An inventory is the objects of one cluster, or of the manifests, with their
// translations. The Watcher's lock guards it.
type inventory struct {
	options translate.Options
	objects map[key]packed
	slices  map[routes.Object][]packed // by Service

	results map[key]*translation
	ordered []*translation // the same by precedence, which saves each compile its sort
	// changed and moved are the objects, and the Services' endpoints, that have
	// changed since the last build.
	changed map[key]bool
	moved   map[routes.Object]bool

	cluster *cluster // nil for manifests
}

func newInventory(options translate.Options) *inventory {
	return &inventory{options: options, objects: map[key]packed{}, slices: map[routes.Object][]packed{},
		results: map[key]*translation{}, changed: map[key]bool{}, moved: map[routes.Object]bool{}}
}

// set stores an object, or removes it if it is nil.
func (v *inventory) set(k key, object metav1.Object) {
	old, data := v.objects[k], pack(object)
	if old == data {
		return
	}
	if v.objects[k] = data; object == nil {
		delete(v.objects, k)
	}
	if k.kind != kindSlice {
		v.changed[k] = true
		return
	}
	if slice := unpack[discoveryv1.EndpointSlice](old); slice != nil {
		service := ownerOf(slice)
		v.slices[service], v.moved[service] = slices.DeleteFunc(v.slices[service], func(s packed) bool { return s == old }), true
		if len(v.slices[service]) == 0 {
			delete(v.slices, service)
		}
	}
	if slice, ok := object.(*discoveryv1.EndpointSlice); ok {
		service := ownerOf(slice)
		v.slices[service], v.moved[service] = append(v.slices[service], data), true
	}
}

func ownerOf(slice *discoveryv1.EndpointSlice) routes.Object {
	return routes.Object{Namespace: slice.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]}
}

// replace makes the given objects the only ones within a scope.
func (v *inventory) replace(within func(key) bool, objects map[key]metav1.Object) {
	for k := range v.objects {
		if within(k) && objects[k] == nil {
			v.set(k, nil)
		}
	}
	for k, object := range objects {
		v.set(k, object)
	}
}

// takeMoved adds the endpoints of the backends of each Service that has moved.
func (v *inventory) takeMoved(endpoints map[routes.Backend][]string) {
	add := func(result *translation) {
		for _, spec := range result.Specs {
			if v.moved[spec.Backend.Service] {
				endpoints[spec.Backend] = v.endpoints(spec.Backend)
			}
		}
	}
	for service := range v.moved {
		if result := v.results[key{routes.KindService, service}]; result != nil {
			add(result)
		}
	}
	for _, result := range v.ordered {
		if result.ingress != nil {
			add(result)
		}
	}
	v.moved = map[routes.Object]bool{}
}

func (v *inventory) endpoints(backend routes.Backend) []string {
	var all []*discoveryv1.EndpointSlice
	for _, data := range v.slices[backend.Service] {
		all = append(all, unpack[discoveryv1.EndpointSlice](data))
	}
	return translate.Endpoints(backend, unpack[corev1.Service](v.objects[key{routes.KindService, backend.Service}]), all)
}
