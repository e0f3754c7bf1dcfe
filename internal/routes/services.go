package routes

import (
	"fmt"
	"maps"
	"slices"

	"github.com/gateway/gateway/internal/request/urlpath"
)

// A Service may write rules on who can reach it while an Ingress or an HTTPRoute leads to it.
// If the Service has no route of its own, those rules are stacked on every route to it.

// ServiceRules are what a rule's backend Service says of who may reach it.
type ServiceRules struct {
	Source   Source
	Policies []*Policy // those that it writes; none if it only has routes
	// Fault, if set, says why they cannot be read.
	Fault string
}

func eachServiceOf(declaration *Declaration, do func(SourceKey)) {
	if declaration == nil {
		return
	}
	for _, rule := range declaration.Rules {
		for _, service := range rule.Services {
			do(service.Source.SourceKey)
		}
	}
}

// replaceRoutedTo takes in an edit of an object. Either declaration may be nil.
func (b *Builder) replaceRoutedTo(before, after *Declaration) {
	eachServiceOf(before, func(service SourceKey) {
		delete(b.routedTo[service], before.Source.SourceKey)
		if len(b.routedTo[service]) == 0 {
			delete(b.routedTo, service)
		}
	})
	eachServiceOf(after, func(service SourceKey) {
		if b.routedTo[service] == nil {
			b.routedTo[service] = map[SourceKey]bool{}
		}
		b.routedTo[service][after.Source.SourceKey] = true
	})
}

// touchRoutesToServices has an edited Service compiled together with the objects that lead to it, and the reverse.
func (b *Builder) touchRoutesToServices() {
	var others []SourceKey
	note := func(key SourceKey) { others = append(others, key) }
	for key, e := range b.pending {
		others = slices.AppendSeq(others, maps.Keys(b.routedTo[key]))
		eachServiceOf(e.before.Declaration, note)
		eachServiceOf(e.after, note)
	}
	for _, key := range others {
		if b.Declared(key) != nil {
			b.touch(key)
		}
	}
}

// servedRulesOf returns those of an object's rules that have a match and work. The contest must be settled.
func (b *Builder) servedRulesOf(key SourceKey) []*Rule {
	served, isKnown := b.served[key]
	if isKnown {
		return served
	}
	eachBid(b.Declared(key), func(own *bid) {
		if own.rule.Broken() || len(served) > 0 && served[len(served)-1] == own.rule {
			return
		}
		held, isAdmitted := b.contest.bids.Get(own)
		isKept := own.match.Kind == Connection && b.next.limits.cookieFault(own.match.Host) != ""
		if isAdmitted && held.won() && !isKept {
			served = append(served, own.rule)
		}
	})
	b.served[key] = served
	return served
}

// stackServiceRules gives a route the rules of each backend Service that has no route of its own.
func (b *Builder) stackServiceRules(c *compiled, route *Route) {
	for _, service := range route.Services {
		own := b.servedRulesOf(service.Source.SourceKey)
		switch {
		case !route.Policy.IsTunnel && route.reachesTunnelOf(service, own):
			c.breakRoute(route, fmt.Sprintf("its backend, %s, is a tunnel; set gateway/tunnel here too", service.Source))
		case len(own) > 0:
			if len(route.Won) > 0 && route.isLaxerThan(own) {
				c.report(ReasonIgnored, laxerMessage(&service.Source, &c.Source))
			}
		case service.Fault != "":
			c.breakRoute(route, fmt.Sprintf("the rules of its backend, %s, cannot be read: %s", service.Source, service.Fault))
		default:
			route.Rule = new(*route.Rule)
			route.Stacked = slices.Clip(route.Stacked)
			for _, policy := range service.Policies {
				route.Stacked = append(route.Stacked, Stack(service.Source, policy))
			}
		}
	}
}

// reachesTunnelOf is given a Service's own rules. If it has any, only a port that they publish as
// nothing but a tunnel counts.
func (r *Rule) reachesTunnelOf(service *ServiceRules, own []*Rule) bool {
	if len(own) == 0 {
		return slices.ContainsFunc(service.Policies, func(p *Policy) bool { return p.IsTunnel })
	}
	isAtPort := func(asTunnel bool) bool {
		return slices.ContainsFunc(own, func(rule *Rule) bool {
			return rule.Policy.IsTunnel == asTunnel && r.Action.sharesServiceWith(&rule.Action)
		})
	}
	return isAtPort(true) && !isAtPort(false)
}

// reportLaxerRoutes tells a Service of the routes that let in more callers than its own do.
func (b *Builder) reportLaxerRoutes(c *compiled) {
	others := b.routedTo[c.Source.SourceKey]
	if len(others) == 0 {
		return
	}
	own := b.servedRulesOf(c.Source.SourceKey)
	isThis := func(service *ServiceRules) bool { return service.Source.SourceKey == c.Source.SourceKey }
	for _, key := range slices.SortedFunc(maps.Keys(others), CompareKeys) {
		for _, rule := range b.servedRulesOf(key) {
			if len(own) > 0 && slices.ContainsFunc(rule.Services, isThis) && rule.isLaxerThan(own) {
				c.report(ReasonIgnored, laxerMessage(&c.Source, &rule.ID.Source))
			}
		}
	}
}

// maxCompared bounds the rules, and the matches of each, whose paths are compared. Only a warning depends on that.
const maxCompared = 32

func firstOf[T any](all []T) []T { return all[:min(len(all), maxCompared)] }

// isLaxerThan is given the rules of a Service that this rule leads to. It is
// held to each of those that has some of its paths and, if none has, to the laxest.
func (r *Rule) isLaxerThan(own []*Rule) bool {
	if check := r.Policy.Check; check != nil && *check == own[0].ID.Source.Object {
		return false
	}
	isPassed := func(rule *Rule) bool { return !r.keepsOut(rule) && r.hasPathsOf(rule) }
	return !slices.ContainsFunc(own, r.keepsOut) || slices.ContainsFunc(firstOf(own), isPassed)
}

// hasPathsOf reports whether one of the rule's prefixes takes a path of another rule, on whichever host.
func (r *Rule) hasPathsOf(other *Rule) bool {
	return slices.ContainsFunc(firstOf(r.Matches), func(own Match) bool {
		isUnder := func(m Match) bool { return m.Kind <= Exact && urlpath.Under(m.Path, own.Path) }
		return own.Kind == Prefix && slices.ContainsFunc(firstOf(other.Matches), isUnder)
	})
}

func laxerMessage(service, laxer *Source) string {
	return fmt.Sprintf("%s admits callers to %s whom that Service's own route refuses; "+
		"give both the same rules, or withdraw one", laxer, service)
}
