package translate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/routes"
)

// A short object can ask for much, since sizes multiply: hosts by paths, or routes by the defaults that each
// reads again. So whatever is repeated is paid for first, out of the object's Budget.

// Allowance is what one object may spend on each of three things: its rules, its matches and its regular expressions.
const Allowance = 12 << 20

// Costs are estimates, in bytes of memory. Work that keeps no memory counts as a byte for each 20 ns.
const (
	ruleCost    = 3 << 10 // with its draft, its plan and what it reads
	matchCost   = 640     // with its virtual host and its claims
	itemCost    = 128     // a header edit or an answer
	stackedCost = 512
	sharingCost = 48 // a namespace that may use one host
	// TextCost is for each byte of an annotation, each time that it is read.
	TextCost = 4
)

// MaxAffordableMatches is more than any object can pay for.
const MaxAffordableMatches = Allowance/matchCost + 1

// A Budget counts what the translation of one object costs. It depends on the objects alone, so replicas agree.
type Budget struct {
	rules, matches, regexps int
	compiled                map[regexpKey]*regexp.Regexp
}

// Spend pays for work on rules, and reports whether the object can afford it. Once it cannot, the translation
// should end early. Finish then closes the object.
func (b *Budget) Spend(cost int) bool {
	b.rules += cost
	return !b.IsSpent()
}

// IsSpent reports whether there is nothing left for rules.
func (b *Budget) IsSpent() bool { return b.rules > Allowance }

// Excess names the limit that the object is past, or is empty.
func (b *Budget) Excess() string {
	const format = "it is too large: its %s would take more than the limit of %d MiB; split it, or %s"
	switch {
	case b.IsSpent():
		return fmt.Sprintf(format, "rules, each with all the settings that hold for it,", Allowance>>20,
			"shorten its annotations and lists")
	case b.matches > Allowance:
		return fmt.Sprintf(format, "hosts times its paths", Allowance>>20, "name fewer of either")
	}
	return ""
}

// RuleCost returns that of a rule, without its matches and what it shares with other rules.
func RuleCost(rule *routes.Rule) int {
	return ruleCost + TrafficCost(rule.Action.Parts()) + len(rule.Stacked)*stackedCost
}

// TrafficCost returns that of the lists which each rule has a copy of.
func TrafficCost(t *routes.Traffic) int {
	return (len(t.Answers) + len(t.Request.Headers) + len(t.Response.Headers)) * itemCost
}

// pathCost counts the look-up of each prefix that a path lies under.
func pathCost(path string) int {
	return matchCost + len(path) + strings.Count(path, "/")*(32+len(path)/64)
}

// SpendOnMatch pays for one match of a rule, and reports whether the object can afford it.
func (b *Budget) SpendOnMatch(m *routes.Match, rule *routes.Rule) bool {
	b.matches += pathCost(m.Path) + len(m.When.String()) + len(rule.ShareWith)*sharingCost
	return b.matches <= Allowance
}

// MatchesOf returns a set's matches for a rule, on as many of its hosts as the object can afford.
func (b *Budget) MatchesOf(set MatchSet, rule *routes.Rule) []routes.Match {
	each := len(rule.ShareWith) * sharingCost
	onOneHost := set
	onOneHost.Hosts = []string{""}
	for _, m := range onOneHost.Matches() {
		each += pathCost(m.Path)
	}
	set.Hosts = withoutRepeats(set.Hosts)
	affordable := max(0, Allowance-b.matches) / max(1, each)
	b.matches += each * len(set.Hosts)
	set.Hosts = set.Hosts[:min(len(set.Hosts), affordable)]
	return set.Matches()
}

func withoutRepeats(hosts []string) []string {
	if len(hosts) < 2 {
		return hosts
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(hosts), func(host string) bool {
		isRepeat := seen[host]
		seen[host] = true
		return isRepeat
	})
}

// spendOnOffers pays for comparing each name of a rule's certificates with each of its hosts.
func (b *Budget) spendOnOffers(rule *routes.Rule) {
	each := 0
	for i, m := range rule.Matches {
		switch {
		case i > 0 && m.Host == rule.Matches[i-1].Host:
		case m.Host == routes.AnyHost:
			each += itemCost // it gets an offer of every name
		default:
			each += TextCost
		}
	}
	for _, certificate := range rule.Certificates {
		b.Spend(each * len(certificate.Hosts))
	}
}
