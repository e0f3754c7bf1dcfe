package nginx

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/translate/guess"
)

var errLongRegexp = fmt.Errorf("the regular expression is longer than %d bytes; shorten it", guess.MaxRegexpBytes)

func (r *Reader) parseRegexp(text string) (*regexp.Regexp, error) {
	if len(text) > guess.MaxRegexpBytes {
		return nil, errLongRegexp
	}
	return r.Budget().Compile(text, translate.MaxSteps)
}

// parseSharedRegexp is parseRegexp for an annotation that the Ingress's neighbours read too. They share the result.
func (r *Reader) parseSharedRegexp(text string) (*regexp.Regexp, error) {
	if len(text) > guess.MaxRegexpBytes {
		return nil, errLongRegexp
	}
	return r.compileShared(text, translate.MaxSteps)
}

func (r *Reader) compileShared(text string, maxSteps int) (*regexp.Regexp, error) {
	type result struct {
		compiled *regexp.Regexp
		err      error
	}
	form := fmt.Sprint(maxSteps, " steps of ", text)
	shared := translate.Remember(r.opts.Memo, r.source.Kind, r.source.Object, form, func() (s result) {
		s.compiled, s.err = new(translate.Budget).Compile(text, maxSteps)
		return s
	})
	return shared.compiled, shared.err
}

// literal returns the expression that matches just a text.
func literal(text string) string { return "^" + regexp.QuoteMeta(strings.ToValidUTF8(text, "")) + "$" }

var matchesNothing = regexp.MustCompile(`[^\s\S]`)

// GuessExpression returns what a path that is not routed could mean as a regular expression.
func (r *Reader) GuessExpression(text string) routes.Pattern {
	pattern := guess.Regexp(text)
	if pattern.Head != text {
		pattern.Regexp, _ = r.parseRegexp("(?i)^" + text) // with none, the head alone decides
	}
	return pattern
}
