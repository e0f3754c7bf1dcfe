package gatewayapi

import (
	"slices"

	v1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
)

// isSolver reports whether a rule is as cert-manager writes one for an HTTP-01 challenge:
// one exact path to one Service of its own namespace, and nothing else.
func (t *routeReader) isSolver(spec v1.HTTPRouteRule) bool {
	if t.kind != routes.KindHTTPRoute || len(spec.Matches) != 1 || len(spec.BackendRefs) != 1 {
		return false
	}
	match, backend := spec.Matches[0], spec.BackendRefs[0]
	kind, path := pathOf(match)
	service := t.named(backend.Namespace, backend.Name)
	hasConditions := match.Method != nil || len(match.Headers)+len(match.QueryParams) > 0
	hasFilters := len(spec.Filters)+len(backend.Filters) > 0
	return kind == v1.PathMatchExact && !hasConditions && !hasFilters &&
		service.Namespace == t.source.Namespace && translate.IsSolver(path, service.Name)
}

// addSolverMatch adds a solver's exact path. On a Gateway of its own, that is a match like any other.
// On the main listeners it is kept apart, so that it neither holds its host nor hides a wildcard's routes.
func (d *ruleReader) addSolverMatch(m routes.Match, s listenerHost, order int) {
	if d.group.parent.Shared {
		isAttached := slices.ContainsFunc(d.attachments, func(a attachment) bool { return a.host == s.host })
		if s.listener != "" || !isAttached {
			return
		}
		m.Kind, s.plainOnly = routes.Challenge, false
	}
	d.addMatch(m, s, order)
}
