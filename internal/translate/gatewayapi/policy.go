package gatewayapi

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	v1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
)

// A policyTarget is a Service and, unless that is empty, one of its ports.
type policyTarget struct{ service, port string }

func targetsOf(policy *v1.BackendTLSPolicy) (targets []policyTarget) {
	for _, ref := range policy.Spec.TargetRefs {
		if ref.Group == "" && ref.Kind == routes.KindService {
			targets = append(targets, policyTarget{string(ref.Name), string(ptr.Deref(ref.SectionName, ""))})
		}
	}
	return targets
}

// oldestFor returns the policy that has a target, or nil.
func oldestFor(target policyTarget, policies []*v1.BackendTLSPolicy) (oldest *v1.BackendTLSPolicy) {
	for _, p := range policies {
		isOlder := oldest == nil || cmp.Or(
			cmp.Compare(translate.CreatedAt(&p.ObjectMeta), translate.CreatedAt(&oldest.ObjectMeta)),
			strings.Compare(p.Name, oldest.Name),
		) < 0
		if isOlder && slices.Contains(targetsOf(p), target) {
			oldest = p
		}
	}
	return oldest
}

// findPolicy returns the one that holds for a backend, or nil. It notes all that target its Service, for their status.
func (t *routeReader) findPolicy(backend *routes.Backend) *v1.BackendTLSPolicy {
	service := backend.Service.Name
	policies := t.others.Policies(backend.Service)
	for _, p := range policies {
		name := routes.Object{Namespace: p.Namespace, Name: p.Name}
		isFor := func(target policyTarget) bool { return target.service == service }
		if slices.ContainsFunc(targetsOf(p), isFor) && !slices.Contains(t.policies, name) {
			t.policies = append(t.policies, name)
		}
	}
	return cmp.Or(
		oldestFor(policyTarget{service, backend.PortName}, policies),
		oldestFor(policyTarget{service, ""}, policies),
	)
}

// readValidation has a backend spoken to as a policy says.
func (r reader) readValidation(
	spec v1.BackendTLSPolicyValidation, backend *routes.Backend,
) (refused, unresolved *refusal) {
	var refs []v1.ObjectReference
	for _, ref := range spec.CACertificateRefs {
		refs = append(refs, v1.ObjectReference{Group: ref.Group, Kind: ref.Kind, Name: ref.Name})
	}
	var names []string
	for _, name := range spec.SubjectAltNames {
		names = append(names, cmp.Or(string(name.Hostname), string(name.URI)))
	}
	backend.Protocol = routes.HTTPS
	backend.AltNames = strings.Join(names, "\n")
	backend.CA, unresolved = r.readCAs(refs, string(v1.BackendTLSPolicyReasonInvalidKind))
	host, err := urlpath.ParseHost(string(spec.Hostname))
	backend.ServerName = host
	switch usesSystem := ptr.Deref(spec.WellKnownCACertificates, "") == v1.WellKnownCACertificatesSystem; {
	case r.unread.fault() != "":
		refused = refuse(v1.PolicyReasonInvalid, "%s", r.unread.fault())
	case err != nil:
		refused = refuse(v1.PolicyReasonInvalid, "validation.hostname is %.200q: %v", spec.Hostname, err)
	case usesSystem == (len(refs) > 0):
		refused = refuse(v1.PolicyReasonInvalid, "set either caCertificateRefs, or wellKnownCACertificates: System")
	case !usesSystem && backend.CA == "":
		refused = refuse(v1.BackendTLSPolicyReasonNoValidCACertificate, "none of its CAs can be used; name one that can")
	}
	return refused, unresolved
}

// TranslatePolicy says whether a BackendTLSPolicy is in force. The routes that it bears on report its mistakes.
func TranslatePolicy(policy *v1.BackendTLSPolicy, others Objects, opts translate.Options) Translation {
	r := newReader(routes.KindBackendTLSPolicy, &policy.ObjectMeta, others, opts)
	refused, unresolved := r.readValidation(policy.Spec.Validation, &routes.Backend{})
	for _, target := range targetsOf(policy) {
		rivals := others.Policies(routes.Object{Namespace: policy.Namespace, Name: target.service})
		if holder := oldestFor(target, rivals); holder.Name != policy.Name {
			refused = refuse(v1.PolicyReasonConflicted, "BackendTLSPolicy %s is older, and has Service %s too; remove one",
				holder.Name, target.service)
		} else if !r.hasPort(target) {
			refused = refuse(v1.PolicyReasonTargetNotFound, "Service %s has no port named %q; correct the sectionName",
				target.service, target.port)
		}
	}
	return Translation{Result: newResult(&policy.ObjectMeta, unless(Accepted, refused), unless(ResolvedRefs, unresolved))}
}

// hasPort is false only for a Service that is there, and lacks the port.
func (r reader) hasPort(target policyTarget) bool {
	service := r.others.Service(routes.Object{Namespace: r.source.Namespace, Name: target.service})
	return service == nil || target.port == "" ||
		slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Name == target.port })
}
