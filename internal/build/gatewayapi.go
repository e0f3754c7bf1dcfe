package build

import (
	"cmp"
	"iter"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/translate/gatewayapi"
	"github.com/gateway/gateway/internal/watch/store"
)

type apiTranslator func(l *lookups, name routes.Object) gatewayapi.Translation

// apiTranslators are the kinds of Gateway API that have a status.
var apiTranslators = map[string]apiTranslator{
	routes.KindGatewayClass:     ifPresent(gatewayapi.TranslateClass),
	routes.KindGateway:          ifPresent(gatewayapi.TranslateGateway),
	routes.KindListenerSet:      ifPresent(gatewayapi.TranslateListenerSet),
	routes.KindBackendTLSPolicy: ifPresent(gatewayapi.TranslatePolicy),
	routes.KindHTTPRoute:        asRoute(gatewayapi.FromHTTP),
	routes.KindGRPCRoute:        asRoute(gatewayapi.FromGRPC),
	routes.KindTLSRoute:         asRoute(gatewayapi.FromTLS),
	routes.KindTCPRoute:         asRoute(gatewayapi.FromTCP),
}

func ifPresent[T any](read func(*T, gatewayapi.Objects, translate.Options) gatewayapi.Translation) apiTranslator {
	return func(l *lookups, name routes.Object) gatewayapi.Translation {
		if object := store.Get[T](l.view, name); object != nil {
			return read(object, l, l.options)
		}
		return gatewayapi.Translation{}
	}
}

func asRoute[T any](convert func(*T) *gatewayapi.Route) apiTranslator {
	return ifPresent(func(object *T, others gatewayapi.Objects, options translate.Options) gatewayapi.Translation {
		return gatewayapi.TranslateRoute(convert(object), others, options)
	})
}

// apiState is what the translations of Gateway API leave beside their rules.
type apiState struct {
	parents     map[store.Key]*gatewayapi.Parent // by the parentKey of a Gateway, and of each of its ListenerSets
	results     map[routes.SourceKey]*gatewayapi.Result
	lastParents []gatewayapi.ParentResult
	// changed are the objects whose result has changed since the last takeChanged.
	changed map[routes.SourceKey]bool

	// These are the lists that were read, by listKey, each until one of its objects changes.
	grants   map[store.Key][]*gatewayv1.ReferenceGrant
	policies map[store.Key][]*gatewayv1.BackendTLSPolicy
	sets     map[store.Key][]*gatewayv1.ListenerSet
}

func newAPIState() *apiState {
	return &apiState{
		parents:  map[store.Key]*gatewayapi.Parent{},
		results:  map[routes.SourceKey]*gatewayapi.Result{},
		changed:  map[routes.SourceKey]bool{},
		grants:   map[store.Key][]*gatewayv1.ReferenceGrant{},
		policies: map[store.Key][]*gatewayv1.BackendTLSPolicy{},
		sets:     map[store.Key][]*gatewayv1.ListenerSet{},
	}
}

// parentKey is noted by a route in place of the Gateway's own key, so that it is
// translated again only when the listeners change, and not for each write of status.
func parentKey(kind string, name routes.Object) store.Key {
	return store.Key{Kind: "listeners of " + kind, Object: name}
}

// listKey stands for all objects of a kind in a namespace, or in every one.
func listKey(kind, namespace string) store.Key {
	return store.Key{Kind: kind, Object: routes.Object{Namespace: namespace}}
}

// forgetList is given an object that has changed. If its kind is read in lists, it returns what their readers noted.
func (s *apiState) forgetList(view store.View, changed store.Key) (noted []store.Key) {
	list := listKey(changed.Kind, changed.Namespace)
	switch changed.Kind {
	case store.KindOf[gatewayv1.ReferenceGrant]():
		delete(s.grants, list)
	case routes.KindListenerSet:
		list.Namespace = ""
		delete(s.sets, list)
	case routes.KindBackendTLSPolicy:
		// Nearly every route reads this list, so it notes only its Services.
		versions := append(slices.Clip(s.policies[list]), store.Get[gatewayv1.BackendTLSPolicy](view, changed.Object))
		for _, policy := range versions {
			if policy != nil {
				noted = append(noted, servicesOf(policy)...)
			}
		}
		delete(s.policies, list)
		return noted
	default:
		return nil
	}
	return []store.Key{list}
}

func servicesOf(policy *gatewayv1.BackendTLSPolicy) (keys []store.Key) {
	for _, ref := range policy.Spec.TargetRefs {
		name := routes.Object{Namespace: policy.Namespace, Name: string(ref.Name)}
		keys = append(keys, store.Key{Kind: routes.KindService, Object: name})
	}
	return keys
}

// set keeps a translation. It returns the keys of the parents that it has changed.
func (s *apiState) set(source routes.SourceKey, translation gatewayapi.Translation) []store.Key {
	s.shareParents(translation.Result)
	if !reflect.DeepEqual(s.results[source], translation.Result) {
		s.changed[source] = true
	}
	s.results[source] = translation.Result
	if translation.Result == nil {
		delete(s.results, source)
	}
	if source.Kind != routes.KindGateway {
		return nil
	}
	// Its ports are in no result, and its status waits for them.
	s.changed[source] = true
	former, next := s.parents[parentKey(source.Kind, source.Object)], translation.Parent
	if reflect.DeepEqual(former, next) {
		return nil
	}
	for _, key := range parentKeys(former) {
		if s.parents[key] == former { // else the set has moved to another Gateway
			delete(s.parents, key)
		}
	}
	for _, key := range parentKeys(next) {
		s.parents[key] = next
	}
	return slices.Concat(parentKeys(former), parentKeys(next))
}

// shareParents saves memory, as most routes have the same to say of the same Gateway.
func (s *apiState) shareParents(result *gatewayapi.Result) {
	switch {
	case result == nil || len(result.Parents) == 0:
	case slices.EqualFunc(result.Parents, s.lastParents, gatewayapi.ParentResult.Equal):
		result.Parents = s.lastParents
	default:
		s.lastParents = result.Parents
	}
}

func parentKeys(parent *gatewayapi.Parent) []store.Key {
	if parent == nil {
		return nil
	}
	keys := []store.Key{parentKey(routes.KindGateway, parent.Name)}
	for set := range parent.Sets {
		keys = append(keys, parentKey(routes.KindListenerSet, set))
	}
	return keys
}

func (s *apiState) takeChanged() iter.Seq[routes.SourceKey] {
	changed := s.changed
	s.changed = map[routes.SourceKey]bool{}
	return maps.Keys(changed)
}

func lookUpAll[T any](l *lookups, known map[store.Key][]*T, namespace string) []*T {
	l.note(listKey(store.KindOf[T](), namespace))
	return listOf(l.view, known, namespace)
}

func listOf[T any](view store.View, known map[store.Key][]*T, namespace string) []*T {
	key := listKey(store.KindOf[T](), namespace)
	objects, found := known[key]
	if !found {
		objects = store.All[T](view, namespace)
	}
	if len(objects) > 0 {
		known[key] = objects
	}
	return objects
}

func (l *lookups) Grants(namespace string) []*gatewayv1.ReferenceGrant {
	return lookUpAll(l, l.api.grants, namespace)
}

func (l *lookups) Policies(service routes.Object) []*gatewayv1.BackendTLSPolicy {
	l.note(store.Key{Kind: routes.KindService, Object: service})
	return listOf(l.view, l.api.policies, service.Namespace)
}

func (l *lookups) ListenerSets() []*gatewayv1.ListenerSet { return lookUpAll(l, l.api.sets, "") }

func (l *lookups) GatewayClass(name string) *gatewayv1.GatewayClass {
	return lookUp[gatewayv1.GatewayClass](l, routes.Object{Name: name})
}

func (l *lookups) Gateway(name routes.Object) *gatewayv1.Gateway {
	return lookUp[gatewayv1.Gateway](l, name)
}

// NamespaceLabels has the one that the API server gives each namespace, even if a manifest leaves that out.
func (l *lookups) NamespaceLabels(name string) map[string]string {
	namespace := cmp.Or(lookUp[corev1.Namespace](l, routes.Object{Name: name}), &corev1.Namespace{})
	if namespace.Labels[corev1.LabelMetadataName] == name {
		return namespace.Labels
	}
	labels := map[string]string{}
	maps.Copy(labels, namespace.Labels)
	labels[corev1.LabelMetadataName] = name
	return labels
}

func (l *lookups) Parent(source routes.SourceKey) *gatewayapi.Parent {
	key := parentKey(source.Kind, source.Object)
	l.note(key)
	return l.api.parents[key]
}
