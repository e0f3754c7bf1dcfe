package live

import (
	"slices"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/upstream"
)

// pools holds a pool for each backend, for as long as some route uses it.
type pools map[serviceKey][]sharedPool

type serviceKey struct {
	cluster string
	routes.Object
}

type sharedPool struct {
	backend *routes.Backend
	pool    *upstream.Pool
	users   int
}

func (p pools) find(backend *routes.Backend) (serviceKey, int) {
	key := serviceKey{backend.Cluster, backend.Service}
	return key, slices.IndexFunc(p[key], func(shared sharedPool) bool { return *shared.backend == *backend })
}

func (p pools) acquire(backend *routes.Backend, endpoints Endpoints) *upstream.Pool {
	key, i := p.find(backend)
	if i < 0 {
		pool := upstream.NewPool(*backend)
		pool.SetEndpoints(endpoints(backend))
		i = len(p[key])
		p[key] = append(p[key], sharedPool{pool: pool})
	}
	shared := &p[key][i]
	shared.backend = backend // the latest, so that an older rule can be freed
	shared.users++
	return shared.pool
}

func (p pools) release(backend *routes.Backend) {
	key, i := p.find(backend)
	shared := &p[key][i]
	shared.users--
	if shared.users > 0 {
		return
	}
	shared.pool.Retire()
	p[key] = slices.Delete(p[key], i, i+1)
	if len(p[key]) == 0 {
		delete(p, key)
	}
}
