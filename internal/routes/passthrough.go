package routes

import (
	"fmt"
	"slices"

	"github.com/gateway/gateway/internal/urlpath"
)

// Passthrough is the listener of the TCP routes that share the main HTTPS port. No flag can give this name.
const Passthrough = "--tls-listen"

// MatchPassthrough returns the route that takes a TLS server name unopened on the main HTTPS port, or nil.
func (t *Table) MatchPassthrough(serverName string) *Route {
	route := t.MatchTCP(Passthrough, serverName)
	if route == nil || route.Broken() || t.passthroughFault(route, serverName) != "" {
		return nil
	}
	return route
}

// passthroughFault returns why a route may not have a host's connections, or "".
// Whoever ends TLS gets the host's cookies, and every request for its other routes.
func (t *Table) passthroughFault(route *Route, host string) string {
	if host == t.limits.Home {
		return "is the host of --url"
	}
	if slices.ContainsFunc(t.limits.CookieDomains, func(domain string) bool { return urlpath.InDomain(host, domain) }) {
		return "is in a --cookie-domain"
	}
	for _, h := range t.listeners { // since a cookie goes to every port
		if !h.tcp && h.find(host, &t.limits).signsIn() {
			return "has a route that needs sign-in"
		}
	}
	for other := range t.listeners[""].find(host, &t.limits).routes {
		if other.ID.Precedence(&route.ID) < 0 && !other.admits(route.Rule) {
			return "is served by " + other.ID.Source.String()
		}
	}
	return ""
}

func (s *site) signsIn() bool {
	if s.guards > 0 {
		return true
	}
	for route := range s.routes {
		if route.Policy.Auth == AuthOptional {
			return true
		}
	}
	return false
}

func (t *Table) passthroughProblems() (problems []Outcome) {
	h := t.listeners[Passthrough]
	if h == nil {
		return nil
	}
	h.full.Scan(func(host string, s *site) bool {
		route := s.longestMatch("/").Route
		if fault := t.passthroughFault(route, host); fault != "" && !route.Broken() {
			message := fmt.Sprintf("TLS is not passed through for %s, which %s; give it a host of its own", host, fault)
			problems = append(problems, Outcome{Source: route.ID.Source, Reason: ReasonForbidden, Message: message})
		}
		return true
	})
	return problems
}
