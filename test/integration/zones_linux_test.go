package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func crossings(reason string) string {
	return `gateway_cross_zone_requests_total{reason="` + reason + `"}`
}

// distributed returns a Service with a trafficDistribution. Each pod is an address, a space and its endpoint's fields.
func distributed(name, distribution string, pods []string, annotations ...string) string {
	manifests := kit.Service(name, annotations...)
	if distribution != "" {
		manifests = strings.Replace(manifests, "spec: {", "spec: {trafficDistribution: "+distribution+", ", 1)
	}
	for i, pod := range pods {
		address, fields, _ := strings.Cut(pod, " ")
		manifests += strings.NewReplacer("[{addresses", "[{"+fields+", addresses", name+"-0", fmt.Sprint(name, "-", i)).
			Replace(kit.Endpoints(name, address))
	}
	return manifests
}

// ownEndpoint puts the gateway in zone a, on node n1. It is not ready, as before its first table.
var ownEndpoint = strings.Replace(kit.Endpoints("gateway/gateway", "127.0.0.1:8080"),
	"[{addresses", "[{addresses: [192.0.2.1], zone: b}, {zone: a, nodeName: n1, conditions: {ready: false}, addresses", 1)

// podsServing returns the sorted names of the Echo backends that get some of a few requests.
func (s *stack) podsServing(path string) (names string) {
	b, served := s.browser(), map[string]bool{}
	for range 12 {
		served[b.Get(s.home+path).Seen().Backend] = true
	}
	for _, name := range []string{"x", "y", "z"} {
		if served[name] {
			names += name
		}
	}
	return names
}

func TestRequestsFollowTrafficDistributionAndHints(t *testing.T) {
	t.Parallel()
	x, y, z := backend(t, kit.Echo("x"))+" zone: a, nodeName: n1", backend(t, kit.Echo("y"))+" zone: a, nodeName: n2",
		backend(t, kit.Echo("z"))+" zone: b, nodeName: n3"
	const forA, forB = ", hints: {forZones: [{name: a}]}", ", hints: {forZones: [{name: b}]}"
	const forN1, forN2 = ", hints: {forNodes: [{name: n1}]}", ", hints: {forNodes: [{name: n2}]}"
	cases := []struct {
		name, distribution string
		pods               []string
		want, counted      string
	}{
		{"neither", "", []string{x, y, z}, "xyz", "no_preference"},
		{"unknown", "PreferSameRack", []string{x, y, z}, "xyz", "no_preference"},
		{"zone", "PreferSameZone", []string{x, y, z}, "xy", ""},
		{"close", "PreferClose", []string{x, y, z}, "xy", ""},
		{"node", "PreferSameNode", []string{x, y, z}, "x", ""},
		{"none-on-node", "PreferSameNode", []string{y, z}, "y", ""},
		{"none-in-zone", "PreferSameZone", []string{z}, "z", "spillover"},
		{"none-ready", "PreferSameZone", []string{x + ", conditions: {ready: false}", z}, "z", "spillover"},
		{"hints", "", []string{x + forA, y + forB, z + forA}, "xz", "hint"},
		{"node-hints", "", []string{x + forN2, y + forN1, z + forN2}, "y", ""},
		{"some-hints", "", []string{x + forA, y, z + forB}, "xyz", "no_preference"},
		{"hints-for-others", "", []string{x + forB, z + forB}, "xz", "spillover"},
	}
	var manifests string
	for _, c := range cases {
		manifests += distributed(c.name, c.distribution, c.pods, "prefix: /"+c.name, "auth: none")
	}
	s := start(t, manifests)
	kit.Equal(t, "before the replica knows its zone", s.podsServing("/zone"), "xyz")
	s.apply(manifests + ownEndpoint)
	kit.Eventually(t, func() error { return kit.Differ("once it does", s.podsServing("/zone"), "xy") })
	for _, c := range cases {
		before := s.metrics()
		kit.Equal(t, c.name, s.podsServing("/"+c.name), c.want)
		after := s.metrics()
		for _, reason := range []string{"no_preference", "hint", "spillover"} {
			rose := kit.Metric(after, crossings(reason)) > kit.Metric(before, crossings(reason))
			kit.Equal(t, c.name+" counts as "+reason, rose, reason == c.counted)
		}
	}
	kit.Equal(t, "with --zone", s.replica("--zone", "b").inPlaceOf(s).podsServing("/zone"), "z")
}

// inPlaceOf has a replica asked at its own port.
func (s *stack) inPlaceOf(first *stack) *stack {
	s.home = strings.Replace(first.home, kit.Port(first.address), kit.Port(s.address), 1)
	return s
}

func TestTrafficLeavesABadZoneAndComesBack(t *testing.T) {
	t.Parallel()
	for _, condition := range []kit.Condition{kit.Sick, kit.Hung} {
		t.Run(string(condition), func(t *testing.T) {
			t.Parallel()
			near, far := kit.NewPod(t, "127.0.0.1:0"), kit.NewPod(t, "127.0.0.1:0")
			s := start(t, distributed("app", "PreferSameZone", []string{near.Address + " zone: a", far.Address + " zone: b"},
				"prefix: /", "auth: none", "timeout: 1s"), "--zone", "a")
			near.Become(condition)
			// A POST is never sent again, so only the choice of pod can save it.
			kit.Between(t, "failures in 200", s.failuresOf(http.MethodPost, 200, 4), 1, 20)
			kit.Equal(t, "those counted", s.metric(crossings("spillover")), float64(far.Requests.Load()))
			if condition == kit.Hung { // it is left alone for ten seconds, and then comes back in the same way
				return
			}

			near.Become(kit.Well)
			kit.Eventually(t, func() error {
				far.Requests.Store(0)
				s.failuresOf(http.MethodPost, 12, 1)
				return kit.Differ("requests that leave the zone", far.Requests.Load(), 0)
			})
		})
	}
}

func TestAZoneOfPodsThatRefuseConnectionsFailsNoRequest(t *testing.T) {
	t.Parallel()
	pods := []string{backend(t, kit.Echo("z")) + " zone: b"}
	closed := kit.Listen(t, "127.0.0.1:0") // which holds the port, so that no other test gets it
	for i := range 12 {
		pods = append(pods, fmt.Sprintf("127.0.0.%d:%s zone: a", i+2, kit.Port(closed.Addr().String())))
	}
	s := start(t, distributed("app", "PreferSameZone", pods, "prefix: /", "auth: none"), "--zone", "a")
	kit.Equal(t, "failures", s.failuresOf(http.MethodPost, 20, 1), 0)
}

func TestAffinityKeepsItsPodInAnyZone(t *testing.T) {
	t.Parallel()
	pods := []string{backend(t, kit.Echo("x")) + " zone: a", backend(t, kit.Echo("z")) + " zone: b"}
	inA := start(t, distributed("cookie", "PreferSameZone", pods, "prefix: /cookie", "auth: none", "affinity: cookie")+
		distributed("hash", "PreferSameZone", pods, "prefix: /hash", "auth: none", "affinity: client-address"), "--zone", "a")
	inB := inA.replica("--zone", "b").inPlaceOf(inA)
	b := inA.browser()
	kit.Equal(t, "a new visitor", b.Get(inB.home+"/cookie").Seen().Backend, "z")
	kit.Equal(t, "at the other zone's replica", b.Get(inA.home+"/cookie").Seen().Backend, "z")
	kit.Equal(t, "counted", inA.metric(crossings("affinity")), 1)
	kit.Equal(t, "another new visitor", inA.podsServing("/cookie"), "x")
	kit.Equal(t, "a hash", inA.podsServing("/hash"), inB.podsServing("/hash"))
}

func TestTCPAndTunnelsStayInTheZone(t *testing.T) {
	t.Parallel()
	near := kit.Listen(t, "127.0.0.1:0")
	kit.ServeRaw(near, kit.Greeter("near"))
	pods := []string{near.Addr().String() + " zone: a", rawBackend(t, kit.Greeter("far")) + " zone: b"}
	s := newStack(t)
	s.home = s.on("apps.localhost")
	port := s.reserve()
	s.start(distributed("db", "PreferSameZone", pods, "listener: db", "auth: none")+
		distributed("ssh", "PreferSameZone", pods, "prefix: /ssh", "tunnel: true"),
		"--zone", "a", "--listener", "db=tcp://"+port)
	ways := []string{port, s.connect("/ssh", "--listen", "127.0.0.1:0").listening()}
	reach := func(want string) {
		for range 3 {
			for _, address := range ways {
				kit.Equal(t, "the pod", kit.Converse(t, address, ""), want+"\nbye")
			}
		}
	}
	reach("near")
	kit.Check(near.Close())
	reach("far")
	kit.Equal(t, "counted", s.metric(crossings("spillover")), 6)
}
