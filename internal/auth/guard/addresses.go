package guard

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/routes"
)

// Addresses judges the client's address by the first rule that has it. One that no rule has passes.
// An address that is not known is refused.
type Addresses struct {
	Rules []AddressRule
	Stage Stage
}

// An AddressRule allows or denies a network. The zero network stands for every address.
type AddressRule struct {
	Network netip.Prefix
	Allow   bool
}

// RulesFor refuses some networks and, if any are allowed, every address but theirs.
func RulesFor(allowed, denied []netip.Prefix) (rules []AddressRule) {
	for _, network := range denied {
		rules = append(rules, AddressRule{Network: network})
	}
	for _, network := range allowed {
		rules = append(rules, AddressRule{Network: network, Allow: true})
	}
	if len(allowed) > 0 {
		rules = append(rules, AddressRule{})
	}
	return rules
}

// Admits reports whether an address passes.
func (g *Addresses) Admits(addr netip.Addr) bool {
	for _, rule := range g.Rules {
		if !rule.Network.IsValid() || rule.Network.Contains(addr) {
			return rule.Allow && addr.IsValid()
		}
	}
	return addr.IsValid()
}

// Judge implements Guard.
func (g *Addresses) Judge(a *Attempt) *Refusal {
	if g.Admits(a.Request.Client) {
		return nil
	}
	return &Refusal{Page: pages.WrongAddress(a.Request.Client), Stage: g.Stage, IsForAddress: true}
}

// maxComparedRules bounds the work of Implies, which a request may wait for.
const maxComparedRules = 256

// Implies implements Guard. A verdict can change only where a network begins or ends, so it tries those addresses.
func (g *Addresses) Implies(other routes.Guard) bool {
	wanted, is := other.(*Addresses)
	switch {
	case !is:
		return false
	case g == wanted, slices.Equal(g.Rules, wanted.Rules):
		return true
	case len(g.Rules)+len(wanted.Rules) > maxComparedRules:
		return false
	}
	edges := []netip.Addr{netip.IPv4Unspecified(), netip.IPv6Unspecified()}
	for _, rule := range slices.Concat(g.Rules, wanted.Rules) {
		edges = append(edges, rule.Network.Addr(), after(rule.Network))
	}
	return !slices.ContainsFunc(edges, func(addr netip.Addr) bool { return g.Admits(addr) && !wanted.Admits(addr) })
}

// after returns the first address past a network, or the zero Addr.
func after(network netip.Prefix) netip.Addr {
	bytes := network.Addr().AsSlice()
	for bit := network.Bits(); bit >= 0 && bit < 8*len(bytes); bit++ {
		bytes[bit/8] |= 0x80 >> (bit % 8)
	}
	last, _ := netip.AddrFromSlice(bytes)
	return last.Next()
}

// Lists returns the networks that the rules name.
func (g *Addresses) Lists() (allowed, denied []netip.Prefix) {
	for _, rule := range g.Rules {
		if rule.Network.IsValid() && rule.Allow {
			allowed = append(allowed, rule.Network)
		} else if rule.Network.IsValid() {
			denied = append(denied, rule.Network)
		}
	}
	return allowed, denied
}

// LeavesPublic reports whether it only keeps some networks out, so that an answer is still anyone's to cache.
func (g *Addresses) LeavesPublic() bool {
	return !slices.ContainsFunc(g.Rules, func(rule AddressRule) bool { return rule.Allow || rule.Network.Bits() <= 0 })
}

// maxListedRules bounds those in a description, which is made for each route.
const maxListedRules = 20

func (g *Addresses) String() string {
	var parts []string
	for i, rule := range g.Rules {
		if i == maxListedRules {
			parts = append(parts, fmt.Sprintf("and %d more rules", len(g.Rules)-i))
			break
		}
		word, network := "not from ", "any other address"
		if rule.Allow {
			word = "from "
		}
		if rule.Network.IsValid() {
			network = rule.Network.String()
		}
		parts = append(parts, word+network)
	}
	return strings.Join(slices.Compact(parts), ", ")
}
