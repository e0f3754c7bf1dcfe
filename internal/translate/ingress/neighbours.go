package ingress

import (
	"maps"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/translate/ingress/nginx"
)

// Describe returns what an Ingress shows to the others on its hosts, or nil if it is not served.
func Describe(ingress *networkingv1.Ingress, others translate.Objects, opts translate.Options) *translate.Neighbour {
	own := translate.ReadAnnotations(&ingress.ObjectMeta).Reader("")
	if !inClass(ingress, others, opts.IngressClass) ||
		!translate.Value(own, translate.EnabledKey, true, translate.ParseBool) {
		return nil
	}
	return describe(ingress, translate.SourceOf(routes.KindIngress, &ingress.ObjectMeta, opts), opts)
}

func describe(ingress *networkingv1.Ingress, source routes.Source, opts translate.Options) *translate.Neighbour {
	keys := nginx.NewReader(&translate.Annotations{}, ingress.Annotations, source, nil, opts)
	n := &translate.Neighbour{Source: source, HasTLS: opts.NginxDialect && len(ingress.Spec.TLS) > 0}
	makesRegexp := func(p networkingv1.HTTPIngressPath) bool { return !keys.Budget().IsSpent() && keys.MakesRegexp(p) }
	hasRegexp := map[string]bool{} // by host
	for _, rule := range ingress.Spec.Rules {
		host, err := parseHost(rule.Host)
		has, isKnown := hasRegexp[host]
		if !isKnown && len(hasRegexp) == maxHosts {
			break // the Ingress is closed
		}
		if err == nil {
			hasRegexp[host] = has || slices.ContainsFunc(pathsOf(rule), makesRegexp)
		}
	}
	if len(ingress.Spec.Rules) == 0 {
		hasRegexp[routes.AnyHost] = false
	}
	n.Hosts = slices.Sorted(maps.Keys(hasRegexp))
	for _, host := range n.Hosts {
		if hasRegexp[host] {
			n.RegexpHosts = append(n.RegexpHosts, host)
		}
	}
	keys.Describe(n, ingress.Spec.Rules)
	if n.CanaryRules != nil {
		n.CanaryMeta = &metav1.ObjectMeta{Annotations: ingress.Annotations, Labels: ingress.Labels}
	}
	return n
}

// checkCanary reports what keeps a canary from getting traffic. It has no rules; its primary sends to it.
func (t *translation) checkCanary() {
	r := t.reader
	for _, s := range r.Settings() {
		if s.Key != translate.EnabledKey {
			r.Warn("%s has no effect on a canary: its primary's annotations hold, "+
				"and it gets no traffic unless those keep out everyone whom its own would", s)
		}
	}
	if countPaths(t.self.CanaryRules) < countPaths(t.ingress.Spec.Rules) {
		r.Warn("the canary has more than %d paths, and gets no traffic on the rest; split it", translate.MaxMatches)
	}
	for _, rule := range t.self.CanaryRules {
		host, _ := parseHost(rule.Host) // one that is wrong has no Ingress
		if t.others.OldestWith(translate.IsPrimary, host, t.ingress.Namespace) == nil {
			r.Warn("the canary gets no traffic on %.200q: its namespace has no other Ingress with that host", rule.Host)
		}
		for _, path := range pathsOf(rule) {
			if _, err := t.backend(path.Backend); err != nil {
				r.Warn("the canary gets no traffic: %v", err)
			}
		}
	}
}

func countPaths(rules []networkingv1.IngressRule) (count int) {
	for _, rule := range rules {
		count += len(pathsOf(rule))
	}
	return count
}

// addCanary gives the rule for a path the canary of that path, unless it has one.
func (t *translation) addCanary(s *ingressHost, d *translate.Draft, path networkingv1.HTTPIngressPath) {
	isCanary := func(b routes.WeightedBackend) bool { return b.Option().IsCanary }
	if !d.Rule.Action.HasBackend() || slices.ContainsFunc(d.Rule.Action.Backends, isCanary) {
		return
	}
	canary, to, n := s.CanaryOf(path)
	if canary == nil {
		return
	}
	backend, err := t.backend(to)
	if err != nil {
		return // the canary reports it
	}
	if !translate.CoversCanary(&d.Rule, n, t.opts) ||
		!t.coversService(d, backend.Service) || t.keys.LacksGuardOf(n) {
		t.reader.Warn("the canary %s gets no traffic: it or its Service has rules on access that this Ingress lacks; "+
			"give both the same", n.Source)
		return
	}
	t.readProtocol(s, &backend)
	canary.AddTo(&d.Rule.Action, backend)
}
