package routes

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// Conditions narrow a Match to some of its requests. Nil narrows nothing.
type Conditions struct {
	Method  string
	Headers []Test // by canonical name, sorted
	Query   []Test // sorted
	// PlainOnly leaves out requests over HTTPS, on the main pair of listeners.
	PlainOnly bool
	// Order decides between two of one object that rank alike. The lower wins.
	Order int
}

// A Test is of one header or parameter, which must be there.
type Test struct {
	Name, Value string
	Regexp      *regexp.Regexp // if set, it is what Value compiles to
}

func (t Test) String() string {
	if t.Regexp != nil {
		return t.Name + "~" + t.Value
	}
	return t.Name + "=" + t.Value
}

func (t Test) equals(other Test) bool {
	return t.Name == other.Name && t.Value == other.Value && (t.Regexp == nil) == (other.Regexp == nil)
}

func (t Test) passes(value string) bool {
	if t.Regexp != nil {
		return t.Regexp.MatchString(value)
	}
	return value == t.Value
}

// String is empty for no conditions. It leaves out only Order, so the contest uses it as a key.
func (c *Conditions) String() string {
	if c == nil {
		return ""
	}
	var parts []string
	if c.PlainOnly {
		parts = append(parts, "plain HTTP")
	}
	if c.Method != "" {
		parts = append(parts, c.Method)
	}
	for _, test := range c.Headers {
		parts = append(parts, "header "+test.String())
	}
	for _, test := range c.Query {
		parts = append(parts, "query "+test.String())
	}
	return strings.Join(parts, ", ")
}

func (c *Conditions) holdFor(r requestView) bool {
	if c == nil {
		return true
	}
	if c.PlainOnly && r.Scheme != "http" || c.Method != "" && !r.hasMethod(c.Method) || slices.Contains(r.without, c) {
		return false
	}
	for _, test := range c.Headers {
		if !r.passes(test, r.headerValues(test.Name)) {
			return false
		}
	}
	for _, test := range c.Query {
		if !r.passes(test, r.queryValues(test.Name)) {
			return false
		}
	}
	return true
}

var noConditions = &Conditions{}

// A candidate is a route with the conditions of one of its matches.
type candidate struct {
	route *Route
	when  *Conditions
}

// compare puts first the one that takes a request which both match.
func (c candidate) compare(other candidate) int {
	a, b := cmp.Or(c.when, noConditions), cmp.Or(other.when, noConditions)
	return cmp.Or(
		TrueFirst(a.Method != "", b.Method != ""),
		cmp.Compare(len(b.Headers), len(a.Headers)),
		cmp.Compare(len(b.Query), len(a.Query)),
		TrueFirst(a.PlainOnly, b.PlainOnly),
		c.route.ID.Source.Precedence(&other.route.ID.Source),
		cmp.Compare(a.Order, b.Order),
		c.route.ID.Precedence(&other.route.ID),
	)
}

// TrueFirst compares two booleans so that true sorts first.
func TrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// tests counts what a caller can meet by adding to a request.
func (c *Conditions) tests() int {
	if c == nil {
		return 0
	}
	return len(c.Headers) + len(c.Query)
}

// narrow reports whether c takes, by more tests, requests that would otherwise meet broader.
func (c *Conditions) narrow(broader *Conditions) bool {
	broader = cmp.Or(broader, noConditions)
	within := func(some, all []Test) bool {
		return !slices.ContainsFunc(some, func(t Test) bool { return !slices.ContainsFunc(all, t.equals) })
	}
	return c.tests() > broader.tests() && (broader.Method == "" || broader.Method == c.Method) &&
		within(broader.Headers, c.Headers) && within(broader.Query, c.Query)
}

// HoldForLink reports whether a browser meets them just by following a link.
func (c *Conditions) HoldForLink() bool {
	return c == nil || c.tests() == 0 && (c.Method == "" || c.Method == http.MethodGet)
}
