package routes

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/gateway/gateway/internal/request"
)

// pinned is what a check that names a Service needs, beside the Service's policy.
type pinned struct {
	fault string
	// parts is nil unless the Service's routes differ in policy or maintenance, so that the URL must choose.
	parts *hosts
}

func (c *compiled) pin(publicFault string) {
	if c.Pinned == nil {
		return
	}
	c.pinned.fault = c.PinnedFault
	if c.PinnedFault == "" && publicFault != "" && c.Pinned.skipsSignIn() {
		c.pinned.fault = publicFault
		c.report(ReasonBroken, publicFault)
	}
	differ, hasOwnMaintenance := false, false
	for _, route := range c.routes {
		c.pinned.fault = cmp.Or(c.pinned.fault, route.Fault)
		isHTTP := route.Matches[0].Kind != Connection
		differ = differ || route.ID.Name != "" && isHTTP && !reflect.DeepEqual(route.Policy, c.Pinned)
		hasOwnMaintenance = hasOwnMaintenance || route.ID.Name != "" && route.Action.Maintenance() != nil
	}
	if differ {
		c.pinned.fault = cmp.Or(c.pinned.fault,
			"its routes have different rules and none of them takes this URL, so no rule applies")
	} else if !hasOwnMaintenance || c.pinned.fault != "" {
		return
	}
	c.pinned.parts = &hosts{}
	for _, route := range slices.Backward(c.routes) { // so that the first has a match that two share
		for _, m := range route.Matches {
			if m.Kind == Prefix || m.Kind == Exact {
				c.pinned.parts.edit(m.Host, 0, func(s *virtualHost) { s.add(m, route) })
			}
		}
	}
}

// MatchService is Match for a check that is pinned to one Service, whose policy
// holds whatever the URL. Only if the Service's own routes differ in policy
// does the URL choose among them. A missing Service gives a broken route.
func (t *Table) MatchService(service Object, r *request.Request) Selection {
	// A check names no cluster, so it speaks of the gateway's own.
	key := SourceKey{Kind: KindService, Object: service}
	whole := &Rule{ID: RuleID{Source: Source{SourceKey: key}}}
	c := t.compiledOf(key)
	if c.Declaration != nil && c.Pinned != nil {
		whole.Policy = c.Pinned
		whole.Fault = c.pinned.fault
		whole.Stacked = c.PinnedFloors
		if c.PinnedAnswers != nil {
			whole.Action.Traffic = &Traffic{Answers: c.PinnedAnswers}
		}
	} else {
		whole.Policy = &Policy{}
		whole.Fault = "the check is pinned to this Service, which does not exist or is not enabled"
	}
	parts, otherwise := c.pinned.parts.find(r.Hostname, &Limits{}), &Route{Rule: whole}
	selected := resolve(requestView{Request: r}, func(r requestView) Selection { return parts.match(r, otherwise) })
	selected.Guarded = true
	selected.addLayers(r)
	if selected.Route.Policy.Tells(Fact.IsProof) {
		routed := t.match(r)
		selected.Borrowed = routed.Route == nil || routed.Ambiguous || routed.Route.ID.Source.SourceKey != key
	}
	return selected
}

// StandsFor reports whether a route is the other, or is what MatchService gives for all the routes of its Service.
func (r *Route) StandsFor(other *Route) bool {
	isWhole := len(r.Matches) == 0 && r.ID.Name == ""
	isSame := r.ID.Name == other.ID.Name && r.ID.Part == other.ID.Part
	return r.ID.Source.SourceKey == other.ID.Source.SourceKey && (isWhole || isSame)
}

// Pinnable yields each Service that a check can name.
func (t *Table) Pinnable(yield func(Object) bool) {
	for source := range t.sources.Scan {
		if source.Pinned != nil && source.key.Cluster == "" && !yield(source.key.Object) {
			return
		}
	}
}

// PinnedRoutes returns all that may bear on a check that names a Service: its policy as a whole, and then its routes.
func (t *Table) PinnedRoutes(service Object) []*Route {
	c := t.compiledOf(SourceKey{Kind: KindService, Object: service})
	if c.Declaration == nil || c.Pinned == nil {
		return nil
	}
	whole := &Rule{Policy: c.Pinned, Stacked: c.PinnedFloors, Matches: []Match{{Host: AnyHost, Path: "/"}}}
	return append([]*Route{{Rule: whole}}, c.routes...)
}
