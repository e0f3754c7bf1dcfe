package translate

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/routes"
)

// The keys that say where a route is.
var (
	PrefixKey    = Define("prefix")
	ExactKey     = Define("exact")
	SubdomainKey = Define("subdomain")
	HostKey      = Define("host")
	ListenerKey  = Define("listener")
	SNIKey       = Define("sni")
	EnabledKey   = Define("enabled")
	ShareWithKey = Define("share-with")
	ClassKey     = Define("class")
)

// matchKeys are the keys that make a route.
var matchKeys = []string{PrefixKey, ExactKey, SubdomainKey, HostKey, ListenerKey}

// MaxMatches bounds the hosts times paths of one route, which one short annotation
// could otherwise drive into the millions.
const MaxMatches = 1000

// A MatchSet is where a route is: each path on each host. On a TCP listener the
// hosts are TLS server names, and the one prefix is "/".
type MatchSet struct {
	Listener    string
	TCP         bool
	Hosts       []string
	Prefixes    []string
	Exact       []string
	Challenges  []string
	Patterns    []routes.Pattern // that a broken route closes
	Expressions []routes.Pattern // that the route takes
	Fallback    bool
}

// Matches lists each host with each path.
func (p *MatchSet) Matches() []routes.Match {
	prefixKind := routes.Prefix
	if p.TCP {
		prefixKind = routes.Connection
	}
	var matches []routes.Match
	add := func(kind routes.MatchKind, host string, paths []string) {
		for _, path := range paths {
			matches = append(matches, routes.Match{Kind: kind, Listener: p.Listener, Host: host, Path: path})
		}
	}
	for _, host := range p.Hosts {
		add(prefixKind, host, p.Prefixes)
		add(routes.Exact, host, p.Exact)
		add(routes.Challenge, host, p.Challenges)
		if p.Fallback {
			add(routes.Fallback, host, []string{"/"})
		}
		for i, e := range p.Expressions {
			add(routes.Regexp, host, []string{e.Text})
			matches[len(matches)-1].Patterns = p.Expressions[i : i+1]
		}
	}
	if patterns := boundPatterns(p.Patterns); len(patterns) > 0 {
		for _, host := range p.Hosts {
			matches = append(matches,
				routes.Match{Kind: routes.Unreadable, Listener: p.Listener, Host: host, Patterns: patterns})
		}
	}
	return matches
}

// ReadListener reads a route's listener. For a misspelt name it gives the one that
// was meant, and for a name that is like none it reports false.
func ReadListener(r *Reader, opts Options) (MatchSet, bool) {
	s, text, found := r.Lookup(ListenerKey)
	if !found {
		return MatchSet{}, true
	}
	name := strings.ToLower(text)
	if tcp, known := opts.Listeners[name]; known {
		return MatchSet{Listener: name, TCP: tcp}, true
	}
	names := slices.Sorted(maps.Keys(opts.Listeners))
	r.Fail(s, text, fmt.Errorf("the gateway has no such listener (it has %s); add --listener %s=PROTO://ADDR",
		cmp.Or(strings.Join(names, ", "), "none with a name"), name))
	for _, meant := range names {
		if isNear(name, meant) && !opts.Listeners[meant] {
			return MatchSet{Listener: meant}, true
		}
	}
	return MatchSet{}, false
}

// maxSharers bounds the items of gateway/share-with, which each host keeps.
const maxSharers = 200

// ReadShareWith reads the namespaces that may use a route's hosts. An item that is wrong shares with no one.
func ReadShareWith(r *Reader) (namespaces routes.Namespaces) {
	s, _, _ := r.Lookup(ShareWithKey)
	for _, item := range List(r, ShareWithKey, Verbatim) {
		if len(namespaces) == maxSharers {
			r.Warn("%s names more than %d namespaces, and the rest may not use its hosts; use a pattern such as team-*",
				s, maxSharers)
			break
		}
		if _, err := routes.ParseNamespacePattern(item); err != nil {
			r.Warn("%s", Describe(s, item, err))
		} else {
			namespaces = append(namespaces, item)
		}
	}
	return namespaces
}

// EveryPath closes all of a host.
var EveryPath = []routes.Pattern{{Text: "/*", Head: "/", Length: math.MaxInt}}

// boundPatterns keeps a route within MaxMatches, by closing what the patterns have in common.
func boundPatterns(patterns []routes.Pattern) []routes.Pattern {
	if len(patterns) <= MaxMatches {
		return patterns
	}
	all := routes.Pattern{Head: patterns[0].Head}
	for _, pattern := range patterns {
		all.Head = all.Head[:min(len(all.Head), len(pattern.Head))]
		for !strings.HasPrefix(pattern.Head, all.Head) {
			all.Head = all.Head[:len(all.Head)-1]
		}
		all.Length = max(all.Length, pattern.Length)
	}
	all.Text = all.Head + "*"
	return []routes.Pattern{all}
}

// serviceOnlyKeys say what other kinds of object say in their spec.
var serviceOnlyKeys = []string{PrefixKey, ExactKey, SubdomainKey, HostKey, SNIKey, PortKey, TLSSecretKey, ClassKey}

// RefuseServiceKeys fails an object, such as "an Ingress", for each setting that only a Service can have.
func (a *Annotations) RefuseServiceKeys(object string, more ...string) {
	for _, s := range a.Settings() {
		isForServices := s.Route != "" || slices.Contains(serviceOnlyKeys, s.Key) || slices.Contains(more, s.Key)
		if s.Key != StrayPaths && isForServices {
			a.FailObject("%s", Describe(s, a.Text(s), fmt.Errorf("that is for Services; %s says it in its spec", object)))
		}
	}
}
