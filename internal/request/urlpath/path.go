// Package urlpath reads the parts of a URL: paths in every way that an app may read
// them, hosts and origins. It is pure.
package urlpath

import (
	"errors"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Canonical returns the form of an escaped path that routes and policies are
// matched against. Every escape is decoded but %2F and %25, so the result has
// the same segments as the input and is its own canonical form.
func Canonical(escaped string) string {
	return unescape(escaped, func(c byte) bool { return c != '/' && c != '%' }, "%25")
}

// unescape decodes the escapes of the wanted bytes, writes the others in upper
// case, and writes stray in place of a percent sign that starts no escape.
func unescape(s string, wanted func(byte) bool, stray string) string {
	if !strings.Contains(s, "%") {
		return s
	}
	var out strings.Builder
	out.Grow(len(s))
	for i := 0; i < len(s); i++ {
		if s[i] != '%' {
			out.WriteByte(s[i])
			continue
		}
		c, ok := escapeAt(s, i)
		switch {
		case !ok:
			out.WriteString(stray)
			continue
		case wanted(c):
			out.WriteByte(c)
		default:
			out.WriteString(strings.ToUpper(s[i : i+3]))
		}
		i += 2
	}
	return out.String()
}

func escapeAt(s string, i int) (byte, bool) {
	if i+2 >= len(s) {
		return 0, false
	}
	c, err := strconv.ParseUint(s[i+1:i+3], 16, 8)
	return byte(c), err == nil
}

// ParsePath reads a configured path, adding a missing first slash. It refuses
// a path that apps could read in more than one way.
func ParsePath(text string) (string, error) {
	if first, _ := utf8.DecodeRuneInString(text); first == '[' || unicode.Is(unicode.Quotation_Mark, first) {
		return "", errors.New("leave out the brackets and quotation marks")
	}
	if !strings.HasPrefix(text, "/") {
		text = "/" + text
	}
	path := Canonical(text)
	switch {
	case strings.Contains(path, "://"):
		return "", errors.New("write only the path, such as /app; the host has a setting of its own")
	case strings.ContainsAny(path, "*{}^"):
		return "", errors.New("patterns are not supported; a prefix such as /app already covers all below it")
	case strings.ContainsFunc(text, unicode.IsSpace):
		return "", errors.New("separate paths with commas, and write a space as %20")
	case strings.ContainsFunc(text, func(r rune) bool { return unicode.Is(unicode.Cf, r) }):
		return "", errors.New("it has an invisible character; type it again, or write that character's escapes")
	case !IsPlain(path) || strings.ContainsFunc(path, unicode.IsControl):
		return "", errors.New(`write a plain path such as /app, with none of ? # ; \ // %2F %25 and no . or .. segment`)
	}
	return path, nil
}

// ParsePrefix is ParsePath for a prefix, where a final slash means nothing.
func ParsePrefix(text string) (string, error) {
	path, err := ParsePath(text)
	if path != "/" {
		path = strings.TrimSuffix(path, "/")
	}
	return path, err
}

// Under reports whether a canonical path is the prefix or lies below it.
func Under(path, prefix string) bool {
	rest, found := strings.CutPrefix(path, prefix)
	return found && (rest == "" || rest[0] == '/' || prefix == "/")
}

// Strip removes from an escaped path the segments that a prefix matched. The
// rest keeps its bytes; it is empty or starts with a slash.
func Strip(escaped, prefix string) string {
	if !IsPlain(escaped) && !Under(Canonical(escaped), prefix) {
		escaped = Merged(escaped) // it matched in that form, as "//app/x" does
	}
	for range strings.Count(strings.TrimSuffix(prefix, "/"), "/") {
		slash := strings.IndexByte(escaped[1:], '/')
		if slash < 0 {
			return ""
		}
		escaped = escaped[1+slash:]
	}
	return escaped
}

// HasSpaceOrControl reports whether s has a byte that cannot stand in a request line.
func HasSpaceOrControl(s string) bool {
	for i := range len(s) {
		if s[i] <= ' ' || s[i] == 0x7f {
			return true
		}
	}
	return false
}

// PercentEncode escapes the bytes at the positions for which needed is true.
func PercentEncode(s string, needed func(i int) bool) string {
	const digits = "0123456789ABCDEF"
	var out []byte
	done := 0
	for i := range len(s) {
		if needed(i) {
			out = append(append(out, s[done:i]...), '%', digits[s[i]>>4], digits[s[i]&15])
			done = i + 1
		}
	}
	if out == nil {
		return s
	}
	return string(out) + s[done:]
}

// EscapeNonASCII makes a URL fit for a header.
func EscapeNonASCII(s string) string {
	return PercentEncode(s, func(i int) bool { return s[i] >= 0x80 })
}
