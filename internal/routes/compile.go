package routes

import (
	"fmt"
	"slices"
)

// maxProblems bounds the conflicts that are reported of one object.
const maxProblems = 1000

// compiled is a declaration with what came of it. It never changes once it is in a table.
type compiled struct {
	*Declaration
	routes []*Route
	// problems are those that arise between rules, or from the limits.
	problems []Outcome
	pinned   pinned
}

func (c *compiled) report(reason Reason, message string) {
	c.add(Outcome{Source: c.Source, Reason: reason, Message: message})
}

func (c *compiled) add(problem Outcome) {
	if len(c.problems) < maxProblems && !slices.Contains(c.problems, problem) {
		c.problems = append(c.problems, problem)
	}
}

func (c *compiled) breakRoute(route *Route, fault string) {
	if fault != "" && route.setFault(fault) {
		c.report(ReasonBroken, fault)
	}
}

func (b *Builder) compile(declaration *Declaration) *compiled {
	c := &compiled{Declaration: declaration, routes: make([]*Route, len(declaration.Rules))}
	for i, rule := range declaration.Rules {
		c.routes[i] = &Route{Rule: rule}
	}
	publicFault := b.next.limits.publicFault(declaration.Source.Namespace)
	for i, rule := range declaration.Rules {
		if (rule.IsOpenlyBroken() || rule.Policy.skipsSignIn()) && !rule.Action.ChallengeOnly {
			c.breakRoute(c.routes[i], publicFault)
		}
		b.assignMatches(c, c.routes[i], rule)
		b.stackServiceRules(c, c.routes[i])
	}
	c.pin(publicFault)
	b.reportLaxerRoutes(c)
	return c
}

// assignMatches gives a route those of its rule's matches that take traffic, and reports on the others.
func (b *Builder) assignMatches(c *compiled, route *Route, rule *Rule) {
	var won []Match
	for i, m := range rule.Matches {
		refusal := b.holdings.refusalOf(rule, &m)
		allowed := refusal == nil
		var r result
		if allowed && m.Kind != Unreadable {
			r = b.contest.resultOf(bidOf(rule, i))
		}
		switch {
		case !allowed && m.Kind == Unreadable, r.twin == rule, m.Kind == Fallback && r.conflict != "":
		case !allowed && m.Kind == Fallback && len(c.Rules) > 1: // its paths tell of it
		case !allowed:
			message := refusal.describe(m, &c.Source, b.next.limits.Home)
			c.add(Outcome{Source: c.Source, Reason: ReasonForbidden, Message: message, StopsUpgrade: !refusal.isListed})
		case r.twin != nil:
			// Neither is older, and the wrong guess could be the laxer one.
			at, _ := slices.BinarySearchFunc(c.Rules, r.twin, func(a, b *Rule) int { return a.ID.Precedence(&b.ID) })
			twin := c.routes[at]
			isOpen := !twin.guards() && !route.guards()
			c.breakRoute(twin, fmt.Sprintf("two of its routes claim %s; give each its own host or path", m))
			twin.FaultSkipsSignIn = isOpen
		case r.conflict != "":
			c.report(ReasonConflict, m.String()+" "+r.conflict)
			if r.toOthers && rule.Restricts() && m.Kind != Connection && m.Kind != Challenge {
				route.Lost = append(route.Lost, m)
			}
		default:
			won = append(won, m)
		}
	}
	route.Won = won
	if len(won) == len(rule.Matches) {
		route.Won = rule.Matches // shared, since nearly every rule wins all
	}
}
