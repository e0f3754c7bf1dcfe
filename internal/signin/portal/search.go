package portal

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// maxQuery bounds, in characters, what is searched for.
const maxQuery = 200

// fold drops what a person does not type when searching: case, accents and extra spaces.
func fold(text string) string {
	withoutAccents := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}, norm.NFKD.String(text))
	return strings.Join(strings.Fields(cases.Fold().String(withoutAccents)), " ")
}

// A rank says how well an app matches. The lowest is the best.
type rank int

const (
	whole rank = iota // the title or the address
	startOfTitle
	inTitle
	elsewhere
	noMatch
)

// Search returns the apps that have every word of a query, in any order. The best come first.
func Search(apps []App, query string) []App {
	query = fold(fmt.Sprintf("%.*s", maxQuery, query))
	if query == "" {
		return apps
	}
	var byRank [noMatch][]App
	words := strings.Fields(query)
	for _, app := range apps {
		if r := app.rank(query, words); r != noMatch {
			byRank[r] = append(byRank[r], app)
		}
	}
	return slices.Concat(byRank[:]...)
}

// asAddress drops the scheme and the final slash, as a card does.
func asAddress(text string) string {
	if _, rest, found := strings.Cut(text, "://"); found {
		text = rest
	}
	return strings.TrimSuffix(text, "/")
}

// isAtAddress is false for a plain word, which would match the host that most apps share.
func (a App) isAtAddress(word string) bool {
	return strings.ContainsAny(word, ".:/") && strings.Contains(a.address, asAddress(word))
}

func (a App) rank(query string, words []string) rank {
	switch {
	case a.title == query, a.address == asAddress(query):
		return whole
	case strings.HasPrefix(Gist(a.title), query):
		return startOfTitle
	}
	r := inTitle
	for _, word := range words {
		switch {
		case strings.Contains(a.title, word):
		case strings.Contains(a.rest, word), a.isAtAddress(word):
			r = elsewhere
		default:
			return noMatch
		}
	}
	return r
}
