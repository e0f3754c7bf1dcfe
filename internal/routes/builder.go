package routes

import (
	"maps"
	"reflect"
	"slices"
)

// A Builder keeps a table up to date as objects come, change and go. The work of
// a build follows the size of the change, since tables share all that is untouched.
// The order of changes matters only as far as its Record says. It is for one goroutine.
type Builder struct {
	seniority *seniority
	holdings  holdings
	contest   contest
	calls     calls
	// routedTo has, for each Service with rules of its own, the other objects that lead to it.
	routedTo map[SourceKey]map[SourceKey]bool
	// served has the results of servedRulesOf while sources are compiled.
	served map[SourceKey][]*Rule
	// isUnsettled says that the record has changed since the last build.
	isUnsettled bool
	// next is the table under construction. Build hands out copies of it.
	next *Table
	// pending are the sources to compile at the next build.
	pending map[SourceKey]*edit
}

// An edit is what a source has in the table, and what it is to have.
type edit struct {
	source SourceKey
	before *compiled
	after  *Declaration // nil for one that is gone
}

// A Change says how a source's routes differ from those of the last table.
type Change struct {
	Source        SourceKey
	Before, After []*Route
}

// NewBuilder returns a Builder with no rules.
func NewBuilder(limits Limits) *Builder {
	s, next := &seniority{table: 1}, newTable(limits)
	b := &Builder{
		seniority: s,
		holdings:  newHoldings(&next.limits, s),
		contest:   newContest(s),
		calls:     calls{seniority: s, callers: map[Claim][]caller{}, uninvited: map[SourceKey]*Declaration{}},
		routedTo:  map[SourceKey]map[SourceKey]bool{},
		next:      next,
		pending:   map[SourceKey]*edit{},
	}
	b.calls.holdings = &b.holdings
	return b
}

// Set replaces what an object declares. Nil withdraws it.
func (b *Builder) Set(key SourceKey, declaration *Declaration) {
	if e := b.editOf(key); !isSurelySame(e.after, declaration) {
		b.holdings.replace(e.after, declaration)
		b.calls.replace(e.after, declaration)
		b.replaceRoutedTo(e.after, declaration)
		e.after = declaration
		b.pending[key] = new(e)
	}
}

// isSurelySame does not compare large declarations. Their rules and matches may share
// a long list, which reflect.DeepEqual would go through again for each of them.
func isSurelySame(a, b *Declaration) bool {
	const maxRules, maxMatches = 16, 256
	if a == nil || b == nil {
		return a == b
	}
	matches := 0
	for _, rule := range a.Rules {
		matches += len(rule.Matches)
	}
	return len(a.Rules) <= maxRules && matches <= maxMatches && reflect.DeepEqual(a, b)
}

// Declared returns what was last set for an object, or nil.
func (b *Builder) Declared(key SourceKey) *Declaration { return b.editOf(key).after }

// editOf returns the pending edit of a source, or else one that changes nothing.
func (b *Builder) editOf(key SourceKey) edit {
	if e := b.pending[key]; e != nil {
		return *e
	}
	present := b.next.compiledOf(key)
	return edit{source: key, before: present, after: present.Declaration}
}

// Keys lists the objects that declare anything.
func (b *Builder) Keys() []SourceKey {
	keys := make([]SourceKey, 0, len(b.pending)+b.next.sources.Len())
	keys = slices.AppendSeq(keys, maps.Keys(b.pending))
	for source := range b.next.sources.Scan {
		keys = append(keys, *source.key)
	}
	return keys
}

// Outdated reports whether the next table would differ from the last.
func (b *Builder) Outdated() bool { return len(b.pending) > 0 || b.isUnsettled }

// Build returns the table to put in force, and the sources whose routes or outcomes may have changed.
// What that table serves comes before any later claim.
func (b *Builder) Build() (*Table, []Change) {
	changes := b.Prepare()
	b.updateRecord()
	changes = append(changes, b.checkWhole()...)
	b.isUnsettled = false
	b.seniority.table++
	b.calls.served = b.next.publish()
	return b.calls.served, changes
}

// Prepare does the work on the edits so far, ahead of a Build. Those that follow count as arriving with them.
func (b *Builder) Prepare() []Change {
	b.SettleHosts()
	edits := b.sortedEdits()
	for _, e := range edits {
		eachBid(e.before.Declaration, b.contest.remove)
	}
	for _, e := range edits {
		eachBid(e.after, func(added *bid) {
			if b.holdings.refusalOf(added.rule, added.match) == nil {
				b.contest.add(added)
			}
		})
	}
	b.contest.settle(func(changed *bid) { b.touch(changed.rule.ID.Source.SourceKey) })
	b.touchRoutesToServices()
	if len(b.pending) > len(edits) {
		edits = b.sortedEdits()
	}

	b.served = map[SourceKey][]*Rule{}
	// All leave before any enters, since one may take another's place.
	changes := make([]Change, len(edits))
	for i, e := range edits {
		changes[i] = Change{Source: e.source, Before: b.next.remove(e.before)}
	}
	for i, e := range edits {
		if e.after != nil {
			changes[i].After = b.next.add(b.compile(e.after))
		}
	}
	b.pending, b.served = map[SourceKey]*edit{}, nil
	return changes
}

// sortedEdits are in the trees' order, since neighbours there are then in the CPU's cache.
func (b *Builder) sortedEdits() []*edit {
	return slices.SortedFunc(maps.Values(b.pending), func(a, b *edit) int { return a.source.compare(&b.source) })
}

// touch has a source compiled again, though its declaration is the same.
func (b *Builder) touch(key SourceKey) { b.pending[key] = new(b.editOf(key)) }

func eachBid(declaration *Declaration, do func(*bid)) {
	if declaration == nil {
		return
	}
	for _, rule := range declaration.Rules {
		for i, m := range rule.Matches {
			// Where a pattern meets another rule is settled for each request.
			if m.Kind != Unreadable {
				do(bidOf(rule, i))
			}
		}
	}
}

// checkWhole finds the problems that show only in the table as a whole. It returns a
// change for the sources that gain or lose one.
func (b *Builder) checkWhole() (changes []Change) {
	former, found := b.next.wholeProblems, append(b.next.hostProblems(), b.calls.problems(b.next)...)
	if problem := b.next.lockout(); problem != (Outcome{}) {
		found = append(found, problem)
	}
	b.next.wholeProblems = found
	if slices.Equal(former, found) {
		return nil
	}
	for _, problem := range slices.Concat(former, found) {
		changes = append(changes, Change{Source: problem.Source.SourceKey})
	}
	return changes
}
