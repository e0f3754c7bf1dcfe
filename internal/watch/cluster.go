package watch

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/gateway/gateway/internal/kube"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/translate/ingress"
	"github.com/gateway/gateway/internal/translate/service"
)

// A cluster feeds an inventory from an API server. The Watcher's lock guards it.
type cluster struct {
	watcher   *Watcher
	inventory *inventory
	client    *kube.Client
	log       *slog.Logger
	ctx       context.Context // ends when the cluster is turned off
	running   sync.WaitGroup

	feeds []*feed // that must be read before any of the cluster's routes count
	// secrets are followed one by one, so that no other Secret is ever in memory.
	secrets map[key]*feed

	unwritten            map[routes.Problem]bool
	eventsDue, statusDue signal
}

// A feed is one list and watch.
type feed struct {
	listed  bool
	awaited bool // a table has waited for it already
	err     error
	stop    context.CancelFunc
}

// AddCluster follows a cluster until ctx ends. The first table waits for the
// gateway's own, whose name is empty. The result waits for the end.
func (w *Watcher) AddCluster(ctx context.Context, name string, client *kube.Client, status *Status) (wait func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	v := w.inventories[name] // if its kubeconfig has changed, the last objects serve meanwhile
	known := v != nil && v.cluster.synced()
	if v == nil {
		options := w.Options
		options.Cluster = name
		v = newInventory(options)
	}
	c := &cluster{watcher: w, inventory: v, client: client, ctx: ctx, log: w.Log,
		secrets: map[key]*feed{}, unwritten: map[routes.Problem]bool{}, eventsDue: newSignal(), statusDue: newSignal()}
	if name != "" {
		c.log = w.Log.With("cluster", name)
	}
	v.cluster, w.inventories[name] = c, v

	namespaces := w.Namespaces
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
		if class := w.Options.IngressClass; class != "" { // it is in no namespace, so no Role can grant it
			c.feeds = append(c.feeds, follow(c, client.IngressClasses, routes.Object{Name: class}, nil))
		}
	}
	for _, namespace := range namespaces {
		in := routes.Object{Namespace: namespace}
		c.feeds = append(c.feeds, follow(c, client.Services, in, trimService))
		if !w.PolicyOnly {
			c.feeds = append(c.feeds, follow(c, client.EndpointSlices, in, trimSlice))
		}
		if w.Options.IngressClass != "" {
			c.feeds = append(c.feeds, follow(c, client.Ingresses, in, trimIngress))
		}
	}
	for _, f := range c.feeds {
		f.listed = known
	}
	w.Metrics.SetWatchUp(name, "routes", false)
	c.running.Go(func() { c.writeEvents(ctx) })
	if status != nil {
		c.running.Go(func() { c.writeStatus(ctx, status) })
	}
	w.wake.send()
	return func() {
		<-ctx.Done()
		w.mu.Lock()   // after this, followSecrets starts nothing
		w.mu.Unlock() //nolint:staticcheck // a barrier
		c.running.Wait()
		client.Close()
	}
}

// follow feeds the objects in a scope into the inventory. An empty namespace or name means all.
func follow[T any, P kube.Object[T]](c *cluster, resource kube.Resource[T, P], scope routes.Object, trim func(P)) *feed {
	ctx, stop := context.WithCancel(c.ctx)
	f, v, kind := &feed{stop: stop}, c.inventory, keyOf(P(new(T))).kind
	change := func(alter func()) {
		c.watcher.change(func() {
			if ctx.Err() == nil {
				alter()
			}
		})
	}
	c.running.Go(func() {
		resource.Follow(ctx, kube.Follower[P]{
			Namespace: scope.Namespace, Name: scope.Name, Trim: trim,
			Put:    func(object P) { change(func() { v.set(keyOf(object), object) }) },
			Delete: func(object P) { change(func() { v.set(keyOf(object), nil) }) },
			State:  func(err error) { change(func() { c.setState(f, kind, err) }) },
			Replace: func(all []P) {
				objects := make(map[key]metav1.Object, len(all))
				for _, object := range all {
					objects[keyOf(object)] = object
				}
				change(func() {
					f.listed = true
					v.replace(func(k key) bool {
						return k.kind == kind && cmp.Or(scope.Namespace, k.Namespace) == k.Namespace && cmp.Or(scope.Name, k.Name) == k.Name
					}, objects)
					c.setState(f, kind, f.err)
				})
			},
		})
	})
	return f
}

func (c *cluster) setState(f *feed, kind string, err error) {
	switch {
	case err != nil && f.err == nil:
		c.log.Error("the cluster cannot be read; what was last read stays in force", "kind", kind, "error", err)
	case err == nil && f.err != nil:
		c.log.Info("the cluster can be read again", "kind", kind)
	}
	f.err = err
	c.watcher.Metrics.SetWatchUp(c.inventory.options.Cluster, "routes", c.synced() && c.failure() == nil)
}

// synced reports whether everything has been read once. Manifests always have.
func (c *cluster) synced() bool {
	return c == nil || !slices.ContainsFunc(c.feeds, func(f *feed) bool { return !f.listed })
}

func (c *cluster) failure() error {
	for _, f := range c.feeds {
		if f.err != nil {
			return f.err
		}
	}
	return nil
}

// followSecrets follows the Secrets that some route uses, and forgets the rest.
func (c *cluster) followSecrets() {
	used := map[key]bool{}
	for _, result := range c.inventory.ordered {
		for _, k := range result.reads {
			if k.kind == kindSecret && len(validation.IsDNS1123Subdomain(k.Name)) == 0 {
				used[k] = true
			}
		}
	}
	for k := range used {
		if c.secrets[k] == nil && c.ctx.Err() == nil {
			c.secrets[k] = follow(c, c.client.Secrets, k.Object, trimSecret)
		}
	}
	for k, f := range c.secrets {
		if !used[k] {
			f.stop()
			delete(c.secrets, k)
			delete(c.inventory.objects, k)
		}
	}
}

func (f *feed) pending() bool { return f != nil && !f.listed && f.err == nil }

func (c *cluster) awaitsSecret() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(c.secrets)), func(f *feed) bool { return f.pending() && !f.awaited })
}

// mayResolve reports whether an object's problems may come only of a Secret
// that is still on its way.
func (c *cluster) mayResolve(k key) bool {
	if c == nil || c.inventory.results[k] == nil {
		return false
	}
	return slices.ContainsFunc(c.inventory.results[k].reads, func(read key) bool { return c.secrets[read].pending() || c.inventory.changed[read] })
}

// trimMeta keeps what translation reads, and the version that a watch resumes from.
func trimMeta(meta *metav1.ObjectMeta) {
	kept := metav1.ObjectMeta{Namespace: meta.Namespace, Name: meta.Name, UID: meta.UID,
		ResourceVersion: meta.ResourceVersion, CreationTimestamp: meta.CreationTimestamp}
	for name, value := range meta.Annotations {
		if service.Reads(name) || ingress.Reads(name) {
			metav1.SetMetaDataAnnotation(&kept, name, value)
			kept.Labels = meta.Labels
		}
	}
	*meta = kept
}

func trimService(service *corev1.Service) {
	trimMeta(&service.ObjectMeta)
	spec := &service.Spec
	*spec = corev1.ServiceSpec{Type: spec.Type, Ports: spec.Ports, ExternalName: spec.ExternalName, IPFamilies: spec.IPFamilies}
	service.Status = corev1.ServiceStatus{}
}

func trimIngress(ingress *networkingv1.Ingress) { trimMeta(&ingress.ObjectMeta) }

func trimSlice(slice *discoveryv1.EndpointSlice) {
	owner := slice.Labels[discoveryv1.LabelServiceName]
	trimMeta(&slice.ObjectMeta)
	slice.Labels = map[string]string{discoveryv1.LabelServiceName: owner}
	for i, endpoint := range slice.Endpoints {
		slice.Endpoints[i] = discoveryv1.Endpoint{Addresses: endpoint.Addresses, Conditions: endpoint.Conditions}
	}
}

func trimSecret(secret *corev1.Secret) {
	trimMeta(&secret.ObjectMeta)
	maps.DeleteFunc(secret.Data, func(key string, _ []byte) bool {
		return key != corev1.TLSCertKey && key != corev1.TLSPrivateKeyKey && key != translate.CAKey
	})
}
