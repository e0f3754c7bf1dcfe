// Package portal picks the routes that stand for apps, puts them in order, and searches them. It is pure.
package portal

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/collate"
	"golang.org/x/text/language"

	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
)

// maxLinkTries bounds the work for a card whose links are all taken by other routes.
const maxLinkTries = 32

// An App is a route that has a card, and where the card leads.
type App struct {
	Route  *routes.Route
	Link   Link
	Origin string // of the link
	// These are folded for searching.
	title, rest, address string
}

// A Home is what the catalog needs to know of the gateway.
type Home struct {
	Host     string // the host that most apps share
	IsHTTPS  bool
	OriginOf func(Link) string
}

// Catalog lists the apps of a table, in the order in which people look for their titles.
func Catalog(table *routes.Table, home Home) []App {
	l := linker{table, home, map[string][]example{}}
	var apps, ofObject []App
	for route := range table.Routes() {
		if len(ofObject) > 0 && ofObject[0].Route.ID.Source != route.ID.Source {
			apps = l.appendCards(apps, ofObject)
			ofObject = ofObject[:0]
		}
		ofObject = l.appendLinks(ofObject, route)
	}
	apps = l.appendCards(apps, ofObject)
	for i := range apps {
		apps[i].Origin = home.OriginOf(apps[i].Link)
		apps[i].index(home.Host)
	}
	return sortByTitle(apps)
}

func listingOf(route *routes.Route) routes.Listing {
	if route.Card == nil {
		return routes.IfMain
	}
	return route.Card.Listing
}

// appendCards is given all the links of one object. It adds the best that
// works, and the best of each other route that asks for a card of its own.
func (l *linker) appendCards(apps, ofObject []App) []App {
	slices.SortStableFunc(ofObject, mainFirst)
	hasCard, triesLeft := map[*routes.Route]bool{}, maxLinkTries
	for _, app := range ofObject {
		isWanted := len(hasCard) == 0 || listingOf(app.Route) == routes.Listed && !hasCard[app.Route]
		switch {
		case !isWanted:
		case l.reaches(app):
			apps = append(apps, app)
			hasCard[app.Route] = true
			triesLeft = maxLinkTries
		case triesLeft == 0:
			return apps
		default:
			triesLeft--
		}
	}
	return apps
}

// mainFirst prefers a Service's unnamed route, then one to a backend, then a link that surely works, then the nearest
// to a root. Then it prefers one behind sign-in, so that a public webhook does not show its app to everyone.
func mainFirst(a, b App) int {
	return cmp.Or(
		routes.TrueFirst(a.isUnnamed(), b.isUnnamed()),
		routes.TrueFirst(!a.answersItself(), !b.answersItself()),
		routes.TrueFirst(!a.Link.isGuess, !b.Link.isGuess),
		routes.TrueFirst(!a.Link.isPlain, !b.Link.isPlain),
		cmp.Compare(a.Link.depth, b.Link.depth),
		routes.TrueFirst(!a.Policy().Open(), !b.Policy().Open()),
	)
}

func (a App) isUnnamed() bool {
	return a.Route.ID.Source.Kind == routes.KindService && a.Route.ID.Name == ""
}

func (a App) answersItself() bool {
	isFinal := func(answer routes.Answer) bool { return answer.AfterGuards && answer.Notice == "" }
	return slices.ContainsFunc(a.Route.Action.Parts().Answers, isFinal)
}

// Policy says who is shown the card. For a route that is broken, it is the one that was intended.
func (a App) Policy() *routes.Policy {
	isUnreadable := func(service *routes.ServiceRules) bool { return service.Fault != "" }
	if a.Route.Intended == nil || slices.ContainsFunc(a.Route.Services, isUnreadable) {
		return a.Route.Policy
	}
	return a.Route.Intended
}

// index leaves the shared host out of the rest, or every app would match a search for a part of it.
func (a *App) index(home string) {
	host := a.Link.Host
	if urlpath.InDomain(host, home) {
		host = strings.TrimSuffix(host, home)
	}
	a.title, a.rest = fold(a.Route.AppName()), fold(host+a.Link.Path)
	a.address = asAddress(fold(a.Origin + a.Link.Path))
	if card := a.Route.Card; card != nil && card.Description != "" {
		a.rest += " " + fold(card.Description)
	}
}

// Gist returns a title from its first letter or digit on.
func Gist(title string) string {
	isMark := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	return cmp.Or(strings.TrimLeftFunc(title, isMark), title)
}

func sortByTitle(apps []App) []App {
	type keyed struct {
		key []byte
		at  int
	}
	var buffer collate.Buffer
	collator, keys := collate.New(language.Und, collate.Numeric, collate.Loose), make([]keyed, len(apps))
	for i, app := range apps {
		keys[i] = keyed{collator.KeyFromString(&buffer, Gist(app.Route.AppName())), i}
	}
	slices.SortFunc(keys, func(a, b keyed) int { return cmp.Or(bytes.Compare(a.key, b.key), cmp.Compare(a.at, b.at)) })
	sorted := make([]App, len(apps))
	for i, k := range keys {
		sorted[i] = apps[k.at]
	}
	return sorted
}
