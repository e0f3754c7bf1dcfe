package routes

import (
	"cmp"
	"slices"
	"strings"
)

// A headed is a bid with the text, in lower case, that each of its paths begins with.
type headed struct {
	*bid
	head     string
	overlaps bool
}

// overlapping returns those of a virtual host's bids where an expression could match a path of another namespace.
func (c *contest) overlapping(host matchKey) (found []*bid) {
	if !c.isShared(host) {
		return nil
	}
	var all []headed
	for b := range c.from(host, host.hasVirtualHostOf) {
		if b.match.Kind == Regexp {
			all = append(all, headed{bid: b, head: strings.ToLower(b.match.Patterns[0].Head)})
		} else if b.match.Kind != Challenge {
			all = append(all, headed{bid: b, head: strings.ToLower(b.match.Path)})
		}
	}
	// In this order, a head is followed by all that begin with it.
	slices.SortFunc(all, func(a, b headed) int { return strings.Compare(a.head, b.head) })
	for i := range all {
		outer := &all[i]
		for j := i + 1; j < len(all) && strings.HasPrefix(all[j].head, outer.head); j++ {
			inner := &all[j]
			if (outer.match.Kind == Regexp || inner.match.Kind == Regexp) && outer.namespace() != inner.namespace() {
				outer.overlaps, inner.overlaps = true, true
			}
		}
		if outer.overlaps {
			found = append(found, outer.bid)
		}
	}
	return found
}

// isShared reports whether several namespaces bid on a virtual host.
func (c *contest) isShared(host matchKey) bool {
	var first *bid
	for b := range c.from(host, host.hasVirtualHostOf) {
		if first = cmp.Or(first, b); b.namespace() != first.namespace() {
			return true
		}
	}
	return false
}
