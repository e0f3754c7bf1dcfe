package translate

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/utils/ptr"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/urlpath"
)

const solverServicePrefix = "cm-acme-http-solver-"

// challengePath is where ACME asks: a token is in the URL-safe base64 alphabet (RFC 8555, section 8.3).
var challengePath = regexp.MustCompile("^" + regexp.QuoteMeta(routes.ChallengePrefix) + "[A-Za-z0-9_-]+$")

var errRegexp = errors.New("regular expressions are not supported; use a plain prefix, and gateway/strip-prefix to remove it")

func isSolver(rule networkingv1.HTTPIngressPath) bool {
	to := rule.Backend.Service
	return to != nil && strings.HasPrefix(to.Name, solverServicePrefix) && challengePath.MatchString(rule.Path)
}

// readPath adds one path of a rule. A path past the limit gets no route of its
// own and no compiled expression, but is closed all the same.
func (t *ingressTranslation) readPath(host string, rule networkingv1.HTTPIngressPath, pastLimit bool) {
	if isSolver(rule) && !pastLimit {
		spec := t.draft(host, rule.Backend, "solver").spec
		spec.Exact, spec.Policy = append(spec.Exact, rule.Path), routes.Policy{Auth: routes.AuthNone}
		spec.Challenge, spec.PlainHTTP, spec.StripPrefix = true, true, false
		spec.Listener, spec.Backend.Protocol = "", routes.HTTP
		return
	}
	if pastLimit {
		rule.Backend = networkingv1.IngressBackend{}
	}
	kind := ptr.Deref(rule.PathType, networkingv1.PathTypeImplementationSpecific)
	parse := urlpath.ParsePrefix
	if kind == networkingv1.PathTypeExact {
		parse = urlpath.ParsePath
	}
	path, err := unreserved(parse)(rule.Path)
	asRegexp := t.nginx.regexp && t.guarded
	switch {
	case err != nil:
	case asRegexp && strings.ContainsAny(rule.Path, regexpSyntax):
		err = errRegexp
	case kind == networkingv1.PathTypeImplementationSpecific && looksLikeRegexp(path):
		err = errRegexp
	}
	if err != nil {
		t.closePath(host, rule, err, pastLimit)
		return
	}

	if d := t.draft(host, rule.Backend, ""); kind == networkingv1.PathTypeExact {
		d.spec.Exact = append(d.spec.Exact, path)
	} else {
		t.addPrefix(d, path)
	}
	if asRegexp && (path != "/" || kind == networkingv1.PathTypeExact) {
		spec := t.draft(host, rule.Backend, "regex").spec
		spec.Patterns, spec.Policy = append(spec.Patterns, regexpPattern(path, !pastLimit)), routes.Policy{}
		spec.Fault = "ingress-nginx would take this URL for one of the Ingress's paths, as a regular expression in any case; " +
			"those are not supported, so use the path as it is written"
	}
}

func looksLikeRegexp(path string) bool {
	return strings.ContainsAny(path, "([|$") || strings.Contains(path, ".+") || strings.Contains(path, ".*")
}

func (t *ingressTranslation) addPrefix(d *draft, prefix string) {
	d.spec.Prefixes = append(d.spec.Prefixes, prefix)
	t.prefixes[hostAndText{d.spec.Hosts[0], prefix}] = true
}

// closePath gives a broken route all that an unreadable path could mean.
func (t *ingressTranslation) closePath(host string, rule networkingv1.HTTPIngressPath, cause error, pastLimit bool) {
	fault := fmt.Sprintf("the path %.200q: %v", rule.Path, cause)
	d := t.draft(host, rule.Backend, "broken")
	d.faults = append(d.faults, fault)

	guessed := guessPaths(rule.Path)
	prefixes := guessed.prefixes()
	d.spec.Patterns = append(d.spec.Patterns, guessed.patterns...)
	if looksLikeRegexp(rule.Path) || t.nginx.regexp {
		d.spec.Patterns = append(d.spec.Patterns, regexpPattern(rule.Path, !pastLimit))
	}
	if strings.ContainsAny(rule.Path, regexpSyntax) {
		prefixes = append(prefixes, wholeSegments(rule.Path)...)
	}
	slices.Sort(prefixes)
	for _, prefix := range slices.Compact(prefixes) {
		if t.prefixes[hostAndText{host, prefix}] {
			t.reader.faults = append(t.reader.faults, fault) // another of its paths would serve these URLs
		} else {
			t.addPrefix(d, prefix)
		}
	}
}

// wholeSegments returns the prefix of a pattern's plain segments, or of the start
// of the first if there is no such segment. It returns none in place of "/".
func wholeSegments(pattern string) []string {
	head := pattern[:strings.IndexAny(pattern+"*", regexpSyntax+";%#")]
	if slash := strings.LastIndexByte(head, '/'); slash > 0 && !strings.HasPrefix(pattern[len(head):], "(/") {
		head = head[:slash]
	}
	prefix, err := unreserved(urlpath.ParsePrefix)(strings.TrimSuffix(head, "."))
	if err != nil || prefix == "/" {
		return nil
	}
	return []string{prefix}
}
