package watch

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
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
	objects map[key]metav1.Object
	slices  map[routes.Object][]*discoveryv1.EndpointSlice // by Service

	results map[key]*translation
	ordered []*translation // the same by precedence, which saves each compile its sort
	// changed and moved are the objects, and the Services' endpoints, that have
	// changed since the last build.
	changed map[key]bool
	moved   map[routes.Object]bool

	cluster *cluster // nil for manifests
}

type translation struct {
	translate.Result
	reads    []key // the other objects that it depends on
	replaced bool
}

func newInventory(options translate.Options) *inventory {
	return &inventory{options: options, objects: map[key]metav1.Object{}, slices: map[routes.Object][]*discoveryv1.EndpointSlice{},
		results: map[key]*translation{}, changed: map[key]bool{}, moved: map[routes.Object]bool{}}
}

// set stores an object, or removes it if it is nil.
func (v *inventory) set(k key, object metav1.Object) {
	old := v.objects[k]
	if reflect.DeepEqual(old, object) {
		return
	}
	if v.objects[k] = object; object == nil {
		delete(v.objects, k)
	}
	if k.kind != kindSlice {
		v.changed[k] = true
		return
	}
	if slice, ok := old.(*discoveryv1.EndpointSlice); ok {
		service := ownerOf(slice)
		v.slices[service], v.moved[service] = slices.DeleteFunc(v.slices[service], func(s *discoveryv1.EndpointSlice) bool { return s == slice }), true
		if len(v.slices[service]) == 0 {
			delete(v.slices, service)
		}
	}
	if slice, ok := object.(*discoveryv1.EndpointSlice); ok {
		service := ownerOf(slice)
		v.slices[service], v.moved[service] = append(v.slices[service], slice), true
	}
}

// ownerOf finds the Service's name in its label, or where trimSlice has put it.
func ownerOf(slice *discoveryv1.EndpointSlice) routes.Object {
	return routes.Object{Namespace: slice.Namespace, Name: cmp.Or(slice.Labels[discoveryv1.LabelServiceName], slice.GenerateName)}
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

// translate brings the results up to date, and reports whether any differs.
func (v *inventory) translate() (differs bool) {
	if len(v.changed) == 0 {
		return false
	}
	stale := maps.Clone(v.changed)
	for _, result := range v.ordered {
		if slices.ContainsFunc(result.reads, func(read key) bool { return v.changed[read] }) {
			stale[key{result.Source.Kind, result.Source.Object}] = true
		}
	}
	v.changed = map[key]bool{}
	var added []*translation
	for k := range stale {
		old, others := v.results[k], &lookups{inventory: v}
		if old == nil {
			old = &translation{}
		}
		old.replaced = true
		var result translate.Result
		switch object := v.objects[k].(type) {
		case *corev1.Service:
			result = translate.Service(object, old.Result, others, v.options)
		case *networkingv1.Ingress:
			result = translate.Ingress(object, others, v.options)
		default:
			delete(v.results, k)
			differs = differs || len(old.Specs)+len(old.Problems) > 0
			continue
		}
		if reflect.DeepEqual(result, old.Result) {
			result = old.Result // the table shares these specs
		} else {
			differs = true
		}
		v.results[k] = &translation{Result: result, reads: others.reads}
		added = append(added, v.results[k])
		for _, spec := range result.Specs {
			v.moved[spec.Backend.Service] = true
		}
	}
	v.reorder(added)
	return differs
}

func (v *inventory) reorder(added []*translation) {
	precedence := func(a, b *translation) int { return a.Source.Compare(b.Source) }
	slices.SortFunc(added, precedence)
	v.ordered = slices.DeleteFunc(v.ordered, func(t *translation) bool { return t.replaced })
	for _, t := range added {
		at, _ := slices.BinarySearchFunc(v.ordered, t, precedence)
		v.ordered = slices.Insert(v.ordered, at, t)
	}
}

func (v *inventory) endpoints(backend routes.Backend) []string {
	service, _ := v.objects[key{routes.KindService, backend.Service}].(*corev1.Service)
	return translate.Endpoints(backend, service, v.slices[backend.Service])
}

// lookups implements translate.Objects, and notes what was asked for.
type lookups struct {
	inventory *inventory
	reads     []key
}

func lookUp[T any](l *lookups, k key) *T {
	if !slices.Contains(l.reads, k) {
		l.reads = append(l.reads, k)
	}
	object, _ := any(l.inventory.objects[k]).(*T)
	return object
}

func (l *lookups) Service(name routes.Object) *corev1.Service {
	return lookUp[corev1.Service](l, key{routes.KindService, name})
}

func (l *lookups) Secret(name routes.Object) *corev1.Secret {
	return lookUp[corev1.Secret](l, key{kindSecret, name})
}

func (l *lookups) IngressClass(name string) *networkingv1.IngressClass {
	return lookUp[networkingv1.IngressClass](l, key{kindClass, routes.Object{Name: name}})
}
