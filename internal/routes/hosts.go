package routes

import (
	"strings"

	"github.com/tidwall/btree"

	"github.com/gateway/gateway/internal/urlpath"
)

// hosts are the sites of one listener.
type hosts struct {
	full     btree.Map[string, *site]
	wildcard btree.Map[string, *site] // by the name after "*."
	any      *site
	tcp      bool
}

// copy returns hosts that later edits of h leave as they are.
func (h *hosts) copy() *hosts {
	return &hosts{full: *h.full.Copy(), wildcard: *h.wildcard.Copy(), any: h.any, tcp: h.tcp}
}

func (h *hosts) hasNames() bool { return h != nil && h.full.Len()+h.wildcard.Len() > 0 }

var (
	// noSite stands for a host that no route names.
	noSite = &site{}
	// keptSite stands for a host that has no route, and that --host-namespaces keeps for others.
	keptSite = &site{}
)

// find returns the site of a host name: its own, else its wildcard's, else the one
// for any host. Those two take no host that their routes could not have had by name.
func (h *hosts) find(host string, limits *Limits) *site {
	if h == nil {
		return noSite
	}
	if s, found := h.full.Get(host); found {
		return s
	}
	s, found := h.wildcard.Get(urlpath.Parent(host))
	switch {
	case found:
	case h.any == nil:
		return noSite
	case len(limits.HostNamespaces) > 0 && limits.excludes(urlpath.WildcardOf(host), h.any):
		return keptSite
	default:
		s = h.any
	}
	if limits.excludes(host, s) {
		return keptSite
	}
	return s
}

// edit changes the site of a configured host. A site of an earlier generation is
// in a table that requests may be reading, so it is copied first.
func (h *hosts) edit(host string, generation uint64, change func(*site)) {
	sites := &h.full
	name, isWildcard := strings.CutPrefix(host, "*.")
	if isWildcard {
		sites = &h.wildcard
	}
	s, _ := sites.Get(name)
	if host == AnyHost {
		s = h.any
	}
	switch {
	case s == nil && (isWildcard || host == AnyHost):
		s = &site{generation: generation, namespaces: map[string]int{}}
	case s == nil:
		s = &site{generation: generation}
	case s.generation != generation:
		s = s.copy(generation)
	}

	change(s)
	if s.isEmpty() {
		s = nil
	}
	switch {
	case host == AnyHost:
		h.any = s
	case s == nil:
		sites.Delete(name)
	default:
		sites.Set(name, s)
	}
}
