package translate

import (
	"cmp"
	"fmt"
	"maps"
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
)

// placeKeys are the keys that make a route.
var placeKeys = []string{PrefixKey, ExactKey, SubdomainKey, HostKey, ListenerKey}

// MaxMatches bounds the hosts times paths of one route, which one short annotation
// could otherwise drive into the millions.
const MaxMatches = 1000

// ReadListener reads a route's listener. For a misspelt name it gives the one that
// was meant, and for a name that is like none it reports false.
func ReadListener(r *Reader, opts Options) (routes.Place, bool) {
	s, text, found := r.Lookup(ListenerKey)
	if !found {
		return routes.Place{}, true
	}
	name := strings.ToLower(text)
	if tcp, known := opts.Listeners[name]; known {
		return routes.Place{Listener: name, TCP: tcp}, true
	}
	names := slices.Sorted(maps.Keys(opts.Listeners))
	r.Fail(s, text, fmt.Errorf("the gateway has no such listener (it has %s); add --listener %s=PROTO://ADDR",
		cmp.Or(strings.Join(names, ", "), "none with a name"), name))
	for _, meant := range names {
		if isNear(name, meant) && !opts.Listeners[meant] {
			return routes.Place{Listener: meant}, true
		}
	}
	return routes.Place{}, false
}

// BoundPatterns keeps a route within maxClaims, by closing what the patterns have in common.
func BoundPatterns(patterns []routes.Pattern) []routes.Pattern {
	if len(patterns) <= MaxMatches {
		return patterns
	}
	all := routes.Pattern{Head: patterns[0].Head}
	for _, pattern := range patterns {
		for !strings.HasPrefix(pattern.Head, all.Head) {
			all.Head = all.Head[:len(all.Head)-1]
		}
		all.Length = max(all.Length, pattern.Length)
	}
	all.Text = all.Head + "*"
	return []routes.Pattern{all}
}
