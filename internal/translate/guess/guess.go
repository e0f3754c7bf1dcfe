// Package guess works out what a match with a mistake could mean, so that its broken
// rule can close all of that. It looks at the text alone, so replicas agree.
package guess

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
)

const (
	// RegexpSyntax is the characters that make a path a regular expression.
	RegexpSyntax = `*([{|$^?+\`
	// MaxRegexpBytes bounds the work that one pattern adds to a request.
	MaxRegexpBytes = 1024
)

// A PathSet is the paths that some unreadable text could mean.
type PathSet struct {
	Plain    []string
	Patterns []routes.Pattern
}

// words splits text at whatever may have been meant to separate or quote items.
func words(text string) []string {
	items := strings.FieldsFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || strings.ContainsRune(",;\"'`“”‘’", r)
	})
	for i, item := range items {
		items[i] = strings.TrimLeft(strings.Map(dropInvisible, item), "[^-")
	}
	return slices.DeleteFunc(items, func(item string) bool { return strings.Trim(item, "]") == "" })
}

// LooksLikePaths reports whether text begins with a path, however that is quoted.
func LooksLikePaths(text string) bool {
	items := words(text)
	return len(items) > 0 && strings.HasPrefix(items[0], "/")
}

func dropInvisible(r rune) rune {
	if unicode.Is(unicode.Cf, r) {
		return -1
	}
	return r
}

// Paths reads as much as it can of paths that were refused.
func Paths(text string) PathSet {
	var guessed PathSet
	for i, word := range words(text) {
		if _, rest, found := strings.Cut(word, "://"); found {
			_, word, _ = strings.Cut(rest, "/")
		} else if i > 0 && !strings.HasPrefix(word, "/") {
			continue // the rest of a path, and not another
		}
		guessed.add("/" + strings.TrimPrefix(strings.TrimRight(word, `]\`), "/"))
	}
	if strings.Contains(text, " ") {
		guessed.addPlain(text)
		guessed.addPlain(strings.ReplaceAll(text, " ", ""))
	}
	return guessed
}

var slashes = strings.NewReplacer("%2F", "/", `\`, "/")

func (g *PathSet) add(word string) {
	head, rest := word, ""
	if end := strings.IndexAny(word, "*{([|$+^?#"); end >= 0 {
		head, rest = word[:end], word[end:]
	}
	head = slashes.Replace(urlpath.Canonical(head))
	if before, _, stray := strings.Cut(head, "%"); stray {
		head, rest = before, "%"
	}
	if strings.HasPrefix(rest, "*") {
		head = strings.TrimSuffix(head, ".")
	}
	if before, _, climbs := strings.Cut(head, "/.."); climbs && before != "" {
		g.addPlain(before)
	}
	cleaned := path.Clean(head)
	if strings.HasSuffix(head, "/") && cleaned != "/" {
		cleaned += "/"
	}

	whole := rest == "" || rest[0] == '?' || rest[0] == '#'
	starred := rest != "" && strings.Trim(rest, "*") == ""
	if (whole || starred) && (cleaned != "/" || head == "/") {
		g.addPlain(cleaned)
	}
	// A pattern takes no match from the routes below it, as a prefix would.
	if !whole && cleaned != "/" {
		g.Patterns = append(g.Patterns, routes.Pattern{Text: cleaned + "*", Head: cleaned, Length: len(cleaned) + 1})
	}
}

func (g *PathSet) addPlain(text string) {
	// The escapes are decoded already, and a space among them is meant.
	if parsed, err := urlpath.Unreserved(urlpath.ParsePath)(strings.ReplaceAll(text, " ", "%20")); err == nil {
		g.Plain = append(g.Plain, parsed)
	}
}

// Prefixes returns the plain paths as prefixes.
func (g PathSet) Prefixes() []string {
	prefixes := make([]string, len(g.Plain))
	for i, plain := range g.Plain {
		prefixes[i] = path.Clean(plain)
	}
	return prefixes
}

// AsPatterns closes the paths without taking a match from any route.
func (g PathSet) AsPatterns() []routes.Pattern {
	patterns := g.Patterns
	for _, plain := range g.Plain {
		patterns = append(patterns, routes.Pattern{Text: plain, Head: path.Clean(plain), Whole: true, Length: len(plain) + 1})
	}
	return patterns
}

// PathAfterHost returns the path in a URL that was written where a host belongs, or "".
func PathAfterHost(text string) string {
	if _, rest, found := strings.Cut(text, "//"); found {
		text = rest
	}
	if slash := strings.IndexByte(text, '/'); slash >= 0 && looksLikeSegment(text[slash+1:]) {
		return text[slash:]
	}
	return ""
}

func looksLikeSegment(text string) bool {
	first, _ := utf8.DecodeRuneInString(text)
	return unicode.IsLetter(first) || unicode.IsDigit(first)
}

// Hosts reads as much as it can of host names that were refused.
func Hosts(text string) []string {
	var hosts []string
	for _, word := range words(text) {
		if _, rest, found := strings.Cut(word, "://"); found {
			word = rest
		}
		if strings.Contains(word, "{") {
			continue
		}
		word = strings.TrimLeft(word, "/.")
		word = word[:strings.IndexAny(word+"/", `/:?#]\`)]
		if host, err := urlpath.ParseHost(word); err == nil {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// Subdomains is Hosts for labels below home, which may be written out in full.
func Subdomains(text, home string) []string {
	hosts := Hosts(text)
	for i, host := range hosts {
		if !strings.HasSuffix(host, "."+home) {
			hosts[i] = host + "." + home
		}
	}
	return hosts
}

// Regexp returns the pattern of a path that is a regular expression, not yet compiled. Its head alone decides.
func Regexp(text string) routes.Pattern {
	return routes.Pattern{Text: text, Head: RegexpHead(text), Length: max(len(text), 2)}
}

// RegexpHead returns the text with which every match of an expression begins.
func RegexpHead(text string) string {
	if mayHaveTopLevelChoice(text) {
		return "/"
	}
	text = strings.TrimPrefix(text, "^")
	end := strings.IndexAny(text, RegexpSyntax+".")
	if end < 0 {
		return text
	}
	if end > 0 && strings.ContainsAny(text[end:end+1], "*?{") { // the character before is optional
		end--
	}
	return text[:end]
}

// literals are the parts of an expression in which a parenthesis or a bar stands for itself:
// quoted text, an escape, a comment and a class.
var literals = regexp.MustCompile(`(?s)\\Q.*?\\E|\\.|\(\?#[^)]*\)|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]`)

// mayHaveTopLevelChoice reports whether an expression, which need not compile, has a "|" outside all groups.
func mayHaveTopLevelChoice(text string) bool {
	if !strings.Contains(text, "|") {
		return false
	}
	depth, hasChoice := 0, false
	for _, r := range literals.ReplaceAllString(text, "") {
		switch {
		case r == '(':
			depth++
		case r == ')':
			depth--
		case r == '|' && depth <= 0:
			return true
		case r == '|':
			hasChoice = true
		}
	}
	return hasChoice && depth > 0 // a group is left open, and may have been meant to end before the bar
}

// WholeSegments returns the prefix of a pattern's plain segments, or of the start
// of the first if there is no such segment. It returns none in place of "/".
func WholeSegments(pattern string) []string {
	head := pattern[:strings.IndexAny(pattern+"*", RegexpSyntax+";%#")]
	if slash := strings.LastIndexByte(head, '/'); slash > 0 && !strings.HasPrefix(pattern[len(head):], "(/") {
		head = head[:slash]
	}
	prefix, err := urlpath.Unreserved(urlpath.ParsePrefix)(strings.TrimSuffix(head, "."))
	if err != nil || prefix == "/" {
		return nil
	}
	return []string{prefix}
}
