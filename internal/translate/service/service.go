// Package service translates annotated Services. It is pure.
package service

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
)

// Translate translates a Service. A route with a mistake is kept, with a Fault.
// If a mistake gives no hint of where a route is, the matches in the Service's
// previous declaration, which may be nil, are kept too.
func Translate(
	service *corev1.Service, previous *routes.Declaration, others translate.Objects, opts translate.Options,
) *routes.Declaration {
	t := &translation{
		service:     service,
		others:      others,
		opts:        opts,
		source:      translate.SourceOf(routes.KindService, &service.ObjectMeta, opts),
		annotations: translate.ReadAnnotations(&service.ObjectMeta),
	}
	if !t.isOfOurClass() {
		return t.translateForeign()
	}
	if previous != nil && previous.Source == t.source {
		t.former = previous.Rules
	}
	located := t.readRoutes()
	whole := t.annotations.Reader("")
	enabled := translate.Value(whole, translate.EnabledKey, true, translate.ParseBool)
	var pinned *routes.Policy
	if enabled {
		t.readOmniRoutes()
		pinned = translate.ReadPolicy(whole, routes.AuthRequired, service.Namespace, opts)
	}
	if !located && (enabled || len(t.drafts) > 0) && t.annotations.Budget().Excess() == "" {
		t.keepFormerMatches()
	}

	declaration := translate.Finish(t.source, t.drafts, t.annotations)
	if enabled {
		t.pin(declaration, pinned, slices.Concat(t.annotations.ObjectFaults, whole.RouteFaults))
	}
	translate.ReportAdvice(declaration, t.annotations, opts)
	warnOfStrayPublicPaths(declaration)
	return declaration
}

// A translation is one Service being translated.
type translation struct {
	service     *corev1.Service
	others      translate.Objects
	opts        translate.Options
	source      routes.Source
	annotations *translate.Annotations
	former      []*routes.Rule
	drafts      []*translate.Draft
}

// readRoutes reads the routes that gateway/ annotations make. It reports false
// if some mistake gives no hint of where a route is.
func (t *translation) readRoutes() (located bool) {
	a := t.annotations
	names := a.RouteNames()
	a.CheckSuffixes(names)
	a.CheckEmptyRules(names)
	located = !a.Strange
	for _, name := range names {
		if a.Budget().Excess() != "" {
			break
		}
		r := a.Reader(name)
		if !translate.Value(r, translate.EnabledKey, true, translate.ParseBool) {
			continue
		}
		before := len(r.RouteFaults)
		matchSet, found := readMatches(r, &t.service.ObjectMeta, t.opts)
		located = located && found
		// The Service's other routes would serve what a misplaced one was to guard.
		a.ObjectFaults = append(a.ObjectFaults, r.RouteFaults[before:]...)
		d := t.readRoute(r, matchSet, "")
		if len(d.Rule.Matches) > 0 {
			t.drafts = append(t.drafts, d)
		}
	}
	return located
}

// readRoute reads all but a route's match. A port, if given, overrides gateway/port.
func (t *translation) readRoute(r *translate.Reader, matchSet translate.MatchSet, port string) *translate.Draft {
	d := &translate.Draft{Rule: routes.Rule{
		ID:        routes.RuleID{Source: t.source, Name: r.Route},
		Policy:    translate.ReadPolicy(r, routes.AuthRequired, t.service.Namespace, t.opts),
		ShareWith: translate.ReadShareWith(r),
		Card:      translate.ReadCard(r),
		Action:    routes.Action{Timeouts: translate.DefaultTimeouts},
	}}
	d.Rule.Matches = r.Budget().MatchesOf(matchSet, &d.Rule)
	action := &d.Rule.Action
	translate.ReadForwarding(r, action)
	action.Compression = translate.ReadCompression(r, t.opts)
	backend, missing := t.readBackend(r, port)
	translate.ReadMaxRequests(r, &backend)

	var traffic routes.Traffic
	translate.ReadTraffic(r, &traffic, &d.Rule)
	action.Traffic = translate.UnlessZero(traffic)
	if t.service.Spec.SessionAffinity == corev1.ServiceAffinityClientIP && !r.Has(translate.AffinityKey) {
		r.Note("spec.sessionAffinity does not bind the gateway; for the same, set gateway/affinity: client-address")
	}
	if matchSet.TCP {
		translate.RefuseHTTPControls(r)
		action.Traffic = translate.UnlessZero(routes.Traffic{Affinity: traffic.Affinity})
		backend.Protocol = routes.HTTP // bytes pass as they are
		if d.Rule.Policy.Auth != routes.AuthNone {
			auth := translate.Setting{Key: translate.AuthKey, Route: r.Route}
			r.FailRoute("TCP has no sign-in; to publish it all the same, set %s: none", auth)
		}
	} else {
		translate.ReadBackendProtocol(r, &backend, t.service.Namespace, t.others, t.opts)
		if s, name, found := r.Lookup(translate.TLSSecretKey); found {
			secret := routes.Object{Namespace: t.service.Namespace, Name: name}
			d.Rule.Certificates = t.annotations.ReadCertificate(s.String(), secret, matchSet.Hosts, t.others, t.opts)
		}
	}
	action.Backends, d.NoBackend = routes.Only(backend), missing
	if !matchSet.TCP {
		translate.AddErrorBackend(r, &d.Rule, t.others, t.opts)
	}
	d.Faults = r.RouteFaults
	r.Budget().Spend(translate.RuleCost(&d.Rule) + len(t.service.Spec.Ports))
	return d
}

// readBackend also returns why there is none, or "".
func (t *translation) readBackend(r *translate.Reader, port string) (routes.Backend, string) {
	s, annotated, found := r.Lookup(translate.PortKey)
	backend, err := translate.BackendOf(t.service, cmp.Or(port, annotated), t.opts)
	switch {
	case err == nil:
		return backend, ""
	case found && port == "":
		return backend, translate.Describe(s, annotated, err)
	}
	return backend, err.Error()
}

// keepFormerMatches keeps closed the matches of the previous declaration that no draft has.
func (t *translation) keepFormerMatches() {
	current := map[string][]routes.Match{}
	for _, d := range t.drafts {
		current[fmt.Sprint(d.Rule.Matches)] = d.Rule.Matches
	}
	for i, old := range t.former {
		if reflect.DeepEqual(current[fmt.Sprint(old.Matches)], old.Matches) {
			continue
		}
		for j := range old.Matches {
			t.annotations.Budget().SpendOnMatch(&old.Matches[j], old)
		}
		t.drafts = append(t.drafts, &translate.Draft{Rule: routes.Rule{
			ID:        routes.RuleID{Source: t.source, Name: old.ID.Name, Part: fmt.Sprint("former ", i)},
			Matches:   old.Matches,
			Policy:    translate.NoOne,
			ShareWith: old.ShareWith,
		}})
	}
}

// pin sets the policy for checks that name the Service.
func (t *translation) pin(declaration *routes.Declaration, policy *routes.Policy, faults []string) {
	translate.Report(declaration, routes.ReasonBroken, faults...)
	switch {
	case t.opts.Unpinned:
	case len(faults) > 0:
		declaration.Pinned = translate.NoOne
		declaration.PinnedFault = faults[0]
	default:
		declaration.Pinned = policy
		declaration.PinnedAnswers = translate.ReadMaintenance(t.annotations.Reader(""))
	}
}

// Reads reports whether translation looks at an annotation of a Service.
func Reads(name string) bool { return translate.Reads(name) || strings.HasPrefix(name, omniPrefix) }
