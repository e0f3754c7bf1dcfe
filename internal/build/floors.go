package build

import (
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/watch/store"
)

// floors are those of a cluster's Namespaces and of its IngressClass. Most have none, and are not here.
type floors map[store.Key]*translate.Floor

func namespaceKey(name string) store.Key {
	return store.Key{Kind: routes.KindNamespace, Object: routes.Object{Name: name}}
}

func (c *cluster) classKey() store.Key {
	return store.Key{Kind: routes.KindIngressClass, Object: routes.Object{Name: c.options.IngressClass}}
}

// updateFloors reads those that have changed, and makes the objects below them stale. Those objects are found
// by a search, since to note its own namespace in the index would cost each route more than a floor does.
func (c *cluster) updateFloors(view store.View, changes []store.Key) {
	changed := map[store.Key]bool{}
	for _, key := range changes {
		if key.Kind != routes.KindNamespace && key != c.classKey() {
			continue
		}
		source := routes.SourceKey{Cluster: c.source.Name, Kind: key.Kind, Object: key.Detached().Object}
		floor := &translate.Floor{Source: routes.Source{SourceKey: source}, Fault: panicFault}
		attempt(c.log, source, func() { floor = c.readFloor(view, key) })
		if reflect.DeepEqual(floor, c.floors[key]) {
			continue
		}
		changed[key] = true
		c.floors[key.Detached()] = floor
		if floor == nil {
			delete(c.floors, key)
		}
		c.rules.Set(source, floor.Declare())
	}
	if len(changed) == 0 {
		return
	}
	for _, source := range c.rules.Keys() {
		isBelow := changed[namespaceKey(source.Namespace)] || source.Kind == routes.KindIngress && changed[c.classKey()]
		if isBelow && source.Cluster == c.source.Name && source.Namespace != "" {
			c.stale = append(c.stale, store.Key{Kind: source.Kind, Object: source.Object})
		}
	}
}

func (c *cluster) readFloor(view store.View, key store.Key) *translate.Floor {
	if key.Kind == routes.KindIngressClass {
		if class := store.Get[networkingv1.IngressClass](view, key.Object); class != nil {
			return translate.ReadFloor(key.Kind, &class.ObjectMeta, c.options)
		}
	} else if namespace := store.Get[corev1.Namespace](view, key.Object); namespace != nil {
		return translate.ReadFloor(key.Kind, &namespace.ObjectMeta, c.options)
	}
	return nil
}

// addFloors stacks, on each of an object's rules, the floors of its class and of each namespace that it
// is in or leads to.
func (c *cluster) addFloors(l *lookups, declaration *routes.Declaration) {
	source := declaration.Source
	if source.Namespace == "" {
		return
	}
	own := c.floorAbove(l, source.Namespace)
	own.AddToPinned(declaration)
	for _, rule := range declaration.Rules {
		own.AddTo(declaration, rule)
		if source.Kind == routes.KindIngress {
			c.floors[c.classKey()].AddTo(declaration, rule)
		}
		for _, backend := range rule.AllBackends() {
			for _, service := range []routes.Object{backend.Service, serviceAt(backend.External)} {
				if service.Namespace != "" && service.Namespace != source.Namespace {
					c.floorOfService(l, service).AddTo(declaration, rule)
				}
			}
		}
	}
}

// floorOfService is for a Service of another namespace, which need not exist.
func (c *cluster) floorOfService(l *lookups, service routes.Object) *translate.Floor {
	key := store.Key{Kind: routes.KindService, Object: service}
	l.note(key)
	l.note(namespaceKey(service.Namespace))
	if !l.view.Has(key) {
		return c.floors[namespaceKey(service.Namespace)]
	}
	return c.floorAbove(l, service.Namespace)
}

// floorAbove returns the floor of a namespace that has an object. That may have arrived
// ahead of its Namespace, as the two watches are not in step. The floor then closes routes.
func (c *cluster) floorAbove(l *lookups, namespace string) *translate.Floor {
	key := namespaceKey(namespace)
	isWatched := c.source.IsCluster() && !c.options.IsSnapshot
	if !isWatched || l.view.Has(key) || !l.view.HasAny(routes.KindNamespace) {
		return c.floors[key]
	}
	l.note(key)
	return translate.UnreadFloor(routes.SourceKey{Kind: key.Kind, Object: key.Object})
}

// serviceAt returns the Service that the cluster's DNS could find a host:port at, or one with no namespace. A
// Service is NAME.NAMESPACE, which may go on with .svc, and a pod's name may come before that.
// In ADDRESS.NAMESPACE.pod, only the namespace is real.
func serviceAt(address string) routes.Object {
	host, _, _ := strings.Cut(strings.ToLower(address), ":")
	labels := strings.Split(strings.TrimSuffix(host, "."), ".")
	for i, label := range labels {
		if i >= 2 && (label == "svc" || label == "pod") {
			return routes.Object{Namespace: labels[i-1], Name: labels[i-2]}
		}
	}
	if n := len(labels); n == 2 || n == 3 {
		return routes.Object{Namespace: labels[n-1], Name: labels[n-2]}
	}
	return routes.Object{}
}
