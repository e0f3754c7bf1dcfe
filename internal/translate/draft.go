package translate

import (
	"slices"

	"github.com/gateway/gateway/internal/routes"
)

// maxProblems bounds how many of one object's mistakes are reported at a time.
const maxProblems = 10

// maxNotes bounds the problems and notes that one object may report.
const maxNotes = 40

// A Draft is a rule in the making, with the mistakes that concern it alone.
type Draft struct {
	Rule routes.Rule
	// MatchSet becomes the rule's matches, unless it has some already.
	MatchSet MatchSet
	Faults   []string
	// NoBackend says why the rule has nowhere to send traffic. Unlike a fault, it leaves the policy clear.
	NoBackend string
}

// Finish makes rules of the drafts, breaks those that have a mistake, and reports each mistake once.
func Finish(source routes.Source, drafts []*Draft, a *Annotations) *routes.Declaration {
	for _, d := range drafts {
		if d.Rule.Matches == nil {
			d.Rule.Matches = a.Budget().MatchesOf(d.MatchSet, &d.Rule)
		}
		a.Budget().spendOnOffers(&d.Rule)
	}
	declaration := &routes.Declaration{Source: source, Excess: a.Budget().Excess()}
	if declaration.Excess != "" {
		a.ObjectFaults = slices.Insert(a.ObjectFaults, 0, declaration.Excess)
	}
	objectFaults, isAccessClear := firstDistinct(a.ObjectFaults), a.isAccessClear()
	for _, d := range drafts {
		rule := new(d.Rule)
		faults := slices.Concat(objectFaults, d.Faults)
		if d.NoBackend != "" && !rule.Action.NeedsNoBackend() {
			rule.FaultIsPublic = len(faults) == 0 && rule.Fault == "" && !rule.Restricts()
			faults = append(faults, d.NoBackend)
		}
		if len(faults) > 0 {
			rule.Fault = faults[0]
		}
		if rule.Fault != "" {
			if isAccessClear {
				rule.Intended = rule.Policy
			}
			rule.FaultSkipsSignIn = a.meansPublic(rule)
			rule.Policy = NoOne
		}
		declaration.Rules = append(declaration.Rules, rule)
		Report(declaration, routes.ReasonBroken, faults...)
	}
	slices.SortFunc(declaration.Rules, func(a, b *routes.Rule) int { return a.ID.Precedence(&b.ID) })
	return declaration
}

// meansPublic reports whether a rule was surely meant for strangers. An app's own password leaves it so.
func (a *Annotations) meansPublic(rule *routes.Rule) bool {
	return !a.AccessUnclear && !a.hasStrayRule && !rule.NamesSignIn() && !a.Reader(rule.ID.Name).Has(AllowCIDRsKey)
}

// firstDistinct returns as many of the messages as can be reported.
func firstDistinct(messages []string) (first []string) {
	for _, message := range messages {
		if len(first) < maxProblems && !slices.Contains(first, message) {
			first = append(first, message)
		}
	}
	return first
}

// NoOne is the policy of a rule that is broken.
var NoOne = &routes.Policy{}

// Report adds the problems that a declaration does not have yet.
func Report(declaration *routes.Declaration, reason routes.Reason, messages ...string) {
	most := maxProblems
	if reason == routes.ReasonNote {
		most = maxNotes
	}
	for _, message := range messages {
		problem := routes.Outcome{Source: declaration.Source, Reason: reason, Message: message}
		if len(declaration.Outcomes) < most && !slices.Contains(declaration.Outcomes, problem) {
			declaration.Outcomes = append(declaration.Outcomes, problem)
		}
	}
}

// ReportAdvice adds the warnings and, for a check, the notes.
func ReportAdvice(declaration *routes.Declaration, a *Annotations, opts Options) {
	Report(declaration, routes.ReasonIgnored, a.Warnings...)
	if opts.Offline {
		Report(declaration, routes.ReasonNote, a.Notes...)
	}
}
