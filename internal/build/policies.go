package build

import (
	"fmt"
	"reflect"

	"github.com/gateway/gateway/internal/auth/guard"
	"github.com/gateway/gateway/internal/routes"
)

// maxPolicies bounds those that are remembered. A cluster has far fewer policies than routes.
const maxPolicies = 1000

// policies lets rules with equal policies share one. Most routes then hold a pointer in place of a whole Policy.
type policies struct {
	last   *routes.Policy // which is often the next too
	byText map[string]*routes.Policy
}

func (p *policies) shareIn(declaration *routes.Declaration) {
	for _, rule := range declaration.Rules {
		rule.Policy = p.share(rule.Policy)
	}
	if declaration.Pinned != nil {
		declaration.Pinned = p.share(declaration.Pinned)
	}
}

func (p *policies) share(policy *routes.Policy) *routes.Policy {
	if isLarge(policy) {
		return policy
	}
	if reflect.DeepEqual(p.last, policy) {
		return p.last
	}
	if p.byText == nil || len(p.byText) == maxPolicies {
		p.byText = map[string]*routes.Policy{}
	}
	text := fmt.Sprint(*policy) // equal for some that differ, as guards print no secret
	if !reflect.DeepEqual(p.byText[text], policy) {
		p.byText[text] = policy
	}
	p.last = p.byText[text]
	return p.last
}

// isLarge reports whether a policy would take long to compare, or much memory to remember.
// The rules of one object share its lists as it is.
func isLarge(p *routes.Policy) bool {
	const maxItems, pemPerItem = 200, 64
	items := len(p.Allow.Groups) + len(p.Allow.Users) + len(p.Allow.EmailDomains) + len(p.Allow.Machines) +
		len(p.PublicPaths) + len(p.PublicCIDRs) + len(p.Origins) + len(p.Audiences) + len(p.ForwardGroups) +
		len(p.Allow.Providers) + len(p.Allow.ReadOnlyGroups) + len(p.Allow.Grants) + len(p.CallerGuards)
	for _, g := range append(routes.GuardsOf[routes.Guard](p.Guards), p.CallerGuards...) {
		switch g := g.(type) {
		case *guard.Denied:
			items += len(g.Users) + len(g.Groups)
		case *guard.Claim:
			items += len(g.Values)
		case *guard.StepUp:
			items += len(g.ACR)
		case *guard.Addresses:
			items += len(g.Rules)
		case *guard.Password:
			items += len(g.Hashes)
		case *guard.Certificate:
			items += (len(g.Rule.CA) + len(g.Rule.CRL)) / pemPerItem
		}
	}
	return items > maxItems
}
