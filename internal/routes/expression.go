package routes

import (
	"cmp"
	"slices"
	"strings"
)

// An expression is a Regexp match on a virtual host.
type expression struct {
	candidate
	pattern  *Pattern
	matchKey matchKey
}

// compare puts the expression that ranks higher later.
func (e expression) compare(other expression) int {
	byLength := cmp.Compare(e.pattern.Length, other.pattern.Length)
	byText := strings.Compare(e.pattern.Text, other.pattern.Text)
	byRule := other.candidate.compare(e.candidate)
	if e.route.isOfGatewayAPI() && other.route.isOfGatewayAPI() {
		return cmp.Or(byLength, byRule, byText)
	}
	// The alphabet decides in ingress-nginx.
	return cmp.Or(byLength, TrueFirst(other.route.isOfGatewayAPI(), e.route.isOfGatewayAPI()), byText, byRule)
}

func (s *virtualHost) addExpression(e expression) {
	at, _ := slices.BinarySearchFunc(s.expressions, e, expression.compare)
	s.expressions = slices.Insert(s.expressions, at, e)
}

// matchExpressions returns the selection that stands once each expression has had its turn.
func (s *virtualHost) matchExpressions(path string, r requestView, found Selection) Selection {
	for _, e := range s.expressions {
		if e.matches(path, r) && s.mayWiden(e, path, found) && (found.Route == nil || e.takesFrom(found, r)) {
			found = e.selection()
		}
	}
	if found.Pattern == nil {
		return found
	}
	for _, e := range slices.Backward(s.expressions) {
		if e.isUnorderedWith(found, r) && e.matches(path, r) && e.route.isStricterThan(found.Route.Rule) {
			found = e.selection()
		}
	}
	return found
}

func (e expression) matches(path string, r requestView) bool {
	return r.sees(e.route) && e.pattern.Matches(path) && e.when.holdFor(r)
}

// mayWiden reports false if a plain path would take a URL that its owner did not mean it to.
func (s *virtualHost) mayWiden(e expression, path string, found Selection) bool {
	w, head := e.pattern.Widened, e.pattern.Head
	if w == nil {
		return true
	}
	isBroader := !found.Exact && len(found.Prefix) < len(head)-1 &&
		(found.Pattern == nil || found.Pattern.Length < e.pattern.Length)
	rival := found.Route
	if rival == nil && s.fallback != nil && s.fallback.Action.HasBackend() {
		rival = s.fallback
	}
	switch {
	case w.IsPrefix && strings.HasPrefix(path, head) && isBroader:
		return true
	case rival == nil:
		return len(w.By) == 0
	}
	return e.route.keepsOut(rival.Rule) && !slices.Contains(w.By, rival.ID.Source.Namespace)
}

// cameBefore reports whether the expression was being served before another match that takes the same path.
func (e expression) cameBefore(found Selection, r requestView) bool {
	own, other := &e.route.ID.Source, &found.Route.ID.Source
	if own.Namespace != other.Namespace && r.seniority != nil {
		p := matchKey{Prefix, e.matchKey.listener, e.matchKey.host, found.Prefix}
		if found.Pattern != nil {
			p.kind, p.path = Regexp, found.Pattern.Text
		} else if found.Exact {
			p.kind = Exact
		}
		ownRank := r.seniority.rank(e.matchKey.claimBy(own.Namespace), 0)
		otherRank := r.seniority.rank(p.claimBy(other.Namespace), 0)
		if ownRank != unserved && otherRank != unserved {
			return ownRank < otherRank
		}
	}
	return e.route.ID.Precedence(&found.Route.ID) < 0
}

func (e expression) selection() Selection {
	selected := Selection{Route: e.route, Pattern: e.pattern, Prefix: "/", when: e.when}
	if e.pattern.Regexp == nil {
		selected.Prefix = e.pattern.Head
	}
	return selected
}

// isUnorderedWith reports whether neither an API nor ownership puts another expression's route before this one.
// Gateway API orders only the matches of one and the same expression, by their methods and headers.
func (e expression) isUnorderedWith(found Selection, r requestView) bool {
	return (e.route.isOfGatewayAPI() || found.Route.isOfGatewayAPI()) && e.pattern.Text != found.Pattern.Text &&
		(found.Route.admits(e.route.Rule) || e.cameBefore(found, r))
}

func (r *Rule) isStricterThan(other *Rule) bool { return r.keepsOut(other) && !other.keepsOut(r) }

// takesFrom reports whether the expression takes a path that another route matches too.
// Where two expressions overlap cannot be worked out ahead, so ownership is settled here.
func (e expression) takesFrom(found Selection, r requestView) bool {
	head, length, isRoot := found.Prefix, len(found.Prefix), found.Prefix == "/" && !found.Exact
	if found.Pattern != nil {
		head, length = found.Pattern.Head, found.Pattern.Length-1 // it had its turn first, so it loses a tie
		isRoot = len(head) <= 1
	}
	isOlder := e.cameBefore(found, r)
	isBelow := len(e.pattern.Head) > len(head)
	nestsUnder := len(e.pattern.Head) > 1 && strings.HasPrefix(head, e.pattern.Head)
	switch {
	case isOlder && !e.route.admits(found.Route.Rule) && nestsUnder:
		return true // the other nests where it may not
	case !isRoot && !found.Route.admits(e.route.Rule) && (!isOlder || !isBelow):
		return false
	case isRoot && !isOlder && !found.Route.admits(e.route.Rule):
		return isBelow // it may have a part of another namespace's root, and not the whole
	case found.Route.ID.Source.Kind == KindService && (found.Route.Restricts() || !e.route.Restricts()):
		// It may tighten a Service's route, and must not stand in for it.
		return !found.Exact && isBelow // as a longer prefix would
	case !e.route.isOfGatewayAPI() && !found.Route.isOfGatewayAPI():
	case found.Exact:
		return false
	case found.Pattern == nil && e.guardsAPartOf(found):
		return true
	}
	return e.pattern.Length > length
}

// guardsAPartOf reports whether the expression is stricter than a prefix's route, and is for only some paths below it.
func (e expression) guardsAPartOf(found Selection) bool {
	return e.route.isStricterThan(found.Route.Rule) &&
		!e.pattern.Matches(found.Prefix) && !e.pattern.Matches(found.Prefix+"/")
}

func (r *Rule) isOfGatewayAPI() bool {
	return r.ID.Source.Kind == KindHTTPRoute || r.ID.Source.Kind == KindGRPCRoute
}
