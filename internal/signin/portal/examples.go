package portal

import (
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
)

// This file makes up paths that a regular expression matches.

// maxExamples bounds those of one expression, and maxExampleBytes the length of each.
const (
	maxExamples     = 8
	maxExampleBytes = 1024
)

// An example is a text that an expression matches.
type example struct {
	text string
	// isGuess says that a wildcard had to be filled in or passed over, as in /v[0-9]+ or /.*\.css.
	isGuess bool
	// endsInWildcard says that any text which follows makes it a guess.
	endsInWildcard bool
}

// examplesOf returns none for an expression that cannot be parsed.
func examplesOf(expression string) []example {
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil
	}
	return examples(parsed)
}

// examples takes anchors for empty text, so the caller must check what it gets.
func examples(re *syntax.Regexp) []example {
	switch re.Op {
	case syntax.OpLiteral:
		if re.Flags&syntax.FoldCase != 0 { // the parser has made it upper case
			return []example{{text: strings.ToLower(string(re.Rune))}}
		}
		return []example{{text: string(re.Rune)}}
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return []example{{text: "."}} // alone, it is mostly a dot that no one has escaped
	case syntax.OpCharClass:
		return examplesOfClass(re.Rune)
	case syntax.OpCapture:
		return examples(re.Sub[0])
	case syntax.OpQuest:
		return slices.Concat([]example{{}}, examples(re.Sub[0]))
	case syntax.OpStar:
		return repeated(re.Sub[0], 0)
	case syntax.OpPlus:
		return repeated(re.Sub[0], 1)
	case syntax.OpRepeat:
		return repeated(re.Sub[0], re.Min)
	case syntax.OpAlternate:
		var all []example
		for _, choice := range re.Sub {
			all = append(all, examples(choice)...)
		}
		return all
	case syntax.OpConcat:
		all := []example{{}}
		for _, part := range re.Sub {
			all = joined(all, examples(part))
		}
		return all
	default:
		return []example{{}}
	}
}

// examplesOfClass is given the first and last character of each range.
func examplesOfClass(ranges []rune) []example {
	for _, c := range slices.Concat([]rune("1a/"), ranges) {
		for bounds := range slices.Chunk(ranges, 2) {
			if bounds[0] <= c && c <= bounds[1] && unicode.IsPrint(c) {
				return []example{{text: string(c), isGuess: c != '/'}}
			}
		}
	}
	return nil
}

func repeated(re *syntax.Regexp, least int) (all []example) {
	if least == 0 {
		all = []example{{endsInWildcard: true}}
	}
	for _, once := range examples(re) {
		if once.text == "." { // it would be a dot segment
			once = example{text: "1", isGuess: true}
		}
		if len(once.text)*least <= maxExampleBytes {
			once.text = strings.Repeat(once.text, max(least, 1))
			all = append(all, once)
		}
	}
	return all
}

func joined(heads, tails []example) (all []example) {
	for _, head := range heads {
		for _, tail := range tails {
			if len(all) == maxExamples {
				return all
			}
			if len(head.text)+len(tail.text) <= maxExampleBytes {
				all = append(all, head.followedBy(tail))
			}
		}
	}
	return all
}

func (e example) followedBy(tail example) example {
	return example{
		text:           e.text + tail.text,
		isGuess:        e.isGuess || tail.isGuess || e.endsInWildcard && tail.text != "",
		endsInWildcard: tail.endsInWildcard || e.endsInWildcard && tail.text == "",
	}
}
