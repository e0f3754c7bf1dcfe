package inspect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/auth/guard"
	"github.com/gateway/gateway/internal/routes"
)

// Rules are one object's word on who may use a route.
type Rules struct {
	Auth           string   `json:"auth"`
	IsTunnel       bool     `json:"tunnel,omitempty"`
	Providers      []string `json:"allowProviders,omitempty"`
	Groups         []string `json:"allowGroups,omitempty"`
	Users          []string `json:"allowUsers,omitempty"`
	EmailDomains   []string `json:"allowEmailDomains,omitempty"`
	Machines       []string `json:"allowMachines,omitempty"`
	ReadOnlyGroups []string `json:"readOnlyGroups,omitempty"`
	Grants         []string `json:"grants,omitempty"`
	DenyUsers      []string `json:"denyUsers,omitempty"`
	DenyGroups     []string `json:"denyGroups,omitempty"`
	Claims         []string `json:"requireClaims,omitempty"`
	ACR            []string `json:"requireACR,omitempty"`
	MaxAuthAge     string   `json:"maxAuthAge,omitempty"`
	Audiences      []string `json:"audiences,omitempty"`
	CIDRs          []string `json:"allowCIDRs,omitempty"`
	DenyCIDRs      []string `json:"denyCIDRs,omitempty"`
	PublicCIDRs    []string `json:"publicCIDRs,omitempty"`
	Guards         []string `json:"guards,omitempty"`
	PublicPaths    []string `json:"publicPaths,omitempty"`
}

// StackedRules are Rules with the object that they come from.
type StackedRules struct {
	Source  string `json:"source"`
	IsFloor bool   `json:"floor,omitempty"`
	Rules
}

func describeRules(policy *routes.Policy) Rules {
	allow := &policy.Allow
	r := Rules{
		Auth:           policy.Auth.String(),
		IsTunnel:       policy.IsTunnel,
		Groups:         allow.Groups,
		Users:          allow.Users,
		EmailDomains:   allow.EmailDomains,
		ReadOnlyGroups: allow.ReadOnlyGroups,
		Grants:         texts(allow.Grants),
		Audiences:      policy.Audiences,
		PublicPaths:    policy.PublicPaths,
		PublicCIDRs:    texts(policy.PublicCIDRs),
	}
	if !slices.Contains(allow.Providers, routes.AnyProvider) { // else it names no one, and leaves that to the route
		r.Providers, r.Machines = allow.Providers, allow.Machines
		if allow.Anyone && len(r.Providers)+len(r.Groups)+len(r.Users)+len(r.EmailDomains)+len(r.Machines) > 0 {
			r.Providers = append([]string{routes.DefaultProvider}, r.Providers...)
		}
	}
	r.addGuards(policy)
	r.addCallerGuards(policy)
	return r
}

func texts[T fmt.Stringer](items []T) (all []string) {
	for _, item := range items {
		all = append(all, item.String())
	}
	return all
}

// addGuards has fields for plain lists of networks, and names the other guards.
func (r *Rules) addGuards(policy *routes.Policy) {
	for _, one := range routes.GuardsOf[routes.Guard](policy.Guards) {
		switch g := one.(type) {
		case *guard.AnyOf: // its alternatives follow
		case *guard.Addresses:
			if allowed, denied := g.Lists(); g.Stage == guard.BeforeRoute {
				r.CIDRs, r.DenyCIDRs = append(r.CIDRs, texts(allowed)...), append(r.DenyCIDRs, texts(denied)...)
			} else {
				r.Guards = append(r.Guards, "address rules")
			}
		default:
			r.Guards = append(r.Guards, strings.TrimPrefix(strings.TrimPrefix(g.String(), "a "), "an "))
		}
	}
	if policy.Check != nil {
		r.Guards = append(r.Guards, "rules of Service "+policy.Check.String())
	}
	slices.Sort(r.Guards)
}

func (r *Rules) addCallerGuards(policy *routes.Policy) {
	for _, one := range policy.CallerGuards {
		switch g := one.(type) {
		case *guard.Denied:
			r.DenyUsers, r.DenyGroups = g.Users, g.Groups
		case *guard.Claim:
			r.Claims = append(r.Claims, g.Name+"="+strings.Join(g.Values, "|"))
		case *guard.StepUp:
			r.ACR = g.ACR
			if g.MaxAge > 0 {
				r.MaxAuthAge = g.MaxAge.String()
			}
		default:
			r.Guards = append(r.Guards, g.String())
		}
	}
}

func (r *Rules) summary() string {
	who := map[string]string{"required": "sign-in", "optional": "everyone, named", "none": "everyone"}
	parts := []string{who[r.Auth]}
	if r.IsTunnel {
		parts = append(parts, "a tunnel")
	}
	for _, rule := range []struct {
		name  string
		items []string
	}{
		{"providers", r.Providers}, {"groups", r.Groups}, {"users", r.Users}, {"domains", r.EmailDomains},
		{"machines", r.Machines}, {"read-only groups", r.ReadOnlyGroups}, {"grants", r.Grants},
		{"not users", r.DenyUsers}, {"not groups", r.DenyGroups}, {"claims", r.Claims},
		{"acr", r.ACR}, {"signed in within", strings.Fields(r.MaxAuthAge)},
		{"from", r.CIDRs}, {"not from", r.DenyCIDRs},
		{"public", r.PublicPaths}, {"public from", r.PublicCIDRs}, {"then", r.Guards},
	} {
		if len(rule.items) > 0 {
			parts = append(parts, rule.name+" "+strings.Join(rule.items, ","))
		}
	}
	return strings.Join(parts, "; ")
}
