package routes

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/urlpath"
)

// A Pattern stands for the paths that an unreadable setting could mean. Its route
// is broken, and refuses them where a broader route would otherwise serve them.
type Pattern struct {
	Text   string         // for people
	Head   string         // that each path begins with, in any case
	Whole  bool           // Head is whole segments
	Regexp *regexp.Regexp // if set, each path matches this too
	// Length is the length from which another route's path is the more specific, and stands.
	Length int
}

func (p *Pattern) matches(path string) bool {
	if len(path) < len(p.Head) || !strings.EqualFold(path[:len(p.Head)], p.Head) {
		return false
	}
	if p.Whole && !urlpath.Under(path, path[:len(p.Head)]) {
		return false
	}
	return p.Regexp == nil || p.Regexp.MatchString(path)
}

// admitsNesting reports whether a namespace may claim a place below one of the route's claims.
func (r *Route) admitsNesting(namespace string, held claim) bool {
	return held == claim{path: "/"} || r.Source.Namespace == namespace || slices.Contains(r.ShareWith, namespace)
}

// closedBy returns the route whose pattern takes a path from the route that was found for it, or nil.
func (s *site) closedBy(path string, found *Route, held claim) *Route {
	for _, route := range s.patterned {
		// The source's own routes have the guard that the pattern stands in for.
		if found != nil && (found.Source == route.Source || !found.admitsNesting(route.Source.Namespace, held)) {
			continue
		}
		for i := range route.Patterns {
			if pattern := &route.Patterns[i]; len(held.path) < pattern.Length && pattern.matches(path) {
				return route
			}
		}
	}
	return nil
}

// patternsText names the route's patterns for people.
func (r *Route) patternsText() string {
	if more := len(r.Patterns) - 1; more > 0 {
		return fmt.Sprintf("%s and %d more", r.Patterns[0].Text, more)
	}
	return r.Patterns[0].Text
}
