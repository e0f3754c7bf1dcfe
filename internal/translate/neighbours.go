package translate

import (
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gateway/gateway/internal/routes"
)

// A Neighbour is what an Ingress shows to the others on its hosts.
type Neighbour struct {
	Source routes.Source
	Hosts  []string // sorted, each once
	// Annotations are those that bear on the others.
	Annotations map[string]string
	RegexpHosts []string // on which it has a path that is a regular expression; sorted
	HasTLS      bool
	// CanaryRules are nil unless it is a canary. CanaryMeta then has the annotations that may restrict access.
	CanaryRules []networkingv1.IngressRule
	CanaryMeta  *metav1.ObjectMeta
}

// HasRegexpOn reports whether it has a path on a host that is a regular expression.
func (n *Neighbour) HasRegexpOn(host string) bool {
	_, found := slices.BinarySearch(n.RegexpHosts, host)
	return found
}

// A Trait is something about an Ingress that bears on the others on a host. Only the oldest of each namespace
// that has it counts, so one more Ingress on a crowded host changes nothing for the rest.
type Trait string

// The traits, beside the keys of the annotations that are for a whole host.
const (
	IsPrimary Trait = "a primary" // any Ingress but a canary
	IsCanary  Trait = "a canary"
	HasTLS    Trait = "TLS"
	HasRegexp Trait = "a regular expression"
)
