package watch

import (
	"maps"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/store"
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

var kindSecret = store.KindOf[corev1.Secret]()

// secretFeeds are how a cluster's Secrets are followed.
type secretFeeds struct {
	single map[routes.Object]*feed
	// together has a feed for each namespace, or one for all. It is nil for one that was refused.
	together map[string]*feed
	// pending are the Secrets in use that have been neither read nor refused.
	pending  map[routes.Object]bool
	throttle *rate.Limiter
}

func newSecretFeeds() secretFeeds {
	return secretFeeds{
		single:   map[routes.Object]*feed{},
		together: map[string]*feed{},
		pending:  map[routes.Object]bool{},
		throttle: rate.NewLimiter(secretCallsPerSecond, 3*maxSingleSecrets),
	}
}

func (s *secretFeeds) optionsFor(scope store.Key) (fields string, throttle *rate.Limiter) {
	switch {
	case scope.Kind != kindSecret:
		return "", nil
	case scope.Name == "":
		return usefulSecrets, nil
	}
	return "", s.throttle
}

// UseSecret says whether some route uses a Secret. It reports whether this one is yet to be read.
func (s *Source) UseSecret(name routes.Object, used bool) (begun bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.cluster
	validName := len(validation.IsDNS1123Subdomain(name.Name)) == 0
	if c == nil || c.sources.PolicyOnly || !validName || s.secrets[name] == used {
		return false
	}
	if used {
		s.secrets[name] = true
		c.followSecret(name)
		return c.secrets.pending[name]
	}
	delete(s.secrets, name)
	delete(c.secrets.pending, name)
	c.stopSingle(name)
	if c.secrets.together[c.scopeOf(name)] == nil {
		s.Store.Delete(store.Key{Kind: kindSecret, Object: name})
	}
	return false
}

// scopeOf returns the namespace in which a Secret is followed together with others.
func (c *cluster) scopeOf(name routes.Object) string {
	if len(c.sources.Namespaces) == 0 {
		return metav1.NamespaceAll
	}
	return name.Namespace
}

func (c *cluster) followSecret(name routes.Object) {
	if c.ctx.Err() != nil {
		return
	}
	scope := c.scopeOf(name)
	together, tried := c.secrets.together[scope]
	if !tried && len(c.source.secrets) > maxSingleSecrets {
		together = follow(c, c.client.Secrets, routes.Object{Namespace: scope})
		c.secrets.together[scope] = together
	}
	if together == nil {
		c.secrets.single[name] = follow(c, c.client.Secrets, name)
	}
	if together == nil || !together.listed {
		c.secrets.pending[name] = true
	}
}

func (c *cluster) stopSingle(name routes.Object) {
	if f := c.secrets.single[name]; f != nil {
		f.stop()
		delete(c.secrets.single, name)
	}
}

// settleSecrets follows a change in the state of a feed of Secrets.
func (c *cluster) settleSecrets(f *feed) {
	if !f.listed && !apierrors.IsForbidden(f.err) {
		return
	}
	if f.scope.Name != "" {
		delete(c.secrets.pending, f.scope.Object)
		return
	}
	if !f.listed {
		f.stop()
		c.secrets.together[f.scope.Namespace] = nil
	}
	for name := range c.source.secrets {
		switch {
		case c.scopeOf(name) != f.scope.Namespace:
		case f.listed:
			c.stopSingle(name)
			delete(c.secrets.pending, name)
		case c.secrets.single[name] == nil:
			c.followSecret(name)
		}
	}
}

// PendingSecrets returns the Secrets in use that have been neither read nor refused yet.
func (s *Source) PendingSecrets() map[routes.Object]bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	pending := map[routes.Object]bool{}
	if s.cluster != nil {
		maps.Copy(pending, s.cluster.secrets.pending)
	}
	return pending
}
