package translate

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

// This file compiles the regular expressions that objects ask for. A short one can take a great deal,
// with a count such as {1000} or a class such as \pL, so each stage is paid for before it is begun.

const (
	// MaxSteps bounds the instructions of an expression in an Ingress, and so the work that it adds to a request.
	MaxSteps = 3000
	// AnySteps leaves an expression no bound but the object's.
	AnySteps = math.MaxInt

	regexpCost       = 1 << 10
	stepCost         = 128
	unicodeClassCost = 16 << 10
	// maxTablesCost bounds the tables of Go's one-pass matcher, which copies a class for each step.
	maxTablesCost = 32 << 10
	// noTables begins an expression that is to do without them. Go makes them only if the first step is an anchor.
	noTables = "(?:)"
)

var (
	errTooManySteps    = errors.New("the regular expression is too large once compiled; use smaller counts in {}")
	errRegexpsTooLarge = fmt.Errorf("the object's regular expressions are too large together, past the limit of "+
		"%d MiB once compiled; split it, or use smaller counts in {}", Allowance>>20)
)

type regexpKey struct {
	text     string
	maxSteps int
}

// Compile compiles an expression, if the object can afford it. The same text again costs nothing.
func (b *Budget) Compile(text string, maxSteps int) (*regexp.Regexp, error) {
	key := regexpKey{text, maxSteps}
	if known := b.compiled[key]; known != nil {
		return known, nil
	}
	if !b.spendOnRegexp(parseCost(text)) {
		return nil, errRegexpsTooLarge
	}
	parsed, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return nil, fmt.Errorf("%.200w; write it in RE2's syntax, which has no look-around or back-references", err)
	}
	size := sizeOf(parsed)
	if size.steps > maxSteps {
		return nil, errTooManySteps
	}
	tables := 8 * (size.runes + size.branches*size.firstRunes)
	if tables > maxTablesCost {
		text, tables = noTables+text, 0
	}
	if !b.spendOnRegexp(size.steps*stepCost + 4*size.firstRunes + tables) {
		return nil, errRegexpsTooLarge
	}
	compiled, err := regexp.Compile(text)
	if b.compiled == nil {
		b.compiled = map[regexpKey]*regexp.Regexp{}
	}
	b.compiled[key] = compiled
	return compiled, err
}

// spendOnRegexp takes nothing if the cost is too high, so that a smaller expression may still fit.
func (b *Budget) spendOnRegexp(cost int) bool {
	if b.regexps+cost > Allowance {
		return false
	}
	b.regexps += cost
	return true
}

// parseCost goes by the text alone. The parser spells out each Unicode class and, where case is ignored,
// looks at every character of a range.
func parseCost(text string) int {
	cost := regexpCost + 16*len(text) + unicodeClassCost*(strings.Count(text, `\p`)+strings.Count(text, `\P`))
	if !strings.Contains(text, "(?") {
		return cost
	}
	const lastCased = 0x1e943
	for rest := range strings.SplitSeq(text, "-") {
		end, _ := utf8.DecodeRuneInString(rest)
		if strings.HasPrefix(rest, `\x{`) {
			end = lastCased
		}
		if rest != "" && end >= utf8.RuneSelf {
			cost += 4 * int(min(end, lastCased))
		}
	}
	return cost
}

// A regexpSize is about what an expression compiles to.
type regexpSize struct {
	steps    int
	runes    int // that the steps test for, in all
	branches int // the steps that test for none themselves, and may lead to any other
	// firstRunes are those that a branch may have to tell apart.
	firstRunes int
}

func sizeOf(re *syntax.Regexp) regexpSize {
	const cases = 6 // a letter has up to three, and each is a range
	size := regexpSize{steps: 1, branches: max(1, len(re.Sub))}
	switch re.Op {
	case syntax.OpLiteral:
		size = regexpSize{steps: len(re.Rune), runes: cases * len(re.Rune), firstRunes: cases}
	case syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		size = regexpSize{steps: 1, runes: max(cases, len(re.Rune)), firstRunes: max(cases, len(re.Rune))}
	case syntax.OpConcat:
		size.branches = 0
	}
	for _, sub := range re.Sub {
		part := sizeOf(sub)
		size.steps += part.steps
		size.runes += part.runes
		size.branches += part.branches
		size.firstRunes += part.firstRunes
	}
	times := max(1, re.Min, re.Max)
	return regexpSize{size.steps * times, size.runes * times, size.branches * times, size.firstRunes}
}
