package watch

import (
	"maps"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/watch/store"
)

const (
	// maxSingleSecrets are followed one by one, so that no other Secret is ever in memory.
	// With more, all are followed together, which takes one call to the API server.
	maxSingleSecrets = 100
	// secretCallsPerSecond paces those that RBAC lets us read only by name.
	secretCallsPerSecond = 100

	// usefulSecrets leaves out the types that are many or large, and hold no certificate for a route.
	usefulSecrets = "type!=helm.sh/release.v1,type!=kubernetes.io/service-account-token," +
		"type!=kubernetes.io/dockerconfigjson,type!=kubernetes.io/dockercfg"
)

var (
	kindSecret    = store.KindOf[corev1.Secret]()
	kindConfigMap = store.KindOf[corev1.ConfigMap]()
)

// IsReadByName reports whether objects of a kind are followed only while some route uses them.
func IsReadByName(kind string) bool { return kind == kindSecret || kind == kindConfigMap }

// namedFeeds are how a cluster's Secrets and ConfigMaps are followed.
type namedFeeds struct {
	single map[store.Key]*feed
	// together has a feed of Secrets for each namespace, or one for all. It is nil for one that was refused.
	together map[string]*feed
	// pending are those in use that have been neither read nor refused.
	pending  map[store.Key]bool
	throttle *rate.Limiter
}

func newNamedFeeds() namedFeeds {
	return namedFeeds{
		single:   map[store.Key]*feed{},
		together: map[string]*feed{},
		pending:  map[store.Key]bool{},
		throttle: rate.NewLimiter(secretCallsPerSecond, 3*maxSingleSecrets),
	}
}

func (s *namedFeeds) optionsFor(scope store.Key) (fields string, throttle *rate.Limiter) {
	switch {
	case !IsReadByName(scope.Kind):
		return "", nil
	case scope.Name == "":
		return usefulSecrets, nil
	}
	return "", s.throttle
}

// Use says whether some route uses a Secret or a ConfigMap. It reports whether this one is yet to be read.
func (s *Source) Use(name store.Key, used bool) (isPending bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.cluster
	validName := len(validation.IsDNS1123Subdomain(name.Name)) == 0
	if c == nil || c.sources.PolicyOnly || !validName || s.used[name] == used {
		return false
	}
	if used {
		s.used[name] = true
		c.followNamed(name)
		return c.named.pending[name]
	}
	delete(s.used, name)
	delete(c.named.pending, name)
	c.stopSingle(name)
	if name.Kind != kindSecret || c.named.together[c.scopeOf(name)] == nil {
		s.Store.Delete(name)
	}
	return false
}

// scopeOf returns the namespace in which a Secret is followed together with others.
func (c *cluster) scopeOf(name store.Key) string {
	if len(c.sources.Namespaces) == 0 {
		return metav1.NamespaceAll
	}
	return name.Namespace
}

func (c *cluster) followNamed(name store.Key) {
	if c.ctx.Err() != nil {
		return
	}
	if name.Kind == kindConfigMap { // routes use few, and the others may be large
		c.named.single[name] = follow(c, c.client.ConfigMaps, name.Object)
		c.named.pending[name] = true
		return
	}
	scope := c.scopeOf(name)
	together, tried := c.named.together[scope]
	if !tried && len(c.source.used) > maxSingleSecrets {
		together = follow(c, c.client.Secrets, routes.Object{Namespace: scope})
		c.named.together[scope] = together
	}
	if together == nil {
		c.named.single[name] = follow(c, c.client.Secrets, name.Object)
	}
	if together == nil || !together.listed {
		c.named.pending[name] = true
	}
}

func (c *cluster) stopSingle(name store.Key) {
	if f := c.named.single[name]; f != nil {
		f.stop()
		delete(c.named.single, name)
	}
}

// settleNamed follows a change in the state of such a feed.
func (c *cluster) settleNamed(f *feed) {
	if !f.listed && !apierrors.IsForbidden(f.err) {
		return
	}
	if f.scope.Name != "" {
		delete(c.named.pending, f.scope)
		return
	}
	if !f.listed {
		f.stop()
		c.named.together[f.scope.Namespace] = nil
	}
	for name := range c.source.used {
		switch {
		case name.Kind != kindSecret, c.scopeOf(name) != f.scope.Namespace:
		case f.listed:
			c.stopSingle(name)
			delete(c.named.pending, name)
		case c.named.single[name] == nil:
			c.followNamed(name)
		}
	}
}

// Pending returns the Secrets and ConfigMaps in use that have been neither read nor refused yet.
func (s *Source) Pending() map[store.Key]bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	pending := map[store.Key]bool{}
	if s.cluster != nil {
		maps.Copy(pending, s.cluster.named.pending)
	}
	return pending
}

// Refused returns why one of the Secrets and ConfigMaps in use may not be read, or nil if all may.
func (s *Source) Refused() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cluster == nil {
		return nil
	}
	for _, f := range s.cluster.named.single {
		if apierrors.IsForbidden(f.err) {
			return f.err
		}
	}
	return nil
}
