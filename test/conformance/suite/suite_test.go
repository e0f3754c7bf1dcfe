// Package suite is Gateway API's official conformance suite, unchanged. It is a module
// of its own, so that the gateway does not come to depend on what the suite does.
package suite

import (
	"testing"

	"sigs.k8s.io/gateway-api/conformance"
)

// TestConformance takes all its options from the suite's flags.
func TestConformance(t *testing.T) { conformance.RunConformance(t) }
