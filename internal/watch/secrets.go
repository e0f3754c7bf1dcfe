package watch

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/store"
)

// UseSecret says whether some route uses a Secret. A cluster's are read only while one does.
// It reports whether it has begun to read this one.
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
		return true
	}
	delete(s.secrets, name)
	if f := c.secrets[name]; f != nil {
		f.stop()
		delete(c.secrets, name)
		delete(c.pendingSecrets, name)
	}
	s.Store.Delete(store.Key{Kind: store.KindOf[corev1.Secret](), Object: name})
	return false
}

func (c *cluster) followSecret(name routes.Object) {
	if c.ctx.Err() == nil {
		c.secrets[name] = follow(c, c.client.Secrets, name)
		c.pendingSecrets[name] = true
	}
}

// PendingSecrets returns the Secrets in use that have been neither read nor refused yet.
func (s *Source) PendingSecrets() map[routes.Object]bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	pending := map[routes.Object]bool{}
	if s.cluster != nil {
		maps.Copy(pending, s.cluster.pendingSecrets)
	}
	return pending
}
