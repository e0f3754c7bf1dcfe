package reach

import (
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
)

// This file makes, for one site, a request of each kind that its matches and public paths can tell apart.

const (
	// plainPath takes the canonical paths that have one interpretation. The gateway allows
	// any other path only where it allows that path's interpretations.
	plainPath = `^(?:/` + segment + `)*(?:/|/` + segment + `)$`
	segment   = `(?:\.?\.?[^/.%\\;?#\x00-\x1f]|\.\.\.)[^/%\\;?#\x00-\x1f]*`
	anyValue  = `^[^\x00]*$`
	// maxVariants bounds the combinations of a method, headers and parameters at one path.
	maxVariants = 4096
)

// A sampler makes requests. It remembers its searches, since many hosts have the same expressions.
type sampler struct {
	tables   []*routes.Table
	scheme   string // of the main listeners
	searches map[string]searched
}

type searched struct {
	texts      []string
	isComplete bool
}

func (s *sampler) examples(within string, expressions []string) ([]string, bool) {
	slices.Sort(expressions)
	expressions = slices.Compact(expressions)
	key := within + "\x00" + strings.Join(expressions, "\x00")
	result, isKnown := s.searches[key]
	if !isKnown {
		result.texts, result.isComplete = examples(within, expressions)
		s.searches[key] = result
	}
	return result.texts, result.isComplete
}

// each calls do with each request. It reports false if there were too many kinds to make them all.
func (s *sampler) each(at site, do func(*request.Request)) (isComplete bool) {
	base := request.Request{Listener: at.listener, Host: at.host, Hostname: at.host, Scheme: s.scheme}
	if port := portIn(s.tables, at.listener); port != nil {
		base.Scheme = string(port.Protocol)
	}
	isConnection := func(c claim) bool { return c.Kind == routes.Connection }
	if slices.ContainsFunc(at.claims, isConnection) {
		do(new(base))
	}
	claims := s.withChecks(slices.DeleteFunc(slices.Clone(at.claims), isConnection))
	if len(claims) == 0 {
		return true
	}
	conditioned := slices.DeleteFunc(slices.Clone(claims), func(c claim) bool { return c.When == nil })
	paths, isComplete := s.paths(claims)
	for _, path := range paths {
		r := base
		r.Method, r.Path = http.MethodGet, urlpath.EscapePath(path)
		r.Target = r.Path
		variants, hasAll := s.variants(r, conditionsAt(path, conditioned))
		isComplete = isComplete && hasAll
		for i := range variants {
			do(&variants[i])
		}
	}
	return isComplete
}

// withChecks adds the paths of each Service whose policy holds for a route too.
func (s *sampler) withChecks(claims []claim) []claim {
	seen := map[*routes.Route]bool{}
	for _, c := range claims {
		if service := c.route.Policy.Check; service != nil && !seen[c.route] {
			seen[c.route] = true
			claims = append(claims, pinnedClaims(s.tables[c.table], *service, c.table)...)
		}
	}
	return claims
}

// paths returns canonical ones.
func (s *sampler) paths(claims []claim) (paths []string, isComplete bool) {
	var prefixes, exact, expressions []string
	for _, c := range claims {
		switch {
		case c.IsExact():
			exact = append(exact, c.Path)
		case c.Kind == routes.Prefix:
			prefixes = append(prefixes, c.Path)
		}
		for i := range c.Patterns {
			expressions = append(expressions, expressionsOf(&c.Patterns[i])...)
		}
		for policy := range c.route.Policies {
			prefixes = append(prefixes, policy.PublicPaths...)
		}
	}
	prefixes = slices.Compact(slices.Sorted(slices.Values(append(prefixes, "/"))))
	// Without expressions, a path is told apart only by being a listed one, or by the longest prefix above it.
	listed := slices.Compact(slices.Sorted(slices.Values(slices.Concat(prefixes, exact))))
	paths = slices.Clone(listed)
	for _, prefix := range prefixes {
		below := strings.TrimSuffix(prefix, "/") + "/x"
		for _, isListed := slices.BinarySearch(listed, below); isListed; _, isListed = slices.BinarySearch(listed, below) {
			below += "x"
		}
		paths = append(paths, below)
	}
	if len(expressions) == 0 {
		return paths, true
	}
	for _, prefix := range prefixes {
		expressions = append(expressions, "^"+quote(prefix)+"(?:/|$)")
	}
	for _, path := range exact {
		expressions = append(expressions, "^"+quote(path)+"$")
	}
	found, isComplete := s.examples(plainPath, expressions)
	return append(paths, found...), isComplete
}

func quote(literal string) string { return regexp.QuoteMeta(strings.ToValidUTF8(literal, "\uFFFD")) }

// expressionsOf returns one for each test that the table makes of a pattern.
func expressionsOf(p *routes.Pattern) []string {
	head := quote(p.Head)
	expressions := []string{"^(?i:" + head + ")"}
	if p.Whole {
		expressions = append(expressions, "^(?i:"+head+")(?:/|$)")
	}
	if p.Widened != nil {
		expressions = append(expressions, "^"+head)
	}
	if p.Regexp != nil {
		expressions = append(expressions, p.Regexp.String())
	}
	return expressions
}

func conditionsAt(path string, conditioned []claim) (all []*routes.Conditions) {
	for _, c := range conditioned {
		switch {
		case c.Kind == routes.Prefix && urlpath.Under(path, c.Path),
			c.Kind == routes.Exact && path == c.Path,
			c.Kind == routes.Regexp && c.Patterns[0].Matches(path):
			all = append(all, c.When)
		}
	}
	return all
}

// An edit gives a request one value of a method, a header or a parameter.
type edit func(*request.Request)

// variants returns the request as it is, and with each combination of what the conditions test.
func (s *sampler) variants(r request.Request, all []*routes.Conditions) (variants []request.Request, isComplete bool) {
	variants = []request.Request{r}
	if len(all) == 0 {
		return variants, true
	}
	choices, isComplete := s.choices(all)
	for _, edits := range choices {
		before := variants
		if len(before)*(len(edits)+1) > maxVariants {
			before, isComplete = before[:1], false // each value is still tried alone
		}
		for _, change := range edits {
			for _, variant := range before {
				change(&variant)
				variants = append(variants, variant)
			}
		}
	}
	return variants, isComplete
}

// choices has a list of edits for each part of a request that is tested.
func (s *sampler) choices(all []*routes.Conditions) (choices [][]edit, isComplete bool) {
	var methods []string
	headers, query := map[string][]routes.Test{}, map[string][]routes.Test{}
	for _, c := range all {
		if c.Method != "" {
			methods = append(methods, c.Method, http.MethodHead, "OTHER")
		}
		for _, test := range c.Headers {
			headers[test.Name] = append(headers[test.Name], test)
		}
		for _, test := range c.Query {
			query[test.Name] = append(query[test.Name], test)
		}
	}
	isComplete = true
	add := func(values []string, hasAll bool, set func(r *request.Request, value string)) {
		var edits []edit
		for _, value := range slices.Compact(slices.Sorted(slices.Values(values))) {
			edits = append(edits, func(r *request.Request) { set(r, value) })
		}
		choices, isComplete = append(choices, edits), isComplete && hasAll
	}
	if s.scheme == "https" && slices.ContainsFunc(all, func(c *routes.Conditions) bool { return c.PlainOnly }) {
		add([]string{"http"}, true, func(r *request.Request, scheme string) { r.Scheme = scheme })
	}
	add(methods, true, func(r *request.Request, method string) { r.Method = method })
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		values, hasAll := s.valuesFor(headers[name])
		add(values, hasAll, func(r *request.Request, value string) { setHeader(r, name, value) })
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		values, hasAll := s.valuesFor(query[name])
		add(values, hasAll, func(r *request.Request, value string) { addParameter(r, name, value) })
	}
	return choices, isComplete
}

func (s *sampler) valuesFor(tests []routes.Test) (values []string, isComplete bool) {
	var expressions []string
	for _, test := range tests {
		if test.Regexp == nil {
			values, expressions = append(values, test.Value), append(expressions, "^"+quote(test.Value)+"$")
		} else {
			expressions = append(expressions, test.Regexp.String())
		}
	}
	if len(values) == len(tests) {
		return values, true
	}
	return s.examples(anyValue, expressions)
}

func setHeader(r *request.Request, name, value string) {
	if name == "Host" {
		r.Host = value
		return
	}
	header := http.Header{name: {value}}
	maps.Copy(header, r.Header)
	r.Header = header
}

func addParameter(r *request.Request, name, value string) {
	separator := "&"
	if r.Query == "" {
		separator = "?"
	}
	r.Query += separator + url.QueryEscape(name) + "=" + url.QueryEscape(value)
	r.Target = r.Path + r.Query
}
