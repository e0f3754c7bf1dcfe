package provision

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxEndpoints is what one EndpointSlice may hold.
const maxEndpoints = 1000

// writeSlices gives a Service the endpoints of the main one, in one slice for each family.
func (p *Provisioner) writeSlices(ctx context.Context, service *corev1.Service) error {
	for _, family := range []discoveryv1.AddressType{discoveryv1.AddressTypeIPv4, discoveryv1.AddressTypeIPv6} {
		wanted := p.sliceFor(service, family)
		current := p.slices.get(nameOf(wanted))
		if current == nil && len(wanted.Endpoints) == 0 || current != nil && isSame(current, wanted) {
			continue
		}
		if err := p.write(ctx, func() error { return p.writeSlice(ctx, wanted) }); err != nil {
			return err
		}
	}
	return nil
}

func (p *Provisioner) writeSlice(ctx context.Context, wanted *discoveryv1.EndpointSlice) error {
	existing, err := p.Client.EndpointSlices.Get(ctx, wanted.Namespace, wanted.Name)
	if apierrors.IsNotFound(err) {
		_, err = p.Client.EndpointSlices.Create(ctx, wanted)
		return err
	}
	if err != nil || isSame(existing, wanted) {
		return err
	}
	if err := checkOwner(existing, wanted); err != nil {
		return err
	}
	for name, value := range wanted.Labels {
		metav1.SetMetaDataLabel(&existing.ObjectMeta, name, value)
	}
	existing.Ports, existing.Endpoints = wanted.Ports, wanted.Endpoints
	_, err = p.Client.EndpointSlices.Update(ctx, existing)
	return err
}

func isSame(current, wanted *discoveryv1.EndpointSlice) bool {
	for name, value := range wanted.Labels {
		if current.Labels[name] != value {
			return false
		}
	}
	return equality.Semantic.DeepEqual(current.Ports, wanted.Ports) &&
		equality.Semantic.DeepEqual(current.Endpoints, wanted.Endpoints)
}

func (p *Provisioner) sliceFor(service *corev1.Service, family discoveryv1.AddressType) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: service.Namespace,
			Name:      fmt.Sprintf("%s-%s", service.Name, strings.ToLower(string(family))),
			Labels: map[string]string{
				installLabel:                 p.Install,
				discoveryv1.LabelServiceName: service.Name,
				discoveryv1.LabelManagedBy:   "gateway.internal",
			},
			OwnerReferences: service.OwnerReferences,
		},
		AddressType: family,
		Endpoints:   p.mainEndpoints(family),
	}
	for _, port := range service.Spec.Ports {
		slice.Ports = append(slice.Ports,
			discoveryv1.EndpointPort{Name: &port.Name, Protocol: &port.Protocol, Port: &port.TargetPort.IntVal})
	}
	return slice
}

// mainEndpoints keeps each targetRef, since the controllers of some load balancers skip an endpoint that names no Pod.
func (p *Provisioner) mainEndpoints(family discoveryv1.AddressType) (endpoints []discoveryv1.Endpoint) {
	mains := p.mainSlices.all()
	slices.SortFunc(mains, func(a, b *discoveryv1.EndpointSlice) int { return strings.Compare(a.Name, b.Name) })
	for _, main := range mains {
		if main.AddressType != family {
			continue
		}
		for _, e := range main.Endpoints {
			endpoints = append(endpoints, discoveryv1.Endpoint{
				Addresses:  e.Addresses,
				Conditions: e.Conditions,
				TargetRef:  p.inMainNamespace(e.TargetRef),
				NodeName:   e.NodeName,
				Zone:       e.Zone,
			})
		}
	}
	byAddress := func(a, b discoveryv1.Endpoint) int { return slices.Compare(a.Addresses, b.Addresses) }
	slices.SortStableFunc(endpoints, byAddress)
	endpoints = slices.CompactFunc(endpoints, func(a, b discoveryv1.Endpoint) bool { return byAddress(a, b) == 0 })
	return endpoints[:min(len(endpoints), maxEndpoints)]
}

// inMainNamespace spells out a reference's namespace, or it would be taken for that of the Gateway.
func (p *Provisioner) inMainNamespace(ref *corev1.ObjectReference) *corev1.ObjectReference {
	if ref == nil {
		return nil
	}
	ref = ref.DeepCopy()
	ref.Namespace = cmp.Or(ref.Namespace, p.Main.Namespace)
	return ref
}
