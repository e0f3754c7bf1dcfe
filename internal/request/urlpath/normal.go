package urlpath

import "strings"

// Normal returns an escaped path fully decoded, with slashes merged and dot segments resolved.
// Rewrites work on this form.
func Normal(escaped string) string {
	return resolveDots(mergeSlashes(unescape(escaped, func(byte) bool { return true }, "%")))
}

// Merged returns an escaped path with %2F taken for a slash, and slashes merged. All else keeps its bytes.
func Merged(escaped string) string {
	return mergeSlashes(unescape(escaped, func(c byte) bool { return c == '/' }, "%"))
}

// Resolved returns the canonical form of Normal, which is the interpretation that nginx routes by.
func Resolved(escaped string) string { return resolveDots(Merged(Canonical(escaped))) }

// EscapePath makes a decoded path fit for a request line.
func EscapePath(decoded string) string {
	return PercentEncode(decoded, func(i int) bool {
		c := decoded[i]
		return c <= ' ' || c >= 0x7f || strings.IndexByte("#%?\"<>\\^`{|}", c) >= 0
	})
}

// StaysUnder reports whether every interpretation of an escaped path is the prefix or lies below it.
func StaysUnder(escaped, prefix string) bool {
	isUnder := func(path string) bool { return Under(path, prefix) }
	return isUnder(Canonical(escaped)) && Agree(escaped, isUnder) && !Climbs(escaped)
}
