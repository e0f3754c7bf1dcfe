package translate

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/gateway/gateway/internal/routes"
)

// This file reads the rules of an object that has no route of its own, but gets traffic through another's.

// MaxStacked bounds the policies that one Service, or the neighbours on one host, can stack on a route.
const MaxStacked = 32

// WrittenPolicies returns the policies that annotations ask for in so many words, with no default of sign-in.
// If a mistake may be in one of them, it returns that instead.
func WrittenPolicies(a *Annotations, namespace string, opts Options) (policies []*routes.Policy, fault string) {
	names := []string{""}
	for _, s := range a.Settings() {
		names = append(names, s.Route)
	}
	slices.Sort(names)
	names = slices.Compact(names)
	a.CheckEmptyRules(names[1:])

	for _, name := range names {
		r, auth := a.Reader(name), routes.AuthNone
		if slices.ContainsFunc(identityRuleKeys, r.Has) {
			auth = routes.AuthRequired
		}
		policy := ReadPolicy(r, auth, namespace, opts)
		fault = cmp.Or(fault, cmp.Or(r.RouteFaults...))
		isSame := func(other *routes.Policy) bool { return reflect.DeepEqual(policy, other) }
		if policy.Restricts() && !slices.ContainsFunc(policies, isSame) {
			policies = append(policies, policy)
		}
		if len(policies) > MaxStacked {
			return nil, fmt.Sprintf("it has more than %d different rules on access; split it", MaxStacked)
		}
		if a.Budget().IsSpent() {
			return nil, a.Budget().Excess()
		}
	}
	if !a.isAccessClear() {
		return nil, cmp.Or(fault, cmp.Or(a.ObjectFaults...))
	}
	return policies, ""
}

// AddServiceRules notes, in a rule that leads to a Service, what that Service's annotations say of who may reach it.
func AddServiceRules(rule *routes.Rule, service *corev1.Service, opts Options) {
	if service == nil || len(service.Annotations)+len(service.Labels) == 0 {
		return
	}
	a := ReadAnnotations(&service.ObjectMeta)
	rules := &routes.ServiceRules{Source: SourceOf(routes.KindService, &service.ObjectMeta, opts)}
	rules.Policies, rules.Fault = WrittenPolicies(a, service.Namespace, opts)

	isSame := func(other *routes.ServiceRules) bool { return other.Source == rules.Source }
	if (len(a.values) > 0 || rules.Fault != "") && !slices.ContainsFunc(rule.Services, isSame) {
		rule.Services = append(slices.Clip(rule.Services), rules)
	}
}

// Covers reports whether a rule keeps out everyone whom some annotations would. It can then send traffic their way.
func Covers(rule *routes.Rule, a *Annotations, namespace string, opts Options) bool {
	policies, fault := WrittenPolicies(a, namespace, opts)
	return fault == "" && !slices.ContainsFunc(policies, func(p *routes.Policy) bool { return !rule.Implies(p) })
}

// CoversService is Covers for the annotations of a Service, which may be nil.
func CoversService(rule *routes.Rule, service *corev1.Service, opts Options) bool {
	return service == nil || Covers(rule, ReadAnnotations(&service.ObjectMeta), service.Namespace, opts)
}

// IsProtected reports whether a Service's annotations keep anyone from it, or have it told who is there.
func IsProtected(service *corev1.Service, opts Options) bool {
	a := ReadAnnotations(&service.ObjectMeta)
	signsIn := func(route string) bool {
		return a.Budget().IsSpent() || Value(a.Reader(route), AuthKey, routes.AuthRequired, ParseAuth) != routes.AuthNone
	}
	policies, fault := WrittenPolicies(a, service.Namespace, opts)
	return len(policies) > 0 || fault != "" || slices.ContainsFunc(a.RouteNames(), signsIn)
}
