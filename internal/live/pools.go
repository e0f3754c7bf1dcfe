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

func (p pools) acquire(backend *routes.Backend, common *upstream.Shared, endpoints Endpoints) *upstream.Pool {
	key, i := p.find(backend)
	if i < 0 {
		pool := upstream.NewPool(backend, common)
		pool.SetEndpoints(endpoints(backend))
		i = len(p[key])
		p[key] = append(p[key], sharedPool{backend: backend, pool: pool})
	}
	shared := &p[key][i]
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
