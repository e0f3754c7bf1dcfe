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

var errRegexp = errors.New("regular expressions are not supported; " +
	"use a plain prefix, and gateway/strip-prefix to remove it")

func isSolver(rule networkingv1.HTTPIngressPath) bool {
	to := rule.Backend.Service
	return to != nil && strings.HasPrefix(to.Name, solverServicePrefix) && challengePath.MatchString(rule.Path)
}

// readPath adds one path of a rule. A path past the limit gets no route of its
// own and no compiled expression, but is closed all the same.
func (t *translation) readPath(host string, rule networkingv1.HTTPIngressPath, pastLimit bool) {
	if isSolver(rule) && !pastLimit {
		t.addSolver(host, rule)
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

	d := t.draft(host, rule.Backend, plainRule)
	if kind == networkingv1.PathTypeExact {
		d.Place.Exact = append(d.Place.Exact, path)
	} else {
		t.addPrefix(d, path)
	}
	if asRegexp && (path != "/" || kind == networkingv1.PathTypeExact) {
		closed := t.draft(host, rule.Backend, regexpRule)
		closed.Place.Patterns = append(closed.Place.Patterns, guess.Regexp(path, !pastLimit))
		closed.Rule.Fault = "ingress-nginx would take this URL for one of the Ingress's paths, " +
			"as a regular expression in any case; those are not supported, so use the path as it is written"
	}
}

// addSolver makes a path public, whatever the Ingress's annotations say.
func (t *translation) addSolver(host string, rule networkingv1.HTTPIngressPath) {
	d := t.draft(host, rule.Backend, solverRule)
	d.Place.Listener = ""
	d.Place.Challenges = append(d.Place.Challenges, rule.Path)
	d.Rule.Policy = &routes.Policy{Auth: routes.AuthNone}
	action := &d.Rule.Action
	action.ChallengeOnly = true
	action.PlainHTTP = true
	action.StripPrefix = false
	action.Backend.Protocol = routes.HTTP
}

func looksLikeRegexp(path string) bool {
	return strings.ContainsAny(path, "([|$") || strings.Contains(path, ".+") || strings.Contains(path, ".*")
}

func (t *translation) addPrefix(d *translate.Draft, prefix string) {
	d.Place.Prefixes = append(d.Place.Prefixes, prefix)
	t.prefixes[hostAndText{d.Place.Hosts[0], prefix}] = true
}

// closePath gives a broken route all that an unreadable path could mean.
func (t *translation) closePath(host string, rule networkingv1.HTTPIngressPath, cause error, pastLimit bool) {
	fault := fmt.Sprintf("the path %.200q: %v", rule.Path, cause)
	d := t.draft(host, rule.Backend, brokenRule)
	d.Faults = append(d.Faults, fault)

	guessed := guess.Paths(rule.Path)
	prefixes := guessed.Prefixes()
	d.Place.Patterns = append(d.Place.Patterns, guessed.Patterns...)
	if looksLikeRegexp(rule.Path) || t.nginx.regexp {
		d.Place.Patterns = append(d.Place.Patterns, guess.Regexp(rule.Path, !pastLimit))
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
