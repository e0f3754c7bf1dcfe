package manifest

import (
	"cmp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A ForeignPolicy is an object of a kind that is not read, and that attaches itself
// to others as Gateway API's policies do. Envoy Gateway's SecurityPolicy is one.
type ForeignPolicy struct {
	Kind, Namespace, Name string
	Targets               []PolicyTarget
}

// A PolicyTarget names one object or, if it has no name, selects objects by their labels.
type PolicyTarget struct {
	Kind, Namespace, Name string
	MatchLabels           map[string]string `yaml:"matchLabels"`
}

// noteIfPolicy looks at an object that is not read, or at a list of such.
func (f *File) noteIfPolicy(kind string, node *yaml.Node) {
	var object struct {
		Metadata struct{ Namespace, Name string }
		Spec     struct {
			TargetRef       *PolicyTarget  `yaml:"targetRef"`
			TargetRefs      []PolicyTarget `yaml:"targetRefs"`
			TargetSelectors []PolicyTarget `yaml:"targetSelectors"`
		}
		Items []yaml.Node
	}
	_ = node.Decode(&object) // a kind that is not ours may have any shape
	if itemKind, isList := strings.CutSuffix(kind, "List"); isList {
		for _, item := range object.Items {
			f.noteIfPolicy(itemKind, &item)
		}
	}
	targets := append(object.Spec.TargetRefs, object.Spec.TargetSelectors...)
	if object.Spec.TargetRef != nil {
		targets = append(targets, *object.Spec.TargetRef)
	}
	if len(targets) > 0 {
		namespace := cmp.Or(object.Metadata.Namespace, f.namespace)
		f.Policies = append(f.Policies, ForeignPolicy{kind, namespace, object.Metadata.Name, targets})
	}
}
