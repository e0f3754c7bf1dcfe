package nginx

import (
	"cmp"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"k8s.io/utils/ptr"

	"github.com/gateway/gateway/internal/routes"
)

func (r *Reader) isCanary() bool { return read(r, "canary", false, parseBool, r.failOutsideDialect) }

// checkCanary reports on a canary's own annotations. Its primary reads them again.
func (r *Reader) checkCanary() {
	r.readCanary()
	if read(r, "affinity-canary-behavior", "sticky", oneOf("sticky", "legacy"), r.ignore) == "legacy" {
		r.Warn("%s has no effect: a canary has its primary's affinity", r.names["affinity-canary-behavior"])
	}
	for _, key := range slices.Sorted(maps.Keys(r.unread)) {
		r.Note("%s has no effect on a canary, as in ingress-nginx: its primary's annotations hold", r.names[key])
	}
	clear(r.unread)
}

func (r *Reader) readCanary() *routes.Canary {
	canary := &routes.Canary{
		Header: http.CanonicalHeaderKey(r.text("canary-by-header")),
		Cookie: r.text("canary-by-cookie"),
		Weight: read(r, "canary-weight", 0, parseCount, r.ignore),
		Total:  max(100, read(r, "canary-weight-total", 0, parseCount, r.ignore)),
	}
	canary.HeaderMatches = read(r, "canary-by-header-pattern", nil, parseRegexp, r.warn)
	if value := r.text("canary-by-header-value"); value != "" {
		canary.HeaderMatches = regexp.MustCompile("^" + regexp.QuoteMeta(strings.ToValidUTF8(value, "")) + "$")
	}
	return canary
}

// CanaryOf returns the oldest canary of a path, without its backend, and where its Ingress
// sends that path. It must be in the same namespace, since it is told who is signed in.
func (h *Host) CanaryOf(path networkingv1.HTTPIngressPath) (*routes.Canary, networkingv1.IngressBackend) {
	isSame := func(other networkingv1.HTTPIngressPath) bool {
		return cmp.Or(other.Path, "/") == cmp.Or(path.Path, "/") && ptr.Equal(other.PathType, path.PathType)
	}
	for _, n := range h.canaries {
		for _, rule := range n.CanaryRules {
			if rule.HTTP == nil || !strings.EqualFold(cmp.Or(rule.Host, routes.AnyHost), h.name) {
				continue
			}
			if i := slices.IndexFunc(rule.HTTP.Paths, isSame); i >= 0 {
				return h.reader.readerOf(n).readCanary(), rule.HTTP.Paths[i].Backend
			}
		}
	}
	return nil, networkingv1.IngressBackend{}
}
