package inspect

import (
	"fmt"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/watch/manifest"
)

// This file finds what translating one object cannot show.

// findings are outcomes that only a check reports, by object.
type findings map[routes.SourceKey][]routes.Outcome

func (f findings) add(route *routes.Route, reason routes.Reason, format string, values ...any) {
	source := route.ID.Source
	outcome := routes.Outcome{Source: source, Reason: reason, Message: fmt.Sprintf(format, values...)}
	if !slices.Contains(f[source.SourceKey], outcome) {
		f[source.SourceKey] = append(f[source.SourceKey], outcome)
	}
}

func findBetweenObjects(table *routes.Table, files []*manifest.File, opts translate.Options) findings {
	f := findings{}
	f.addUnroutedSubrequests(table)
	f.addUnroutedSlices(table, files, opts)
	f.addProtectedErrorBackends(table)
	if opts.NginxDialect {
		var ofIngresses []*routes.Route
		for route := range table.Routes() {
			if route.ID.Source.Kind == routes.KindIngress && !route.Broken() && route.Action.HasBackend() {
				ofIngresses = append(ofIngresses, route)
			}
		}
		slices.SortFunc(ofIngresses, func(a, b *routes.Route) int { return a.ID.Precedence(&b.ID) })
		f.addPrivateAnswers(ofIngresses)
		f.addUnshared(ofIngresses, "canary", hasCanary)
		f.addUnshared(ofIngresses, "affinity", hasAffinity)
	}
	return f
}

// addUnroutedSubrequests names the URLs that only a route may take, and whose host has none.
func (f findings) addUnroutedSubrequests(table *routes.Table) {
	for route := range table.Routes() {
		for to, isCheck := range route.Subrequests {
			if to.Backend != nil || to.Host == nil || !to.Host.IsFixed() || table.Serves(to.Host.Head()) {
				continue
			}
			what, reason := "mirror", routes.ReasonIgnored
			if isCheck {
				what, reason = "auth server", routes.ReasonBroken
			}
			f.add(route, reason, "its %s is on %s, which is neither a Service nor a host of this gateway; "+
				"name one, or set --ingress-dialect nginx", what, to.Host.Head())
		}
	}
}

func (f findings) addUnroutedSlices(table *routes.Table, files []*manifest.File, opts translate.Options) {
	byService := map[routes.Object][]*discoveryv1.EndpointSlice{}
	for _, file := range files {
		for _, object := range file.Objects {
			if slice, is := object.(*discoveryv1.EndpointSlice); is {
				service := routes.Object{Namespace: slice.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]}
				byService[service] = append(byService[service], slice)
			}
		}
	}
	for route := range table.Routes() {
		for _, backend := range route.AllBackends() {
			if err := translate.CheckAddressTypes(byService[backend.Service], opts); err != nil {
				f.add(route, routes.ReasonBroken, "Service %s has no endpoints: %v", backend.Service, err)
			}
		}
	}
}

func (f findings) addProtectedErrorBackends(table *routes.Table) {
	for route := range table.Routes() {
		for _, b := range route.Action.Backends {
			if backup := b.Option().Backup; backup != nil && backup.OnlyPages && table.Protects(&b.Backend) {
				f.add(route, routes.ReasonIgnored,
					"gateway/error-backend has no effect, since a route protects Service %s; name another", b.Service)
			}
		}
	}
}

// addPrivateAnswers names the routes whose answers a CDN would stop keeping. The guard may be another object's.
func (f findings) addPrivateAnswers(all []*routes.Route) {
	isGuarded := func(route *routes.Route) bool {
		return auth.IsRestricted(routes.Selection{Route: route, Public: true}, &auth.Decision{})
	}
	for _, route := range all {
		if isGuarded(route) || slices.ContainsFunc(route.Stacked, isGuarded) {
			f.add(route, routes.ReasonIgnored,
				"its answers are behind a guard, so they are marked private unless the app marks them public")
		}
	}
}

// addUnshared names the routes that in ingress-nginx would get another's canary or affinity,
// since that holds there for all routes to a Service's port.
func (f findings) addUnshared(all []*routes.Route, what string, has func(*routes.Route) bool) {
	setters := map[string]*routes.Route{}
	for _, route := range slices.Backward(all) {
		if has(route) {
			setters[route.Action.Backends[0].Name()] = route
		}
	}
	for _, route := range all {
		backend := route.Action.Backends[0].Name()
		if setter := setters[backend]; setter != nil && !has(route) {
			f.add(route, routes.ReasonIgnored, "the %s of %s does not reach all of its routes to %s, "+
				"as it would in ingress-nginx; give them their own", what, setter.ID.Source, backend)
		}
	}
}

func hasCanary(route *routes.Route) bool {
	return slices.ContainsFunc(route.Action.Backends, func(b routes.WeightedBackend) bool { return b.Option().IsCanary })
}

func hasAffinity(route *routes.Route) bool { return route.Action.Parts().Affinity != nil }
