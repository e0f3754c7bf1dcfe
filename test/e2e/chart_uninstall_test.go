//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// Pods go on serving while they drain, so an uninstall must not take the floor from under them.
func TestChartHasHelmKeepAnIngressClassWithAFloor(t *testing.T) {
	t.Parallel()
	for values, kept := range map[string]bool{
		"ingressClass.annotations.gateway/allow-groups=ops": true,
		"ingressClass.default=true":                         false,
	} {
		rendered := rig.Run(t, append(chartWith(values), "--show-only", "templates/service.yaml")...)
		_, class, found := strings.Cut(rendered, "kind: IngressClass")
		kit.Equal(t, "there is a class", found, true)
		kit.Equal(t, values+" keeps it", strings.Contains(class, "helm.sh/resource-policy: keep"), kept)
	}
}
