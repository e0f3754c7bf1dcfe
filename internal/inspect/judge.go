package inspect

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/auth/guard"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
)

// This file finds out whether a verdict holds whatever the facts are that no one has given.

// maxDomainsTried bounds the work for one verdict. With more, a refusal counts as depending on the email address.
const maxDomainsTried = 16

// A Judgement is a decision, with the doubts about it.
type Judgement struct {
	auth.Decision
	// DependsOn, if not empty, are unknown facts that could change the verdict.
	DependsOn []Fact
	// IsReserved says that the gateway answers the path itself, so that there is no decision.
	IsReserved bool
}

// Judge asks the decider about the caller, and about the best and the worst that the unknown facts could make of them.
// A request with no Client is from an unknown address.
func Judge(ctx context.Context, decider *auth.Decider, r *request.Request, m routes.Selection, who Supposed) Judgement {
	placed := *r
	placed.Client = cmp.Or(r.Client, someClient)
	suppose := func(caller auth.Caller) auth.Decision {
		return decider.Suppose(ctx, auth.Attempt{Request: &placed, Who: caller}, m)
	}
	j := Judgement{Decision: suppose(who.Caller)}
	best := j.Decision
	if len(who.Lacks) > 0 {
		asked := askedBy(decider, m, who)
		differs := j.Verdict() == auth.Deny && len(asked.domains) > maxDomainsTried
		for _, s := range asked.extremes(who.Session) {
			d := suppose(auth.Caller{Session: s})
			differs = differs || d.Verdict() != j.Verdict()
			if d.Verdict() > best.Verdict() || best.Verdict() == auth.Deny && isForWantOfFacts(best.Reason) {
				best = d
			}
		}
		if differs {
			j.DependsOn = asked.facts()
		} else if j.Verdict() == auth.Deny && isForWantOfFacts(j.Reason) && !isForWantOfFacts(best.Reason) {
			best.Session = j.Session
			j.Decision = best // its reason is the one that holds whoever they are
		}
	}
	if !r.Client.IsValid() && dependsOnAddress(m, &best) {
		j.DependsOn = append(j.DependsOn, Address)
	}
	return j
}

func isForWantOfFacts(reason auth.Reason) bool {
	return reason == auth.NotAMember || reason == auth.NotAdmitted || reason == auth.MissingClaim
}

// policiesOf returns all that hold for a selection.
func policiesOf(m routes.Selection) (all []*routes.Policy) {
	for _, layer := range append([]routes.Selection{m}, m.Stacked...) {
		if layer.Route != nil {
			all = append(all, layer.Route.Policy)
		}
	}
	return all
}

func dependsOnAddress(m routes.Selection, d *auth.Decision) bool {
	if m.Route == nil || m.Route.Broken() || m.Ambiguous {
		return false
	}
	namesNetworks := func(g *guard.Addresses) bool {
		return slices.ContainsFunc(g.Rules, func(rule guard.AddressRule) bool { return rule.Network.IsValid() })
	}
	meetsGuards := d.Verdict() >= auth.Pending || d.Refusal != nil
	passesAnyway := d.Verdict() >= auth.Pending && d.Reason == auth.Admitted || m.SkipsSignIn()
	return slices.ContainsFunc(policiesOf(m), func(p *routes.Policy) bool {
		return len(p.PublicCIDRs) > 0 && !passesAnyway ||
			meetsGuards && slices.ContainsFunc(routes.GuardsOf[*guard.Addresses](p.Guards), namesNetworks)
	})
}

// askedFor is what the rules for one request name, of the facts that are not known.
type askedFor struct {
	groups, deniedGroups  []string
	domains, deniedEmails []string
	claims                map[string][]string
}

func askedBy(decider *auth.Decider, m routes.Selection, who Supposed) askedFor {
	asked := askedFor{claims: map[string][]string{}}
	asked.addAllow(decider.MembersFor(&who.Session.Identity))
	for _, policy := range policiesOf(m) {
		asked.addAllow(&policy.Allow)
		for _, denied := range routes.GuardsOf[*guard.Denied](policy.CallerGuards) {
			asked.deniedGroups = append(asked.deniedGroups, denied.Groups...)
			asked.deniedEmails = append(asked.deniedEmails, denied.Users...)
		}
		for _, claim := range routes.GuardsOf[*guard.Claim](policy.CallerGuards) {
			asked.claims[claim.Name] = append(asked.claims[claim.Name], claim.Values...)
		}
	}
	isOfOtherProvider := func(group string) bool { return decider.Providers.OfName(group) != who.Session.Provider }
	asked.groups = slices.DeleteFunc(asked.groups, isOfOtherProvider)
	asked.deniedGroups = slices.DeleteFunc(asked.deniedGroups, isOfOtherProvider)
	asked.deniedEmails = slices.DeleteFunc(asked.deniedEmails, func(n string) bool { return !strings.Contains(n, "@") })
	if !slices.Contains(who.Lacks, Groups) {
		asked.groups, asked.deniedGroups = nil, nil
	}
	if !slices.Contains(who.Lacks, Email) {
		asked.domains, asked.deniedEmails = nil, nil
	}
	if !slices.Contains(who.Lacks, Claims) {
		asked.claims = nil
	}
	return asked
}

func (a *askedFor) addAllow(rules *routes.Allow) {
	a.groups = slices.Concat(a.groups, rules.Groups, rules.ReadOnlyGroups)
	a.domains = append(a.domains, rules.EmailDomains...)
}

func (a *askedFor) facts() (facts []Fact) {
	for fact, named := range [...]int{
		Groups: len(a.groups) + len(a.deniedGroups),
		Email:  len(a.domains) + len(a.deniedEmails),
		Claims: len(a.claims),
	} {
		if named > 0 {
			facts = append(facts, Fact(fact))
		}
	}
	return facts
}

// extremes returns the caller with all that could admit them, and with what could have them refused.
func (a *askedFor) extremes(given *session.Session) (all []*session.Session) {
	denied := guard.Denied{Groups: a.deniedGroups}
	best := *given
	best.Groups = slices.Concat(given.Groups, slices.DeleteFunc(slices.Clone(a.groups), func(group string) bool {
		return !denied.Admits(&session.Session{Identity: session.Identity{Provider: given.Provider, Groups: []string{group}}})
	}))
	if len(a.claims) > 0 {
		best.Claims = a.claims
	}
	all = append(all, &best)
	withEmail := func(s session.Session, email string) *session.Session {
		s.Email, s.EmailVerified = email, true
		return &s
	}
	for _, domain := range a.domains[:min(len(a.domains), maxDomainsTried)] {
		all = append(all, withEmail(best, "someone@"+domain))
	}
	for _, email := range a.deniedEmails[:min(len(a.deniedEmails), maxDomainsTried)] {
		all = append(all, withEmail(*given, email))
	}
	if len(a.deniedGroups) > 0 {
		worst := *given
		worst.Groups = a.deniedGroups
		all = append(all, &worst)
	}
	return all
}

// GroupsNamedBy returns those that a policy admits, lets read or denies.
func GroupsNamedBy(policy *routes.Policy) []string {
	groups := slices.Concat(policy.Allow.Groups, policy.Allow.ReadOnlyGroups)
	for _, denied := range routes.GuardsOf[*guard.Denied](policy.CallerGuards) {
		groups = append(groups, denied.Groups...)
	}
	return groups
}
