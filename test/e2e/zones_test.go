//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// podOn makes a ready Pod on a node, and returns its manifest.
func podOn(c *rig.Cluster, node, labels, ip string) string {
	pod := fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: pod-%s, labels: {%s}}, "+
		"spec: {nodeName: %s, containers: [{name: app, image: none}]}}\n", strings.ReplaceAll(ip, ".", "-"), labels, node)
	c.Apply(pod)
	c.Call("PATCH", rig.Objects(pod)[0].Path()+"/status", fmt.Sprintf(`{"status": {"phase": "Running", "podIP": %[1]q, `+
		`"podIPs": [{"ip": %[1]q}], "conditions": [{"type": "Ready", "status": "True"}]}}`, ip)).Want(http.StatusOK)
	return pod
}

func TestTheChartsPodsFindTheirZoneAndFollowTheControllersHints(t *testing.T) {
	c, p := rig.NewCluster(t).WithControllers(), newProvider(t)
	pods := map[string]string{}
	for _, node := range []string{"a1", "a2", "b1"} {
		c.Apply(fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {topology.kubernetes.io/zone: %s}}}",
			node, node[:1]))
		pods[node] = podOn(c, node, "app: shop", echo(t, node))
	}
	for name, distribution := range map[string]string{"zone": "PreferSameZone", "node": "PreferSameNode"} {
		service := rig.Service(name, "shop", "prefix: /"+name, "auth: none")
		c.Apply(strings.Replace(service, "spec: {", "spec: {trafficDistribution: "+distribution+", ", 1))
	}
	kit.Eventually(t, func() error {
		return kit.Lacks(c.Get("/apis/discovery.k8s.io/v1/namespaces/default/endpointslices"), "forZones", "forNodes")
	})
	await := func(address, path, want string) {
		t.Helper()
		b := kit.NewBrowser(t).Via("80", address)
		kit.Eventually(t, func() error {
			var answers, got string
			for range 12 {
				answers += b.Get(home + path).Body
			}
			for _, node := range []string{"a1", "a2", "b1"} {
				if strings.Contains(answers, `"Backend":"`+node) {
					got += node
				}
			}
			return kit.Differ("the pods of "+path, got, want)
		})
	}
	var address string
	for _, mode := range []string{"namespace", "edge"} {
		rendered := rig.Run(t, rig.HelmTemplate("--namespace", "default", "--set", "mode="+mode+",url="+home+
			",existingSecret=s,allow.anyone=true,oidc.clientID=gateway,oidc.issuer="+p.Issuer)...)
		c.Apply(rendered)
		ip := rig.PodIP()
		c.RunChart(t, "default", rendered, ip)
		address = ip + ":8080"
		await(address, "/zone", "a1a2b1")
		podOn(c, "a1", "app.kubernetes.io/name: gateway, app.kubernetes.io/instance: gateway", ip)
		await(address, "/zone", "a1a2")
		await(address, "/node", "a1")
	}
	c.Delete(pods["a1"])
	await(address, "/node", "a2")
	c.Delete(pods["a2"])
	await(address, "/zone", "b1")
	podOn(c, "a2", "app: shop", echo(t, "a2"))
	await(address, "/zone", "a2")

	// With --zone a, the same Services are another cluster's.
	folder, front := t.TempDir(), rig.PodIP()
	kit.WriteFile(folder, "far.yaml", kit.ReadFile(c.Kubeconfig))
	rig.Start(t, binary, "serve", "--url", home, "--listen", front+":8080", "--admin-listen", "off",
		"--no-cluster", "--clusters", folder, "--zone", "a")
	await(front+":8080", "/zone", "a2b1")
}
