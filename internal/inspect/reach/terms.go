package reach

import (
	"iter"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/auth/guard"
	"github.com/gateway/gateway/internal/routes"
)

// terms are all that a request must meet, once its path is known.
type terms struct {
	signIns []signIn
	guards  []routes.Guard
}

// A signIn is a policy that asks who is calling.
type signIn struct {
	*routes.Policy
	source routes.SourceKey
	// origins and audiences are the policy's own or, for a floor that lists none, the route's.
	origins, audiences []string
}

// NeedsCertificate reports whether the Gateway's port asks for one in the handshake.
func (o *Outcome) NeedsCertificate() bool {
	return o.port != nil && o.port.Clients != nil && !o.port.Clients.Optional && !o.Request.IsConnection()
}

func (o *Outcome) terms(withFloors bool) (t terms) {
	if o.NeedsCertificate() {
		t.guards = append(t.guards, &guard.Certificate{Rule: o.port.Clients})
	}
	for _, layer := range o.Layers() {
		p := layer.Route.Policy
		t.guards = append(t.guards, p.Guards...)
		if layer.Public || p.Open() || p.IsFloor && !withFloors {
			continue
		}
		s := signIn{p, layer.Route.ID.Source.SourceKey, p.Origins, p.Audiences}
		if p.IsFloor && len(p.Origins) == 0 {
			s.origins = o.Route.Policy.Origins
		}
		if p.IsFloor && len(p.Audiences) == 0 {
			s.audiences = o.Route.Policy.Audiences
		}
		t.signIns = append(t.signIns, s)
	}
	return t
}

// IsPublic reports whether a stranger may get through. A list of denied addresses or bots leaves a URL public.
func (o *Outcome) IsPublic() bool { return !o.IsClosed() && o.terms(!o.MayBeProviders).isPublic() }

func (t terms) isPublic() bool {
	return len(t.signIns) == 0 && !slices.ContainsFunc(t.guards, guard.KeepsStrangersOut)
}

// An excess is one way in which some terms let through what others do not.
type excess struct {
	// who passes, or else rule is one that need not be met.
	who  Caller
	rule string
	// instead is the rule of that kind that holds in its place, if any.
	instead string
}

// A Caller is some people or machines. Its name may be empty.
type Caller struct {
	Kind CallerKind `json:"kind"`
	Name string     `json:"name,omitempty"`
	// Limit says what more narrows it, such as "read-only".
	Limit string `json:"limit,omitempty"`
}

// A CallerKind says what a Caller's name is of.
type CallerKind string

// The kinds of Caller.
const (
	Everyone CallerKind = "everyone" // with no sign-in
	SignedIn CallerKind = "signed-in"
	Provider CallerKind = "provider"
	Group    CallerKind = "group"
	User     CallerKind = "user"
	Domain   CallerKind = "domain"
	Machine  CallerKind = "machine"
	Network  CallerKind = "network"
	Origin   CallerKind = "origin"
	Audience CallerKind = "audience"
)

// beyond returns nothing only if all that meets the terms surely meets the others.
func (t terms) beyond(other terms) (all []excess) {
	for _, wanted := range other.signIns {
		all = append(all, t.beyondSignIn(wanted)...)
	}
	for _, wanted := range other.guards {
		all = appendUnmet(all, t.guards, wanted)
	}
	return all
}

func appendUnmet(all []excess, guards []routes.Guard, wanted routes.Guard) []excess {
	if routes.AnyImplies(guards, wanted) {
		return all
	}
	unmet := excess{rule: wanted.String()}
	for _, g := range guards {
		if isSameKind(g, wanted) {
			unmet.instead = g.String()
		}
	}
	return append(all, unmet)
}

func isSameKind(a, b routes.Guard) bool {
	first, isClaim := a.(*guard.Claim)
	if second, is := b.(*guard.Claim); isClaim && is {
		return first.Name == second.Name
	}
	return reflect.TypeOf(a) == reflect.TypeOf(b)
}

// beyondSignIn needs one of its own policies for each part of the wanted one, since a caller passes them all.
func (t terms) beyondSignIn(wanted signIn) (all []excess) {
	if len(t.signIns) == 0 {
		return t.callers()
	}
	all = t.callersBeyond(wanted)
	binding := t.signIns
	if len(all) == 0 { // else those who skip a policy by their network have been named
		binding = slices.DeleteFunc(slices.Clone(binding), func(s signIn) bool { return len(s.networksBeyond(wanted)) > 0 })
	}
	var guards []routes.Guard
	for _, s := range binding {
		guards = append(guards, s.CallerGuards...)
	}
	for _, g := range wanted.CallerGuards {
		all = appendUnmet(all, guards, g)
	}
	all = append(all, fewest(binding, Origin, func(s signIn) []string {
		return slices.Concat(without(s.origins, wanted.origins), without(s.Origins, wanted.Origins))
	})...)
	return append(all, fewest(binding, Audience, func(s signIn) []string {
		return without(orUsual(s.audiences), orUsual(wanted.audiences))
	})...)
}

func without(some, others []string) []string {
	return slices.DeleteFunc(slices.Clone(some), func(item string) bool { return slices.Contains(others, item) })
}

// orUsual has an empty name for the gateway's own audiences.
func orUsual(audiences []string) []string {
	if len(audiences) == 0 {
		return []string{""}
	}
	return audiences
}

// fewest goes by the policy that leaves the fewest names.
func fewest(signIns []signIn, kind CallerKind, namesOf func(signIn) []string) (all []excess) {
	var best []string
	for i, s := range signIns {
		if names := namesOf(s); i == 0 || len(names) < len(best) {
			best = names
		}
	}
	for _, name := range best {
		all = append(all, excess{who: Caller{Kind: kind, Name: name}})
	}
	return all
}

// callers names all who meet the terms.
func (t terms) callers() []excess {
	if len(t.signIns) == 0 {
		return []excess{{who: Caller{Kind: Everyone, Limit: limitOf(t.guards)}}}
	}
	return t.callersBeyond(signIn{Policy: &routes.Policy{}})
}

func limitOf(guards []routes.Guard) string {
	var texts []string
	for _, g := range guards {
		texts = append(texts, g.String())
	}
	if len(texts) == 0 {
		return ""
	}
	return "still needed: " + strings.Join(texts, "; ")
}

// callersBeyond names them by the policy that says the most: that of the same object, or else the narrowest.
func (t terms) callersBeyond(wanted signIn) (best []excess) {
	bestRank := -1
	for _, s := range t.signIns {
		callers := t.callersOf(s, wanted)
		if len(callers) == 0 {
			return nil
		}
		rank := 0
		if !s.Allow.Anyone {
			rank++
		}
		if s.source == wanted.source {
			rank += 2
		}
		if rank > bestRank {
			best, bestRank = callers, rank
		}
	}
	return best
}

// callersOf names those whom one of the policies admits, and the wanted one may not.
func (t terms) callersOf(s, wanted signIn) (all []excess) {
	for _, network := range s.networksBeyond(wanted) {
		all = append(all, excess{who: t.limited(Caller{Kind: Network, Name: network.String()}, s, nil)})
	}
	for who, part := range partsOf(&s.Allow) {
		if who.Kind == Group && who.Limit == "" && wanted.Allow.LetsRead(part.Groups) {
			who.Limit = "for writing"
		}
		isKeptOut := func(other signIn) bool { return len(other.Allow.Machines)+len(other.PublicCIDRs) == 0 }
		if !covers(&wanted.Allow, part) && (who.Kind != Machine || !slices.ContainsFunc(t.signIns, isKeptOut)) {
			all = append(all, excess{who: t.limited(who, s, part)})
		}
	}
	return all
}

// limited adds to a caller's limit each other policy that may refuse some of them.
func (t terms) limited(who Caller, admitting signIn, part *routes.Allow) Caller {
	limits := []string{who.Limit}
	for _, other := range t.signIns {
		if other.Policy != admitting.Policy && (part == nil || !covers(&other.Allow, part)) {
			limits = append(limits, "if "+other.source.String()+" admits them too")
		}
	}
	who.Limit = strings.Join(without(limits, []string{""}), ", ")
	return who
}

func (s signIn) networksBeyond(wanted signIn) []netip.Prefix {
	return slices.DeleteFunc(slices.Clone(s.PublicCIDRs), func(own netip.Prefix) bool {
		return slices.ContainsFunc(wanted.PublicCIDRs, func(its netip.Prefix) bool {
			return its.Bits() <= own.Bits() && its.Contains(own.Addr())
		})
	})
}

// covers also knows that one machine's pattern may take all of another's.
func covers(all, part *routes.Allow) bool {
	if len(part.Machines) > 0 {
		return all.AdmitsMachine(part.Machines[0])
	}
	return part.Implies(all)
}

// partsOf yields each item of some rules, as rules of its own.
func partsOf(a *routes.Allow) iter.Seq2[Caller, *routes.Allow] {
	return func(yield func(Caller, *routes.Allow) bool) {
		isOn := !a.Anyone || yield(Caller{Kind: SignedIn}, &routes.Allow{Anyone: true})
		each := func(kind CallerKind, limit string, names []string, field func(*routes.Allow) *[]string) {
			for _, name := range names {
				part := &routes.Allow{MayNameFurther: a.MayNameFurther}
				*field(part) = []string{name}
				isOn = isOn && yield(Caller{kind, name, limit}, part)
			}
		}
		each(Provider, "", a.Providers, func(a *routes.Allow) *[]string { return &a.Providers })
		each(Group, "", a.Groups, func(a *routes.Allow) *[]string { return &a.Groups })
		each(Group, "read-only", a.ReadOnlyGroups, func(a *routes.Allow) *[]string { return &a.ReadOnlyGroups })
		each(User, "", a.Users, func(a *routes.Allow) *[]string { return &a.Users })
		each(Domain, "", a.EmailDomains, func(a *routes.Allow) *[]string { return &a.EmailDomains })
		each(Machine, "", a.Machines, func(a *routes.Allow) *[]string { return &a.Machines })
		for _, grant := range a.Grants {
			part := &routes.Allow{Grants: []routes.Grant{grant}, MayNameFurther: a.MayNameFurther}
			who := Caller{User, grant.User, "until " + grant.Until.UTC().Format(time.RFC3339)}
			isOn = isOn && (grant.Until.Before(time.Now()) || yield(who, part))
		}
	}
}
