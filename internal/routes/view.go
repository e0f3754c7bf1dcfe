package routes

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/header"
)

// This file keeps a method, a header or a parameter from being a way round a guard.

// maxOverlaps bounds how many rules with tests may all hold for one request.
const maxOverlaps = 16

// A requestView is a request as the API has it, where the first of repeated values counts. A loose one has
// all that any app might find in it: each repeated value, each item between commas, a header's lines
// joined, names in another spelling, and parameters after a semicolon.
type requestView struct {
	*request.Request
	loose *looseValues // nil for the API's
	// interpretation, if set, is a canonical path that takes the place of the request's and all its interpretations.
	interpretation string
	// looseAhead, if set, saves working out the loose values again for each interpretation.
	looseAhead *looseValues
	// without are conditions that are taken not to hold.
	without []*Conditions
	// only, if set, is the one namespace whose routes count.
	only      string
	seniority *seniority // may be nil
}

func (r requestView) sees(route *Route) bool {
	return r.only == "" || route.ID.Source.Namespace == r.only
}

type looseValues struct{ headers, query map[string][]string }

func looseValuesOf(r *request.Request) *looseValues {
	loose := &looseValues{headers: make(map[string][]string, len(r.Header)), query: map[string][]string{}}
	for name, values := range r.Header {
		folded := header.Fold(name)
		loose.headers[folded] = append(loose.headers[folded], values...)
		if len(values) > 1 {
			loose.headers[folded] = append(loose.headers[folded], strings.Join(values, ", "), strings.Join(values, ","))
		}
	}
	for whole := range strings.SplitSeq(strings.TrimPrefix(r.Query, "?"), "&") {
		loose.addParameter(whole)
		if strings.Contains(whole, ";") {
			for part := range strings.SplitSeq(whole, ";") {
				loose.addParameter(part)
			}
		}
	}
	return loose
}

func (l *looseValues) addParameter(pair string) {
	unescape := func(text string) string {
		unescaped, _ := url.QueryUnescape(text) // empty if it is malformed, when apps take it as it is
		return cmp.Or(unescaped, text)
	}
	name, value, _ := strings.Cut(pair, "=")
	name, value = unescape(name), unescape(value)
	folded := foldParameter(name)
	l.query[folded] = append(l.query[folded], value)
	if strings.Contains(name, "[") && !strings.Contains(name, "]") {
		folded = foldParameter(strings.ReplaceAll(name, "[", "_")) // as PHP reads a bracket that is left open
		l.query[folded] = append(l.query[folded], value)
	}
}

// foldParameter gives one spelling to the names that some framework takes for the same.
// PHP, Rails and Express read "mode[]" and "mode[0]" as "mode", and PHP reads "a.b" as "a_b".
func foldParameter(name string) string {
	name = strings.TrimLeft(name, " []")
	if end := strings.IndexAny(name, "[]\x00"); end >= 0 {
		name = name[:end]
	}
	return strings.Map(func(r rune) rune {
		if r == '.' || r == ' ' {
			return '_'
		}
		return unicode.ToLower(r)
	}, name)
}

// passes reports whether any of the values of a header or parameter passes its test.
func (r requestView) passes(test Test, values []string) bool {
	for _, value := range values {
		if test.passes(value) {
			return true
		}
		if r.loose == nil {
			continue
		}
		for item := range strings.SplitSeq(value, ",") {
			if item = strings.TrimSpace(item); item != "" && item != value && test.passes(item) {
				return true
			}
		}
	}
	return false
}

func (r requestView) hasMethod(method string) bool {
	if r.loose == nil {
		return r.Method == method
	}
	return strings.EqualFold(r.Method, method) || r.Method == http.MethodHead && method == http.MethodGet
}

func first(values []string) []string { return values[:min(len(values), 1)] }

// headerValues hides the gateway's cookies, which a tenant could otherwise learn from which rule matches.
func (r requestView) headerValues(name string) []string {
	switch {
	case name == "Host":
		return []string{r.Host}
	case name == "Cookie":
		return []string{header.AppCookies(r.Header[name])}
	case r.loose == nil:
		return first(r.Header[name])
	}
	folded := header.Fold(name)
	if folded == "cookie" || folded == "authorization" || folded == header.Fold(header.Token) {
		return r.Header[name] // another spelling of the test's name must not reach these
	}
	return r.loose.headers[folded]
}

func (r requestView) queryValues(name string) []string {
	if r.loose != nil {
		return r.loose.query[foldParameter(name)]
	}
	query := r.Parameters() // a malformed pair passes no test
	return first(query[name])
}

// checkConditions is given what a request matched on a host that has conditions, and how to match it again.
// It is ambiguous if an app could take it for one that is under another policy.
func checkConditions(r requestView, selected Selection, match func(requestView) Selection) Selection {
	selected = strictest(r, selected, match)
	loose := r
	if loose.loose = r.looseAhead; loose.loose == nil {
		loose.loose = looseValuesOf(r.Request)
	}
	other := strictest(loose, match(loose), match)
	if other.Ambiguous || other.Route != selected.Route && !isSafeInPlaceOf(selected.Route, other.Route) {
		selected.Ambiguous = true
		selected.Public = false
	}
	return selected
}

func isSafeInPlaceOf(selected, other *Route) bool {
	return selected == nil || other == nil || selected.hasPoliciesOf(other.Rule) || selected.keepsOut(other.Rule)
}

// strictest passes over a rule that won by its tests,
// if the one that would otherwise have the request keeps more people out.
func strictest(r requestView, selected Selection, match func(requestView) Selection) Selection {
	for last := selected; last.when.tests() > 0; {
		if len(r.without) == maxOverlaps {
			selected.Ambiguous = true
			selected.Public = false
			break
		}
		r.without = append(r.without, last.when)
		last = match(r)
		if last.Route != nil && !selected.Route.keepsOut(last.Route.Rule) {
			selected = last
		}
	}
	return selected
}
