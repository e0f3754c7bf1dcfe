package ingress

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/utils/ptr"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/translate/guess"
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
		spec := t.draft(host, rule.Backend, "solver").Spec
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
	path, err := urlpath.Unreserved(parse)(rule.Path)
	asRegexp := t.nginx.regexp && t.guarded
	switch {
	case err != nil:
	case asRegexp && strings.ContainsAny(rule.Path, guess.RegexpSyntax):
		err = errRegexp
	case kind == networkingv1.PathTypeImplementationSpecific && looksLikeRegexp(path):
		err = errRegexp
	}
	if err != nil {
		t.closePath(host, rule, err, pastLimit)
		return
	}

	if d := t.draft(host, rule.Backend, ""); kind == networkingv1.PathTypeExact {
		d.Spec.Exact = append(d.Spec.Exact, path)
	} else {
		t.addPrefix(d, path)
	}
	if asRegexp && (path != "/" || kind == networkingv1.PathTypeExact) {
		spec := t.draft(host, rule.Backend, "regex").Spec
		spec.Patterns, spec.Policy = append(spec.Patterns, guess.Regexp(path, !pastLimit)), routes.Policy{}
		spec.Fault = "ingress-nginx would take this URL for one of the Ingress's paths, as a regular expression in any case; " +
			"those are not supported, so use the path as it is written"
	}
}

func looksLikeRegexp(path string) bool {
	return strings.ContainsAny(path, "([|$") || strings.Contains(path, ".+") || strings.Contains(path, ".*")
}

func (t *ingressTranslation) addPrefix(d *translate.Draft, prefix string) {
	d.Spec.Prefixes = append(d.Spec.Prefixes, prefix)
	t.prefixes[hostAndText{d.Spec.Hosts[0], prefix}] = true
}

// closePath gives a broken route all that an unreadable path could mean.
func (t *ingressTranslation) closePath(host string, rule networkingv1.HTTPIngressPath, cause error, pastLimit bool) {
	fault := fmt.Sprintf("the path %.200q: %v", rule.Path, cause)
	d := t.draft(host, rule.Backend, "broken")
	d.RouteFaults = append(d.RouteFaults, fault)

	guessed := guess.Paths(rule.Path)
	prefixes := guessed.Prefixes()
	d.Spec.Patterns = append(d.Spec.Patterns, guessed.Patterns...)
	if looksLikeRegexp(rule.Path) || t.nginx.regexp {
		d.Spec.Patterns = append(d.Spec.Patterns, guess.Regexp(rule.Path, !pastLimit))
	}
	if strings.ContainsAny(rule.Path, guess.RegexpSyntax) {
		prefixes = append(prefixes, guess.WholeSegments(rule.Path)...)
	}
	slices.Sort(prefixes)
	for _, prefix := range slices.Compact(prefixes) {
		if t.prefixes[hostAndText{host, prefix}] {
			t.reader.RouteFaults = append(t.reader.RouteFaults, fault) // another of its paths would serve these URLs
		} else {
			t.addPrefix(d, prefix)
		}
	}
}
