package nginx

import (
	"maps"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/request/header"
	"github.com/gateway/gateway/internal/routes"
)

// This file names what is honoured, but not just as in ingress-nginx. The manual lists the same under "Differences".

// A difference follows from a key, if its value is such.
type difference struct {
	key   string
	holds func(value string) bool // which is in lower case
	text  string
}

func anyValue(string) bool { return true }

func valueIs(wanted string) func(string) bool {
	return func(value string) bool { return value == wanted }
}

func hasUnit(value string) bool {
	return strings.HasSuffix(value, "s") || strings.ContainsAny(value, "mh.")
}

const (
	countsNetworks = "the addresses of one IPv6 /64 count as one"
	takesUnit      = "it holds here, where ingress-nginx ignores a time that is not in whole seconds with no unit"
)

var keyDifferences = []difference{
	{"affinity", valueIs("cookie"), "each visitor gets a new cookie and maybe another pod, and leaves one that is down"},
	{"upstream-hash-by", anyValue, "a key may be given another pod than ingress-nginx gave it"},
	{"limit-rps", anyValue, countsNetworks},
	{"limit-rpm", anyValue, countsNetworks},
	{"limit-connections", anyValue, countsNetworks},
	{"proxy-connect-timeout", hasUnit, takesUnit},
	{"proxy-read-timeout", hasUnit, takesUnit},
	{"proxy-send-timeout", hasUnit, takesUnit},
	{"proxy-buffering", valueIs("on"), "answers are not buffered, so a slow client holds the app's connection"},
	{"enable-access-log", valueIs("false"), "--access-log holds for all routes"},
	{"load-balance", anyValue, "the gateway's own balancing holds for all routes"},
	{"backend-protocol", valueIs("auto_http"), "the backend gets HTTP, whatever the client's scheme"},
	{"server-alias", func(value string) bool { return strings.Contains(value, "*") }, "a * stands for one label only"},
	{"auth-cache-key", anyValue, "answers are also kept apart by method, URL, Cookie and Authorization"},
	{"mirror-target", anyValue, "a request with a body over 1 MiB is not mirrored"},
}

// ReportDifferences tells a check of a move where the Ingress would not be served as ingress-nginx serves it.
// The rule is what all of its rules share.
func (s *Settings) ReportDifferences(rule *routes.Rule, saysAuth bool) {
	r := s.reader
	if !r.opts.ChecksMove() || !r.opts.NginxDialect && len(r.names) == 0 {
		return
	}
	for _, d := range keyDifferences {
		if name := r.names[d.key]; name != "" && d.holds(strings.ToLower(strings.TrimSpace(r.all[name]))) {
			r.differ("%s is %.100q: %s", name, r.all[name], d.text)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(r.names)) {
		if r.names[key] == legacyPrefix+key {
			r.differ("%s holds here, but not in ingress-nginx, whose prefix is %s", r.names[key], prefix)
		}
	}
	if !saysAuth && !rule.Policy.Open() {
		r.differ("it needs the gateway's sign-in, as --ingress-auth is required and it has no gateway/auth")
	}
	if !r.opts.NginxDialect {
		r.differ("it gets none of ingress-nginx's defaults; for those, add --ingress-dialect nginx")
	}
	if s.Traffic.CORS != nil && s.Traffic.CORS.Origins != nil {
		r.differ("%s lists origins, so each answer also gets Vary: Origin", r.names["cors-allow-origin"])
	}
	if s.backup != nil && s.backup.Options.Backup.Statuses != nil {
		r.differ("%s is asked for error pages without the request's body", r.names["default-backend"])
	}
	if r.PassesThrough() && len(s.allowed)+len(s.denied) > 0 {
		r.differ("its source ranges hold, where ingress-nginx skips them for %s", r.names["ssl-passthrough"])
	}
	s.compareLimits(&rule.Action)
}

func (s *Settings) compareLimits(action *routes.Action) {
	r := s.reader
	if r.has("proxy-send-timeout") && r.text("proxy-send-timeout") != r.text("proxy-read-timeout") {
		r.differ("%s is not proxy-read-timeout, and a body may stall for the longer of the two",
			r.names["proxy-send-timeout"])
	}
	most := r.opts.MaxBufferedBody
	if s.Traffic.Request.AddsLength && most > 0 && (action.MaxBody == 0 || action.MaxBody > most) {
		r.differ(`an upload with no stated length gets 413 past %d bytes; raise --upload-buffer, or set %s: "off"`,
			most, prefix+"proxy-request-buffering")
	}
}

// compareRequestHeader is given the arguments of a proxy_set_header.
func (r *blockReader) compareRequestHeader(name, text string) {
	isUsual := header.DescribesRequest(name) && !strings.EqualFold(name, "X-Forwarded-Prefix") ||
		slices.Contains([]string{"host", "x-scheme", "x-forwarded-scheme"}, strings.ToLower(name))
	if isUsual && r.key == pathSnippet {
		r.differ("%s sets %.60s, which the app then gets once; ingress-nginx sends its own line too", r.names[r.key], name)
	}
	if strings.Contains(text, "proxy_add_x_forwarded_for") {
		r.differ("%s uses $proxy_add_x_forwarded_for, which is the client's address alone", r.names[r.key])
	}
}
