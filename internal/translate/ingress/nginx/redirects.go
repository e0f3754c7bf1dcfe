package nginx

import (
	"cmp"
	"errors"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/routes/expand"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/translate/guess"
)

var (
	rewriteCharacters = regexp.MustCompile(`^[-\w.~/:$]+$`)
	urlCharacters     = regexp.MustCompile(`^[-\w.~/:,?&=%#+]+$`)
)

func parseURL(text string) (string, error) {
	if !urlCharacters.MatchString(text) || !isAbsolute(text) && !strings.HasPrefix(text, "/") {
		return "", errors.New("write a plain URL such as https://new.example.com/page, with no variable")
	}
	return text, nil
}

func (r *Reader) readRedirects() (answers []routes.Answer) {
	for _, kind := range []struct {
		key            string
		usual, highest int
	}{
		{"temporal-redirect", http.StatusFound, http.StatusTemporaryRedirect},
		{"permanent-redirect", http.StatusMovedPermanently, http.StatusPermanentRedirect},
	} {
		to := read(r, kind.key, "", parseURL, r.fail)
		if to == "" {
			continue
		}
		status := read(r, kind.key+"-code", kind.usual, parseCount, r.ignore)
		if status < http.StatusMultipleChoices || status > kind.highest {
			status = kind.usual
		}
		answers = append(answers, routes.Answer{Status: status, Location: expand.Fixed(to)})
	}
	return answers
}

// A rewrite is rewrite-target. Its text is empty if there is none.
type rewrite struct {
	text           string
	target, prefix expand.Text
}

func parseRewriteTarget(text string) (string, error) {
	if !rewriteCharacters.MatchString(text) {
		return "", errors.New("use only letters, digits and -._~/:$")
	}
	return text, nil
}

func (r *Reader) readRewrite(stripsPrefix bool) (w rewrite) {
	r.isOn("use-regex")
	w.text = read(r, "rewrite-target", "", parseRewriteTarget, r.ignore)
	if w.text == "" {
		return w
	}
	if stripsPrefix {
		r.Warn("%s has no effect beside gateway/strip-prefix; remove one", r.names["rewrite-target"])
		return rewrite{}
	}
	w.target = read(r, "rewrite-target", nil, r.newScope().parse, r.fail)
	w.prefix = read(r, "x-forwarded-prefix", nil, func(text string) (expand.Text, error) {
		if _, err := parseRewriteTarget(text); err != nil {
			return nil, err
		}
		return r.newScope().parse(text)
	}, r.fail)
	return w
}

// Rewrites reports whether the rewrite is active on a path.
func (s *Settings) Rewrites(path string) bool { return s.rewrite.text != "" && s.rewrite.text != path }

// ApplyRewrite adds the rewrite to a rule.
func (s *Settings) ApplyRewrite(rule *routes.Rule) {
	w := s.rewrite
	if isAbsolute(w.text) {
		redirect := routes.Answer{Status: http.StatusFound, Location: w.target, KeepQuery: true}
		EditTraffic(rule, func(t *routes.Traffic) { t.Answers = append(slices.Clip(t.Answers), redirect) })
		return
	}
	head := w.target.Head()
	rule.Action.Rewrite = &routes.Rewrite{Path: w.target,
		Under: path.Clean("/" + head[:strings.LastIndexByte(head, '/')+1])}
	if w.prefix != nil {
		prefix := []routes.HeaderEdit{{Name: "X-Forwarded-Prefix", Value: w.prefix}}
		EditTraffic(rule, func(t *routes.Traffic) { t.Request.Headers = append(prefix, t.Request.Headers...) })
	}
}

// UsesRegexp reports whether the Ingress says that its paths are regular expressions.
func (r *Reader) UsesRegexp() bool { return r.isOn("use-regex") }

// MakesRegexp reports whether a path makes all on its host regular expressions.
func (r *Reader) MakesRegexp(p networkingv1.HTTPIngressPath) bool {
	text := cmp.Or(p.Path, "/")
	if IsHeldWithSlash(p) {
		text += "/"
	}
	target := read(r, "rewrite-target", "", parseRewriteTarget, r.ignore)
	return r.UsesRegexp() || target != "" && target != text
}

// IsHeldWithSlash reports whether ingress-nginx holds a plain path twice: as it is, and with a final slash.
func IsHeldWithSlash(p networkingv1.HTTPIngressPath) bool {
	return !isExact(p) && p.Path != "" && !strings.HasSuffix(p.Path, "/")
}

// Expression compiles a path as ingress-nginx does: in any case, and anchored only at the start.
func (r *Reader) Expression(text string) (routes.Pattern, error) {
	pattern := guess.Regexp(text)
	if !strings.HasPrefix(text, "/") ||
		strings.ContainsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
		return pattern, errors.New("begin it with a slash, and leave out spaces and invisible characters")
	}
	if pattern.Head == text {
		return pattern, nil
	}
	var err error
	pattern.Regexp, err = r.parseRegexp("(?i)^" + text)
	return pattern, err
}

// SlashRedirect returns the answer that sends a path on to the same with a final slash, and the path alone as a match.
func (r *Reader) SlashRedirect(path string) (routes.Answer, routes.Pattern) {
	whole, err := r.Budget().Compile(literal(path), translate.AnySteps)
	if err != nil {
		r.FailObject("the path %.200q: %v", path+"/", err)
		whole = matchesNothing
	}
	answer := routes.Answer{
		If:        &routes.Condition{Value: expand.Of(expand.Path), Matches: whole},
		Status:    http.StatusMovedPermanently,
		Location:  expand.Fixed(urlpath.EscapePath(path) + "/"),
		KeepQuery: true,
	}
	return answer, routes.Pattern{Text: whole.String(), Head: path, Regexp: whole, Length: len(path)}
}
