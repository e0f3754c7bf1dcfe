package translate

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/urlpath"
)

// maxFaults bounds how many of one object's mistakes are reported at a time.
const maxFaults = 10

// Options are the operator's settings that bear on translation.
type Options struct {
	Home              string // the host name of --url
	Cluster           string
	Listeners         map[string]bool // the named listeners, true for those of the tcp kind
	AllowExternalName bool
	Omni              bool
	IngressClass      string
	// SecretsUnknown says that a Secret that is not to be found may exist all the same.
	SecretsUnknown bool
	IngressAuth    routes.Auth
	// Unpinned says that no check can be pinned to a Service, so none needs a policy as a whole.
	Unpinned bool
}

// Objects finds the other objects that a translation depends on. Each method
// returns nil for one that is missing.
type Objects interface {
	Service(routes.Object) *corev1.Service
	Secret(routes.Object) *corev1.Secret
	IngressClass(name string) *networkingv1.IngressClass
}

// A Result is what one object contributes to the table.
type Result struct {
	Source   routes.Source
	Specs    []*routes.Spec
	Problems []routes.Problem
	// Claimed says that the object is an Ingress of our class.
	Claimed bool

	omniPorts []omniPort
}

// Service translates a Service. A route with a mistake is kept, with a Fault.
// If a mistake gives no hint of where a route is, the places in the Service's
// previous result are kept too.
func Service(service *corev1.Service, previous Result, others Objects, opts Options) Result {
	source := sourceOf(routes.KindService, &service.ObjectMeta, opts)
	a := readAnnotations(&service.ObjectMeta)
	names := a.routeNames()
	a.checkSuffixes(names)
	a.checkEmptyRules(names)
	located := !a.strange

	var drafts []draft
	for _, name := range names {
		r := &reader{annotations: a, route: name}
		if !value(r, "enabled", true, parseBool) {
			continue
		}
		before := len(r.faults)
		place, found := readPlace(r, &service.ObjectMeta, opts)
		located = located && found
		// The Service's other routes would serve what a misplaced one was to guard.
		a.faults = append(a.faults, r.faults[before:]...)
		d := readServiceRoute(r, &routes.Spec{Source: source, Name: name, Place: place}, service, "", others, opts)
		if len(place.Hosts) > 0 && len(place.Prefixes)+len(place.Exact)+len(place.Patterns) > 0 {
			drafts = append(drafts, d)
		}
	}
	var omniPorts []omniPort
	if whole := (&reader{annotations: a}); value(whole, "enabled", true, parseBool) {
		if opts.Omni {
			omniPorts = readOmniPorts(a, service, previous.omniPorts)
			drafts = append(drafts, omniRoutes(a, source, omniPorts, service, others, opts)...)
		}
		spec := &routes.Spec{Source: source, Policy: readPolicy(whole, routes.AuthRequired)}
		drafts = append(drafts, draft{spec: spec, faults: whole.faults})
	}
	if !located && len(drafts) > 0 {
		drafts = append(drafts, formerPlaces(source, drafts, previous)...)
	}
	result := finish(source, drafts, a)
	if result.omniPorts = omniPorts; opts.Unpinned {
		result.Specs = slices.DeleteFunc(result.Specs, func(spec *routes.Spec) bool { return len(spec.Hosts) == 0 })
	}
	result.Problems = append(result.Problems, strayPublicPaths(result.Specs)...)
	return result
}

func sourceOf(kind string, meta *metav1.ObjectMeta, opts Options) routes.Source {
	return routes.Source{
		Cluster: opts.Cluster,
		Kind:    kind,
		Object:  routes.Object{Namespace: meta.Namespace, Name: meta.Name},
		UID:     string(meta.UID),
		Created: meta.CreationTimestamp.Unix(),
	}
}

// readServiceRoute reads all but a route's place. A port, if given, overrides gateway/port.
func readServiceRoute(r *reader, spec *routes.Spec, service *corev1.Service, port string, others Objects, opts Options) draft {
	spec.Policy, spec.Timeouts = readPolicy(r, routes.AuthRequired), defaultTimeouts
	spec.ShareWith, spec.Card = list(r, "share-with", verbatim), readCard(r)
	readForwarding(r, spec)

	s, wanted, found := r.lookup("port")
	if port != "" {
		wanted, found = port, false
	}
	d := draft{spec: spec}
	var err error
	if spec.Backend, err = backendOf(service, wanted, opts); err != nil && found {
		d.noBackend = describe(s, wanted, err)
	} else if err != nil {
		d.noBackend = err.Error()
	}
	if spec.TCP {
		spec.Backend.Protocol = routes.HTTP // bytes pass as they are
		if spec.Policy.Auth != routes.AuthNone {
			r.faults = append(r.faults, fmt.Sprintf("TCP has no sign-in; to publish it all the same, set %s: none", setting{"auth", r.route}))
		}
		d.faults = r.faults
		return d
	}
	readBackendProtocol(r, &spec.Backend, others, opts)
	if s, name, found := r.lookup("tls-secret"); found {
		spec.Certificates = readCertificate(r.annotations, s.String(), routes.Object{Namespace: service.Namespace, Name: name}, spec.Hosts, others, opts)
	}
	d.faults = r.faults
	return d
}

// A draft is a spec with the mistakes that concern it alone.
type draft struct {
	spec   *routes.Spec
	faults []string
	// noBackend says why the route has nowhere to send traffic. Unlike a fault, it leaves the policy clear.
	noBackend string
}

// formerPlaces keeps the places of the previous result that no draft has.
func formerPlaces(source routes.Source, drafts []draft, previous Result) []draft {
	var kept []draft
	for _, old := range previous.Specs {
		if old.Source == source && len(old.Hosts) > 0 && !slices.ContainsFunc(drafts, func(d draft) bool {
			return reflect.DeepEqual(d.spec.Place, old.Place)
		}) {
			kept = append(kept, draft{spec: &routes.Spec{Source: source, Name: old.Name, Place: old.Place, ShareWith: old.ShareWith}})
		}
	}
	return kept
}

// finish marks the drafts that are broken and reports each mistake once.
func finish(source routes.Source, drafts []draft, a *annotations) Result {
	result := Result{Source: source}
	report := func(reason routes.Reason, messages []string) {
		for _, message := range messages {
			problem := routes.Problem{Source: source, Reason: reason, Message: message}
			if len(result.Problems) < maxFaults && !slices.Contains(result.Problems, problem) {
				result.Problems = append(result.Problems, problem)
			}
		}
	}
	for _, d := range drafts {
		faults := slices.Concat(a.faults, d.faults)
		if d.noBackend != "" {
			d.spec.FaultIsPublic = len(faults) == 0 && !restricts(&d.spec.Policy) && d.spec.Fault == ""
			faults = append(faults, d.noBackend)
		}
		if len(faults) > 0 {
			d.spec.Fault, d.spec.Policy = faults[0], routes.Policy{}
		}
		result.Specs = append(result.Specs, d.spec)
		report(routes.ReasonBroken, faults)
	}
	slices.SortStableFunc(result.Specs, routes.Precedence)
	report(routes.ReasonIgnored, a.warnings)
	return result
}

// strayPublicPaths warns of public paths that no route of the object takes,
// which is what comes of writing them as the app sees them.
func strayPublicPaths(specs []*routes.Spec) []routes.Problem {
	var claimed, public []string
	for _, spec := range specs {
		claimed = slices.Concat(claimed, spec.Prefixes, spec.Exact)
		public = append(public, spec.Policy.PublicPaths...)
	}
	slices.Sort(public)
	stray := slices.DeleteFunc(slices.Compact(public), func(path string) bool {
		return slices.ContainsFunc(claimed, func(prefix string) bool { return urlpath.Under(path, prefix) || urlpath.Under(prefix, path) })
	})
	if len(stray) == 0 || len(claimed) == 0 {
		return nil
	}
	return []routes.Problem{{Source: specs[0].Source, Reason: routes.ReasonIgnored, Message: fmt.Sprintf(
		"gateway/public-paths names %.200s, which is outside the route; write the path as the client sees it, such as %s",
		strings.Join(stray, ", "), claimed[0]+stray[0])}}
}
