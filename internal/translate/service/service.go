// Package service translates annotated Services. It is pure.
package service

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/urlpath"
)

// Translate translates a Service. A route with a mistake is kept, with a Fault.
// If a mistake gives no hint of where a route is, the places in the Service's
// previous result are kept too.
func Translate(service *corev1.Service, previous translate.Result, others translate.Objects, opts translate.Options) translate.Result {
	source := translate.SourceOf(routes.KindService, &service.ObjectMeta, opts)
	a := translate.ReadAnnotations(&service.ObjectMeta)
	names := a.RouteNames()
	a.CheckSuffixes(names)
	a.CheckEmptyRules(names)
	located := !a.Strange

	var drafts []translate.Draft
	for _, name := range names {
		r := a.Reader(name)
		if !translate.Value(r, translate.EnabledKey, true, translate.ParseBool) {
			continue
		}
		before := len(r.RouteFaults)
		place, found := readPlace(r, &service.ObjectMeta, opts)
		located = located && found
		// The Service's other routes would serve what a misplaced one was to guard.
		a.ObjectFaults = append(a.ObjectFaults, r.RouteFaults[before:]...)
		d := readServiceRoute(r, &routes.Spec{Source: source, Name: name, Place: place}, service, "", others, opts)
		if len(place.Hosts) > 0 && len(place.Prefixes)+len(place.Exact)+len(place.Patterns) > 0 {
			drafts = append(drafts, d)
		}
	}
	var omniPorts []translate.OmniPort
	if whole := a.Reader(""); translate.Value(whole, translate.EnabledKey, true, translate.ParseBool) {
		if opts.Omni {
			omniPorts = readOmniPorts(a, service, previous.OmniPorts)
			drafts = append(drafts, omniRoutes(a, source, omniPorts, service, others, opts)...)
		}
		spec := &routes.Spec{Source: source, Policy: translate.ReadPolicy(whole, routes.AuthRequired)}
		drafts = append(drafts, translate.Draft{Spec: spec, RouteFaults: whole.RouteFaults})
	}
	if !located && len(drafts) > 0 {
		drafts = append(drafts, formerPlaces(source, drafts, previous)...)
	}
	result := translate.Finish(source, drafts, a)
	if result.OmniPorts = omniPorts; opts.Unpinned {
		result.Specs = slices.DeleteFunc(result.Specs, func(spec *routes.Spec) bool { return len(spec.Hosts) == 0 })
	}
	result.Problems = append(result.Problems, strayPublicPaths(result.Specs)...)
	return result
}

// readServiceRoute reads all but a route's place. A port, if given, overrides gateway/port.
func readServiceRoute(r *translate.Reader, spec *routes.Spec, service *corev1.Service, port string, others translate.Objects, opts translate.Options) translate.Draft {
	spec.Policy, spec.Timeouts = translate.ReadPolicy(r, routes.AuthRequired), translate.DefaultTimeouts
	spec.ShareWith, spec.Card = translate.List(r, translate.ShareWithKey, translate.Verbatim), translate.ReadCard(r)
	translate.ReadForwarding(r, spec)

	s, wanted, found := r.Lookup(translate.PortKey)
	if port != "" {
		wanted, found = port, false
	}
	d := translate.Draft{Spec: spec}
	var err error
	if spec.Backend, err = translate.BackendOf(service, wanted, opts); err != nil && found {
		d.NoBackend = translate.Describe(s, wanted, err)
	} else if err != nil {
		d.NoBackend = err.Error()
	}
	if spec.TCP {
		spec.Backend.Protocol = routes.HTTP // bytes pass as they are
		if spec.Policy.Auth != routes.AuthNone {
			r.FailRoute("TCP has no sign-in; to publish it all the same, set %s: none", translate.Setting{Key: translate.AuthKey, Route: r.Route})
		}
		d.RouteFaults = r.RouteFaults
		return d
	}
	translate.ReadBackendProtocol(r, &spec.Backend, others, opts)
	if s, name, found := r.Lookup(translate.TLSSecretKey); found {
		spec.Certificates = translate.ReadCertificate(r.Annotations, s.String(), routes.Object{Namespace: service.Namespace, Name: name}, spec.Hosts, others, opts)
	}
	d.RouteFaults = r.RouteFaults
	return d
}

// formerPlaces keeps the places of the previous result that no draft has.
func formerPlaces(source routes.Source, drafts []translate.Draft, previous translate.Result) []translate.Draft {
	var kept []translate.Draft
	for _, old := range previous.Specs {
		if old.Source == source && len(old.Hosts) > 0 && !slices.ContainsFunc(drafts, func(d translate.Draft) bool {
			return reflect.DeepEqual(d.Spec.Place, old.Place)
		}) {
			kept = append(kept, translate.Draft{Spec: &routes.Spec{Source: source, Name: old.Name, Place: old.Place, ShareWith: old.ShareWith}})
		}
	}
	return kept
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

// Reads reports whether translation looks at an annotation of a Service.
func Reads(name string) bool { return translate.Reads(name) || strings.HasPrefix(name, omniPrefix) }
