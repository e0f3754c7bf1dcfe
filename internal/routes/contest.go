package routes

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/btree"
)

// This file settles which rule has each match. The result for a match depends
// only on earlier matches of the same path or a path above it. So an edit is
// settled again only for its own paths and what lies below them.

// A bid is one match of a rule, with how it has fared.
type bid struct {
	rule  *Rule
	match *Match
	index int32 // of match in the rule
	// servedSince is the table that first gave its namespace the match, or zero.
	servedSince uint32
	result
}

type result struct {
	// conflict, if set, says why the bid lost to another source.
	conflict string
	// toOthers says that the source is of another namespace.
	toOthers bool
	// twin, if set, is the rule of the same source that has this match already.
	twin *Rule
}

func (b *bid) won() bool { return b.result == result{} }

func (b *bid) namespace() string { return b.rule.ID.Source.Namespace }

// A contest holds all bids by match, and those of one match by precedence.
type contest struct {
	bids      *btree.BTreeG[*bid]
	seniority *seniority
	// withdrawn has the servedSince of each bid that has gone since the last settle, for one that takes its place.
	withdrawn map[Claim]uint32
	// contested are the matches that another namespace bids for, or has a prefix above.
	contested map[matchKey]bool
	// expressions counts the Regexp bids of each virtual host, but for those of rules that merge.
	expressions map[matchKey]int
	// unsettled are the matches whose bids have changed. Their order is that of the edits, which is near the tree's.
	unsettled []matchKey
}

// A matchKey is a Match that can be compared.
type matchKey struct {
	kind                 MatchKind
	listener, host, path string
}

func keyOf(m *Match) matchKey { return matchKey{m.Kind, m.Listener, m.Host, m.Path} }

// virtualHost returns the first key of all those on the same listener and host.
func (p matchKey) virtualHost() matchKey { return matchKey{listener: p.listener, host: p.host} }

func (p matchKey) hasVirtualHostOf(m *Match) bool {
	return m.Listener == p.listener && m.Host == p.host
}

func (b *bid) claim() Claim { return keyOf(b.match).claimBy(b.namespace()) }

func newContest(s *seniority) contest {
	return contest{
		bids:        newTree(bidBefore),
		seniority:   s,
		withdrawn:   map[Claim]uint32{},
		contested:   map[matchKey]bool{},
		expressions: map[matchKey]int{},
	}
}

func (c *contest) ranked(b *bid) rankedEntry {
	claim := b.claim()
	return rankedEntry{Entry: Entry{Claim: claim}, rank: c.seniority.rank(claim, b.servedSince), oldest: &b.rule.ID.Source}
}

// compare puts first the bid whose namespace came first, and then the older.
func (c *contest) compare(a, b *bid) int {
	if a.namespace() == b.namespace() {
		return a.rule.ID.Precedence(&b.rule.ID)
	}
	return compareClaims(c.ranked(a), c.ranked(b))
}

// newTree returns a tree for one writer. A copy of it may be read while the original changes.
func newTree[T any](less func(a, b T) bool) *btree.BTreeG[T] {
	return btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
}

// bidBefore puts a path before those below it, and a bid with no rule before all of its match.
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
	return &bid{rule: rule, match: &rule.Matches[index], index: int32(index)} //nolint:gosec // bounded
}

func (c *contest) add(b *bid) {
	c.bids.Set(b)
	c.count(b, 1)
}

func (c *contest) remove(b *bid) {
	if held, found := c.bids.Delete(b); found {
		c.withdrawn[held.claim()] = held.servedSince
		c.count(b, -1)
	}
}

func (c *contest) count(b *bid, step int) {
	p := keyOf(b.match)
	c.unsettle(p)
	if p.kind == Regexp && !b.rule.Merges {
		c.expressions[p.virtualHost()] += step
		if c.expressions[p.virtualHost()] == 0 {
			delete(c.expressions, p.virtualHost())
		}
	}
}

func (c *contest) unsettle(p matchKey) {
	delete(c.contested, p) // it may have no bid left to be settled
	if p.kind == Connection {
		p = matchKey{kind: Connection, listener: p.listener}
	}
	c.unsettled = append(c.unsettled, p)
}

// resultOf returns how a bid that has been added and settled has fared.
func (c *contest) resultOf(b *bid) result {
	held, _ := c.bids.Get(b)
	return held.result
}

// from yields the bids in order from the first of a match, for as long as they are wanted.
func (c *contest) from(first matchKey, wanted func(*Match) bool) iter.Seq[*bid] {
	pivot := &bid{match: &Match{Kind: first.kind, Listener: first.listener, Host: first.host, Path: first.path}}
	return func(yield func(*bid) bool) {
		c.bids.Ascend(pivot, func(b *bid) bool { return wanted(b.match) && yield(b) })
	}
}

func (c *contest) at(p matchKey) iter.Seq[*bid] {
	return c.from(p, func(m *Match) bool { return keyOf(m) == p })
}

// settle brings all results up to date, and calls changed for each bid whose result differs.
func (c *contest) settle(changed func(*bid)) {
	// A path comes before those below it, which would otherwise be judged by results that are not final.
	slices.SortFunc(c.unsettled, func(a, b matchKey) int {
		return cmp.Or(strings.Compare(a.path, b.path), cmp.Compare(a.kind, b.kind),
			strings.Compare(a.host, b.host), strings.Compare(a.listener, b.listener))
	})
	whole := map[matchKey]bool{} // the prefixes that have been settled with all below them
	for _, p := range slices.Compact(c.unsettled) {
		if p.kind == Connection {
			c.settleListener(p.listener, changed)
			continue
		}
		if p.isBelowAny(whole) {
			continue
		}
		samePath := func(m *Match) bool { return p.hasVirtualHostOf(m) && m.Path == p.path }
		c.settleInOrder(c.from(p, samePath), c.nestingConflict, changed)
		if p.kind == Prefix && p.path != "/" {
			whole[p] = true
			below := matchKey{Prefix, p.listener, p.host, p.path + "/"}
			isBelow := func(m *Match) bool { return p.hasVirtualHostOf(m) && strings.HasPrefix(m.Path, below.path) }
			c.settleInOrder(c.from(below, isBelow), c.nestingConflict, changed)
		}
	}
	c.unsettled = nil
	if len(c.withdrawn) > 0 {
		c.withdrawn = map[Claim]uint32{}
	}
}

func (p matchKey) isBelowAny(prefixes map[matchKey]bool) bool {
	for path := parentPath(p.path); path != "/"; path = parentPath(path) {
		if prefixes[matchKey{Prefix, p.listener, p.host, path}] {
			return true
		}
	}
	return false
}

// settleInOrder settles each match that the bids are for.
func (c *contest) settleInOrder(bids iter.Seq[*bid], otherConflict func(*bid) string, changed func(*bid)) {
	var rivals []*bid
	settle := func() {
		c.rankRivals(rivals)
		settleMatch(rivals, otherConflict, changed)
		c.noteServed(rivals)
		if rivals[0].servedSince == 0 && len(rivals) > 1 {
			// From now on the served come first. The others are told the same now as they will be then.
			slices.SortStableFunc(rivals, func(a, b *bid) int { return TrueFirst(a.servedSince != 0, b.servedSince != 0) })
			settleMatch(rivals, otherConflict, changed)
		}
		rivals = rivals[:0]
	}
	for b := range bids {
		if len(rivals) > 0 && keyOf(rivals[0].match) != keyOf(b.match) {
			settle()
		}
		rivals = append(rivals, b)
	}
	if len(rivals) > 0 {
		settle()
	}
}

// rankRivals orders the bids for one match. A namespace keeps its rank there when one object replaces another.
func (c *contest) rankRivals(rivals []*bid) {
	p := keyOf(rivals[0].match)
	since := map[string]uint32{}
	for _, b := range rivals {
		namespace := b.namespace()
		since[namespace] = cmp.Or(since[namespace], b.servedSince, c.withdrawn[b.claim()])
	}
	for _, b := range rivals {
		b.servedSince = since[b.namespace()]
	}
	delete(c.contested, p)
	if len(since) > 1 {
		c.contested[p] = true
		slices.SortStableFunc(rivals, func(a, b *bid) int { return compareClaims(c.ranked(a), c.ranked(b)) })
	}
}

func (c *contest) noteServed(rivals []*bid) {
	isServed := map[string]bool{}
	for _, b := range rivals {
		isServed[b.namespace()] = isServed[b.namespace()] || b.won()
	}
	for _, b := range rivals {
		b.servedSince = cmp.Or(b.servedSince, c.seniority.table)
		if !isServed[b.namespace()] {
			b.servedSince = 0
		}
	}
}

// settleMatch gives a match to its first bid that has no other conflict. Later ones
// may have a part of it, under other conditions, if that first one admits them.
func settleMatch(rivals []*bid, otherConflict func(*bid) string, changed func(*bid)) {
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
			results[i].toOthers = results[i].conflict != ""
		case holder.rule.ID.Source == b.rule.ID.Source:
			results[i].twin = holder.rule
		default:
			results[i].conflict = fmt.Sprintf("is already routed to %s, which has precedence; choose another host or path",
				holder.rule.ID.Source)
			results[i].toOthers = holder.namespace() != b.namespace()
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
			results[i] = guardConflict(b, winners)
		}
		if results[i] != b.result {
			b.result = results[i]
			changed(b)
		}
	}
}

// guardConflict has a bid lose if a caller could use its tests to get round another rule's guard.
// The others have the same match, and those with the fewest tests come first.
func guardConflict(b *bid, others []*bid) result {
	for _, other := range others {
		if other.match.When.tests() >= b.match.When.tests() {
			break
		}
		if b.match.When.narrow(other.match.When) && !b.rule.keepsOut(other.rule) {
			conflict := fmt.Sprintf("would let any caller get round the rules of %s by adding to a request; "+
				"give it the same rules, or stricter ones", other.rule.ID)
			return result{conflict: conflict, toOthers: other.namespace() != b.namespace()}
		}
	}
	return result{}
}

// nestingConflict returns why a bid may not lie where it does, or "". It needs the leave of the nearest prefix
// above it, or else of the nearest that came before it. Any namespace that may use the host may nest under "/".
func (c *contest) nestingConflict(b *bid) string {
	var nearest, earlier *bid
	for parent := range c.prefixesOver(keyOf(b.match)) {
		if parent.namespace() != b.namespace() {
			c.contested[keyOf(b.match)] = true
		}
		nearest = cmp.Or(nearest, parent)
		if earlier == nil && compareClaims(c.ranked(parent), c.ranked(b)) <= 0 {
			earlier = parent
		}
	}
	if earlier == nil || earlier.rule.admits(b.rule) || nearest.rule.admits(b.rule) {
		return ""
	}
	return fmt.Sprintf("lies under %s of %s; choose another path, or have it add %q to gateway/share-with",
		nearest.match.Path, nearest.rule.ID.Source, b.namespace())
}

// prefixesOver yields the holder of each prefix that a match lies under, the nearest first. That leaves out "/".
func (c *contest) prefixesOver(p matchKey) iter.Seq[*bid] {
	return func(yield func(*bid) bool) {
		if p.kind == Challenge { // solvers are apart from all other rules
			return
		}
		path := p.path
		if p.kind == Prefix {
			path = parentPath(path)
		}
		for ; path != "/"; path = parentPath(path) {
			if parent := c.holderOf(matchKey{Prefix, p.listener, p.host, path}); parent != nil && !yield(parent) {
				return
			}
		}
	}
}

func (c *contest) holderOf(p matchKey) (holder *bid) {
	for b := range c.at(p) {
		if b.won() && (holder == nil || c.compare(b, holder) < 0) {
			holder = b
		}
	}
	return holder
}

// admits reports whether another rule may nest under this one.
func (r *Rule) admits(other *Rule) bool {
	namespace := other.ID.Source.Namespace
	return r.ID.Source.Namespace == namespace || r.ShareWith.Has(namespace) || r.Merges && other.Merges
}

// settleListener settles a TCP listener as a whole. The rule that came first says whether it
// routes by server name: waiting for one would stall a protocol in which the server speaks first.
func (c *contest) settleListener(listener string, changed func(*bid)) {
	bids := slices.Collect(c.from(matchKey{listener: listener}, func(m *Match) bool { return m.Listener == listener }))
	if len(bids) == 0 {
		return
	}
	for _, b := range bids {
		b.servedSince = cmp.Or(b.servedSince, c.withdrawn[b.claim()])
	}
	first := slices.MinFunc(bids, func(a, b *bid) int {
		return cmp.Or(compareClaims(c.ranked(a), c.ranked(b)), a.rule.ID.Precedence(&b.rule.ID))
	})
	isMixed := false
	mixed := func(b *bid) string {
		if (b.match.Host == AnyHost) == (first.match.Host == AnyHost) {
			return ""
		}
		isMixed = true
		return "cannot mix routes with and without gateway/sni, and an older route is of the other kind; " +
			"use another listener"
	}
	c.settleInOrder(slices.Values(bids), mixed, changed)
	if isMixed {
		c.contested[keyOf(first.match)] = true
	}
}

// contestedEntries lists the served claims to paths that another namespace competes with.
func (c *contest) contestedEntries() (entries []rankedEntry) {
	add := func(b *bid) {
		if b.won() {
			entries = append(entries, c.ranked(b))
		}
	}
	for p := range c.contested {
		for b := range c.at(p) {
			add(b)
		}
		for parent := range c.prefixesOver(p) {
			add(parent)
		}
	}
	for host := range c.expressions {
		for _, b := range c.overlapping(host) {
			add(b)
		}
	}
	return entries
}
