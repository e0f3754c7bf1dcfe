package watch

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/translate/ingress"
	"github.com/gateway/gateway/internal/translate/service"
)

// A translation is what one Service or Ingress comes to.
type translation struct {
	translate.Result
	reads    []key                 // the other objects that it depends on
	ingress  *networkingv1.Ingress // for its status; nil for a Service
	replaced bool
}

func (t *translation) contributes() bool { return len(t.Specs)+len(t.Problems) > 0 }

// translate brings the results up to date, and reports whether any differs.
func (v *inventory) translate() (differs bool) {
	if len(v.changed) == 0 {
		return false
	}
	for _, source := range v.takeStale() {
		k := key{source.Kind, source.Object}
		old := cmp.Or(v.results[k], &translation{})
		old.replaced = true
		next := v.translateOne(k, old.Result)
		if next == nil {
			delete(v.results, k)
			differs = differs || old.contributes()
			continue
		}
		if reflect.DeepEqual(next.Result, old.Result) {
			next.Result = old.Result // the table shares these specs
		} else {
			differs = differs || old.contributes() || next.contributes()
		}
		at, _ := slices.BinarySearchFunc(v.ordered, next.Source, func(t *translation, source routes.Source) int { return t.Source.Compare(source) })
		v.results[k], v.ordered = next, slices.Insert(v.ordered, at, next)
		for _, spec := range next.Specs {
			v.moved[spec.Backend.Service] = true
		}
	}
	v.ordered = slices.DeleteFunc(v.ordered, func(t *translation) bool { return t.replaced })
	return differs
}

// takeStale returns the objects that have changed or depend on one that has, by
// precedence. Their specs then lie in memory in the order in which each compile reads them.
func (v *inventory) takeStale() []routes.Source {
	stale := maps.Clone(v.changed)
	for _, result := range v.ordered {
		if slices.ContainsFunc(result.reads, func(read key) bool { return v.changed[read] }) {
			stale[key{result.Source.Kind, result.Source.Object}] = true
		}
	}
	v.changed = map[key]bool{}
	sources := make([]routes.Source, 0, len(stale))
	for k := range stale {
		object := cmp.Or(unpack[metav1.PartialObjectMetadata](v.objects[k]), &metav1.PartialObjectMetadata{})
		sources = append(sources, routes.Source{Kind: k.kind, Object: k.Object, Created: object.CreationTimestamp.Unix()})
	}
	slices.SortFunc(sources, routes.Source.Compare)
	return sources
}

// translateOne returns nil for an object that is gone, or is of a kind that makes no routes.
func (v *inventory) translateOne(k key, previous translate.Result) *translation {
	t, others := &translation{}, &lookups{inventory: v}
	switch data := v.objects[k]; {
	case data != "" && k.kind == routes.KindService:
		t.Result = service.Translate(unpack[corev1.Service](data), previous, others, v.options)
	case data != "" && k.kind == routes.KindIngress:
		t.ingress = unpack[networkingv1.Ingress](data)
		t.Result = ingress.Translate(t.ingress, others, v.options)
	default:
		return nil
	}
	t.reads = others.reads
	return t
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
