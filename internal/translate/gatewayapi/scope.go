package gatewayapi

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	v1 "sigs.k8s.io/gateway-api/apis/v1"
)

// maxSelectorTerms bounds the labels and values of a selector, which each route is tested against.
const maxSelectorTerms = 1000

// A scope says which namespaces may attach something.
type scope struct {
	from     v1.FromNamespaces
	selector labels.Selector // nil selects nothing
}

func newScope(from v1.FromNamespaces, spec *metav1.LabelSelector) (scope, error) {
	if from != v1.NamespacesFromSelector || spec == nil {
		return scope{from: from}, nil
	}
	terms := len(spec.MatchLabels)
	for _, expression := range spec.MatchExpressions {
		terms += max(1, len(expression.Values))
	}
	if terms > maxSelectorTerms {
		return scope{from: from}, fmt.Errorf("its selector has more than %d labels and values, and so selects nothing; "+
			"give the namespaces one label", maxSelectorTerms)
	}
	// A map has no order, and two scopes must be equal if their specs are.
	ordered := &metav1.LabelSelector{}
	for _, key := range slices.Sorted(maps.Keys(spec.MatchLabels)) {
		ordered.MatchExpressions = append(ordered.MatchExpressions, metav1.LabelSelectorRequirement{
			Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{spec.MatchLabels[key]},
		})
	}
	ordered.MatchExpressions = append(ordered.MatchExpressions, spec.MatchExpressions...)
	selector, _ := metav1.LabelSelectorAsSelector(ordered) // nil for one that is wrong
	return scope{from, selector}, nil
}

func (s scope) admits(owner, namespace string, others Objects) bool {
	switch s.from {
	case v1.NamespacesFromAll:
		return true
	case v1.NamespacesFromSame:
		return owner == namespace
	}
	return s.selector != nil && s.selector.Matches(labels.Set(others.NamespaceLabels(namespace)))
}
