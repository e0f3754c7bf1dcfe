package gatewayapi

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"net/http"
	"slices"
	"strconv"

	"k8s.io/utils/ptr"
	v1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
)

const maxWeight = 1_000_000

// readBackends gives a backend that cannot be used its share all the same, which then gets an error.
func (d *ruleReader) readBackends(refs []v1.HTTPBackendRef) {
	status := http.StatusInternalServerError
	if d.kind == routes.KindGRPCRoute {
		status = http.StatusServiceUnavailable // which gRPC reads as UNAVAILABLE
	}
	var backends []routes.WeightedBackend
	for _, ref := range refs {
		weight := int(ptr.Deref(ref.Weight, 1))
		if weight < 0 || weight > maxWeight {
			d.fail("the backend %.200q has the weight %d; write one from 0 to %d", ref.Name, weight, maxWeight)
		}
		options := d.readBackendFilters(ref.Filters)
		backend, refused := d.resolve(ref.BackendObjectReference)
		if refused != nil {
			backend, options.Fault, options.Status = routes.Backend{}, refused.message, status
		} else {
			translate.ReadMaxRequests(d.settings, &backend)
		}
		if weight <= 0 || d.redirects() {
			continue
		}
		if refused == nil {
			translate.AddServiceRules(&d.Rule, d.others.Service(backend.Service), d.opts)
		}
		if d.traffic.Affinity != nil {
			options.Tag = fmt.Sprintf("s%08x", crc32.ChecksumIEEE([]byte(backend.Service.String()+backend.PortName)))
		}
		backends = append(backends,
			routes.WeightedBackend{Backend: backend, Weight: weight, Options: translate.UnlessZero(options)})
	}
	if backends == nil && !d.redirects() {
		options := &routes.BackendOptions{Fault: d.field + " has no backendRef with a weight; add one", Status: status}
		backends = []routes.WeightedBackend{{Weight: 1, Options: options}}
	}
	d.Rule.Action.Backends = backends
}

func (d *ruleReader) redirects() bool {
	return slices.ContainsFunc(d.traffic.Answers, func(a routes.Answer) bool { return a.Location != nil })
}

// resolve notes a refusal for the route's status too.
func (d *ruleReader) resolve(ref v1.BackendObjectReference) (routes.Backend, *refusal) {
	backend, refused := d.findBackend(ref)
	if refused != nil && !slices.ContainsFunc(d.unresolved, func(r *refusal) bool { return *r == *refused }) {
		d.unresolved = append(d.unresolved, refused)
	}
	return backend, refused
}

func (d *ruleReader) findBackend(ref v1.BackendObjectReference) (backend routes.Backend, refused *refusal) {
	const notFound = v1.RouteReasonBackendNotFound
	name := d.named(ref.Namespace, ref.Name)
	if kind := ptr.Deref(ref.Kind, routes.KindService); ptr.Deref(ref.Group, "") != "" || kind != routes.KindService {
		return backend, refuse(v1.RouteReasonInvalidKind, "the backend %s is of kind %q in group %q; name a Service",
			name, kind, ptr.Deref(ref.Group, ""))
	}
	if refused := d.permit(routes.KindService, name); refused != nil {
		return backend, refused
	}
	service := d.others.Service(name)
	switch {
	case ref.Port == nil:
		return backend, refuse(notFound, "the backend %s has no port; add the number of one of the Service's", name)
	case service == nil && d.opts.Partial:
		d.settings.Note("the Service %.200q: %v", name.Name, translate.ErrNotInInput)
		return routes.Backend{Service: name, PortName: strconv.Itoa(int(*ref.Port))}, nil
	case service == nil:
		return backend, refuse(notFound, "there is no Service %s; create it, or correct the name", name)
	}
	backend, err := translate.BackendOf(service, strconv.Itoa(int(*ref.Port)), d.opts)
	if err != nil {
		return backend, refuse(notFound, "the backend %s:%d: %v", name, *ref.Port, err)
	}
	switch {
	case d.takesConnections():
		backend.Protocol = routes.HTTP // the bytes pass as they are
	case d.kind == routes.KindGRPCRoute && backend.Protocol == routes.HTTP:
		backend.Protocol = routes.H2C
	}
	refused = d.secure(&backend)
	return backend, refused
}

// secure settles whether a backend is spoken to over TLS.
// A BackendTLSPolicy is the Service's own word, and comes first.
func (d *ruleReader) secure(backend *routes.Backend) *refusal {
	const unsupported = v1.RouteReasonUnsupportedProtocol
	policy, parent := d.findPolicy(backend), d.group.parent
	switch {
	case d.takesConnections() && policy != nil && d.group.endsTLS != nil:
		return refuse(unsupported, "BackendTLSPolicy %s asks for TLS, and a TLSRoute that ends TLS sends plain TCP; "+
			"use Passthrough", policy.Name)
	case d.takesConnections():
		return nil
	case policy == nil:
		translate.ReadBackendProtocol(d.settings, backend, d.source.Namespace, d.others, d.opts)
	default:
		r := newReader(routes.KindBackendTLSPolicy, &policy.ObjectMeta, d.others, d.opts)
		if refused, unresolved := r.readValidation(policy.Spec.Validation, backend); cmp.Or(unresolved, refused) != nil {
			return refuse(unsupported, "%s cannot be used: %s", r.source, cmp.Or(unresolved, refused).message)
		}
	}
	if backend.Protocol == routes.HTTPS && parent.badPair != nil {
		return refuse(unsupported, "the client certificate of Gateway %s cannot be used; its status says why", parent.Name)
	} else if backend.Protocol == routes.HTTPS {
		backend.ClientPair = parent.clientPair
	}
	return nil
}
