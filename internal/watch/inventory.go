package watch

import (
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

type translation struct {
	translate.Result
	reads    []key // the other objects that it depends on
	replaced bool
	ingress  *networkingv1.Ingress // for its status; nil for a Service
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
		var ingress *networkingv1.Ingress
		switch data := v.objects[k]; {
		case data != "" && k.kind == routes.KindService:
			result = translate.Service(unpack[corev1.Service](data), old.Result, others, v.options)
		case data != "" && k.kind == routes.KindIngress:
			ingress = unpack[networkingv1.Ingress](data)
			result = translate.Ingress(ingress, others, v.options)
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
		v.results[k] = &translation{Result: result, reads: others.reads, ingress: ingress}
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

// lookups implements translate.Objects, and notes what was asked for.
type lookups struct {
	inventory *inventory
	reads     []key
}

func (l *lookups) read(k key) packed {
	if !slices.Contains(l.reads, k) {
		l.reads = append(l.reads, k)
	}
	return l.inventory.objects[k]
}

func (l *lookups) Service(name routes.Object) *corev1.Service {
	return unpack[corev1.Service](l.read(key{routes.KindService, name}))
}

func (l *lookups) Secret(name routes.Object) *corev1.Secret {
	return unpack[corev1.Secret](l.read(key{kindSecret, name}))
}

func (l *lookups) IngressClass(name string) *networkingv1.IngressClass {
	return unpack[networkingv1.IngressClass](l.read(key{kindClass, routes.Object{Name: name}}))
}
