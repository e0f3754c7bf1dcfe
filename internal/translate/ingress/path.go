package ingress

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/utils/ptr"

	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/translate/guess"
	"github.com/gateway/gateway/internal/translate/ingress/nginx"
)

var errRegexp = errors.New("regular expressions are not routed unless the Ingress asks for them; " +
	"use a plain prefix, or set nginx.ingress.kubernetes.io/use-regex")

func isSolver(rule networkingv1.HTTPIngressPath) bool {
	to := rule.Backend.Service
	return to != nil && translate.IsSolver(rule.Path, to.Name)
}

// readPath adds one path of a rule. A path past the limit gets no route of its
// own and no compiled expression, but is closed all the same.
func (t *translation) readPath(s *ingressHost, rule networkingv1.HTTPIngressPath, pastLimit bool) {
	if isSolver(rule) && !pastLimit {
		t.addSolver(s, rule)
		return
	}
	if t.leadsToSignIn(rule) {
		t.reader.Note("the path %s is not needed: the gateway answers it on every host", rule.Path)
		return
	}
	if pastLimit {
		rule.Backend = networkingv1.IngressBackend{}
	}
	kind, parse := routes.Prefix, urlpath.ParsePrefix
	if ptr.Deref(rule.PathType, "") == networkingv1.PathTypeExact {
		kind, parse = routes.Exact, urlpath.ParsePath
	}
	path, err := urlpath.Unreserved(parse)(rule.Path)
	hasSyntax := strings.ContainsAny(rule.Path, guess.RegexpSyntax)
	closes := t.closesRegexps && s.guarded
	isLoose := ptr.Deref(rule.PathType, networkingv1.PathTypeImplementationSpecific) ==
		networkingv1.PathTypeImplementationSpecific
	switch {
	case s.isRegexp && !pastLimit && (hasSyntax || err == nil):
		// Only a path that the Ingress would not serve as plain can be nothing but an expression.
		isPlain := !hasSyntax || s.isWidened && err == nil && (!isLoose || !looksLikeRegexp(path))
		if !isPlain && s.isWidened && !s.RegexpIsOwn {
			err = cmp.Or(err, errRegexp)
			break
		}
		err = t.addExpressions(s, rule)
		// An open prefix with a final slash needs no more than its expression, as in ingress-nginx.
		isCovered := !s.isWidened || !s.guarded && !hasSyntax && kind == routes.Prefix && strings.HasSuffix(rule.Path, "/")
		if err == nil && (!isPlain || t.opts.NginxDialect && isCovered) {
			return
		}
		// A plain path holds its match as well: against those who would nest under it, and whatever a neighbour sets.
	case err != nil:
	case closes && hasSyntax, isLoose && looksLikeRegexp(path):
		err = errRegexp
	}
	if err != nil {
		t.closePath(s, rule, err, pastLimit)
		return
	}
	t.addPlain(s, rule, pathKey{kind, path})
	if closes && (path != "/" || kind == routes.Exact) {
		closed := t.draft(s, rule.Backend, regexpRule)
		closed.MatchSet.Patterns = append(closed.MatchSet.Patterns, t.guessExpression(path, pastLimit))
		closed.Rule.Fault = "another controller would take this URL for one of the Ingress's paths, " +
			"as a regular expression in any case; its kind is not supported, so use the path as it is written"
	}
}

// leadsToSignIn reports whether a path sends the gateway's own paths to it, as behind another controller.
func (t *translation) leadsToSignIn(rule networkingv1.HTTPIngressPath) bool {
	to := rule.Backend.Service
	return to != nil && urlpath.Under(rule.Path, urlpath.Reserved) &&
		routes.Object{Namespace: t.ingress.Namespace, Name: to.Name} == t.opts.AuthService
}

// draftFor returns the rule for a path, given the text under which it is held.
func (t *translation) draftFor(s *ingressHost, rule networkingv1.HTTPIngressPath, text string) *translate.Draft {
	d := t.draft(s, rule.Backend, variant{
		rewrites: t.nginx.Rewrites(text),
		isACME:   t.opts.NginxDialect && strings.HasPrefix(text, strings.TrimSuffix(routes.ChallengePrefix, "/")),
	})
	t.addCanary(s, d, rule)
	return d
}

func (t *translation) addPlain(s *ingressHost, rule networkingv1.HTTPIngressPath, p pathKey) {
	if s.taken[p] && (t.opts.NginxDialect || s.isRegexp && p.path == "/") {
		return // the first wins
	}
	text := cmp.Or(rule.Path, "/")
	d := t.draftFor(s, rule, text)
	if p.kind == routes.Exact {
		s.taken[p] = true
		d.MatchSet.Exact = append(d.MatchSet.Exact, p.path)
	} else {
		t.addPrefix(s, d, p.path)
	}
	bare := strings.TrimSuffix(p.path, "/")
	if !t.opts.NginxDialect || !strings.HasSuffix(text, "/") || bare == "" || t.paths > translate.MaxMatches ||
		t.backendAt(s.names[0], bare) != nil {
		return
	}
	answer, alone := t.keys.SlashRedirect(bare)
	nginx.EditTraffic(&d.Rule, func(traffic *routes.Traffic) {
		traffic.Answers = append([]routes.Answer{answer}, traffic.Answers...)
	})
	if p.kind == routes.Exact {
		d.MatchSet.Expressions = append(d.MatchSet.Expressions, alone)
	}
}

type hostPath struct{ host, path string }

// backendAt returns that of the Ingress's last path with just this text on a host, or nil.
func (t *translation) backendAt(host, text string) *networkingv1.IngressBackend {
	if t.named == nil {
		t.named = map[hostPath]*networkingv1.IngressBackend{}
		for _, rule := range t.ingress.Spec.Rules {
			host, _ := parseHost(rule.Host) // one that is wrong is never asked for
			paths := pathsOf(rule)
			for i := range paths {
				t.named[hostPath{host, cmp.Or(paths[i].Path, "/")}] = &paths[i].Backend
			}
		}
	}
	return t.named[hostPath{host, text}]
}

// guessExpression compiles nothing for a path that is past the limit.
func (t *translation) guessExpression(text string, pastLimit bool) routes.Pattern {
	if pastLimit {
		return guess.Regexp(text)
	}
	return t.keys.GuessExpression(text)
}

// addExpressions adds a path as ingress-nginx holds it on a host with regular expressions.
func (t *translation) addExpressions(s *ingressHost, rule networkingv1.HTTPIngressPath) error {
	texts := []string{cmp.Or(rule.Path, "/")}
	if nginx.IsHeldWithSlash(rule) && !t.keys.UsesRegexp() && !t.nginx.Rewrites(rule.Path) {
		texts = append(texts, rule.Path+"/")
	}
	for _, text := range texts {
		pattern, err := t.keys.Expression(text)
		pattern.Widened = s.widening(rule, text)
		switch {
		case err != nil:
			return err
		case text == "/":
			t.addPlain(s, rule, pathKey{routes.Prefix, "/"})
		case !s.taken[pathKey{routes.Regexp, text}]:
			s.taken[pathKey{routes.Regexp, text}] = true
			d := t.draftFor(s, rule, text)
			d.MatchSet.Expressions = append(d.MatchSet.Expressions, pattern)
		}
	}
	return nil
}

// widening says who has made a path a regular expression.
func (s *ingressHost) widening(rule networkingv1.HTTPIngressPath, text string) *routes.Widening {
	// It is usual for one Ingress of a namespace to set use-regex for all.
	if !s.isWidened || s.RegexpIsOwn && looksLikeRegexp(text) {
		return nil
	}
	isExact := ptr.Deref(rule.PathType, "") == networkingv1.PathTypeExact
	w := &routes.Widening{IsPrefix: !isExact && strings.HasSuffix(text, "/")}
	if !s.RegexpIsOwn {
		w.By = s.RegexpBy
	}
	return w
}

// addSolver makes a path public, whatever the Ingress's annotations say.
func (t *translation) addSolver(s *ingressHost, rule networkingv1.HTTPIngressPath) {
	d := t.draft(s, rule.Backend, solverRule)
	s.hasSolver = true
	d.MatchSet.Listener = ""
	d.Faults = nil // the host's
	d.MatchSet.Challenges = append(d.MatchSet.Challenges, rule.Path)
	translate.MakeSolver(&d.Rule)
}

func looksLikeRegexp(path string) bool {
	return strings.ContainsAny(path, "([|$") || strings.Contains(path, ".+") || strings.Contains(path, ".*")
}

func (t *translation) addPrefix(s *ingressHost, d *translate.Draft, prefix string) {
	d.MatchSet.Prefixes = append(d.MatchSet.Prefixes, prefix)
	s.taken[pathKey{routes.Prefix, prefix}] = true
}

// closePath gives a broken route all that an unreadable path could mean.
func (t *translation) closePath(s *ingressHost, rule networkingv1.HTTPIngressPath, cause error, pastLimit bool) {
	fault := fmt.Sprintf("the path %.200q: %v", rule.Path, cause)
	d := t.draft(s, rule.Backend, brokenRule)
	d.Faults = append(d.Faults, fault)

	guessed := guess.Paths(rule.Path)
	prefixes := guessed.Prefixes()
	d.MatchSet.Patterns = append(d.MatchSet.Patterns, guessed.Patterns...)
	if looksLikeRegexp(rule.Path) || t.closesRegexps || s.isRegexp {
		d.MatchSet.Patterns = append(d.MatchSet.Patterns, t.guessExpression(rule.Path, pastLimit))
	}
	if strings.ContainsAny(rule.Path, guess.RegexpSyntax) {
		prefixes = append(prefixes, guess.WholeSegments(rule.Path)...)
	}
	slices.Sort(prefixes)
	for _, prefix := range slices.Compact(prefixes) {
		if s.taken[pathKey{routes.Prefix, prefix}] {
			t.reader.RouteFaults = append(t.reader.RouteFaults, fault) // another of its paths would serve these URLs
		} else {
			t.addPrefix(s, d, prefix)
		}
	}
}
