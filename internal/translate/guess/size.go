package guess

import "regexp/syntax"

// MaxRegexpSize bounds the RegexpSize of one expression.
const MaxRegexpSize = 3000

// RegexpSize returns about how many instructions an expression compiles to, without compiling it.
// A short one can make a great many, with counts such as {1000}. It is zero for one that cannot be read.
func RegexpSize(text string) int {
	if len(text) > MaxRegexpBytes {
		return 0
	}
	parsed, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return 0
	}
	return sizeOf(parsed)
}

func sizeOf(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += sizeOf(sub)
	}
	return size * max(1, re.Min, re.Max)
}
