package routes

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// A Builder keeps a table up to date as objects come, change and go. The work of
// a build follows the size of the change, since tables share all that is untouched.
// The order of changes never affects the result. It is for one goroutine.
type Builder struct {
	contest contest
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
	return &Builder{contest: newContest(), next: newTable(limits), pending: map[SourceKey]*edit{}}
}

// Set replaces what an object declares. Nil withdraws it.
func (b *Builder) Set(key SourceKey, declaration *Declaration) {
	if e := b.editOf(key); !reflect.DeepEqual(e.after, declaration) {
		e.after = declaration
		b.pending[key] = new(e)
	}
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
func (b *Builder) Outdated() bool { return len(b.pending) > 0 }

// Build returns the table as it now is, and the sources whose routes or outcomes may have changed.
func (b *Builder) Build() (*Table, []Change) {
	edits := b.sortedEdits()
	for _, e := range edits {
		b.eachBid(e.before.Declaration, b.contest.remove)
	}
	for _, e := range edits {
		b.eachBid(e.after, b.contest.add)
	}
	b.contest.settle(func(changed *bid) { b.touch(changed.rule.ID.Source.SourceKey) })

	if len(b.pending) > len(edits) {
		edits = b.sortedEdits()
	}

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
	changes = append(changes, b.checkWhole()...)
	b.pending = map[SourceKey]*edit{}
	return b.next.publish(), changes
}

// sortedEdits are in the trees' order, since neighbours there are then in the CPU's cache.
func (b *Builder) sortedEdits() []*edit {
	return slices.SortedFunc(maps.Values(b.pending), func(a, b *edit) int { return a.source.compare(&b.source) })
}

// touch has a source compiled again, though its declaration is the same.
func (b *Builder) touch(key SourceKey) { b.pending[key] = new(b.editOf(key)) }

func (b *Builder) eachBid(declaration *Declaration, do func(*bid)) {
	if declaration == nil {
		return
	}
	for _, rule := range declaration.Rules {
		for i, m := range rule.Matches {
			// Where a pattern meets another rule is settled for each request.
			if m.Kind != Unreadable && b.next.limits.MayUse(declaration.Source.Namespace, m.Host) {
				do(bidOf(rule, i))
			}
		}
	}
}

// checkWhole finds the problems that show only in the table as a whole. It returns a
// change for the sources that gain or lose one.
func (b *Builder) checkWhole() (changes []Change) {
	former, found := b.next.wholeProblems, b.next.hostProblems()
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

// maxProblems bounds the conflicts that are reported of one object.
const maxProblems = 1000

// compiled is a declaration with what came of it. It never changes once it is in a table.
type compiled struct {
	*Declaration
	routes []*Route
	// problems are those that arise between rules, or from the limits.
	problems []Outcome
	pinned   pinned
}

func (c *compiled) report(reason Reason, message string) {
	problem := Outcome{Source: c.Source, Reason: reason, Message: message}
	if len(c.problems) < maxProblems && !slices.Contains(c.problems, problem) {
		c.problems = append(c.problems, problem)
	}
}

func (c *compiled) breakRoute(route *Route, fault string) {
	if fault != "" && route.setFault(fault) {
		c.report(ReasonBroken, fault)
	}
}

func (b *Builder) compile(declaration *Declaration) *compiled {
	c := &compiled{Declaration: declaration, routes: make([]*Route, len(declaration.Rules))}
	for i, rule := range declaration.Rules {
		c.routes[i] = &Route{Rule: rule}
	}
	publicFault := b.next.limits.publicFault(declaration.Source.Namespace)
	for i, rule := range declaration.Rules {
		if (rule.FaultIsPublic || rule.Policy.skipsSignIn()) && !rule.Action.ChallengeOnly {
			c.breakRoute(c.routes[i], publicFault)
		}
		c.routes[i].Won = b.wonBy(c, rule)
	}
	c.pin(publicFault)
	return c
}

// wonBy returns the matches of a rule that take traffic, and reports on the others.
func (b *Builder) wonBy(c *compiled, rule *Rule) []Match {
	var won []Match
	for i, m := range rule.Matches {
		allowed := b.next.limits.MayUse(c.Source.Namespace, m.Host)
		var r result
		if allowed && m.Kind != Unreadable {
			r = b.contest.resultOf(bidOf(rule, i))
		}
		switch {
		case !allowed && m.Kind == Unreadable, r.twin == rule, allowed && m.Kind == Fallback && r.conflict != "":
		case !allowed:
			c.report(ReasonForbidden, fmt.Sprintf("%s may not be claimed by namespace %q; "+
				"choose another host, or add it to --host-namespaces", m, c.Source.Namespace))
		case r.twin != nil:
			// Neither is older, and the wrong guess could be the laxer one.
			at, _ := slices.BinarySearchFunc(c.Rules, r.twin, func(a, b *Rule) int { return a.ID.Precedence(&b.ID) })
			twin := c.routes[at]
			c.breakRoute(twin, fmt.Sprintf("two of its routes claim %s; give each its own host or path", m))
		case r.conflict != "":
			c.report(ReasonConflict, m.String()+" "+r.conflict)
		default:
			won = append(won, m)
		}
	}
	if len(won) == len(rule.Matches) {
		return rule.Matches // shared, since nearly every rule wins all
	}
	return won
}
