//go:build e2e

// Package conformance runs Gateway API's official suite against two replicas, with the
// chart's arguments and rights. Run it with "make conformance".
package conformance

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// counts are the core and extended tests of each profile. The suite skips what is not claimed without failing.
var counts = map[string]string{
	"GATEWAY-HTTP": "36 + 58",
	"GATEWAY-GRPC": "14 + 11",
	"GATEWAY-TLS":  "19 + 16",
	"GATEWAY-TCP":  "18 + 11",
}

func TestMain(m *testing.M) { rig.Main(m) }

func TestConformance(t *testing.T) {
	c := rig.NewCluster(t).WithGatewayAPI("experimental").WithLoadBalancer()
	c.WithControllers("deployment-controller", "replicaset-controller", "namespace-controller",
		"garbage-collector-controller")
	startKubelet(t, c)
	p := rig.NewProvider(t, rig.ProviderOptions{Homes: []string{"http://apps.example.com"}})
	// The suite sends no credentials.
	replicas := c.InstallChart(
		"url=http://apps.example.com,oidc.issuer="+p.Issuer+",oidc.clientID=gateway,allow.anyone=true,"+
			"gatewayAPI.enabled=true,gatewayAPI.manageServices=true,gatewayAPI.auth=none",
		2,
	)

	folder := rig.Path("bin/conformance")
	kit.Check(os.RemoveAll(folder + "/report.yaml"))
	args := []string{
		"-test.v", "-test.timeout=15m", "--gateway-class=gateway", "--cleanup-base-resources=false",
		"--conformance-profiles=GATEWAY-HTTP,GATEWAY-GRPC,GATEWAY-TLS,GATEWAY-TCP",
		"--usable-address=" + rig.AddressPool + "1", "--unusable-address=10.244.198.1",
		"--report-output=" + folder + "/report.yaml", "--organization=gateway", "--project=gateway",
		"--url=https://gateway.example", "--version=dev", "--contact=none",
	}
	suite := exec.Command(folder+"/suite", append(args, strings.Fields(os.Getenv("SUITE_FLAGS"))...)...)
	suite.Env = []string{"KUBECONFIG=" + c.Kubeconfig}
	log := kit.Must(os.Create(folder + "/suite.log"))
	defer log.Close()
	suite.Stdout, suite.Stderr = log, log
	err := suite.Run()
	for i, g := range replicas {
		kit.WriteFile(folder, fmt.Sprintf("replica-%d.log", i), g.Log.String())
	}
	if err != nil {
		failures := regexp.MustCompile(`(?m)^ *--- FAIL.*$`).FindAllString(kit.ReadFile(log.Name()), 100)
		t.Fatalf("%v; see %s\n%s", err, log.Name(), strings.Join(failures, "\n"))
	}
	checkReport(t, kit.ReadFile(folder+"/report.yaml"))
}

func checkReport(t *testing.T, text string) {
	type level struct {
		Statistics struct {
			Passed  int `yaml:"Passed"`
			Failed  int `yaml:"Failed"`
			Skipped int `yaml:"Skipped"`
		}
	}
	var report struct {
		Profiles []struct {
			Name           string
			Core, Extended level
		}
	}
	kit.Check(yaml.Unmarshal([]byte(text), &report))
	kit.Equal(t, "profiles", len(report.Profiles), len(counts))
	for _, p := range report.Profiles {
		core, extended := p.Core.Statistics, p.Extended.Statistics
		passed := fmt.Sprint(core.Passed, " + ", extended.Passed)
		t.Log(p.Name, passed)
		kit.Equal(t, p.Name+" passed", passed, counts[p.Name])
		kit.Equal(t, p.Name+" failed or skipped", core.Failed+core.Skipped+extended.Failed+extended.Skipped, 0)
	}
}
