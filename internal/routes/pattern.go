package routes

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/gateway/gateway/internal/request/urlpath"
)

// A Pattern is the paths of a Regexp match. In an Unreadable one, it is those that a setting
// could mean, which its broken route refuses where a broader route would otherwise serve them.
type Pattern struct {
	Text   string         // for people
	Head   string         // that each path begins with, in any case
	Whole  bool           // Head is whole segments
	Regexp *regexp.Regexp // if set, each path matches this too
	// Length is the length from which another route's path is the more specific, and stands.
	Length  int
	Widened *Widening // nil for an expression that was written as one
}

// A Widening says that a plain path is an expression only since another Ingress on its host has one.
// It then takes no URL from a stricter route.
type Widening struct {
	// By are the namespaces of those Ingresses, unless the path's own is among them. The
	// path then takes no URL that only they, or no route at all, would otherwise have.
	By []string
	// IsPrefix says that the plain path takes all that begins with the pattern's Head.
	IsPrefix bool
}

// Matches reports whether the pattern takes a canonical path.
func (p *Pattern) Matches(path string) bool {
	if len(path) < len(p.Head) || !strings.EqualFold(path[:len(p.Head)], p.Head) {
		return false
	}
	if p.Whole && !urlpath.Under(path, path[:len(p.Head)]) {
		return false
	}
	return p.Regexp == nil || p.Regexp.MatchString(path)
}

// A closedPaths is a broken route's patterns on one virtual host.
type closedPaths struct {
	route    *Route
	patterns []Pattern
}

func (c closedPaths) precedence(other *Route) int { return c.route.ID.Precedence(&other.ID) }

// yieldsTo reports whether the route that was found for a path keeps it, whatever the patterns say.
func (c closedPaths) yieldsTo(found Selection) bool {
	source := &c.route.ID.Source
	switch {
	case found.Route == nil:
		return false
	case found.Route.ID.Source == *source:
		// An Ingress's paths all have the guard that the pattern stands in for. An HTTPRoute's rules each have their own.
		return !c.route.isOfGatewayAPI()
	case found.Prefix == "/" && !found.Exact && (found.Pattern == nil || len(found.Pattern.Head) <= 1):
		return false // any namespace may nest under "/"
	}
	return !found.Route.admits(c.route.Rule)
}

// closedBy returns the route whose pattern takes a path from the route that was found for it, or nil.
func (s *virtualHost) closedBy(path string, r requestView, found Selection) *Route {
	for _, c := range s.closed {
		if !r.sees(c.route) || c.yieldsTo(found) {
			continue
		}
		for i := range c.patterns {
			if pattern := &c.patterns[i]; len(found.Prefix) < pattern.Length && pattern.Matches(path) {
				return c.route
			}
		}
	}
	return nil
}

func patternsText(patterns []Pattern) string {
	if more := len(patterns) - 1; more > 0 {
		return fmt.Sprintf("%s and %d more", patterns[0].Text, more)
	}
	return patterns[0].Text
}
