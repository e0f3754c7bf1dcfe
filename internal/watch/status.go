package watch

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/gateway/gateway/internal/kube"
	"github.com/gateway/gateway/internal/routes"
)

// Status says which addresses to write into the status of our Ingresses: those
// given, or those of a Service.
type Status struct {
	Addresses []string
	Service   routes.Object
}

// writeStatus writes only where the status differs, and only from the replica
// that holds a lease.
func (c *cluster) writeStatus(ctx context.Context, status *Status) {
	addresses := status.Addresses // guarded by the Watcher's lock
	if status.Service.Name != "" {
		set := func(all ...*corev1.Service) { c.watcher.change(func() { addresses = addressesOf(all) }) }
		state := &feed{}
		c.running.Go(func() {
			c.client.Services.Follow(ctx, kube.Follower[*corev1.Service]{
				Namespace: status.Service.Namespace, Name: status.Service.Name,
				Replace: func(all []*corev1.Service) { set(all...) },
				Put:     func(service *corev1.Service) { set(service) },
				Delete:  func(*corev1.Service) {},
				State:   func(err error) { c.watcher.change(func() { c.setState(state, "--publish-service", err) }) },
			})
		})
	}
	host, _ := os.Hostname() // only for whoever reads the lease
	lease := &kube.Lease{Client: c.client, Name: "gateway-status-" + c.inventory.options.IngressClass, Holder: host + "_" + rand.Text()}
	written := map[routes.Object]string{} // the version that each write replaced
	repeat(ctx, c.statusDue, func() (done bool) {
		c.watcher.mu.Lock()
		wanted := statusFor(addresses)
		outdated := c.outdatedIngresses(wanted)
		c.watcher.mu.Unlock()
		last := written
		written = map[routes.Object]string{}
		for _, ingress := range outdated {
			name := keyOf(ingress).Object
			if last[name] != ingress.ResourceVersion { // else the watch has yet to show our write
				held, err := lease.Hold(ctx)
				if held {
					err = c.patchStatus(ctx, ingress, wanted)
				}
				if err != nil && ctx.Err() == nil {
					c.log.Warn("an Ingress's status could not be written", "ingress", name.String(), "error", err)
				}
				if err != nil || !held {
					return false
				}
			}
			written[name] = ingress.ResourceVersion
		}
		return true
	})
}

func (c *cluster) outdatedIngresses(wanted networkingv1.IngressStatus) []*networkingv1.Ingress {
	var outdated []*networkingv1.Ingress
	for k, result := range c.inventory.results {
		if !result.Claimed || len(wanted.LoadBalancer.Ingress) == 0 || c.inventory.changed[k] {
			continue
		}
		if !reflect.DeepEqual(result.ingress.Status, wanted) {
			outdated = append(outdated, result.ingress)
		}
	}
	return outdated
}

func (c *cluster) patchStatus(ctx context.Context, ingress *networkingv1.Ingress, status networkingv1.IngressStatus) error {
	var patch struct {
		Metadata struct {
			ResourceVersion string `json:"resourceVersion"`
		} `json:"metadata"`
		Status networkingv1.IngressStatus `json:"status"`
	}
	patch.Metadata.ResourceVersion, patch.Status = ingress.ResourceVersion, status
	body, err := json.Marshal(patch)
	if err == nil {
		err = c.client.Ingresses.PatchStatus(ctx, ingress.Namespace, ingress.Name, body)
	}
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil // the change is on its way to us
	}
	return err
}

func addressesOf(services []*corev1.Service) []string {
	var addresses []string
	for _, service := range services {
		for _, point := range service.Status.LoadBalancer.Ingress {
			addresses = append(addresses, point.IP, point.Hostname)
		}
		addresses = append(addresses, service.Spec.ExternalIPs...)
		if service.Spec.Type != corev1.ServiceTypeLoadBalancer && len(addresses) == 0 {
			addresses = append(addresses, service.Spec.ClusterIP, strings.TrimSuffix(service.Spec.ExternalName, "."))
		}
	}
	return slices.DeleteFunc(addresses, func(address string) bool { return address == "" || address == corev1.ClusterIPNone })
}

func statusFor(addresses []string) (status networkingv1.IngressStatus) {
	for _, address := range slices.Compact(slices.Sorted(slices.Values(addresses))) {
		point := networkingv1.IngressLoadBalancerIngress{Hostname: address}
		if _, err := netip.ParseAddr(address); err == nil {
			point = networkingv1.IngressLoadBalancerIngress{IP: address}
		}
		status.LoadBalancer.Ingress = append(status.LoadBalancer.Ingress, point)
	}
	return status
}
