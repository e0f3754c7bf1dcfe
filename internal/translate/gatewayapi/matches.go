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
	"github.com/gateway/gateway/internal/translate"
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
			if d.settings.Budget().Excess() != "" {
				return
			}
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
		d.settings.FailRoute(tooManyMatches, maxMatches)
		// One match for each host closes all that the rest could guard.
		m = routes.Match{Kind: routes.Unreadable, Implied: m.Implied, Listener: s.listener, Host: s.host}
		m.Patterns = translate.EveryPath
	}
	if !d.settings.Budget().SpendOnMatch(&m, &d.Rule) {
		return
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
	return len(d.byHost[host]) == 0
}

// readMatch returns one with no host yet. One that has a mistake closes all that it could mean.
func (d *ruleReader) readMatch(spec v1.HTTPRouteMatch, order int) routes.Match {
	if d.takesConnections() {
		return routes.Match{Kind: routes.Connection, Path: "/"}
	}
	kind, text := pathOf(spec)
	m, err := d.parsePath(kind, text)
	if err != nil {
		d.fail("the path %.200q: %v", text, err)
	} else if m.When, err = d.parseConditions(spec, order); err != nil {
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

func (d *ruleReader) parsePath(kind v1.PathMatchType, text string) (m routes.Match, err error) {
	switch kind {
	case v1.PathMatchPathPrefix:
		m.Path, err = urlpath.Unreserved(urlpath.ParsePrefix)(text)
	case v1.PathMatchExact:
		m.Kind = routes.Exact
		m.Path, err = urlpath.Unreserved(urlpath.ParsePath)(text)
	case v1.PathMatchRegularExpression:
		pattern := routes.Pattern{Text: text}
		pattern.Regexp, pattern.Head, err = d.compileWhole(text)
		pattern.Length = max(len(pattern.Head), 1) + 1 // so it wins over a prefix that is no longer than its head
		m = routes.Match{Kind: routes.Regexp, Path: text, Patterns: []routes.Pattern{pattern}}
	default:
		err = fmt.Errorf("its type is %.200q; write PathPrefix, Exact or RegularExpression", kind)
	}
	return m, err
}

// compileWhole returns an expression that must match a whole text, and what each such text begins with.
func (d *ruleReader) compileWhole(text string) (whole *regexp.Regexp, head string, err error) {
	if len(text) > guess.MaxRegexpBytes {
		return nil, "", fmt.Errorf("it is longer than %d bytes; shorten it", guess.MaxRegexpBytes)
	}
	// Alone first, or a stray bracket could close the group that anchors it.
	alone, err := d.settings.Budget().Compile(strings.TrimPrefix(text, "^"), translate.AnySteps)
	if err != nil {
		return nil, "", err
	}
	head, _ = alone.LiteralPrefix()
	whole, err = d.settings.Budget().Compile("^(?s:"+text+")$", translate.AnySteps)
	return whole, head, err
}

func (d *ruleReader) parseConditions(spec v1.HTTPRouteMatch, order int) (*routes.Conditions, error) {
	when := &routes.Conditions{Method: string(ptr.Deref(spec.Method, "")), Order: order}
	if when.Method != strings.ToUpper(when.Method) {
		return nil, fmt.Errorf("the method is %.200q; write it in capitals", when.Method)
	}
	for _, h := range spec.Headers {
		name, kind := http.CanonicalHeaderKey(string(h.Name)), string(ptr.Deref(h.Type, v1.HeaderMatchExact))
		if err := cmp.Or(checkHeader(name, kind), d.addTest(&when.Headers, name, kind, h.Value)); err != nil {
			return nil, fmt.Errorf("the match on the header %.200q: %w", name, err)
		}
	}
	for _, q := range spec.QueryParams {
		kind := string(ptr.Deref(q.Type, v1.QueryParamMatchExact))
		if err := d.addTest(&when.Query, string(q.Name), kind, q.Value); err != nil {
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
func (d *ruleReader) addTest(tests *[]routes.Test, name, kind, value string) (err error) {
	test := routes.Test{Name: name, Value: value}
	switch v1.HeaderMatchType(kind) {
	case v1.HeaderMatchExact:
	case v1.HeaderMatchRegularExpression:
		test.Regexp, _, err = d.compileWhole(value)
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
