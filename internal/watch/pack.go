package watch

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gateway/gateway/internal/kube"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/translate/ingress"
	"github.com/gateway/gateway/internal/translate/service"
	"github.com/gateway/gateway/internal/watch/manifest"
	"github.com/gateway/gateway/internal/watch/store"
)

// pack returns what the store keeps of an object: only what translation reads.
// That saves memory, and a change to anything else is then no change. It leaves the object as it is.
func pack(object metav1.Object) store.Item {
	switch o := object.(type) {
	case *corev1.Service:
		return store.Pack(&corev1.Service{
			ObjectMeta: trimMeta(&o.ObjectMeta, service.Reads),
			Spec: corev1.ServiceSpec{
				Type:                o.Spec.Type,
				Ports:               o.Spec.Ports,
				ClusterIPs:          o.Spec.ClusterIPs,
				ExternalName:        o.Spec.ExternalName,
				SessionAffinity:     o.Spec.SessionAffinity,
				IPFamilies:          o.Spec.IPFamilies,
				TrafficDistribution: o.Spec.TrafficDistribution,
			},
		}, "")
	case *networkingv1.Ingress:
		meta := trimMeta(&o.ObjectMeta, ingress.Reads)
		meta.ResourceVersion = o.ResourceVersion // for writing its status
		return store.Pack(&networkingv1.Ingress{ObjectMeta: meta, Spec: o.Spec, Status: o.Status}, "")
	case *networkingv1.IngressClass:
		return store.Pack(&networkingv1.IngressClass{ObjectMeta: trimMeta(&o.ObjectMeta, ingress.Reads)}, "")
	case *discoveryv1.EndpointSlice:
		return store.Pack(trimSlice(o), o.Labels[discoveryv1.LabelServiceName])
	case *corev1.Secret:
		return store.Pack(trimSecret(o), "")
	case *corev1.ConfigMap:
		return store.Pack(&corev1.ConfigMap{ObjectMeta: nameOnly(&o.ObjectMeta), Data: o.Data}, "")
	case *corev1.Namespace:
		meta := trimMeta(&o.ObjectMeta, translate.Reads)
		meta.Labels = o.Labels // Gateway API selects by any of them
		return store.Pack(&corev1.Namespace{ObjectMeta: meta}, "")
	}
	if manifest.IsOfGatewayAPI(store.KeyOf(object).Kind) {
		return store.Pack(trimAPIObject(object), "")
	}
	return store.Pack(object, "")
}

// trimAPIObject keeps the status and the version, for writing the next status.
func trimAPIObject(object metav1.Object) metav1.Object {
	kept := object.(runtime.Object).DeepCopyObject()
	kept.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	meta := kept.(metav1.ObjectMetaAccessor).GetObjectMeta().(*metav1.ObjectMeta)
	*meta = trimMeta(meta, func(name string) bool { return translate.Reads(name) || name == kube.UnreadAnnotation })
	meta.ResourceVersion = object.GetResourceVersion()
	return kept.(metav1.Object)
}

func nameOnly(meta *metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: meta.Namespace, Name: meta.Name}
}

func trimMeta(meta *metav1.ObjectMeta, isRead func(name string) bool) metav1.ObjectMeta {
	kept := nameOnly(meta)
	kept.UID = meta.UID
	kept.Generation = meta.Generation
	kept.CreationTimestamp = meta.CreationTimestamp
	kept.Annotations = onlyRead(meta.Annotations, isRead)
	// An annotation can name any label. With none, only a rule that is among the labels by mistake matters.
	kept.Labels = meta.Labels
	if len(kept.Annotations) == 0 {
		kept.Labels = onlyRead(meta.Labels, isRead)
	}
	return kept
}

// onlyRead makes a copy only if it must leave something out.
func onlyRead(all map[string]string, isRead func(name string) bool) map[string]string {
	kept := all
	for name := range all {
		if isRead(name) {
			continue
		}
		if len(kept) == len(all) {
			kept = maps.Clone(all)
		}
		delete(kept, name)
	}
	return kept
}

func trimSlice(slice *discoveryv1.EndpointSlice) *discoveryv1.EndpointSlice {
	kept := &discoveryv1.EndpointSlice{
		ObjectMeta:  nameOnly(&slice.ObjectMeta),
		AddressType: slice.AddressType,
		Ports:       slice.Ports,
		Endpoints:   make([]discoveryv1.Endpoint, len(slice.Endpoints)),
	}
	for i, endpoint := range slice.Endpoints {
		kept.Endpoints[i] = discoveryv1.Endpoint{
			Addresses:  endpoint.Addresses,
			Conditions: endpoint.Conditions,
			Zone:       endpoint.Zone,
			NodeName:   endpoint.NodeName,
			Hints:      endpoint.Hints,
		}
	}
	return kept
}

func trimSecret(secret *corev1.Secret) *corev1.Secret {
	kept := &corev1.Secret{ObjectMeta: nameOnly(&secret.ObjectMeta), Data: map[string][]byte{}}
	for key, value := range secret.Data {
		if translate.ReadsSecretKey(key, value) {
			kept.Data[key] = value
		}
	}
	return kept
}
