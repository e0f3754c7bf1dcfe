package build

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/watch/store"
)

// serviceSlices are the decoded EndpointSlices of one Service. Its backends share each port's addresses.
type serviceSlices struct {
	name   routes.Object
	owner  *corev1.Service
	slices []*discoveryv1.EndpointSlice
	byPort map[string]routes.Endpoints
}

func (c *cluster) takeMoved() []routes.Object {
	moved := c.moved
	c.moved = nil
	return moved
}

func (c *cluster) endpoints(backend *routes.Backend) routes.Endpoints {
	if backend.External != "" {
		return translate.Endpoints(*backend, nil, nil, c.topology, c.options)
	}
	if c.lastSlices == nil || c.lastSlices.name != backend.Service {
		c.lastSlices = c.readSlices(backend.Service)
	}
	s := c.lastSlices
	endpoints, isKnown := s.byPort[backend.PortName]
	if !isKnown {
		endpoints = translate.Endpoints(*backend, s.owner, s.slices, c.topology, c.options)
		s.byPort[backend.PortName] = endpoints
	}
	return endpoints
}

func (c *cluster) readSlices(service routes.Object) *serviceSlices {
	s := &serviceSlices{name: service, byPort: map[string]routes.Endpoints{}}
	c.source.Store.Read(func(view store.View) {
		s.slices = store.Owned[discoveryv1.EndpointSlice](view, service)
		// The Service only settles which family counts, and which endpoints are preferred.
		if len(s.slices) > 1 || c.topology != (translate.Topology{}) {
			s.owner = store.Get[corev1.Service](view, service)
		}
	})
	if err := translate.CheckAddressTypes(s.slices, c.options); err != nil {
		c.log.Warn("a Service has no endpoints", "service", service.String(), "error", err)
	}
	for _, slice := range s.slices {
		if err := translate.CheckSliceSize(slice); err != nil {
			c.log.Warn("a Service lacks some endpoints", "service", service.String(), "error", err)
		}
	}
	return s
}
