package reach

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
)

// An Effect is what a Change comes to.
type Effect string

// The effects.
const (
	Gain Effect = "gain"
	Loss Effect = "loss"
	Move Effect = "move" // the same callers reach the same app, at a Gateway's own address
)

// A Change is one difference in who can reach what.
type Change struct {
	Effect  Effect `json:"effect"`
	Address string `json:"address"`
	// App is empty where the gateway answers by itself.
	App string `json:"app,omitempty"`
	// Who gains or loses the app. If it is zero, Rule is set, or the change is Unknown.
	Who Caller `json:"who,omitzero"`
	// Rule is one that goes, in a gain, or comes, in a loss. Other is its like on the other side, if any.
	Rule  string `json:"rule,omitempty"`
	Other string `json:"otherRule,omitempty"`
	// IsPublic says that a stranger may get through on the side that lets more in.
	IsPublic bool `json:"public,omitempty"`
	// IsRewritten says that the URL led to the app before, but with fewer requests, or to another port, path or host.
	IsRewritten bool `json:"rewritten,omitempty"`
	// IsSecondWay says that the app is new at this address, and that some other route guards it.
	IsSecondWay bool `json:"secondWay,omitempty"`
	// Fault, in a loss, is the mistake that closes the route.
	Fault string `json:"fault,omitempty"`
	// Unknown, if set, says why a gain cannot be ruled out.
	Unknown string `json:"unknown,omitempty"`
}

type differ struct {
	Server
	before, after *routes.Table
	// guarded has the routes of the later table that keep anyone out, by app.
	guarded map[string][]*routes.Route
	changes []Change
	seen    map[Change]bool
}

// Diff returns the changes from one table to another. It may report a gain that it cannot rule out, but misses none.
func Diff(before, after *routes.Table, server Server) []Change {
	d := &differ{Server: server, before: before, after: after, seen: map[Change]bool{}}
	d.findGuarded()
	s := &sampler{tables: []*routes.Table{before, after}, scheme: server.Scheme, searches: map[string]searched{}}
	for _, at := range slices.Concat(sitesOf(s.tables), pinnedSitesOf(s.tables, server.mayBePinned)) {
		isComplete := s.each(at, func(r *request.Request) { d.compare(r, at.pinned) })
		if !isComplete && !isUnchanged(at.claims) {
			address := routes.Match{Host: at.host, Listener: at.listener}.String()
			d.add(Change{Effect: Gain, Address: address, Unknown: "its matches overlap in too many ways to compare them all"})
		}
	}
	return d.changes
}

func (d *differ) findGuarded() {
	d.guarded = map[string][]*routes.Route{}
	for route := range d.after.Routes() {
		for i := range route.Action.Backends {
			if name := appOf(&route.Action.Backends[i].Backend, "").name; route.Restricts() && len(route.Won) > 0 {
				d.guarded[name] = append(d.guarded[name], route)
			}
		}
	}
}

func isUnchanged(claims []claim) bool {
	var sides [2][]claim
	for _, c := range claims {
		sides[c.table] = append(sides[c.table], claim{Match: c.Match, route: c.route})
	}
	hasCheck := func(c claim) bool { return c.route.Policy.Check != nil } // its Service may have changed
	return reflect.DeepEqual(sides[0], sides[1]) && !slices.ContainsFunc(claims, hasCheck)
}

func (d *differ) add(c Change) {
	if !d.seen[c] {
		d.seen[c] = true
		d.changes = append(d.changes, c)
	}
}

func (d *differ) compare(r *request.Request, pinned routes.Object) {
	before, after := d.outcome(d.before, r, pinned), d.outcome(d.after, r, pinned)
	if d.Unrouted != nil && pinned == (routes.Object{}) && r.Listener == "" &&
		(before.Route == nil) != (after.Route == nil) {
		d.compareUnrouted(before, after)
		if !d.Proxies {
			return
		}
	}
	switch {
	case pinned != routes.Object{} || r.IsConnection():
	case before.Route == nil && after.Route != nil && isUsual(after.port) &&
		d.outcome(d.after, on("", r), pinned).Route == nil:
		before = d.outcome(d.before, on("", r), pinned)
		if !before.IsClosed() && !after.IsClosed() {
			d.add(Change{Effect: Move, Address: after.Address(), App: strings.Join(after.Apps(), ", ")})
		}
	case after.Route == nil && r.Listener == "" && d.hasMoved(r):
		return // it is compared there
	}
	d.addExcess(Gain, &after, &before)
	d.addExcess(Loss, &before, &after)
}

func on(listener string, r *request.Request) *request.Request {
	moved := *r
	moved.Listener = listener
	return &moved
}

// hasMoved reports whether a Gateway's own port now takes a URL that has left the main listeners.
func (d *differ) hasMoved(r *request.Request) bool {
	return d.before.Match(r).Route != nil && slices.ContainsFunc(d.after.Ports(), func(port *routes.Port) bool {
		there := on(port.Name, r)
		return isUsual(port) && d.after.Match(there).Route != nil && d.before.Match(there).Route == nil
	})
}

// compareUnrouted is for checks, where the front proxy chooses the app and a URL with no route is open to all members.
func (d *differ) compareUnrouted(before, after Outcome) {
	routed, unrouted := &before, &after
	if before.Route == nil {
		routed, unrouted = &after, &before
	}
	if unrouted.Ambiguous {
		return
	}
	rule := *d.Unrouted.Rule
	rule.Action = routed.Route.Action
	unrouted.Route, unrouted.Prefix, unrouted.Pattern = &routes.Route{Rule: &rule}, routed.Prefix, routed.Pattern
	d.addExcess(Gain, &after, &before)
	d.addExcess(Loss, &before, &after)
}

// addExcess adds what one outcome lets through and the other does not.
func (d *differ) addExcess(effect Effect, wide, narrow *Outcome) {
	if wide.IsClosed() {
		return
	}
	isSameExemption := wide.MayBeProviders && narrow.MayBeProviders && wide.Route.ID == narrow.Route.ID
	own := wide.terms(!wide.MayBeProviders || isSameExemption)
	var others []app
	if !narrow.IsClosed() {
		others = narrow.apps()
	}
	apps := wide.apps()
	if len(apps) == 0 {
		apps = []app{{}}
	}
	for _, a := range apps {
		change := Change{Effect: effect, App: a.name, IsPublic: own.isPublic()}
		var found []excess
		if slices.ContainsFunc(others, func(other app) bool { return other.covers(a) }) ||
			a.name == "" && !narrow.IsClosed() {
			found = beyond(own, narrow.terms(true))
		} else {
			found = own.callers()
			change.IsRewritten = slices.ContainsFunc(others, func(other app) bool { return other.name == a.name })
			change.IsSecondWay = effect == Gain && !change.IsRewritten && d.isGuardedElsewhere(a, wide)
		}
		if len(found) == 0 || effect == Loss && change.IsRewritten {
			continue
		}
		if effect == Loss && narrow.Route != nil {
			change.Fault = narrow.Route.Fault
		}
		change.Address = addressOf(wide, narrow)
		for _, e := range found {
			change.Who, change.Rule, change.Other = e.who, e.rule, e.instead
			d.addOnce(change, wide)
		}
	}
}

// addOnce leaves out a change to pinned checks that has been told of the Service's routes.
func (d *differ) addOnce(c Change, o *Outcome) {
	told := Change{Effect: c.Effect, App: c.App, Who: c.Who, Rule: c.Rule, Other: c.Other}
	switch {
	case o.Pinned == routes.Object{}:
		d.seen[told] = true
	case d.seen[told]:
		return
	}
	d.add(c)
}

// beyond says of a URL that has become public only that.
func beyond(wide, narrow terms) []excess {
	if wide.isPublic() && !narrow.isPublic() {
		return wide.callers()
	}
	return wide.beyond(narrow)
}

func (d *differ) isGuardedElsewhere(a app, o *Outcome) bool {
	guarded := d.guarded[strings.TrimPrefix(a.name, tunnelTo)]
	return o.Pinned == routes.Object{} && slices.ContainsFunc(guarded, func(other *routes.Route) bool {
		return other.ID.Source != o.Route.ID.Source && other.AnyPolicy(func(p *routes.Policy) bool {
			return !o.Route.Implies(p)
		})
	})
}

// Sort puts gains first, and of those the ones that need no sign-in.
func Sort(changes []Change) {
	slices.SortStableFunc(changes, func(a, b Change) int {
		return cmp.Or(
			cmp.Compare(a.Effect, b.Effect),
			routes.TrueFirst(a.Who.Kind == Everyone, b.Who.Kind == Everyone),
			strings.Compare(a.Address, b.Address),
		)
	})
}
