package gatewayapi

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
	"k8s.io/utils/ptr"
	v1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gateway/gateway/internal/request/header"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate/guess"
)

func (d *ruleReader) readMatches(specs []v1.HTTPRouteMatch, order int) {
	if len(specs) == 0 {
		specs = []v1.HTTPRouteMatch{{}}
	}
	d.onlyPrefixes = true
	for i, spec := range specs {
		m := d.readMatch(spec, order)
		if !d.takesConnections() && d.unread.faultIn(fmt.Sprintf("%s.matches[%d]", d.field, i)) != "" {
			m = unreadable(spec) // without that field it may equal another rule's match, and lose to it
		}
		d.onlyPrefixes = d.onlyPrefixes && m.Kind == routes.Prefix
		if m.Kind == routes.Unreadable && len(m.Patterns) == 0 {
			continue
		}
		for _, s := range d.group.hosts {
			if d.solves && m.Kind == routes.Exact {
				d.addSolverMatch(m, s, order)
			} else {
				d.addMatch(m, s, order)
			}
		}
	}
}

func (d *ruleReader) addMatch(m routes.Match, s listenerHost, order int) {
	m.Listener, m.Host, m.Implied = s.listener, s.host, d.isImplied(s.host)
	if s.plainOnly && m.Kind != routes.Unreadable && (!d.followsToHTTPS || d.isOnHTTPS(s.host)) {
		m.When = new(ptr.Deref(m.When, routes.Conditions{Order: order}))
		m.When.PlainOnly = true
	}
	if len(d.taken) >= maxMatches {
		d.settings.FailRoute("its hosts, listeners and matches make more than %d combinations; split it", maxMatches)
		// One match for each host closes all that the rest could guard.
		m = routes.Match{Kind: routes.Unreadable, Implied: m.Implied, Listener: s.listener, Host: s.host, Patterns: anyPath}
	}
	if key := fmt.Sprint(m.Kind, m); !d.taken[key] {
		d.taken[key] = true
		d.Rule.Matches = append(d.Rule.Matches, m)
	}
}

// isImplied reports whether the route is on a host only for want of a name of its own, or as its wildcard covers
// the host of --url. A listener's full name counts as the route's, and for a TLSRoute so does its wildcard.
func (d *ruleReader) isImplied(host string) bool {
	if strings.HasPrefix(host, "*") {
		return len(d.hostnames) == 0 && d.kind != routes.KindTLSRoute
	}
	return !slices.ContainsFunc(d.attachments, func(a attachment) bool { return a.host == host })
}

// readMatch returns one with no host yet. One that has a mistake closes all that it could mean.
func (d *ruleReader) readMatch(spec v1.HTTPRouteMatch, order int) routes.Match {
	if d.takesConnections() {
		return routes.Match{Kind: routes.Connection, Path: "/"}
	}
	size := regexpSizeOf(spec)
	d.regexpSize += size
	if size > 0 && d.regexpSize > maxRegexpSize {
		d.fail("its regular expressions are too large together; use fewer, or smaller counts in {}")
		return unreadable(spec)
	}
	kind, text := pathOf(spec)
	m, err := parsePath(kind, text)
	if err != nil {
		d.fail("the path %.200q: %v", text, err)
	} else if m.When, err = parseConditions(spec, order); err != nil {
		d.fail("%v", err)
	}
	if err != nil {
		return unreadable(spec)
	}
	return m
}

func pathOf(spec v1.HTTPRouteMatch) (v1.PathMatchType, string) {
	path := ptr.Deref(spec.Path, v1.HTTPPathMatch{})
	return ptr.Deref(path.Type, v1.PathMatchPathPrefix), ptr.Deref(path.Value, "/")
}

var anyPath = []routes.Pattern{{Text: "/*", Head: "/", Length: math.MaxInt}}

// unreadable returns a match that closes every path which spec could mean.
func unreadable(spec v1.HTTPRouteMatch) routes.Match {
	kind, text := pathOf(spec)
	if kind == v1.PathMatchPathPrefix || kind == v1.PathMatchExact {
		return routes.Match{Kind: routes.Unreadable, Patterns: guess.Paths(text).AsPatterns()}
	}
	// An expression can guard a part of any prefix, however long. So might a type that we do not know.
	pattern := routes.Pattern{Text: text, Head: guess.RegexpHead(text), Length: math.MaxInt}
	patterns := []routes.Pattern{pattern}
	if kind != v1.PathMatchRegularExpression {
		patterns = append(patterns, guess.Paths(text).AsPatterns()...)
	}
	return routes.Match{Kind: routes.Unreadable, Patterns: patterns}
}

// maxRegexpSize bounds the memory of one route's expressions, at about 4 MB.
const maxRegexpSize = 50_000

func regexpSizeOf(spec v1.HTTPRouteMatch) (size int) {
	if path := spec.Path; path != nil && ptr.Deref(path.Type, "") == v1.PathMatchRegularExpression {
		size += guess.RegexpSize(ptr.Deref(path.Value, ""))
	}
	for _, h := range spec.Headers {
		if ptr.Deref(h.Type, "") == v1.HeaderMatchRegularExpression {
			size += guess.RegexpSize(h.Value)
		}
	}
	for _, q := range spec.QueryParams {
		if ptr.Deref(q.Type, "") == v1.QueryParamMatchRegularExpression {
			size += guess.RegexpSize(q.Value)
		}
	}
	return size
}

func parsePath(kind v1.PathMatchType, text string) (m routes.Match, err error) {
	switch kind {
	case v1.PathMatchPathPrefix:
		m.Path, err = urlpath.Unreserved(urlpath.ParsePrefix)(text)
	case v1.PathMatchExact:
		m.Kind = routes.Exact
		m.Path, err = urlpath.Unreserved(urlpath.ParsePath)(text)
	case v1.PathMatchRegularExpression:
		pattern := routes.Pattern{Text: text}
		pattern.Regexp, pattern.Head, err = compileWhole(text)
		pattern.Length = max(len(pattern.Head), 1) + 1 // so it wins over a prefix that is no longer than its head
		m = routes.Match{Kind: routes.Regexp, Path: text, Patterns: []routes.Pattern{pattern}}
	default:
		err = fmt.Errorf("its type is %.200q; write PathPrefix, Exact or RegularExpression", kind)
	}
	return m, err
}

// compileWhole returns an expression that must match a whole text, and what each such text begins with.
func compileWhole(text string) (whole *regexp.Regexp, head string, err error) {
	if len(text) > guess.MaxRegexpBytes {
		return nil, "", fmt.Errorf("it is longer than %d bytes; shorten it", guess.MaxRegexpBytes)
	}
	// Alone first, or a stray bracket could close the group that anchors it.
	alone, err := regexp.Compile(strings.TrimPrefix(text, "^"))
	if err == nil {
		head, _ = alone.LiteralPrefix()
		whole, err = regexp.Compile("^(?s:" + text + ")$")
	}
	if err != nil {
		return nil, "", fmt.Errorf("%w; write it in RE2's syntax", err)
	}
	return whole, head, nil
}

func parseConditions(spec v1.HTTPRouteMatch, order int) (*routes.Conditions, error) {
	when := &routes.Conditions{Method: string(ptr.Deref(spec.Method, "")), Order: order}
	if when.Method != strings.ToUpper(when.Method) {
		return nil, fmt.Errorf("the method is %.200q; write it in capitals", when.Method)
	}
	for _, h := range spec.Headers {
		name, kind := http.CanonicalHeaderKey(string(h.Name)), string(ptr.Deref(h.Type, v1.HeaderMatchExact))
		if err := cmp.Or(checkHeader(name, kind), addTest(&when.Headers, name, kind, h.Value)); err != nil {
			return nil, fmt.Errorf("the match on the header %.200q: %w", name, err)
		}
	}
	for _, q := range spec.QueryParams {
		kind := string(ptr.Deref(q.Type, v1.QueryParamMatchExact))
		if err := addTest(&when.Query, string(q.Name), kind, q.Value); err != nil {
			return nil, fmt.Errorf("the match on the parameter %.200q: %w", q.Name, err)
		}
	}
	if when.String() == "" {
		return nil, nil
	}
	return when, nil
}

func checkHeader(name, kind string) error {
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		return errors.New("write a header's name, in letters, digits and dashes")
	case header.IsIdentity([]byte(header.Fold(name))):
		return errors.New("a match sees what the client sent, and anyone can send that; " +
			"use gateway/allow-groups or its like")
	case name == header.Token, name == "Authorization" && kind != string(v1.HeaderMatchExact):
		return errors.New("which rule matches would tell of the caller's token; match on another header")
	}
	return nil
}

// addTest keeps the tests sorted. Of two for one name only the first counts, as the API says.
func addTest(tests *[]routes.Test, name, kind, value string) (err error) {
	test := routes.Test{Name: name, Value: value}
	switch v1.HeaderMatchType(kind) {
	case v1.HeaderMatchExact:
	case v1.HeaderMatchRegularExpression:
		test.Regexp, _, err = compileWhole(value)
	default:
		err = fmt.Errorf("its type is %.200q; write Exact or RegularExpression", kind)
	}
	byName := func(t routes.Test, name string) int { return strings.Compare(t.Name, name) }
	at, found := slices.BinarySearchFunc(*tests, name, byName)
	if !found {
		*tests = slices.Insert(*tests, at, test)
	}
	return err
}
