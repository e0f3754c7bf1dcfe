package dropin

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gateway/gateway/internal/request"
)

// A subject is what a matcher tests: one of the ways in which an app may read a request.
type subject struct {
	*request.Request
	path      string // decoded
	lastValue bool   // use the last value of a repeated query parameter, not the first
}

type matcher func(*subject) bool

var errGrammar = errors.New("write matchers such as Host(`app.example.com`) && PathPrefix(`/public`), " +
	"with their arguments in backticks")

// parseMatcher reads a rule of Traefik 2, whose grammar is that of a Go expression.
func parseMatcher(text string) (matcher, error) {
	expression, err := parser.ParseExpr(text)
	if err != nil {
		return nil, errGrammar
	}
	return compile(expression)
}

func compile(expression ast.Expr) (matcher, error) {
	switch e := expression.(type) {
	case *ast.ParenExpr:
		return compile(e.X)
	case *ast.UnaryExpr:
		if e.Op == token.NOT {
			inner, err := compile(e.X)
			return func(s *subject) bool { return !inner(s) }, err
		}
	case *ast.BinaryExpr:
		left, leftErr := compile(e.X)
		right, rightErr := compile(e.Y)
		err := cmp.Or(leftErr, rightErr)
		switch e.Op {
		case token.LAND:
			return func(s *subject) bool { return left(s) && right(s) }, err
		case token.LOR:
			return func(s *subject) bool { return left(s) || right(s) }, err
		}
	case *ast.CallExpr:
		name, _ := e.Fun.(*ast.Ident)
		var args []string
		for _, arg := range e.Args {
			if literal, ok := arg.(*ast.BasicLit); ok && literal.Kind == token.STRING {
				text, _ := strconv.Unquote(literal.Value) // the parser has checked it
				args = append(args, text)
			}
		}
		if name != nil && len(args) > 0 && len(args) == len(e.Args) {
			return compileCall(name.Name, args)
		}
	}
	return nil, errGrammar
}

func compileCall(name string, args []string) (matcher, error) {
	switch kind := strings.ToLower(name); kind {
	case "host", "hostregexp":
		hosts, err := anyTemplate(args, "(?i)", "[^.]+", "$")
		return func(s *subject) bool { return hosts.MatchString(s.Hostname) || hosts.MatchString(s.Host) }, err
	case "path", "pathprefix":
		if slices.ContainsFunc(args, func(path string) bool { return !strings.HasPrefix(path, "/") }) {
			return nil, errors.New("a path must start with a slash")
		}
		paths, err := anyTemplate(args, "(?s)", "[^/]+", map[string]string{"path": "$"}[kind])
		return func(s *subject) bool { return paths.MatchString(s.path) }, err
	case "method":
		return func(s *subject) bool {
			return slices.ContainsFunc(args, func(m string) bool { return strings.ToUpper(m) == s.Method })
		}, nil
	case "headers", "headersregexp":
		return compileHeaders(args, kind == "headersregexp")
	case "query":
		return compileQuery(args)
	}
	return nil, fmt.Errorf("%s is not a matcher; "+
		"use Host, HostRegexp, Path, PathPrefix, Method, Headers, HeadersRegexp or Query", name)
}

func all(matchers []matcher) matcher {
	return func(s *subject) bool { return !slices.ContainsFunc(matchers, func(m matcher) bool { return !m(s) }) }
}

func compileHeaders(args []string, patterns bool) (matcher, error) {
	if len(args)%2 != 0 {
		return nil, errors.New("give a header's name and its value, such as Headers(`Accept`, `text/html`)")
	}
	var each []matcher
	for pair := range slices.Chunk(args, 2) {
		pattern := pair[1]
		if !patterns && pattern != "" {
			pattern = "^" + regexp.QuoteMeta(pattern) + "$"
		}
		wanted, err := regexp.Compile(pattern)
		if err != nil {
			return nil, err
		}
		each = append(each, func(s *subject) bool {
			return slices.ContainsFunc(s.Header.Values(pair[0]), wanted.MatchString)
		})
	}
	return all(each), nil
}

func compileQuery(args []string) (matcher, error) {
	var each []matcher
	for _, arg := range args {
		key, value, found := strings.Cut(arg, "=")
		if !found {
			return nil, errors.New("give a parameter and its value, such as Query(`public=true`)")
		}
		wanted, err := anyTemplate([]string{cmp.Or(value, "{any}")}, "(?s)", ".*", "$")
		if err != nil {
			return nil, err
		}
		each = append(each, func(s *subject) bool {
			query := s.Parameters()
			values := query[key]
			if s.lastValue {
				slices.Reverse(values)
			}
			return len(values) > 0 && wanted.MatchString(values[0])
		})
	}
	return all(each), nil
}

// anyTemplate compiles texts with {name} and {name:pattern} fields into one
// expression that matches any of them.
func anyTemplate(templates []string, flags, anyField, end string) (*regexp.Regexp, error) {
	var choices []string
	for _, template := range templates {
		var pattern strings.Builder
		depth, start := 0, 0
		for i, c := range template {
			switch {
			case c == '{':
				depth++
				if depth == 1 {
					start = i + 1
				}
			case c == '}' && depth == 1:
				_, own, _ := strings.Cut(template[start:i], ":")
				if _, err := regexp.Compile(own); err != nil {
					return nil, err
				}
				pattern.WriteString("(?:" + cmp.Or(own, anyField) + ")")
				depth--
			case c == '}' && depth > 1:
				depth--
			case depth == 0:
				pattern.WriteString(regexp.QuoteMeta(string(c)))
			}
		}
		if depth > 0 {
			return nil, fmt.Errorf("%q has a { with no }", template)
		}
		choices = append(choices, pattern.String())
	}
	return regexp.Compile(flags + "^(?:" + strings.Join(choices, "|") + ")" + end)
}
