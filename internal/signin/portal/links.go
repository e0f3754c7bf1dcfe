package portal

import (
	"net/http"
	"strings"

	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
)

// This file proposes links to a route, and asks the table whether they reach it.

// A Link is a place that a card could lead to.
type Link struct {
	Listener string // as the route's match names it
	Host     string
	Path     string // not escaped

	depth   int
	isGuess bool
	// isPlain says that the cookie of an HTTPS site is not sent there.
	isPlain bool
}

// A linker finds links in one table.
type linker struct {
	table *routes.Table
	home  Home
	// examples are by expression, which all the hosts of an object share.
	examples map[string][]example
}

// appendLinks adds an App for each link that may reach a route. A route that is no page has none.
func (l *linker) appendLinks(apps []App, route *routes.Route) []App {
	if route.ID.Source.Kind == routes.KindGRPCRoute || listingOf(route) == routes.Unlisted {
		return apps
	}
	for _, m := range route.Won {
		if !m.When.HoldForLink() {
			continue
		}
		port := l.table.Port(m.Listener)
		isPlain := l.home.IsHTTPS && port != nil && port.Protocol == routes.PortHTTP
		for _, host := range l.hostsOf(route, m) {
			for _, path := range l.pathsOf(route, m) {
				link := Link{m.Listener, host, path.text, depth(path.text, m.Kind), path.isGuess, isPlain}
				apps = append(apps, App{Route: route, Link: link})
			}
		}
	}
	return apps
}

func (l *linker) hostsOf(route *routes.Route, m routes.Match) []string {
	switch {
	// A rule with no host has the home host only until a route names that. No name is known for a Gateway's address.
	case m.Host == routes.AnyHost && l.table.Port(m.Listener) == nil:
		return []string{l.home.Host, strings.ReplaceAll(route.ID.Source.Name, ".", "-") + "." + l.home.Host}
	case strings.HasPrefix(m.Host, "*"):
		return nil
	}
	return []string{m.Host}
}

// pathsOf returns the paths to try for a match, the better first.
func (l *linker) pathsOf(route *routes.Route, m routes.Match) (paths []example) {
	var bare []example
	switch {
	case m.Kind == routes.Exact:
		return []example{{text: m.Path}}
	case m.Kind == routes.Prefix, m.Kind == routes.Fallback && route.Action.HasBackend():
		bare = []example{{text: m.Path}}
	case m.Kind == routes.Regexp && route.Action.HasBackend():
		bare = l.examplesOf(&m.Patterns[0])
	}
	for _, path := range bare {
		withSlash := example{text: path.text + "/", isGuess: path.isGuess}
		switch {
		case strings.HasSuffix(path.text, "/"):
			paths = append(paths, path)
		// An app that is asked for its root links to "style.css", which only the slash keeps below the prefix.
		case route.Action.Rewrite != nil:
			paths = append(paths, withSlash, path)
		default:
			paths = append(paths, path, withSlash)
		}
	}
	return paths
}

func (l *linker) examplesOf(pattern *routes.Pattern) []example {
	if pattern.Regexp == nil {
		return []example{{text: pattern.Head}}
	}
	if _, found := l.examples[pattern.Text]; !found {
		l.examples[pattern.Text] = examplesOf(pattern.Text)
	}
	return l.examples[pattern.Text]
}

// depth counts an exact path as below a prefix that is as long.
func depth(path string, kind routes.MatchKind) int {
	segments := 2 * strings.Count(strings.TrimSuffix(path, "/"), "/")
	if kind == routes.Exact {
		segments++
	}
	return segments
}

// reaches reports whether the table gives a browser that follows the link to the app's route.
func (l *linker) reaches(app App) bool {
	link := app.Link
	visit := &request.Request{Method: http.MethodGet, Scheme: "http", Host: link.Host}
	visit.Target = urlpath.EscapePath(link.Path)
	visit.Listener, _, _ = strings.Cut(link.Listener, " ") // a request names only the port, and not its section
	if l.home.IsHTTPS && !link.isPlain {
		visit.Scheme = "https"
	}
	if !strings.HasPrefix(link.Path, "/") || strings.HasPrefix(link.Path, "//") || visit.Parse() != nil {
		return false
	}
	selected := l.table.Match(visit)
	return selected.Route != nil && selected.Route.ID == app.Route.ID && !selected.Ambiguous
}
