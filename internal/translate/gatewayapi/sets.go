package gatewayapi

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	v1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
)

// addSets adds the listeners of the ListenerSets that name the Gateway, the oldest first.
func (g *gatewayReader) addSets(gatewayFault string) {
	type member struct {
		reader
		set *v1.ListenerSet
	}
	var members []member
	for _, set := range g.others.ListenerSets() {
		r, ref := newReader(routes.KindListenerSet, &set.ObjectMeta, g.others, g.opts), set.Spec.ParentRef
		isGateway := ptr.Deref(ref.Group, v1.GroupName) == v1.GroupName &&
			ptr.Deref(ref.Kind, routes.KindGateway) == routes.KindGateway
		if isGateway && r.named(ref.Namespace, ref.Name) == g.source.Object {
			members = append(members, member{r, set})
		}
	}
	slices.SortFunc(members, func(a, b member) int { return a.source.Precedence(&b.source) })
	for _, m := range members {
		g.parent.Sets[m.source.Object] = g.addSet(m.reader, m.set, gatewayFault)
	}
}

func (g *gatewayReader) addSet(r reader, set *v1.ListenerSet, gatewayFault string) *refusal {
	spec := ptr.Deref(g.gateway.Spec.AllowedListeners, v1.AllowedListeners{})
	namespaces := ptr.Deref(spec.Namespaces, v1.ListenerNamespaces{})
	allowed, err := newScope(ptr.Deref(namespaces.From, v1.NamespacesFromNone), namespaces.Selector)
	if err != nil {
		return refuse(v1.ListenerSetReasonNotAllowed, "spec.allowedListeners of %s: %v", g.source, err)
	}
	if !allowed.admits(g.source.Namespace, set.Namespace, g.others) {
		return refuse(v1.ListenerSetReasonNotAllowed, "%s takes no ListenerSet from namespace %q; "+
			"have its owner widen spec.allowedListeners", g.source, set.Namespace)
	}
	if g.parent.refused != nil {
		return refuse(v1.ListenerSetReasonParentNotAccepted, "%s is not accepted: %s", g.source, g.parent.refused.message)
	}
	fault := cmp.Or(
		gatewayFault,
		r.unread.faultOutside("spec.listeners"),
		annotationFault(&set.ObjectMeta, r.source.SourceKey, func(string) bool { return false }),
	)
	for i, entry := range set.Spec.Listeners {
		g.add(r, v1.Listener(entry), i, fault)
	}
	if fault != "" {
		return refuse(v1.ListenerSetReasonInvalid, "%s", fault)
	}
	if !slices.ContainsFunc(g.parent.listenersOf(r.source.SourceKey), func(l *Listener) bool { return l.usable }) {
		return refuse(v1.ListenerSetReasonListenersNotValid, "none of its listeners can be used; their status says why")
	}
	return nil
}

// TranslateListenerSet says what came of a ListenerSet when its Gateway was translated.
func TranslateListenerSet(set *v1.ListenerSet, others Objects, opts translate.Options) Translation {
	r := newReader(routes.KindListenerSet, &set.ObjectMeta, others, opts)
	parent := others.Parent(r.source.SourceKey)
	// The status of this kind names no controller, so ours signs it.
	signature := "accepted by " + opts.GatewayAPI.Controller
	isSigned := slices.ContainsFunc(set.Status.Conditions, func(c metav1.Condition) bool { return c.Message == signature })
	if parent == nil && isSigned {
		gone := refuse(v1.ListenerSetReasonParentNotAccepted, "its Gateway is gone, or is now another controller's")
		return Translation{Result: newResult(&set.ObjectMeta, unless(Accepted, gone))}
	}
	if parent == nil {
		return Translation{}
	}
	accepted := unless(Accepted, parent.Sets[r.source.Object])
	accepted.Message = cmp.Or(accepted.Message, signature)
	result := newResult(&set.ObjectMeta, accepted)
	result.Listeners = resultsOf(parent.listenersOf(r.source.SourceKey))
	result.Gateway = parent.Name
	return Translation{Declaration: r.declare(result), Result: result}
}
