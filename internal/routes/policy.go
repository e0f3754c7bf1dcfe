package routes

import (
	"net/netip"
	"reflect"
	"slices"

	"github.com/gateway/gateway/internal/request/urlpath"
)

// A Policy says who may use a route: who must sign in, and which guards each request must then pass.
// The zero Policy refuses everyone. Package auth judges it.
type Policy struct {
	Auth        Auth
	Allow       Allow
	PublicPaths []string       // prefixes that skip sign-in
	PublicCIDRs []netip.Prefix // whose clients skip sign-in
	Origins     []string       // other origins that may act with the cookie
	Audiences   []string       // if any, a JWT must be for one of these, in place of the gateway's own
	Provider    string         // where to sign in; empty for the default

	// Check, if set, is a Service whose policy must admit the request too, as in a check that is pinned to it.
	Check  *Object
	Guards []Guard // all must pass
	// CallerGuards must pass too, for a caller whom Allow has admitted. A request that skips sign-in skips them.
	CallerGuards []Guard
	// IsFloor says that the policy is stacked on every route of a Namespace, an IngressClass or a Gateway.
	// If it lists no Origins or no Audiences, it goes by each route's.
	IsFloor bool
	// IsTunnel says that the route carries TCP inside a WebSocket, which only a token opens.
	IsTunnel bool

	ForwardGroups []string         // if any, the only groups that the app is told of
	Headers       []IdentityHeader // that the app gets beside the usual ones
}

// A Guard can refuse a request by its address, certificate, password and so on. The kinds are in auth/guard.
type Guard interface {
	// Implies reports whether whoever passes this guard passes the other. It is false if unsure.
	Implies(Guard) bool
	// String describes the guard for people. It holds no secret.
	String() string
}

// GuardsOf returns those of a policy's guards, and of their alternatives, that are a T.
func GuardsOf[T any](guards []Guard) (found []T) {
	for _, g := range guards {
		if wanted, is := g.(T); is {
			found = append(found, wanted)
		}
		if some, has := g.(interface{ Alternatives() []Guard }); has {
			found = append(found, GuardsOf[T](some.Alternatives())...)
		}
	}
	return found
}

// AsksForCertificate reports whether the policy looks at the client's certificate.
func (p *Policy) AsksForCertificate() bool {
	return len(GuardsOf[interface{ ClientCertificate() *ClientCertificate }](p.Guards)) > 0
}

// Open reports whether all of the route can be had without sign-in.
func (p *Policy) Open() bool { return p.Auth == AuthNone || p.Auth == AuthOptional }

// skipsSignIn reports whether any of the route can be had without sign-in.
func (p *Policy) skipsSignIn() bool { return p.Open() || len(p.PublicPaths)+len(p.PublicCIDRs) > 0 }

// public reports whether the canonical path skips sign-in.
func (p *Policy) public(path string) bool {
	return p.Auth == AuthNone ||
		slices.ContainsFunc(p.PublicPaths, func(prefix string) bool { return urlpath.Under(path, prefix) })
}

// Restricts reports whether the policy keeps anyone out.
func (p *Policy) Restricts() bool { return !p.Open() || len(p.Guards) > 0 || p.Check != nil }

// Implies reports whether whoever passes all of the rule's policies surely passes another.
func (r *Rule) Implies(wanted *Policy) bool {
	isUnmet := func(g Guard) bool { return !r.AnyPolicy(func(own *Policy) bool { return AnyImplies(own.Guards, g) }) }
	hasCheck := func(own *Policy) bool { return reflect.DeepEqual(own.Check, wanted.Check) }
	return (wanted.Open() || r.AnyPolicy(wanted.admitsAllOf)) &&
		(wanted.Check == nil || r.AnyPolicy(hasCheck)) &&
		!slices.ContainsFunc(wanted.Guards, isUnmet)
}

// AnyImplies reports whether whoever passes all of some guards surely passes another.
func AnyImplies[G Guard](passed []G, wanted Guard) bool {
	return slices.ContainsFunc(passed, func(g G) bool { return g.Implies(wanted) })
}

// admitsAllOf reports whether a policy that needs sign-in lets through whoever another's sign-in does.
func (p *Policy) admitsAllOf(other *Policy) bool {
	return p.Auth == AuthRequired && !other.Open() && other.Allow.Implies(&p.Allow) &&
		every(p.CallerGuards, func(g Guard) bool { return AnyImplies(other.CallerGuards, g) }) &&
		(p.IsFloor || !other.IsFloor && p.IsTunnel == other.IsTunnel) &&
		IsSubset(other.PublicPaths, p.PublicPaths) &&
		IsSubset(other.PublicCIDRs, p.PublicCIDRs) &&
		IsSubset(other.Origins, p.Origins) &&
		slices.Equal(other.Audiences, p.Audiences) &&
		other.Provider == p.Provider
}

// maxComparedPairs bounds the work of IsSubset, which a request or a build may wait for.
const maxComparedPairs = 1 << 18

// IsSubset reports whether all surely has each of some. Two long lists must be equal for that.
func IsSubset[T comparable](some, all []T) bool {
	switch {
	case len(some) == 0, len(some) == len(all) && &some[0] == &all[0]:
		return true
	case len(some)*len(all) > maxComparedPairs:
		return slices.Equal(some, all)
	}
	return !slices.ContainsFunc(some, func(item T) bool { return !slices.Contains(all, item) })
}

// keepsOut reports whether the rule surely refuses everyone whom another refuses.
func (r *Rule) keepsOut(other *Rule) bool {
	switch {
	case r.Broken(), other.FaultIsPublic:
		return true
	case other.Broken():
		return false
	}
	return !other.AnyPolicy(func(wanted *Policy) bool { return !r.Implies(wanted) })
}

// hasPoliciesOf reports whether two rules have equal policies, stacked ones included.
func (r *Rule) hasPoliciesOf(other *Rule) bool {
	return reflect.DeepEqual(slices.Collect(r.Policies), slices.Collect(other.Policies))
}
