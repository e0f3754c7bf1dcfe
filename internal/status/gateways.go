package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/status/provision"
	"github.com/gateway/gateway/internal/translate/gatewayapi"
	"github.com/gateway/gateway/internal/watch/store"
)

// maxAddresses is the API's limit.
const maxAddresses = 16

// An access is how clients reach a Gateway.
type access struct {
	addresses []string
	families  []corev1.IPFamily // of its Service, if it has one
	// optional says that the gateway was not told its address, so a shared Gateway does without.
	optional bool
	failure  error
}

// writeGateway first brings the Gateway's Service in line, since its status tells of that.
func (w *apiWriter) writeGateway(ctx context.Context, key routes.SourceKey) error {
	gateway, result := stored[gatewayv1.Gateway](w, key.Object), w.results.get(key)
	switch {
	case result == nil && w.isOurs(gateway): // it is yet to be reported
		return nil
	case result == nil && gateway == nil:
		return w.withdrawIfGone(ctx, key.Object)
	case result == nil:
		return w.withdraw(ctx, key.Object)
	case gateway == nil || result.Version != gateway.ResourceVersion:
		return nil
	case result.Needs == nil && w.provisioner == nil:
		return nil
	case result.Needs == nil: // its class is missing
		_, err := w.provisioner.Provide(ctx, gateway, nil)
		return err
	}
	var way access
	if result.Needs.Shared {
		way = w.sharedAccess()
		if err := w.withdraw(ctx, key.Object); err != nil {
			return err
		}
	} else {
		way = w.ownAccess(ctx, gateway, result.Needs)
	}
	if errors.Is(way.failure, errNotOurTurn) || errors.Is(way.failure, provision.ErrWaiting) {
		return way.failure
	}
	err := update(ctx, w, w.client.Gateways, key, func(gateway *gatewayv1.Gateway, current *gatewayapi.Result) {
		if current == result {
			w.setGateway(gateway, result, way)
		}
	})
	if err == nil && way.failure == nil && slices.ContainsFunc(result.Listeners, w.isClosed) {
		return errLookAgain
	}
	return cmp.Or(err, way.failure)
}

// isOurs is also true while the class is missing, so that nothing is taken from the Gateway meanwhile.
func (w *apiWriter) isOurs(gateway *gatewayv1.Gateway) bool {
	if gateway == nil {
		return false
	}
	class := stored[gatewayv1.GatewayClass](w, routes.Object{Name: string(gateway.Spec.GatewayClassName)})
	return class == nil || class.Spec.ControllerName == w.controller()
}

func (w *apiWriter) withdraw(ctx context.Context, gateway routes.Object) error {
	if w.provisioner == nil {
		return nil
	}
	return w.provisioner.Withdraw(ctx, gateway)
}

// withdrawIfGone asks the API server first. This replica may only be behind, and an address cannot be got back.
func (w *apiWriter) withdrawIfGone(ctx context.Context, gateway routes.Object) error {
	if w.provisioner == nil || !slices.Contains(w.provisioner.Provided(), gateway) {
		return nil
	}
	_, err := w.client.Gateways.Get(ctx, gateway.Namespace, gateway.Name)
	switch {
	case !apierrors.IsNotFound(err):
		return err
	case apierrors.IsUnexpectedServerError(err): // the whole kind is missing, which is left to the garbage collector
		return nil
	}
	return w.withdraw(ctx, gateway)
}

func (w *apiWriter) sharedAccess() access {
	if w.addresses == nil {
		return access{optional: true}
	}
	if w.provisioner == nil {
		return access{addresses: w.addresses.Given}
	}
	service, err := w.provisioner.MainService()
	return accessBy(service, err)
}

func (w *apiWriter) ownAccess(ctx context.Context, gateway *gatewayv1.Gateway, needs *gatewayapi.Needs) access {
	if w.provisioner == nil {
		return access{failure: errors.New("a Gateway that is not shared needs a Service; " +
			"start the gateway with --publish-service, or attach the routes to a shared Gateway")}
	}
	return accessBy(w.provisioner.Provide(ctx, gateway, needs))
}

func accessBy(service *corev1.Service, failure error) access {
	if service == nil {
		return access{failure: failure}
	}
	return access{addresses: addressesOf(service), families: service.Spec.IPFamilies, failure: failure}
}

func (w *apiWriter) setGateway(gateway *gatewayv1.Gateway, result *gatewayapi.Result, way access) {
	status := &gateway.Status
	programmed := w.programmed(result)
	if gatewayapi.Holds(result.Conditions, gatewayapi.Accepted) {
		programmed = cmp.Or(way.refusal(result.Needs), programmed)
	}
	wanted := append(slices.Clip(result.Conditions), programmed)
	status.Conditions = conditionsFor(status.Conditions, wanted, gateway.Generation)
	status.Listeners = w.listeners(gateway, status.Listeners, result)
	status.AttachedListenerSets = &result.Needs.Sets
	status.Addresses = nil
	addresses := slices.Compact(slices.Sorted(slices.Values(way.addresses)))
	for _, address := range addresses[:min(len(addresses), maxAddresses)] {
		kind := gatewayv1.IPAddressType
		if _, err := netip.ParseAddr(address); err != nil {
			kind = gatewayv1.HostnameAddressType
		}
		status.Addresses = append(status.Addresses, gatewayv1.GatewayStatusAddress{Type: &kind, Value: address})
	}
}

func notProgrammed[R ~string](reason R, message string) gatewayapi.Condition {
	return gatewayapi.Condition{Type: gatewayapi.Programmed, Reason: string(reason), Message: message}
}

// refusal is zero if clients can reach the Gateway, at all the addresses that it asks for.
func (a access) refusal(needs *gatewayapi.Needs) gatewayapi.Condition {
	if a.failure != nil {
		return notProgrammed(gatewayv1.GatewayReasonNoResources, a.failure.Error())
	}
	for _, address := range needs.Addresses {
		if !slices.Contains(a.addresses, address) {
			return notProgrammed(gatewayv1.GatewayReasonAddressNotUsable,
				fmt.Sprintf("the load balancer has not given it %s; %s", address, a.adviceOn(address, needs)))
		}
	}
	if len(a.addresses) == 0 && !a.optional {
		return notProgrammed(gatewayv1.GatewayReasonAddressNotAssigned,
			"its Service has no address yet; if that goes on, see that the cluster has a load balancer")
	}
	return gatewayapi.Condition{}
}

// adviceOn says what to do about an address that a Gateway asks for and lacks.
func (a access) adviceOn(address string, needs *gatewayapi.Needs) string {
	family := corev1.IPv4Protocol
	if strings.Contains(address, ":") {
		family = corev1.IPv6Protocol
	}
	switch {
	case needs.Shared:
		return "a shared Gateway has the main Service's addresses, so ask for it there"
	case len(a.families) > 0 && !slices.Contains(a.families, family):
		return fmt.Sprintf("its Service has the main Service's IP families, so give that one %s", family)
	case len(needs.Addresses) > 1:
		return "a Service can ask for only the first of spec.addresses, so remove them all, " +
			"and put the load balancer's own annotation for addresses in spec.infrastructure"
	}
	return "ask for one from that load balancer's pool"
}

// programmed returns the condition of a Gateway or a ListenerSet, as far as its listeners tell.
func (w *apiWriter) programmed(result *gatewayapi.Result) gatewayapi.Condition {
	if accepted := result.Conditions[0]; !accepted.Holds {
		reason := string(gatewayv1.GatewayReasonInvalid)
		if result.Needs == nil { // a ListenerSet has the same reasons for both
			reason = accepted.Reason
		}
		return notProgrammed(reason, accepted.Message)
	}
	if at := slices.IndexFunc(result.Listeners, w.isClosed); at >= 0 {
		return notProgrammed(gatewayv1.GatewayReasonPending,
			fmt.Sprintf("the port of listener %q is not open yet", result.Listeners[at].Name))
	}
	return gatewayapi.Condition{Type: gatewayapi.Programmed, Holds: true, Reason: gatewayapi.Programmed}
}

// isClosed reports whether a listener that is in order still lacks its socket.
func (w *apiWriter) isClosed(l gatewayapi.ListenerResult) bool {
	return l.Conditions[0].Holds && l.Port != "" && !w.api.IsOpen(l.Port)
}

func (w *apiWriter) listeners(
	owner metav1.Object, former []gatewayv1.ListenerStatus, result *gatewayapi.Result,
) (all []gatewayv1.ListenerStatus) {
	key := store.KeyOf(owner)
	for _, l := range result.Listeners {
		status := gatewayv1.ListenerStatus{
			Name:           gatewayv1.SectionName(l.Name),
			SupportedKinds: []gatewayv1.RouteGroupKind{},
			AttachedRoutes: w.results.attachedTo(routes.SourceKey{Kind: key.Kind, Object: key.Object}, l.Name),
		}
		for _, kind := range l.Kinds {
			status.SupportedKinds = append(status.SupportedKinds,
				gatewayv1.RouteGroupKind{Group: new(gatewayv1.Group(gatewayv1.GroupName)), Kind: gatewayv1.Kind(kind)})
		}
		if at := slices.IndexFunc(former, func(f gatewayv1.ListenerStatus) bool { return f.Name == status.Name }); at >= 0 {
			status.Conditions = former[at].Conditions
		}
		wanted := slices.Clone(l.Conditions)
		if w.isClosed(l) {
			wanted[0] = notProgrammed(gatewayv1.ListenerReasonPending, "its port is not open yet")
		}
		status.Conditions = conditionsFor(status.Conditions, wanted, owner.GetGeneration())
		all = append(all, status)
	}
	return all
}

func (w *apiWriter) setListenerSet(set *gatewayv1.ListenerSet, result *gatewayapi.Result) {
	status := &set.Status
	wanted := append(slices.Clip(result.Conditions), w.programmed(result))
	status.Conditions = conditionsFor(status.Conditions, wanted, set.Generation)
	var former []gatewayv1.ListenerStatus
	for _, l := range status.Listeners {
		former = append(former, gatewayv1.ListenerStatus(l))
	}
	status.Listeners = nil
	for _, l := range w.listeners(set, former, result) {
		status.Listeners = append(status.Listeners, gatewayv1.ListenerEntryStatus(l))
	}
}
