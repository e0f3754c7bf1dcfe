package translate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gateway/gateway/internal/routes"
)

// A Floor is what the access annotations on a Namespace, an IngressClass or a Gateway come to.
// It is stacked on each route that is in that object or leads to it, so no route can lift it.
type Floor struct {
	Source routes.Source
	// Fault, if set, says why it cannot be read. It then closes those routes.
	Fault string
	// Warnings are about annotations that have no effect on such an object.
	Warnings []string

	stack []*routes.Route // its policy, unless it has none; most rules share this very slice
	// anyPath is stack with no public path. A public path is the client's, and some rules send the backend another.
	anyPath []*routes.Route
}

// floorKeys are all that have a meaning in a floor.
var floorKeys = append([]string{
	AuthKey, AllowCIDRsKey, denyCIDRsKey, publicPathsKey, publicCIDRsKey, allowOriginsKey, audiencesKey,
}, identityRuleKeys...)

// IsFloorAnnotation reports whether an annotation has a meaning in a floor.
func IsFloorAnnotation(name string) bool {
	s := settingOf(name)
	return s.Route == "" && s.String() == name && slices.Contains(floorKeys, s.Key)
}

// ReadFloor returns nil for an object that has none of our annotations.
func ReadFloor(kind string, meta *metav1.ObjectMeta, opts Options) *Floor {
	a := ReadAnnotations(meta)
	if len(a.values)+len(a.ObjectFaults)+len(a.Warnings) == 0 {
		return nil
	}
	floor, r := &Floor{Source: SourceOf(kind, meta, opts)}, a.Reader("")
	for _, s := range a.Settings() {
		switch {
		case !slices.Contains(floorKeys, s.Key):
			a.Warn("%s has no effect on a %s, where only rules on access do; move it to the routes", s, kind)
		case s.Route != "":
			a.FailObject("%s is for one route, and a floor is for all; remove the suffix", s)
		}
	}
	a.values = slices.DeleteFunc(a.values, func(v settingValue) bool { return !slices.Contains(floorKeys, v.Key) })
	policy := readFloorPolicy(r, opts)
	floor.Fault = cmp.Or(a.Budget().Excess(), cmp.Or(r.RouteFaults...), cmp.Or(a.ObjectFaults...))
	floor.Warnings = a.Warnings
	if policy.Restricts() && floor.Fault == "" {
		floor.stack = []*routes.Route{routes.Stack(floor.Source, policy)}
		floor.anyPath = floor.stack
	}
	if floor.stack != nil && len(policy.PublicPaths) > 0 {
		strict := *policy
		strict.PublicPaths = nil
		floor.anyPath = []*routes.Route{routes.Stack(floor.Source, &strict)}
	}
	return floor
}

// readFloorPolicy reads a floor's policy. If that needs sign-in and names no one, it admits the people of
// every provider, and every machine.
func readFloorPolicy(r *Reader, opts Options) *routes.Policy {
	policy := ReadPolicy(r, impliedAuth(r), "", opts)
	policy.IsFloor = true
	if allow := &policy.Allow; !policy.Open() && !slices.ContainsFunc(namingKeys, r.Has) {
		allow.Providers, allow.Machines = []string{routes.AnyProvider}, []string{"*"}
		if s, text, found := r.Lookup(grantsKey); found && len(allow.Grants) > 0 {
			r.Fail(s, text, errors.New("these rules admit everyone anyway, so the grant would end no one's access; "+
				"say whom else they admit with gateway/allow-groups or gateway/allow-providers"))
		}
	}
	return policy
}

// UnreadFloor stands for that of a Namespace which has yet to arrive. It closes routes, and reports nothing.
func UnreadFloor(name routes.SourceKey) *Floor {
	return &Floor{Source: routes.Source{SourceKey: name}, Fault: unreadFault}
}

const unreadFault = "it has not been read yet"

// Declare returns what there is to tell the floor's own object, or nil.
func (f *Floor) Declare() *routes.Declaration {
	if f == nil || f.Fault == "" && len(f.Warnings) == 0 {
		return nil
	}
	declaration := &routes.Declaration{Source: f.Source}
	if f.Fault != "" {
		Report(declaration, routes.ReasonBroken, f.Fault+"; until then, every route below it is closed")
	}
	Report(declaration, routes.ReasonIgnored, f.Warnings...)
	return declaration
}

func (f *Floor) closes() string {
	return fmt.Sprintf("the floor of %s cannot be used: %s", f.Source, f.Fault)
}

// AddTo stacks the floor, which may be nil, on one of a declaration's rules. An ACME solver is exempt.
func (f *Floor) AddTo(declaration *routes.Declaration, rule *routes.Rule) {
	if f == nil || rule.Action.ChallengeOnly {
		return
	}
	stack := f.stack
	if rule.Action.Rewrite != nil || rule.Policy.IsTunnel || len(rule.AllBackends()) > len(rule.Action.Backends) {
		stack = f.anyPath
	}
	var fault string
	switch isTCP := len(rule.Matches) > 0 && rule.Matches[0].Kind == routes.Connection; {
	case f.Fault != "":
		fault, rule.Intended = f.closes(), nil
	case len(stack) == 0, slices.Contains(rule.Stacked, stack[0]):
		return
	case isTCP && !stack[0].Policy.Open():
		fault = fmt.Sprintf("the floor of %s needs sign-in, which TCP does not have; publish it from elsewhere", f.Source)
	case len(rule.Stacked) == 0:
		rule.Stacked = stack
	default:
		rule.Stacked = slices.Concat(rule.Stacked, stack)
	}
	rule.FaultSkipsSignIn = rule.IsOpenlyBroken() && fault == "" && stack[0].Policy.Open()
	rule.FaultIsPublic = false
	if fault != "" {
		rule.Fault, rule.Policy = fault, NoOne
	}
	if fault != "" && f.Fault != unreadFault {
		Report(declaration, routes.ReasonBroken, fault)
	}
}

// AddToPinned has the floor, which may be nil, hold for the checks that name a Service.
func (f *Floor) AddToPinned(declaration *routes.Declaration) {
	switch {
	case f == nil || declaration.Pinned == nil:
	case f.Fault != "":
		declaration.Pinned, declaration.PinnedFault = NoOne, f.closes()
	default:
		declaration.PinnedFloors = f.stack
	}
}
