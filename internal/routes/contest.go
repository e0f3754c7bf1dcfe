package routes

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/btree"
)

// This file settles which rule has each place. The result for a match depends
// only on older matches of the same path or a path above it. So an edit is
// settled again only for its own paths and what lies below them.

// A bid is one match of a rule, with how it has fared.
type bid struct {
	rule  *Rule
	match *Match
	index int // of match in the rule
	result
}

type result struct {
	// conflict, if set, says why the bid lost to another source.
	conflict string
	// twin, if set, is the rule of the same source that has this place already.
	twin *Rule
}

func (b *bid) won() bool { return b.result == result{} }

// A contest holds all bids by place, and those of one place by precedence.
type contest struct {
	bids *btree.BTreeG[*bid]
	// unsettled are the places whose bids have changed. Their order is that of the edits, which is near the tree's.
	unsettled []place
}

// A place is a Match that can be compared.
type place struct {
	kind                 MatchKind
	listener, host, path string
}

func placeOf(m *Match) place { return place{m.Kind, m.Listener, m.Host, m.Path} }

func newContest() contest {
	return contest{bids: newTree(bidBefore)}
}

// newTree returns a tree for one writer. A copy of it may be read while the original changes.
func newTree[T any](less func(a, b T) bool) *btree.BTreeG[T] {
	return btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
}

// bidBefore puts a path before those below it, and a bid with no rule before all of its place.
func bidBefore(a, b *bid) bool {
	x, y := a.match, b.match
	switch {
	case x.Listener != y.Listener:
		return x.Listener < y.Listener
	case x.Host != y.Host:
		return x.Host < y.Host
	case x.Path != y.Path:
		return x.Path < y.Path
	case x.Kind != y.Kind:
		return x.Kind < y.Kind
	case a.rule == nil || b.rule == nil:
		return b.rule != nil
	case a.rule != b.rule:
		return a.rule.ID.Precedence(&b.rule.ID) < 0
	}
	return a.index < b.index
}

func bidOf(rule *Rule, index int) *bid {
	return &bid{rule: rule, match: &rule.Matches[index], index: index}
}

func (c *contest) add(b *bid) {
	c.bids.Set(b)
	c.unsettle(b.match)
}

func (c *contest) remove(b *bid) {
	c.bids.Delete(b)
	c.unsettle(b.match)
}

func (c *contest) unsettle(m *Match) {
	if m.Kind == Connection {
		c.unsettled = append(c.unsettled, place{kind: Connection, listener: m.Listener})
	} else {
		c.unsettled = append(c.unsettled, placeOf(m))
	}
}

// resultOf returns how a bid that has been added and settled has fared.
func (c *contest) resultOf(b *bid) result {
	held, _ := c.bids.Get(b)
	return held.result
}

// from yields the bids in order from the first of a place, for as long as they are wanted.
func (c *contest) from(first place, wanted func(*Match) bool) iter.Seq[*bid] {
	pivot := &bid{match: &Match{Kind: first.kind, Listener: first.listener, Host: first.host, Path: first.path}}
	return func(yield func(*bid) bool) {
		c.bids.Ascend(pivot, func(b *bid) bool { return wanted(b.match) && yield(b) })
	}
}

// settle brings all results up to date, and calls changed for each bid whose result differs.
func (c *contest) settle(changed func(*bid)) {
	settled := make(map[place]bool, len(c.unsettled))
	for _, p := range c.unsettled {
		if settled[p] {
			continue
		}
		settled[p] = true
		if p.kind == Connection {
			c.settleListener(p.listener, changed)
			continue
		}
		onSite := func(m *Match) bool { return m.Listener == p.listener && m.Host == p.host }
		samePath := func(m *Match) bool { return onSite(m) && m.Path == p.path }
		settleInOrder(c.from(p, samePath), c.nestingConflict, changed)
		if p.kind == Prefix && p.path != "/" {
			below := place{Prefix, p.listener, p.host, p.path + "/"}
			isBelow := func(m *Match) bool { return onSite(m) && strings.HasPrefix(m.Path, below.path) }
			settleInOrder(c.from(below, isBelow), c.nestingConflict, changed)
		}
	}
	c.unsettled = nil
}

// settleInOrder settles each place that the bids are for.
func settleInOrder(bids iter.Seq[*bid], otherConflict func(*bid) string, changed func(*bid)) {
	var rivals []*bid
	for b := range bids {
		if len(rivals) > 0 && placeOf(rivals[0].match) != placeOf(b.match) {
			settlePlace(rivals, otherConflict, changed)
			rivals = rivals[:0]
		}
		rivals = append(rivals, b)
	}
	settlePlace(rivals, otherConflict, changed)
}

// settlePlace gives a place to its first bid that has no other conflict. Later ones
// may have a part of it, under other conditions, if that first one admits them.
func settlePlace(rivals []*bid, otherConflict func(*bid) string, changed func(*bid)) {
	var owner *bid
	var winners []*bid
	holders := map[string]*bid{} // by conditions
	results := make([]result, len(rivals))
	for i, b := range rivals {
		conditions := b.match.When.String()
		holder := holders[conditions]
		if holder == nil && owner != nil && !owner.rule.admits(b.rule) {
			holder = owner
		}
		switch {
		case holder == nil:
			results[i].conflict = otherConflict(b)
		case holder.rule.ID.Source == b.rule.ID.Source:
			results[i].twin = holder.rule
		default:
			results[i].conflict = fmt.Sprintf("is already routed to %s, which has precedence; choose another place",
				holder.rule.ID.Source)
		}
		if results[i] == (result{}) {
			owner = cmp.Or(owner, b)
			holders[conditions] = b
			winners = append(winners, b)
		}
	}
	slices.SortStableFunc(winners, func(a, b *bid) int { return a.match.When.tests() - b.match.When.tests() })
	for i, b := range rivals {
		if results[i] == (result{}) {
			results[i].conflict = guardConflict(b, winners)
		}
		if results[i] != b.result {
			b.result = results[i]
			changed(b)
		}
	}
}

// guardConflict returns how a caller could use a bid's tests to get round another rule's guard, or "".
// The others have the same place, and those with the fewest tests come first.
func guardConflict(b *bid, others []*bid) string {
	for _, other := range others {
		if other.match.When.tests() >= b.match.When.tests() {
			break
		}
		if b.match.When.narrow(other.match.When) && !b.rule.keepsOut(other.rule) {
			return fmt.Sprintf("would let any caller get round the rules of %s by adding to a request; "+
				"give it the same rules, or stricter ones", other.rule.ID)
		}
	}
	return ""
}

// nestingConflict returns why a bid may not lie under the nearest older prefix, or "".
// Any namespace may nest under "/".
func (c *contest) nestingConflict(b *bid) string {
	m := b.match
	if m.Kind == Challenge {
		return "" // solvers are apart from all other rules
	}
	path := m.Path
	if m.Kind == Prefix {
		path = parentPath(path)
	}
	for ; path != "/"; path = parentPath(path) {
		parent := c.holderOf(place{Prefix, m.Listener, m.Host, path})
		if parent == nil || parent.rule.ID.Precedence(&b.rule.ID) > 0 {
			continue
		}
		if parent.rule.admits(b.rule) {
			return ""
		}
		return fmt.Sprintf("lies under %s of %s; choose another path, or have it add %q to gateway/share-with",
			path, parent.rule.ID.Source, b.rule.ID.Source.Namespace)
	}
	return ""
}

func (c *contest) holderOf(p place) *bid {
	for b := range c.from(p, func(m *Match) bool { return placeOf(m) == p }) {
		if b.won() {
			return b
		}
	}
	return nil
}

// admits reports whether another rule may nest under this one.
func (r *Rule) admits(other *Rule) bool {
	namespace := other.ID.Source.Namespace
	return r.ID.Source.Namespace == namespace || slices.Contains(r.ShareWith, namespace) || r.Merges && other.Merges
}

// settleListener settles a TCP listener as a whole. Its oldest rule says whether it
// routes by server name: waiting for one would stall a protocol in which the server speaks first.
func (c *contest) settleListener(listener string, changed func(*bid)) {
	bids := slices.Collect(c.from(place{listener: listener}, func(m *Match) bool { return m.Listener == listener }))
	if len(bids) == 0 {
		return
	}
	oldest := slices.MinFunc(bids, func(a, b *bid) int { return a.rule.ID.Precedence(&b.rule.ID) })
	mixed := func(b *bid) string {
		if (b.match.Host == AnyHost) == (oldest.match.Host == AnyHost) {
			return ""
		}
		return "cannot mix routes with and without gateway/sni, and an older route is of the other kind; " +
			"use another listener"
	}
	settleInOrder(slices.Values(bids), mixed, changed)
}
