package build

import (
	"fmt"
	"reflect"

	"github.com/gateway/gateway/internal/routes"
)

// maxPolicies bounds those that are remembered. A cluster has far fewer policies than routes.
const maxPolicies = 1000

// policies lets rules with equal policies share one, to save memory.
type policies map[string]*routes.Policy

func (p policies) shareIn(declaration *routes.Declaration) {
	for _, rule := range declaration.Rules {
		rule.Policy = p.share(rule.Policy)
	}
	if declaration.Pinned != nil {
		declaration.Pinned = p.share(declaration.Pinned)
	}
}

func (p policies) share(policy *routes.Policy) *routes.Policy {
	digest := fmt.Sprint(*policy)
	if known := p[digest]; reflect.DeepEqual(known, policy) {
		return known
	}
	if len(p) == maxPolicies {
		clear(p)
	}
	p[digest] = policy
	return policy
}
