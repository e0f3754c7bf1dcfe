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

// impliedAuth is the default of gateway/auth in a policy that is stacked on others: sign-in only if a rule needs it.
func impliedAuth(r *Reader) routes.Auth {
	if slices.ContainsFunc(identityRuleKeys, r.Has) {
		return routes.AuthRequired
	}
	return routes.AuthNone
}

// writtenPolicies returns the policies that annotations ask for in so many words, with no default of sign-in.
// If a mistake may be in one of them, it returns that instead.
func writtenPolicies(a *Annotations, namespace string, opts Options) (policies []*routes.Policy, fault string) {
	names := []string{""}
	for _, s := range a.Settings() {
		names = append(names, s.Route)
	}
	slices.Sort(names)
	names = slices.Compact(names)
	a.CheckEmptyRules(names[1:])

	for _, name := range names {
		r := a.Reader(name)
		policy := ReadPolicy(r, impliedAuth(r), namespace, opts)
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

// serviceRules returns nil if the Service, which may be nil, has no annotation of ours.
func serviceRules(service *corev1.Service, opts Options) *routes.ServiceRules {
	if service == nil || len(service.Annotations)+len(service.Labels) == 0 {
		return nil
	}
	source := SourceOf(routes.KindService, &service.ObjectMeta, opts)
	return Remember(opts.Memo, source.Kind, source.Object, "rules", func() *routes.ServiceRules {
		a, rules := ReadAnnotations(&service.ObjectMeta), &routes.ServiceRules{Source: source}
		rules.Policies, rules.Fault = writtenPolicies(a, service.Namespace, opts)
		if len(a.values) == 0 && rules.Fault == "" {
			return nil
		}
		return rules
	})
}

// AddServiceRules notes, in a rule that leads to a Service, what that Service's annotations say of who may reach it.
func AddServiceRules(rule *routes.Rule, service *corev1.Service, opts Options) {
	rules := serviceRules(service, opts)
	isSame := func(other *routes.ServiceRules) bool { return other.Source == rules.Source }
	if rules != nil && !slices.ContainsFunc(rule.Services, isSame) {
		rule.Services = append(slices.Clip(rule.Services), rules)
	}
}

// covers reports whether a rule keeps out everyone whom some annotations would. It can then send traffic their way.
func covers(rule *routes.Rule, written *routes.ServiceRules) bool {
	isUnmet := func(p *routes.Policy) bool { return !rule.Implies(p) }
	return written == nil || written.Fault == "" && !slices.ContainsFunc(written.Policies, isUnmet)
}

// CoversCanary reports whether a rule keeps out everyone whom a canary's annotations would.
func CoversCanary(rule *routes.Rule, canary *Neighbour, opts Options) bool {
	source := canary.Source
	return covers(rule, Remember(opts.Memo, source.Kind, source.Object, "rules", func() *routes.ServiceRules {
		policies, fault := writtenPolicies(ReadAnnotations(canary.CanaryMeta), source.Namespace, opts)
		return &routes.ServiceRules{Source: source, Policies: policies, Fault: fault}
	}))
}

// CoversService reports whether a rule keeps out everyone whom a Service's annotations would. The Service may be nil.
func CoversService(rule *routes.Rule, service *corev1.Service, opts Options) bool {
	return covers(rule, serviceRules(service, opts))
}

// IsProtected reports whether a Service's annotations keep anyone from it, or have it told who is there.
func IsProtected(service *corev1.Service, opts Options) bool {
	name := routes.Object{Namespace: service.Namespace, Name: service.Name}
	return Remember(opts.Memo, routes.KindService, name, "is protected", func() bool { return isProtected(service, opts) })
}

func isProtected(service *corev1.Service, opts Options) bool {
	a := ReadAnnotations(&service.ObjectMeta)
	signsIn := func(route string) bool {
		return a.Budget().IsSpent() || Value(a.Reader(route), AuthKey, routes.AuthRequired, ParseAuth) != routes.AuthNone
	}
	policies, fault := writtenPolicies(a, service.Namespace, opts)
	return len(policies) > 0 || fault != "" || slices.ContainsFunc(a.RouteNames(), signsIn)
}
