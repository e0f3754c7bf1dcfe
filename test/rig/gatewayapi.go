package rig

import (
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gateway/gateway/test/kit"
)

// CurrentGatewayAPI stands for the release of that API that go.mod names.
const CurrentGatewayAPI = "current"

// WithGatewayAPI applies that API's current definitions, of the channel standard or experimental.
func (c *Cluster) WithGatewayAPI(channel string) *Cluster {
	c.Apply(GatewayAPIDefinitions(CurrentGatewayAPI, channel))
	return c
}

// GatewayAPIDefinitions returns the manifests of its CRDs. An older release is one that scripts/install-tools fetches.
func GatewayAPIDefinitions(release, channel string) (manifests string) {
	module := Path(".tools/gateway-api@" + release)
	if release == CurrentGatewayAPI {
		listed := kit.Must(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/gateway-api").Output())
		module = strings.TrimSpace(string(listed))
	}
	pattern := filepath.Join(module, "config/crd", channel, "gateway.networking.k8s.io_*.yaml")
	for _, file := range kit.Must(filepath.Glob(pattern)) {
		for _, object := range Objects(kit.ReadFile(file)) {
			if object.Kind == "CustomResourceDefinition" {
				manifests += "\n---\n" + object.Text
			}
		}
	}
	if manifests == "" {
		panic("there is no " + pattern + "; run scripts/install-tools e2e")
	}
	return manifests
}
