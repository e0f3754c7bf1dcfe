package nginx

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/routes/expand"
	"github.com/gateway/gateway/internal/translate/guess"
	"github.com/gateway/gateway/internal/translate/ingress/snippet"
)

// This file reads the two directives that have a block.

// The snippets.
const (
	pathSnippet   = "configuration-snippet"
	serverSnippet = "server-snippet"
	authSnippet   = "auth-snippet"
)

// The ranks of the matches that go before an Ingress's paths, whose rank is the length of their text.
const (
	rankRegexpLocation = (iota + 1) << 20
	rankFirmLocation
	rankExactLocation
	rankAppRoot
)

// A location is a block for some paths, with none of the annotations of the Ingress's paths.
type location struct {
	pattern routes.Pattern
	block
}

func (r *blockReader) readLocation(b *block, d snippet.Directive) error {
	modifier, text, err := splitLocation(d.Arguments)
	if err != nil {
		return err
	}
	title := strings.TrimSpace("location "+modifier) + " " + text
	pattern := routes.Pattern{Text: title, Head: text, Length: len(text) + 1}
	expression := "^" + regexp.QuoteMeta(text)
	switch modifier {
	case "=":
		expression += "$"
		pattern.Length += rankExactLocation
	case "^~":
		pattern.Length += rankFirmLocation
	case "~", "~*":
		expression, pattern.Head = text, ""
		if strings.HasPrefix(text, "^") {
			pattern.Head = guess.RegexpHead(text)
		}
		if modifier == "~*" {
			expression = "(?i)" + text
		}
		pattern.Length = rankRegexpLocation - len(b.locations) // the first that matches wins
	}
	pattern.Regexp, err = r.parseRegexp(expression)
	if err != nil {
		return err
	}
	inside := *r
	inside.scope = maps.Clone(r.scope)
	inner, err := inside.read(d.Block, false)
	b.locations = append(b.locations, location{pattern, inner})
	return err
}

func splitLocation(args []string) (modifier, text string, err error) {
	for _, modifier := range []string{"=", "^~", "~*", "~", ""} {
		if len(args) == 2 && args[0] == modifier {
			return modifier, args[1], nil
		}
		if len(args) == 1 && strings.HasPrefix(args[0], modifier) && !strings.HasPrefix(args[0], "@") {
			return modifier, args[0][len(modifier):], nil
		}
	}
	return "", "", errArguments
}

var (
	errIf = errors.New("only an if on the method or on one header, with nothing but a return in it, is supported")
	// isTrue matches all but "" and "0".
	isTrue = regexp.MustCompile(`(?s)^(?:[^0]|..)`)
)

func (r *blockReader) readIf(b *block, d snippet.Directive) error {
	if len(d.Block) != 1 || d.Block[0].Name != "return" || d.Block[0].IsBlock {
		return errIf
	}
	condition, err := r.readCondition(slices.Clone(d.Arguments))
	if err != nil {
		return err
	}
	answer, err := r.readReturn(d.Block[0].Arguments)
	answer.If = condition
	b.answers = append(b.answers, answer)
	return err
}

// withoutParentheses returns nil unless the words are in a pair of them.
func withoutParentheses(words []string) []string {
	last := len(words) - 1
	if last < 0 || !strings.HasPrefix(words[0], "(") || !strings.HasSuffix(words[last], ")") {
		return nil
	}
	words[0] = words[0][1:]
	words[last] = strings.TrimSuffix(words[last], ")")
	if words[last] == "" {
		words = words[:last]
	}
	if len(words) > 0 && words[0] == "" {
		words = words[1:]
	}
	return words
}

func (r *blockReader) readCondition(words []string) (*routes.Condition, error) {
	words = withoutParentheses(words)
	if len(words) != 1 && len(words) != 3 {
		return nil, errIf
	}
	value, err := r.scope.parse(words[0])
	allowed := []expand.Source{expand.Method, expand.Header, expand.Host, expand.Hostname}
	if err != nil || len(value) != 1 || !slices.Contains(allowed, value[0].Source) {
		return nil, errIf
	}
	condition := &routes.Condition{Value: value, Matches: isTrue}
	if len(words) == 1 {
		return condition, nil
	}
	operator, expression := words[1], words[2]
	operator, condition.Negated = strings.CutPrefix(operator, "!")
	switch {
	case operator == "=" && !strings.Contains(expression, "$"):
		expression = "^" + regexp.QuoteMeta(expression) + "$"
	case operator == "~*":
		expression = "(?i)" + expression
	case operator != "~":
		return nil, errIf
	}
	condition.Matches, err = r.parseRegexp(expression)
	return condition, err
}
