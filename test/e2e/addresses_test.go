//go:build e2e

package e2e

import (
	"strings"
	"testing"

	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

func TestAGatewaysServiceNamesThePodsAndStatusTellsOfEachAddressItLacks(t *testing.T) {
	c := rig.NewCluster(t).WithGatewayAPI("standard").WithLoadBalancer()
	replica := installWithGatewayAPI(t, c, ",gatewayAPI.manageServices=true", 1)[0]
	c.Apply(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4,
 metadata: {namespace: gateway, name: gateway, labels: {kubernetes.io/service-name: gateway}},
 endpoints: [{addresses: [` + replica.IP() + `], targetRef: {kind: Pod, name: replica}}]}`)
	const first = rig.AddressPool + "1"
	own := func(addresses string) string {
		gateway := kit.Gateway("own", kit.Listener("web", "HTTP", "80"))
		return strings.Replace(gateway, "spec: {", "spec: {addresses: [{value: "+first+"}"+addresses+"], ", 1)
	}
	c.Apply(own(""))
	kit.Equal(t, "address", addressOf(t, c, own("")), first)
	path := "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/" + servicesOf(c, "own")[0].Name + "-ipv4"
	kit.Eventually(t, func() error { return kit.Lacks(c.Get(path), "targetRef") })
	pod := kit.Must(rig.Read[discoveryv1.EndpointSlice](c, path)).Endpoints[0].TargetRef
	kit.Equal(t, "target", pod.Kind+" "+pod.Namespace+"/"+pod.Name, "Pod gateway/replica")

	c.Apply(own(`, {value: "2001:db8::1"}`))
	awaitObject(t, c, own(""), "AddressNotUsable", "has not given it 2001:db8::1", "give that one IPv6")
	c.Apply(own(", {value: " + rig.AddressPool + "2}"))
	awaitObject(t, c, own(""), "AddressNotUsable", "only the first of spec.addresses")
}
