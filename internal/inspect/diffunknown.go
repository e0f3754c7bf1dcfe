package inspect

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gateway/gateway/internal/inspect/reach"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate/ingress"
	"github.com/gateway/gateway/internal/watch/store"
)

// This file finds the changes that the tables do not show, and that may yet let someone in.

// inOtherClasses finds the changes to Ingresses that were passed over, for when the server's class is not known.
func inOtherClasses(old, next input, ours string) (gains []reach.Change) {
	former, present := old.byKey(), next.byKey()
	for object := range slices.Concat(old, next).objects {
		key := store.KeyOf(object)
		o, is := object.(*networkingv1.Ingress)
		if is && ingress.ClassOf(o) != "" && ingress.ClassOf(o) != ours && !reflect.DeepEqual(former[key], present[key]) {
			gains = append(gains, reach.Change{Effect: reach.Gain, Address: key.Kind + " " + key.String(),
				Unknown: fmt.Sprintf("its class is %.100q, which may be the server's; give --ingress-class", ingress.ClassOf(o))})
		}
	}
	return gains
}

// unknownGains finds the changes to routes of Gateway API whose effect depends on an object that the input lacks.
func unknownGains(old, next input, table *routes.Table) (gains []reach.Change) {
	former, present := old.byKey(), next.byKey()
	for object := range next.objects {
		key := store.KeyOf(object)
		if !strings.HasSuffix(key.Kind, "Route") || reflect.DeepEqual(former[key], object) {
			continue
		}
		source := routes.SourceKey{Kind: key.Kind, Object: key.Object}
		unknown := func(format string, values ...any) {
			gains = append(gains,
				reach.Change{Effect: reach.Gain, Address: source.String(), Unknown: fmt.Sprintf(format, values...)})
		}
		// An HTTP route with no Gateway is judged as if on a shared one, which shows all but a move between two.
		isJudged := key.Kind == routes.KindHTTPRoute || key.Kind == routes.KindGRPCRoute
		for i, parent := range parentsOf(object) {
			isNew := former[key] != nil &&
				!slices.ContainsFunc(parentRefsOf(former[key]), func(ref gatewayv1.ParentReference) bool {
					return reflect.DeepEqual(ref, parentRefsOf(object)[i])
				})
			if present[parent] == nil && (isNew || !isJudged) {
				unknown("it attaches to the %s %s, which is not in the input", parent.Kind, parent.Object)
			}
		}
		for _, outcome := range table.OutcomesOf(source) {
			if outcome.Reason == routes.ReasonUnresolved {
				unknown("it names what is not in the input: %s", outcome.Message)
			}
		}
	}
	return gains
}
