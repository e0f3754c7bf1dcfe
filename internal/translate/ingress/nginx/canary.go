package nginx

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/utils/ptr"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/routes/expand"
	"github.com/gateway/gateway/internal/translate"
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

// A Canary is a second backend for a path.
type Canary struct {
	options       routes.BackendOptions
	weight, total int
}

var always, never = regexp.MustCompile("^always$"), regexp.MustCompile("^never$")

// byWord returns the conditions under which a header or a cookie decides.
func byWord(value expand.Text) []routes.BackendCondition {
	return []routes.BackendCondition{
		{Condition: routes.Condition{Value: value, Matches: always}},
		{Condition: routes.Condition{Value: value, Matches: never}, Avoids: true},
	}
}

func (r *Reader) readCanary() *Canary {
	if r.canary == nil {
		r.canary = r.parseCanary()
	}
	return r.canary
}

func (r *Reader) parseCanary() *Canary {
	matches := read(r, "canary-by-header-pattern", nil, r.parseSharedRegexp, r.warn)
	if value := r.text("canary-by-header-value"); value != "" {
		exact, _ := r.compileShared(literal(shown(value)), translate.AnySteps) // a short literal compiles
		matches = cmp.Or(exact, matchesNothing)
	}
	header := expand.Text{{Source: expand.Header, Text: http.CanonicalHeaderKey(r.text("canary-by-header"))}}
	conditions := byWord(header)
	if matches != nil {
		conditions = []routes.BackendCondition{{Condition: routes.Condition{Value: header, Matches: matches}}}
	}
	if r.text("canary-by-header") == "" {
		conditions = nil
	}
	if cookie := r.text("canary-by-cookie"); cookie != "" {
		conditions = append(conditions, byWord(expand.Text{{Source: expand.Cookie, Text: cookie}})...)
	}
	tag := fmt.Sprintf("c%.8x", sha256.Sum256([]byte(r.source.UID+r.source.String())))
	return &Canary{
		options: routes.BackendOptions{Tag: tag, Conditions: conditions, IsCanary: true},
		weight:  read(r, "canary-weight", 0, parseCount, r.ignore),
		total:   max(100, read(r, "canary-weight-total", 0, parseCount, r.ignore)),
	}
}

// AddTo puts the canary after an action's first backend, which keeps the rest of the weight.
func (c *Canary) AddTo(action *routes.Action, backend routes.Backend) {
	canary := routes.WeightedBackend{Backend: backend, Weight: c.weight, Options: &c.options}
	action.Backends = slices.Insert(action.Backends, 1, canary)
	action.Backends[0].Weight = max(0, c.total-c.weight)
}

// guardKeys each give an Ingress a guard.
var guardKeys = [][]string{
	{"auth-url"}, {"auth-type"}, {"auth-tls-secret"},
	{"whitelist-source-range", "allowlist-source-range"}, {"denylist-source-range"},
}

// LacksGuardOf reports whether a canary asks for a kind of guard that this Ingress, its primary, does not have.
// In the dialect it asks for nothing, as in ingress-nginx.
func (r *Reader) LacksGuardOf(canary *translate.Neighbour) bool {
	isAsked := func(key string) bool { return hasKey(canary.CanaryMeta.Annotations, key) }
	return !r.opts.NginxDialect && slices.ContainsFunc(guardKeys, func(keys []string) bool {
		return slices.ContainsFunc(keys, isAsked) && !slices.ContainsFunc(keys, r.has)
	})
}

// isExact tells the one type of path from the others, which all mean a prefix.
func isExact(p networkingv1.HTTPIngressPath) bool {
	return ptr.Deref(p.PathType, "") == networkingv1.PathTypeExact
}

// CanaryOf returns the oldest canary of a path, without its backend, and where its Ingress
// sends that path. It must be in the same namespace, since it is told who is signed in.
func (h *Host) CanaryOf(
	path networkingv1.HTTPIngressPath,
) (*Canary, networkingv1.IngressBackend, *translate.Neighbour) {
	isSame := func(other networkingv1.HTTPIngressPath) bool {
		return cmp.Or(other.Path, "/") == cmp.Or(path.Path, "/") && isExact(other) == isExact(path)
	}
	if !h.hasCanaries {
		return nil, networkingv1.IngressBackend{}, nil
	}
	for n := range h.reader.others.Canaries(h.name, cmp.Or(path.Path, "/"), h.reader.source.Namespace) {
		for _, rule := range n.CanaryRules {
			if rule.HTTP == nil || !strings.EqualFold(cmp.Or(rule.Host, routes.AnyHost), h.name) {
				continue
			}
			if i := slices.IndexFunc(rule.HTTP.Paths, isSame); i >= 0 {
				return h.reader.readerOf(n).readCanary(), rule.HTTP.Paths[i].Backend, n
			}
		}
	}
	return nil, networkingv1.IngressBackend{}, nil
}
