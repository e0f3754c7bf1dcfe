package manifest

import (
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// This file tells a misspelt kind, and another proxy's routes, from the kinds that are none of the gateway's business.

const maxTypos = 2

var kindNames = slices.Sorted(maps.Keys(kinds))

// lookalikes are real kinds of Gateway API, whose names are near to those that are read.
var lookalikes = []string{"UDPRoute", "BackendLBPolicy"}

// groupOf returns "" for the core group.
func groupOf(apiVersion string) string {
	if group, _, found := strings.Cut(apiVersion, "/"); found {
		return group
	}
	return ""
}

// isCustom reports whether a group is another project's. Its kinds may have the names of built-in ones.
func isCustom(group string) bool {
	return strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io")
}

// meantKind returns the kind that is read which a document has, or has but for a slip. Otherwise it returns "".
func meantKind(group, kind string) (meant string) {
	if _, isRead := kinds[kind]; isRead && !isCustom(group) {
		return kind
	}
	if slices.Contains(lookalikes, kind) {
		return ""
	}
	fewest := maxTypos + 1
	for _, name := range kindNames {
		typos := typosBetween(strings.ToLower(kind), strings.ToLower(name))
		if group != "" && (typos > 0 || isCustom(group)) {
			typos += typosBetween(group, groupOf(kinds[name].version))
		}
		if typos < fewest {
			meant, fewest = name, typos
		}
	}
	return meant
}

// typosBetween is exact only up to maxTypos, so that a long text takes no time.
func typosBetween(written, right string) int {
	if len(written) > len(right)+4*maxTypos { // a character has up to 4 bytes
		return maxTypos + 1
	}
	return levenshtein.ComputeDistance(written, right)
}

// routingKinds are, by group, the kinds with which other proxies route or guard. Nil stands for all of a group's.
var routingKinds = map[string][]string{
	"traefik.io":               nil,
	"traefik.containo.us":      nil,
	"projectcontour.io":        nil,
	"getambassador.io":         nil,
	"k8s.nginx.org":            nil,
	"configuration.konghq.com": nil,
	"apisix.apache.org":        nil,
	"gateway.solo.io":          nil,
	"route.openshift.io":       nil,
	"networking.istio.io":      {"Gateway", "VirtualService"},
	gatewayv1.GroupName:        {"UDPRoute"},
}

func isForRouting(group, kind string) bool {
	some, found := routingKinds[group]
	return found && (some == nil || slices.Contains(some, strings.TrimSuffix(kind, "List")))
}
