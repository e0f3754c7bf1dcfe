package service

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
)

// warnOfStrayPublicPaths finds public paths that no route of the object takes,
// which is what comes of writing them as the app sees them.
func warnOfStrayPublicPaths(declaration *routes.Declaration) {
	var routed, public []string
	for _, rule := range declaration.Rules {
		public = append(public, rule.Policy.PublicPaths...)
		for _, m := range rule.Matches {
			routed = append(routed, m.Path)
		}
	}
	if declaration.Pinned != nil {
		public = append(public, declaration.Pinned.PublicPaths...)
	}
	if len(public) == 0 {
		return
	}
	routed = slices.DeleteFunc(routed, func(prefix string) bool { return prefix == "" })
	slices.Sort(public)
	stray := slices.DeleteFunc(slices.Compact(public), overlapsAny(routed))
	if len(stray) == 0 || len(routed) == 0 {
		return
	}
	translate.Report(declaration, routes.ReasonIgnored, fmt.Sprintf(
		"gateway/public-paths names %.200s, which is outside the route; write the path as the client sees it, such as %s",
		strings.Join(stray, ", "), routed[0]+stray[0]))
}

// overlapsAny returns a test of whether a path lies under one of the prefixes, or one of them under it.
func overlapsAny(prefixes []string) func(string) bool {
	isPrefix, isAbove := map[string]bool{}, map[string]bool{}
	for _, prefix := range prefixes {
		isPrefix[prefix] = true
		for ; prefix != "/" && prefix != "."; prefix = path.Dir(prefix) {
			isAbove[prefix] = true
		}
		isAbove["/"] = true
	}
	return func(other string) bool {
		if isAbove[other] || isPrefix["/"] {
			return true
		}
		for ; other != "/" && other != "."; other = path.Dir(other) {
			if isPrefix[other] {
				return true
			}
		}
		return false
	}
}
