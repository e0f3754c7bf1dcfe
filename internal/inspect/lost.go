package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/watch/manifest"
	"github.com/gateway/gateway/internal/watch/store"
)

// This file finds the guards of another controller that are set outside the routes, and that a move would lose.

// lostGuards returns a problem for each. The controller is the name of ours in Gateway API.
func lostGuards(files []*manifest.File, controller string) (problems []error) {
	targets := possibleTargets(files, controller)
	for _, file := range files {
		for _, object := range file.Objects {
			if configMap, is := object.(*corev1.ConfigMap); is {
				problems = append(problems, lostInConfigMap(file.Path, configMap)...)
			}
		}
		for _, policy := range file.Policies {
			if names := targets.of(policy); len(names) > 0 {
				problems = append(problems, fmt.Errorf("%s: %s %s/%s applies to %s and is not read, so any guard in it "+
					"would be lost; say the same with gateway/ annotations or filters, then leave it out",
					file.Path, policy.Kind, policy.Namespace, policy.Name, strings.Join(names, ", ")))
			}
		}
	}
	return problems
}

const (
	inFirewall = "put a web application firewall in front"
	inSnippet  = "say what it guards with annotations on each Ingress"
)

// nginxGuards are the keys of ingress-nginx's ConfigMap that can be a guard, each with what replaces it.
var nginxGuards = map[string]string{
	"global-auth-url":              "put a floor on the IngressClass with gateway/auth, or auth-url on each Ingress",
	"whitelist-source-range":       "put a floor on the IngressClass with gateway/allow-cidrs",
	"allowlist-source-range":       "put a floor on the IngressClass with gateway/allow-cidrs",
	"denylist-source-range":        "put a floor on the IngressClass with gateway/deny-cidrs",
	"block-cidrs":                  "put a floor on the IngressClass with gateway/deny-cidrs",
	"block-user-agents":            inFirewall,
	"block-referers":               inFirewall,
	"enable-modsecurity":           inFirewall,
	"enable-owasp-modsecurity-crs": inFirewall,
	"modsecurity-snippet":          inFirewall,
	"main-snippet":                 inSnippet,
	"http-snippet":                 inSnippet,
	"server-snippet":               inSnippet,
	"location-snippet":             inSnippet,
	"stream-snippet":               inSnippet,
	"proxy-set-headers":            "set gateway/request-headers on each Ingress",
	"hide-headers":                 "remove them with gateway/response-headers on each Ingress",
	"force-ssl-redirect":           "set the annotation of that name on each Ingress",
	"plugins":                      inSnippet,
	"bind-address":                 "give that address in --listen and --tls-listen",
}

// commonKeys are those of nginxGuards that other programs have too.
var commonKeys = []string{"plugins", "bind-address"}

// lostInConfigMap goes by the keys, since the ConfigMap can have any name. It quotes no value, which may hold a secret.
func lostInConfigMap(path string, configMap *corev1.ConfigMap) (problems []error) {
	names := configMap.Namespace + "/" + configMap.Name + "/" + configMap.Labels["app.kubernetes.io/name"]
	isNamedForNginx := strings.Contains(names, "nginx")
	for _, key := range slices.Sorted(maps.Keys(configMap.Data)) {
		value := strings.TrimSpace(configMap.Data[key])
		isOn, notASwitch := strconv.ParseBool(value)
		isSet := isOn || notASwitch != nil && value != ""
		if fix := nginxGuards[key]; fix != "" && isSet && (isNamedForNginx || !slices.Contains(commonKeys, key)) {
			problems = append(problems, fmt.Errorf("%s: ConfigMap %s/%s: ingress-nginx's %s is not read, so that guard "+
				"would be lost; %s, then leave the key out", path, configMap.Namespace, configMap.Name, key, fix))
		}
	}
	return problems
}

// policyTargets are the objects that traffic to the input's routes passes. One is nil if it is not in the input.
type policyTargets map[store.Key]metav1.Object

// possibleTargets counts a route's parent whoever its controller is, since the route is checked as if it had moved.
func possibleTargets(files []*manifest.File, controller string) policyTargets {
	all := policyTargets{}
	for _, file := range files {
		for _, object := range file.Objects {
			all[store.KeyOf(object)] = object
		}
	}
	targets := policyTargets{}
	var add func(key store.Key)
	add = func(key store.Key) {
		if _, found := targets[key]; !found {
			targets[key] = all[key]
			for _, parent := range parentsOf(all[key]) {
				add(parent)
			}
		}
	}
	for key, object := range all {
		switch object.(type) {
		case *gatewayv1.Gateway:
			class, _ := all[parentsOf(object)[0]].(*gatewayv1.GatewayClass)
			if class == nil || string(class.Spec.ControllerName) == controller {
				add(key)
			}
		case *gatewayv1.HTTPRoute, *gatewayv1.GRPCRoute, *gatewayv1.TLSRoute, *gatewayv1.TCPRoute,
			*gatewayv1.ListenerSet, *networkingv1.Ingress, *corev1.Service:
			add(key)
		}
	}
	return targets
}

func parentRefsOf(object metav1.Object) []gatewayv1.ParentReference {
	switch o := object.(type) {
	case *gatewayv1.ListenerSet:
		return []gatewayv1.ParentReference{{Namespace: o.Spec.ParentRef.Namespace, Name: o.Spec.ParentRef.Name}}
	case *gatewayv1.HTTPRoute:
		return o.Spec.ParentRefs
	case *gatewayv1.GRPCRoute:
		return o.Spec.ParentRefs
	case *gatewayv1.TLSRoute:
		return o.Spec.ParentRefs
	case *gatewayv1.TCPRoute:
		return o.Spec.ParentRefs
	}
	return nil
}

func parentsOf(object metav1.Object) (parents []store.Key) {
	if o, is := object.(*gatewayv1.Gateway); is {
		return []store.Key{{Kind: routes.KindGatewayClass, Object: routes.Object{Name: string(o.Spec.GatewayClassName)}}}
	}
	for _, ref := range parentRefsOf(object) {
		namespace := cmp.Or(string(ptr.Deref(ref.Namespace, "")), object.GetNamespace())
		name := routes.Object{Namespace: namespace, Name: string(ref.Name)}
		parents = append(parents, store.Key{Kind: string(ptr.Deref(ref.Kind, routes.KindGateway)), Object: name})
	}
	return parents
}

// of names, in order, those that a policy applies to.
func (t policyTargets) of(policy manifest.ForeignPolicy) (names []string) {
	for key, object := range t {
		// Most policies on a Service are a mesh's, and stay in force. GKE's has its balancer's sign-in and firewall.
		if key.Kind == routes.KindService && policy.Kind != "GCPBackendPolicy" {
			continue
		}
		isMeant := func(target manifest.PolicyTarget) bool {
			switch {
			case target.Kind != key.Kind:
				return false
			case target.Name == "": // some selectors reach into other namespaces
				return object == nil || labels.SelectorFromSet(target.MatchLabels).Matches(labels.Set(object.GetLabels()))
			}
			isInNamespace := key.Namespace == "" || key.Namespace == cmp.Or(target.Namespace, policy.Namespace)
			return isInNamespace && target.Name == key.Name
		}
		if slices.ContainsFunc(policy.Targets, isMeant) {
			names = append(names, routes.SourceKey{Kind: key.Kind, Object: key.Object}.String())
		}
	}
	slices.Sort(names)
	return names
}
