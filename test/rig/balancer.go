package rig

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/gateway/gateway/test/kit"
)

// AddressPool begins the addresses that a Service may ask the load balancer for.
const AddressPool = "10.244.199."

// A balancer stands in for a load balancer and kube-proxy.
type balancer struct {
	cluster   *Cluster
	addresses map[types.UID]string
	relays    map[string]*relay // by the address and port that they listen on
}

type relay struct {
	net.Listener
	endpoints atomic.Pointer[[]string]
}

// WithLoadBalancer gives each Service of that type an address, and relays its ports to its ready endpoints.
func (c *Cluster) WithLoadBalancer() *Cluster {
	b := &balancer{cluster: c, addresses: map[types.UID]string{}, relays: map[string]*relay{}}
	c.t.Cleanup(func() { b.setRelays(nil) })
	c.Repeat(b.step)
	return c
}

func (b *balancer) step() {
	services, failed := Read[corev1.ServiceList](b.cluster, "/api/v1/services?fieldSelector=spec.type=LoadBalancer")
	all, err := Read[discoveryv1.EndpointSliceList](b.cluster, "/apis/discovery.k8s.io/v1/endpointslices")
	if cmp.Or(failed, err) != nil {
		return
	}
	wanted, announcements := map[string][]string{}, map[string]string{}
	for _, service := range services.Items {
		ip := b.addressOf(&service)
		if ip == "" {
			continue
		}
		for _, port := range service.Spec.Ports {
			wanted[join(ip, port.Port)] = endpointsOf(&service, port.Name, all.Items)
		}
		if points := service.Status.LoadBalancer.Ingress; len(points) == 0 || points[0].IP != ip {
			announcements["/api/v1/namespaces/"+service.Namespace+"/services/"+service.Name+"/status"] = ip
		}
	}
	b.setRelays(wanted)
	for path, ip := range announcements {
		b.cluster.Call("PATCH", path, fmt.Sprintf(`{"status": {"loadBalancer": {"ingress": [{"ip": %q}]}}}`, ip))
	}
}

func join(ip string, port int32) string { return net.JoinHostPort(ip, strconv.Itoa(int(port))) }

// addressOf is empty if the Service asks for one outside the pool.
func (b *balancer) addressOf(service *corev1.Service) string {
	switch asked := service.Spec.LoadBalancerIP; {
	case strings.HasPrefix(asked, AddressPool):
		return asked
	case asked != "":
		return ""
	case b.addresses[service.UID] == "":
		b.addresses[service.UID] = PodIP()
	}
	return b.addresses[service.UID]
}

func endpointsOf(service *corev1.Service, portName string, all []discoveryv1.EndpointSlice) (endpoints []string) {
	for _, slice := range all {
		if slice.Namespace != service.Namespace || slice.Labels[discoveryv1.LabelServiceName] != service.Name {
			continue
		}
		for _, port := range slice.Ports {
			for _, e := range slice.Endpoints {
				if ptr.Deref(port.Name, "") == portName && ptr.Deref(e.Conditions.Ready, true) {
					endpoints = append(endpoints, join(e.Addresses[0], *port.Port))
				}
			}
		}
	}
	return endpoints
}

func (b *balancer) setRelays(wanted map[string][]string) {
	for address, r := range b.relays {
		if _, isWanted := wanted[address]; !isWanted {
			_ = r.Close()
			delete(b.relays, address)
		}
	}
	for address, endpoints := range wanted {
		if r := b.relays[address]; r != nil {
			r.endpoints.Store(&endpoints)
			continue
		}
		r := &relay{Listener: kit.Must(net.Listen("tcp", address))}
		r.endpoints.Store(&endpoints)
		b.relays[address] = r
		go r.serve()
	}
}

func (r *relay) serve() {
	for {
		client, err := r.Accept()
		if err != nil {
			return
		}
		go r.carry(client.(*net.TCPConn))
	}
}

func (r *relay) carry(client *net.TCPConn) {
	defer client.Close()
	endpoints := *r.endpoints.Load()
	if len(endpoints) == 0 {
		return
	}
	server, err := net.Dial("tcp", endpoints[rand.IntN(len(endpoints))])
	if err != nil {
		return
	}
	defer server.Close()
	pass := func(to, from *net.TCPConn) {
		_, _ = io.Copy(to, from)
		_ = to.CloseWrite()
	}
	var passing sync.WaitGroup
	passing.Go(func() { pass(server.(*net.TCPConn), client) })
	pass(client, server.(*net.TCPConn))
	passing.Wait()
}
