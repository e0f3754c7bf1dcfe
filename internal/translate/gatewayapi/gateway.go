package gatewayapi

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	v1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/translate/service"
)

// sharedAnnotation puts a Gateway on the main listeners.
const sharedAnnotation = "gateway/shared"

// A Parent is a Gateway with its ListenerSets, as routes see it. It holds nothing that a
// write of status changes, so such a write has no route translated again.
type Parent struct {
	Name      routes.Object
	Shared    bool
	Listeners []*Listener // its own, then those of its sets by age
	// Sets are the ListenerSets that name it, each with why it is not accepted, or nil.
	Sets map[routes.Object]*refusal

	floor      *translate.Floor // nil for none
	refused    *refusal
	clientPair string // PEM of what it shows to backends
	badPair    *refusal
}

type gatewayReader struct {
	reader
	gateway *v1.Gateway
	parent  *Parent
}

// TranslateGateway settles the listeners of a Gateway and of its ListenerSets.
func TranslateGateway(gateway *v1.Gateway, others Objects, opts translate.Options) Translation {
	class := others.GatewayClass(string(gateway.Spec.GatewayClassName))
	isSupposed := class == nil && opts.Offline // an app's manifests seldom have the class
	if isSupposed {
		class = &v1.GatewayClass{Spec: v1.GatewayClassSpec{ControllerName: v1.GatewayController(opts.GatewayAPI.Controller)}}
	}
	if class == nil {
		// It may be ours again in a moment, and must not lose its address meanwhile.
		waiting := Translation{Result: newResult(&gateway.ObjectMeta)}
		if opts.GatewayAPI.ReportsOrphans {
			waiting.Declaration = &routes.Declaration{Source: translate.SourceOf(routes.KindGateway, &gateway.ObjectMeta, opts)}
			translate.Report(waiting.Declaration, routes.ReasonUnresolved,
				fmt.Sprintf("there is no GatewayClass %q; create it, or correct the name", gateway.Spec.GatewayClassName))
		}
		return waiting
	}
	if string(class.Spec.ControllerName) != opts.GatewayAPI.Controller {
		return Translation{}
	}
	g := &gatewayReader{reader: newReader(routes.KindGateway, &gateway.ObjectMeta, others, opts), gateway: gateway}
	g.parent = &Parent{Name: g.source.Object, Sets: map[routes.Object]*refusal{}}
	needs := &Needs{}
	g.parent.refused = cmp.Or(g.readShared(), checkClass(class), g.checkOwner(), g.readNeeds(needs))
	if g.parent.refused == nil {
		g.readClientPair()
	}
	infrastructure := ptr.Deref(gateway.Spec.Infrastructure, v1.GatewayInfrastructure{})
	fault := cmp.Or(
		g.readFloor(),
		unreadOf(routes.KindGatewayClass, &class.ObjectMeta).fault(),
		g.unread.faultOutside("spec.listeners"),
		annotationFault(&gateway.ObjectMeta, g.source.SourceKey, isOfGateway),
		ruleFault(g.source.SourceKey, "spec.infrastructure", infrastructure.Annotations),
		ruleFault(g.source.SourceKey, "spec.infrastructure", infrastructure.Labels),
	)
	for i, l := range gateway.Spec.Listeners {
		g.add(g.reader, l, i, fault)
	}
	g.addSets(fault)

	result := g.result(fault)
	declaration := g.declare(result)
	if isSupposed {
		translate.Report(declaration, routes.ReasonNote, "its GatewayClass is not in the input, and was taken to be ours")
	}
	declaration.Ports = g.ports()
	needs.Shared = g.parent.Shared
	for _, port := range declaration.Ports {
		needs.Ports = append(needs.Ports, port.Number)
	}
	for _, refused := range g.parent.Sets {
		if refused == nil {
			needs.Sets++
		}
	}
	result.Needs = needs
	return Translation{Declaration: declaration, Result: result, Parent: g.parent}
}

func (g *gatewayReader) readShared() *refusal {
	settings := &g.opts.GatewayAPI
	text, found := g.gateway.Annotations[sharedAnnotation]
	if !found || settings.AllShared {
		g.parent.Shared = settings.AllShared
		return nil
	}
	shared, err := translate.ParseBool(strings.TrimSpace(text))
	if err != nil {
		return refuse(v1.GatewayReasonInvalid, "%s is %.200q: %v", sharedAnnotation, text, err)
	}
	if home := settings.Service.Namespace; shared && home != "" && home != g.source.Namespace {
		return refuse(v1.GatewayReasonInvalid, "only a Gateway in namespace %q may have %s; remove it, or move the Gateway",
			home, sharedAnnotation)
	}
	g.parent.Shared = shared
	return nil
}

func isOfGateway(annotation string) bool {
	return annotation == sharedAnnotation || translate.IsFloorAnnotation(annotation)
}

// readFloor returns why the floor cannot be used, or "". It leaves every other annotation to annotationFault.
func (g *gatewayReader) readFloor() (fault string) {
	meta := g.gateway.ObjectMeta
	meta.Labels, meta.Annotations = nil, maps.Clone(meta.Annotations)
	maps.DeleteFunc(meta.Annotations, func(name, _ string) bool { return !translate.IsFloorAnnotation(name) })
	floor := translate.ReadFloor(routes.KindGateway, &meta, g.opts)
	if floor != nil && floor.Fault != "" {
		return fmt.Sprintf("the floor of %s cannot be used: %s", g.source, floor.Fault)
	}
	g.parent.floor = floor
	return ""
}

func (g *gatewayReader) checkOwner() *refusal {
	settings, namespace := &g.opts.GatewayAPI, g.source.Namespace
	isOperators := g.parent.Shared && namespace == settings.Service.Namespace
	if len(settings.Owners) == 0 || isOperators || slices.Contains(settings.Owners, namespace) {
		return nil
	}
	return refuse(v1.GatewayReasonInvalid,
		"namespace %q may not have a Gateway; attach to a shared one, or add it to --gateway-namespaces", namespace)
}

// annotationFault finds a setting on an object that has no use for it. Its owner may
// believe that it keeps people out, so the routes there must refuse everyone.
func annotationFault(meta *metav1.ObjectMeta, key routes.SourceKey, isKnown func(string) bool) string {
	for _, name := range slices.Sorted(maps.Keys(meta.Annotations)) {
		if !isKnown(name) && translate.Reads(name) {
			return fmt.Sprintf("%s has the annotation %s, which has no meaning there; move it to the routes, or remove it",
				key, name)
		}
	}
	return ruleFault(key, "its labels", meta.Labels)
}

func ruleFault[K, V ~string](key routes.SourceKey, where string, values map[K]V) string {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if translate.IsAccessRule(string(name)) {
			return fmt.Sprintf("%s has %s in %s, where it restricts nothing; move it to the routes", key, name, where)
		}
	}
	return ""
}

func (g *gatewayReader) readNeeds(needs *Needs) *refusal {
	for _, address := range g.gateway.Spec.Addresses {
		if kind := ptr.Deref(address.Type, v1.IPAddressType); kind != v1.IPAddressType {
			return refuse(v1.GatewayReasonUnsupportedAddress, "spec.addresses has the type %q; write IPAddress", kind)
		}
		if address.Value == "" {
			continue
		}
		ip, err := netip.ParseAddr(address.Value)
		if err != nil {
			return refuse(v1.GatewayReasonUnsupportedAddress, "spec.addresses has %.200q; write an IP address", address.Value)
		}
		needs.Addresses = append(needs.Addresses, ip.String())
	}
	infrastructure := ptr.Deref(g.gateway.Spec.Infrastructure, v1.GatewayInfrastructure{})
	needs.Labels, needs.Annotations = withoutOurs(infrastructure.Labels), withoutOurs(infrastructure.Annotations)
	if infrastructure.ParametersRef != nil {
		return refuse(v1.GatewayReasonInvalidParameters,
			"the gateway takes no parameters; remove spec.infrastructure.parametersRef")
	}
	return nil
}

// withoutOurs keeps a Gateway's Service from being published as an app, which would lead back to the gateway.
func withoutOurs[K, V ~string](all map[K]V) map[string]string {
	kept := map[string]string{}
	for name, value := range all {
		if !service.Reads(string(name)) {
			kept[string(name)] = string(value)
		}
	}
	return kept
}

func (g *gatewayReader) readClientPair() {
	backend := ptr.Deref(g.gateway.Spec.TLS, v1.GatewayTLSConfig{}).Backend
	if backend == nil || backend.ClientCertificateRef == nil {
		return
	}
	_, secret, refused := g.readPair(*backend.ClientCertificateRef, string(v1.GatewayReasonInvalidClientCertificateRef))
	g.parent.badPair = refused
	if secret != nil {
		g.parent.clientPair, _ = translate.PairText(secret, g.opts) // readPair has checked it
	}
}

func (g *gatewayReader) result(fault string) *Result {
	own := g.parent.listenersOf(g.source.SourceKey)
	accepted := acceptedWith(own)
	if g.parent.refused != nil {
		accepted = unless(Accepted, g.parent.refused)
	} else if fault != "" {
		accepted = unless(Accepted, refuse(v1.GatewayReasonInvalid, "%s", fault))
	}
	unresolved := g.parent.badPair
	if unresolved == nil && slices.ContainsFunc(own, func(l *Listener) bool { return l.unresolved != nil }) {
		unresolved = refuse(v1.GatewayReasonListenersNotResolved, "a listener names something that cannot be used")
	}
	result := newResult(&g.gateway.ObjectMeta, accepted, unless(ResolvedRefs, unresolved))
	result.Listeners = resultsOf(own)
	if slices.ContainsFunc(g.parent.Listeners, func(l *Listener) bool { return l.clients != nil && l.clients.Optional }) {
		result.Conditions = append(result.Conditions, Condition{
			Type:    string(v1.GatewayConditionInsecureFrontendValidationMode),
			Holds:   true,
			Reason:  string(v1.GatewayReasonConfigurationChanged),
			Message: "clients get in with no valid certificate",
		})
	}
	return result
}

// acceptedWith returns the condition of an object that is accepted if any of its listeners is.
func acceptedWith(listeners []*Listener) Condition {
	var refused []string
	for _, l := range listeners {
		if l.refused != nil {
			refused = append(refused, l.Name)
		}
	}
	if len(refused) == 0 {
		return unless(Accepted, nil)
	}
	message := "these listeners are not accepted, and their status says why: " + strings.Join(refused, ", ")
	return Condition{Accepted, len(refused) < len(listeners), string(v1.GatewayReasonListenersNotValid), message}
}

func (p *Parent) listenersOf(owner routes.SourceKey) (own []*Listener) {
	for _, l := range p.Listeners {
		if l.Owner == owner {
			own = append(own, l)
		}
	}
	return own
}
