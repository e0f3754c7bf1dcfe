package nginx

import (
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/routes/expand"
	"github.com/gateway/gateway/internal/translate"
)

const addressRuleCost = 40 // bytes

// An Extra is a rule that an annotation adds, with no backend.
type Extra struct {
	Name     string
	MatchSet translate.MatchSet
	Traffic  routes.Traffic
	Guards   []routes.Guard
}

// NotFound is the answer of a rule that has no other.
var NotFound = routes.Answer{Status: http.StatusNotFound, AfterGuards: true}

// Extras returns the rules that this Ingress adds for the host.
func (h *Host) Extras() (extras []Extra) {
	r := h.reader
	add := func(name string, pattern routes.Pattern, own block) {
		extra := Extra{Name: name, MatchSet: translate.MatchSet{Expressions: []routes.Pattern{pattern}}}
		added := own.added
		if added == nil {
			added = h.server.added
		}
		extra.Traffic.Answers = append(slices.Clip(own.answers), NotFound)
		extra.Traffic.Response.Headers = slices.Concat(own.replaced, added)
		extra.Traffic.Response.Expiry = own.expires.or(h.server.expires)
		extra.Guards = h.apply(&extra.Traffic, access{addresses: rangesOf(own.addresses)})
		r.Budget().Spend(translate.TrafficCost(&extra.Traffic) + len(own.addresses)*addressRuleCost)
		extras = append(extras, extra)
	}
	if h.ownsServer {
		for _, l := range h.server.locations {
			if r.Budget().IsSpent() {
				break
			}
			add("location", l.pattern, l.block)
			if h.Regexp && l.pattern.Length < rankRegexpLocation/2 {
				r.differ("%s holds on %s, where in ingress-nginx the host's regular expressions come first", l.pattern.Text, h.name)
			}
		}
	}
	if root := read(r, "app-root", "", parseAppRoot, r.ignore); root != "" && h.oldestOwn("app-root") == r {
		answer := routes.Answer{Status: http.StatusFound, Location: expand.Fixed(root)}
		add("app-root", rootAlone, block{answers: []routes.Answer{answer}})
	}
	if other := otherWWW(h.name); r.isOn("from-to-www-redirect") && other != "" && !r.namesHost(other) {
		to := slices.Concat(expand.Of(expand.Scheme), expand.Fixed("://"+h.name+":"), expand.Of(expand.Port, expand.Target))
		answer := routes.Answer{Status: http.StatusPermanentRedirect, Location: to, CutSlash: true}
		extras = append(extras, Extra{
			Name:     "www",
			MatchSet: translate.MatchSet{Hosts: []string{other}, Fallback: true},
			Traffic:  routes.Traffic{Answers: []routes.Answer{answer}},
		})
	}
	return extras
}

var rootAlone = routes.Pattern{Text: "^/$", Head: "/", Regexp: regexp.MustCompile("^/$"), Length: rankAppRoot}

func parseAppRoot(text string) (string, error) {
	if _, err := parseURL(text); err != nil || !strings.HasPrefix(text, "/") || text == "/" {
		return "", errors.New("write a path such as /app")
	}
	return text, nil
}

// otherWWW returns a host with "www." added or removed, or "" for a wildcard.
func otherWWW(host string) string {
	if bare, found := strings.CutPrefix(host, "www."); found {
		return bare
	}
	if strings.HasPrefix(host, "*") {
		return ""
	}
	return "www." + host
}

// PassesThrough reports whether the Ingress asks for its hosts' TLS unopened.
func (r *Reader) PassesThrough() bool { return r.isOn("ssl-passthrough") }

// MeantRegexp reports whether annotations under the old prefix ask for regular expressions.
// Those are not routed, but they widen what a guard was meant to cover.
func MeantRegexp(all map[string]string) bool {
	isOn := func(key string) bool {
		return !slices.Contains([]string{"", "0", "f", "false"}, strings.ToLower(strings.TrimSpace(all[legacyPrefix+key])))
	}
	return isOn("use-regex") || isOn("rewrite-target")
}
