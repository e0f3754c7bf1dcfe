package watch

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gateway/gateway/internal/kube"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/watch/manifest"
	"github.com/gateway/gateway/internal/watch/store"
)

// A cluster is one connection that feeds a source. The source's lock guards it.
type cluster struct {
	sources *Sources
	source  *Source
	client  *kube.Client
	log     *slog.Logger
	ctx     context.Context // ends when the cluster is turned off
	running sync.WaitGroup

	feeds []*feed // that must be read before any of the cluster's routes count
	named namedFeeds
}

// A feed is one list and watch.
type feed struct {
	scope  store.Key
	listed bool
	absent bool // the cluster does not know the kind
	err    error
	stop   context.CancelFunc
}

// AddCluster follows a cluster until ctx ends. If the name is known already, its
// objects serve until they have been read again. The result waits for the end.
func (s *Sources) AddCluster(ctx context.Context, name string, client *kube.Client) (wait func()) {
	source := s.source(name)
	source.mu.Lock()
	defer source.mu.Unlock()
	c := &cluster{
		sources: s,
		source:  source,
		client:  client,
		log:     s.Log,
		ctx:     ctx,
		named:   newNamedFeeds(),
	}
	if name != "" {
		c.log = s.Log.With("cluster", name)
	}
	source.cluster = c
	source.isCluster.Store(true)
	s.Metrics.SetWatchUp(name, "routes", false)
	c.followRoutes()
	for name := range source.used {
		c.followNamed(name)
	}
	if s.WhileConnected != nil {
		c.running.Go(func() { s.WhileConnected(ctx, source, client) })
	}
	s.Changed.Send()
	return c.wait
}

func (c *cluster) wait() {
	<-c.ctx.Done()
	// Whoever takes the lock after this sees that ctx has ended, and starts no feed.
	c.source.mu.Lock()
	c.source.mu.Unlock() //nolint:staticcheck // a barrier
	c.running.Wait()
	c.client.Close()
}

func (c *cluster) followRoutes() {
	namespaces, class := c.sources.Namespaces, c.sources.IngressClass
	readsAPI := c.sources.GatewayAPI && c.source.Name == ""
	if len(namespaces) == 0 || readsAPI { // that API selects among all of them
		c.feeds = append(c.feeds, follow(c, c.client.Namespaces, routes.Object{}))
	} else {
		for _, name := range namespaces {
			c.feeds = append(c.feeds, follow(c, c.client.Namespaces, routes.Object{Name: name}))
		}
	}
	if class != "" {
		c.feeds = append(c.feeds, follow(c, c.client.IngressClasses, routes.Object{Name: class}))
	}
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		in := routes.Object{Namespace: namespace}
		c.feeds = append(c.feeds, follow(c, c.client.Services, in))
		if !c.sources.PolicyOnly {
			c.feeds = append(c.feeds, follow(c, c.client.EndpointSlices, in))
		}
		if class != "" {
			c.feeds = append(c.feeds, follow(c, c.client.Ingresses, in))
		}
	}
	if readsAPI {
		c.followGatewayAPI(namespaces)
	}
}

func (c *cluster) followGatewayAPI(namespaces []string) {
	c.feeds = append(c.feeds, follow(c, c.client.GatewayClasses, routes.Object{}))
	for _, namespace := range namespaces {
		in := routes.Object{Namespace: namespace}
		c.feeds = append(c.feeds,
			follow(c, c.client.Gateways, in),
			follow(c, c.client.ListenerSets, in),
			follow(c, c.client.HTTPRoutes, in),
			follow(c, c.client.GRPCRoutes, in),
			follow(c, c.client.TLSRoutes, in),
			follow(c, c.client.TCPRoutes, in),
			follow(c, c.client.ReferenceGrants, in),
			follow(c, c.client.BackendTLSPolicies, in),
		)
	}
}

// follow feeds the objects in a scope into the store. An empty namespace or name means all.
func follow[T any, P kube.Object[T]](c *cluster, resource kube.Resource[T, P], scope routes.Object) *feed {
	ctx, stop := context.WithCancel(c.ctx)
	f := &feed{scope: store.Key{Kind: store.KindOf[T](), Object: scope}, stop: stop}
	objects := c.source.Store
	fields, throttle := c.named.optionsFor(f.scope)
	change := func(alter func()) {
		c.source.mu.Lock()
		defer c.source.mu.Unlock()
		if ctx.Err() == nil {
			alter()
			c.sources.Changed.Send()
		}
	}
	follow := kube.Follow[T, P, store.Item]
	if f.scope.Kind == routes.KindNamespace && scope.Name != "" {
		follow = kube.FollowOrPoll[T, P, store.Item]
	}
	c.running.Go(func() {
		follow(ctx, resource, kube.Follower[P, store.Item]{
			Namespace: scope.Namespace,
			Name:      scope.Name,
			Fields:    fields,
			Throttle:  throttle,
			Keep:      func(object P) store.Item { return pack(c.narrowed(object)) },
			Put:       func(item store.Item) { change(func() { objects.Put(item) }) },
			Delete:    func(object P) { change(func() { objects.Delete(store.KeyOf(object)) }) },
			State:     func(err error) { change(func() { c.setState(f, err) }) },
			Preview:   func(some []store.Item) { change(func() { c.preview(some) }) },
			Replace: func(all []store.Item) {
				change(func() {
					objects.Replace(f.scope, all)
					f.listed = true
					c.setState(f, f.err)
				})
			},
		})
	})
	return f
}

// narrowed keeps a gateway for some namespaces from taking Ingresses with no class.
// It reads the class only for its floor.
func (c *cluster) narrowed(object metav1.Object) metav1.Object {
	if class, is := object.(*networkingv1.IngressClass); is && len(c.sources.Namespaces) > 0 {
		delete(class.Annotations, networkingv1.AnnotationIsDefaultIngressClass)
	}
	return object
}

// passOverClass lets a gateway for some namespaces do without its IngressClass, which no Role can grant.
// It returns any other failure.
func (c *cluster) passOverClass(f *feed, err error) error {
	if f.scope.Kind != routes.KindIngressClass || len(c.sources.Namespaces) == 0 || f.listed ||
		!apierrors.IsForbidden(err) {
		return err
	}
	c.log.Info("with no right to read the IngressClass, only Namespaces and Gateways can have floors")
	f.listed = true
	f.stop()
	return nil
}

// preview lets translation begin on the first list. No route counts until the source is synced.
func (c *cluster) preview(some []store.Item) {
	if c.source.synced {
		return
	}
	for _, item := range some {
		c.source.Store.Put(item)
	}
}

// noteAbsence takes a kind of Gateway API that the cluster does not know for one with no objects.
// It returns any other failure.
func (c *cluster) noteAbsence(f *feed, err error) error {
	if err == nil && f.absent {
		c.log.Info("the cluster now has a kind of Gateway API", "kind", f.scope.Kind)
		f.absent = false
	}
	if !apierrors.IsNotFound(err) || !manifest.IsOfGatewayAPI(f.scope.Kind) {
		return err
	}
	if !f.absent {
		c.log.Warn("the cluster lacks a kind of Gateway API; to use it, apply its CustomResourceDefinition, "+
			"which needs no restart", "kind", f.scope.Kind)
	}
	f.absent, f.listed = true, true
	c.source.Store.Replace(f.scope, nil)
	return nil
}

func (c *cluster) setState(f *feed, err error) {
	err = c.passOverClass(f, c.noteAbsence(f, err))
	switch {
	case f.scope.Kind == kindSecret && f.scope.Name == "" && !f.listed && apierrors.IsForbidden(err):
		c.log.Warn("Secrets cannot be read together, so each takes a watch of its own", "error", err)
	case apierrors.IsTooManyRequests(err) && f.err == nil: // as for a moment after a CRD has changed
		c.log.Warn("the API server is too busy to be read; what was last read stays in force", "kind", f.scope.Kind, "error",
			err)
	case err != nil && f.err == nil:
		c.log.Error("the cluster cannot be read; what was last read stays in force", "kind", f.scope.Kind, "error", err)
	case err == nil && f.err != nil:
		c.log.Info("the cluster can be read again", "kind", f.scope.Kind)
	}
	f.err = err
	if IsReadByName(f.scope.Kind) {
		c.settleNamed(f)
	}
	if !slices.ContainsFunc(c.feeds, func(f *feed) bool { return !f.listed }) {
		c.source.synced = true
	}
	c.sources.Metrics.SetWatchUp(c.source.Name, "routes", c.source.synced && c.failure() == nil)
}

func (c *cluster) failure() error {
	for _, f := range c.feeds {
		if f.err != nil {
			return f.err
		}
	}
	return nil
}
