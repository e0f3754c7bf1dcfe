package nginx

import (
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/gateway/gateway/internal/translate"
)

// This file says what an Ingress's annotations show to the others on its hosts.

var (
	// hostKeys each set something for a whole host, and companionKeys go with one of those.
	hostKeys      = []string{"auth-tls-secret", "proxy-ssl-secret", "server-alias", serverSnippet, "app-root"}
	companionKeys = []string{
		"auth-tls-verify-client", "auth-tls-verify-depth", "auth-tls-match-cn", "auth-tls-error-page",
		"auth-tls-pass-certificate-to-upstream", "proxy-ssl-name", "proxy-ssl-verify", "proxy-ssl-server-name",
	}
	canaryKeys = []string{
		"canary", "canary-by-header", "canary-by-header-value", "canary-by-header-pattern", "canary-by-cookie",
		"canary-weight", "canary-weight-total",
	}
)

// maxShownBytes bounds a value that each neighbour reads for itself. It has room for the longest aliases.
const maxShownBytes = 6 << 10

func shown(text string) string {
	text = strings.TrimSpace(text)
	return text[:min(len(text), maxShownBytes)]
}

// Describe fills in what the Ingress's annotations show to its neighbours.
func (r *Reader) Describe(n *translate.Neighbour, rules []networkingv1.IngressRule) {
	keys := slices.Concat(hostKeys, companionKeys)
	if r.isCanary() {
		keys = canaryKeys
		n.CanaryRules, n.RegexpHosts, n.HasTLS = firstPaths(rules), nil, false
	}
	for _, key := range keys {
		if !r.has(key) {
			continue
		}
		if n.Annotations == nil {
			n.Annotations = map[string]string{}
		}
		name := r.names[key]
		n.Annotations[name] = shown(r.all[name])
		if key == serverSnippet { // which is read once for all
			n.Annotations[name] = r.all[name]
		}
	}
}

// firstPaths returns the rules, which are never nil, with as many paths as an Ingress may have.
func firstPaths(rules []networkingv1.IngressRule) []networkingv1.IngressRule {
	first := append([]networkingv1.IngressRule{}, rules[:min(len(rules), translate.MaxMatches)]...)
	left := translate.MaxMatches
	for i, rule := range first {
		if rule.HTTP != nil {
			paths := slices.Clone(rule.HTTP.Paths[:min(len(rule.HTTP.Paths), left)])
			first[i].HTTP = &networkingv1.HTTPIngressRuleValue{Paths: paths}
			left -= len(paths)
		}
	}
	return first
}

func hasKey(annotations map[string]string, key string) bool {
	_, found := annotations[prefix+key]
	_, isLegacy := annotations[legacyPrefix+key]
	return found || isLegacy
}

// TraitsOf lists those that an Ingress has on one of its hosts.
func TraitsOf(n *translate.Neighbour, host string) []translate.Trait {
	if n.CanaryRules != nil {
		return []translate.Trait{translate.IsCanary}
	}
	traits := []translate.Trait{translate.IsPrimary}
	if n.HasTLS {
		traits = append(traits, translate.HasTLS)
	}
	if n.HasRegexpOn(host) {
		traits = append(traits, translate.HasRegexp)
	}
	for _, key := range hostKeys {
		if len(n.Annotations) > 0 && hasKey(n.Annotations, key) {
			traits = append(traits, translate.Trait(key))
		}
	}
	return traits
}
