package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/translate/ingress"
	"github.com/gateway/gateway/internal/watch/manifest"
	"github.com/gateway/gateway/internal/watch/store"
)

// A survey finds what is no mistake, but would not be served, so that "ok" is never said of it.
type survey struct {
	table   *routes.Table
	options translate.Options
	routed  map[routes.SourceKey]bool
	ports   map[routes.Object][]string // that routes use, of each Service
	offered map[routes.Object][]string // by its EndpointSlices

	notes []string
	// missed says that one of the notes is of something that was meant to be served.
	missed bool
}

func newSurvey(table *routes.Table, options translate.Options, files []*manifest.File) *survey {
	s := &survey{
		table:   table,
		options: options,
		routed:  map[routes.SourceKey]bool{},
		ports:   map[routes.Object][]string{},
		offered: map[routes.Object][]string{},
	}
	for route := range table.Routes() {
		s.routed[route.ID.Source.SourceKey] = true
		for _, backend := range route.AllBackends() {
			if !slices.Contains(s.ports[backend.Service], backend.PortName) {
				s.ports[backend.Service] = append(s.ports[backend.Service], backend.PortName)
			}
		}
	}
	for _, file := range files {
		for _, object := range file.Objects {
			if slice, is := object.(*discoveryv1.EndpointSlice); is {
				s.addSlice(slice)
			}
		}
	}
	for _, file := range files {
		for _, note := range file.Unread() {
			s.miss(file.Path + ": " + note)
		}
		for _, object := range file.Objects {
			s.look(file.Path, object)
		}
	}
	return s
}

func (s *survey) miss(note string) {
	s.notes = append(s.notes, note)
	s.missed = true
}

func (s *survey) addSlice(slice *discoveryv1.EndpointSlice) {
	service := routes.Object{Namespace: slice.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]}
	if s.offered[service] == nil {
		s.offered[service] = []string{}
	}
	for _, port := range slice.Ports {
		s.offered[service] = append(s.offered[service], ptr.Deref(port.Name, ""))
	}
}

func (s *survey) look(path string, object metav1.Object) {
	stored := store.KeyOf(object)
	key := routes.SourceKey{Kind: stored.Kind, Object: stored.Object}
	about := func(format string, values ...any) string {
		return fmt.Sprintf("%s: %s: %s", path, key, fmt.Sprintf(format, values...))
	}
	outcomes := s.table.OutcomesOf(key)
	isUnused := !s.routed[key] && !slices.ContainsFunc(outcomes, routes.Outcome.IsProblem)
	switch o := object.(type) {
	case *networkingv1.Ingress:
		switch class, ours := ingress.ClassOf(o), cmp.Or(s.options.IngressClass, "off"); {
		case len(outcomes) > 0 && isUnused:
			s.notes = append(s.notes, about("it makes no route of its own"))
		case len(outcomes) > 0:
		case class == "":
			s.miss(about("it names no class, so it is served only if %q is the cluster's default; set ingressClassName", ours))
		default:
			s.miss(about("it is not served: its class is %.100q, and --ingress-class is %q", class, ours))
		}
	case *gatewayv1.GatewayClass:
		if string(o.Spec.ControllerName) != s.options.GatewayAPI.Controller {
			s.miss(about("its Gateways are not served: its controller is %.100q, and --gateway-controller-name is %q",
				o.Spec.ControllerName, s.options.GatewayAPI.Controller))
		}
	case *discoveryv1.EndpointSlice:
		if o.Labels[discoveryv1.LabelServiceName] == "" {
			s.notes = append(s.notes, about("it is for no Service; add the label %s", discoveryv1.LabelServiceName))
		}
	case *corev1.Service:
		if isUnused && s.ports[key.Object] == nil &&
			slices.ContainsFunc(slices.Collect(maps.Keys(o.Annotations)), translate.Reads) {
			s.notes = append(s.notes, about("its annotations publish nothing; for that it needs gateway/prefix or its like"))
		}
		for _, port := range s.ports[key.Object] {
			if offered := s.offered[key.Object]; offered != nil && !slices.Contains(offered, port) {
				s.notes = append(s.notes, about("it has no endpoints: its port is named %q, and its EndpointSlices have %q; "+
					"give them the same name", port, offered))
			}
		}
	}
}
