package build

import (
	"log/slog"
	"runtime/debug"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/translate/gatewayapi"
	"github.com/gateway/gateway/internal/translate/ingress"
	"github.com/gateway/gateway/internal/watch/store"
)

// This file keeps a bug that one object sets off from crashing every replica, again at each start.
// To drop that object would hand its URLs to a broader route, so its outline is translated, and closed.
// The same is done with an object that costs too much to translate.

const panicFault = "a bug in the gateway keeps it from being read, so it is closed; " +
	"undo its last change, and report the stack that is in the gateway's log"

// attempt reports whether read returned. If it panicked, that is logged.
func attempt(log *slog.Logger, source routes.SourceKey, read func()) (returned bool) {
	defer func() {
		if cause := recover(); cause != nil {
			log.Error("reading an object caused a panic, so that object is closed",
				"object", source.String(), "panic", cause, "stack", string(debug.Stack()))
		}
	}()
	read()
	return true
}

func translateAnyKind(l *lookups, key store.Key) gatewayapi.Translation {
	if translator := apiTranslators[key.Kind]; translator != nil {
		return translator(l, key.Object)
	}
	return gatewayapi.Translation{Declaration: translators[key.Kind](l, key.Object)}
}

// translateOrClose translates an object of any kind. After a panic, or past a limit on cost, it closes the object's
// paths. If those cannot be had either, it closes the object's hosts, and failing that, what the object last had.
func translateOrClose(log *slog.Logger, l *lookups, key store.Key) (translation gatewayapi.Translation) {
	source := routes.SourceKey{Cluster: l.options.Cluster, Kind: key.Kind, Object: key.Object}
	fault := panicFault
	if attempt(log, source, func() { translation = translateAnyKind(l, key) }) {
		if fault = excessOf(translation); fault == "" {
			return translation
		}
	}
	outlines := outlinesFor(l.view, key, fault == panicFault)
	for i, o := range outlines {
		returned := attempt(log, source, func() { translation = translateOutline(l, key, o) })
		if returned && translation.Declaration != nil && (excessOf(translation) == "" || i == len(outlines)-1) {
			return closed(translation, o.level, fault)
		}
	}
	last := gatewayapi.Translation{Declaration: l.previous, Parent: l.api.parents[parentKey(key.Kind, key.Object)]}
	if last.Declaration == nil {
		last.Declaration = &routes.Declaration{Source: routes.Source{SourceKey: source}}
	}
	if key.Kind != routes.KindGateway {
		last.Parent = nil
	}
	return closed(last, hostsAndPaths, fault)
}

func excessOf(translation gatewayapi.Translation) string {
	if translation.Declaration == nil {
		return ""
	}
	return translation.Declaration.Excess
}

// An outlining is one way to find where an object's routes are.
type outlining struct {
	level detail
	// withNeighbours has the aliases and expressions count that other Ingresses set for its hosts.
	withNeighbours bool
}

// outlinesFor returns those to try, in turn. After a panic, another Ingress's annotation may be the cause.
func outlinesFor(view store.View, key store.Key, hasPanicked bool) []outlining {
	hasNeighbours := key.Kind == routes.KindIngress && !hasPanicked
	all := []outlining{{hostsAndPaths, hasNeighbours}, {hostsOnly, hasNeighbours}}
	if hasNeighbours {
		all = append(all, outlining{hostsOnly, false})
	}
	if hasNeighbours && hasOwnLocations(store.Get[networkingv1.Ingress](view, key.Object)) {
		return all[1:]
	}
	return all
}

func translateOutline(l *lookups, key store.Key, how outlining) gatewayapi.Translation {
	outline := outlineOf(l.view, key, how.level)
	if outline == nil {
		return gatewayapi.Translation{}
	}
	alone := *l
	alone.view = l.view.With(outline)
	if !how.withNeighbours {
		alone.hosts = newHosts()
	}
	translation := translateAnyKind(&alone, key)
	l.reads = alone.reads
	return translation
}

// closed returns a translation that has the same matches, and refuses everyone there.
func closed(open gatewayapi.Translation, level detail, fault string) gatewayapi.Translation {
	source := open.Declaration.Source
	declaration := &routes.Declaration{Source: source, Ports: open.Declaration.Ports}
	translate.Report(declaration, routes.ReasonBroken, fault)
	for _, outcome := range open.Declaration.Outcomes {
		if outcome.Reason == routes.ReasonAccepted { // an Ingress keeps its address, and so its DNS records
			declaration.Outcomes = append(declaration.Outcomes, outcome)
		}
	}
	if source.Kind == routes.KindService {
		declaration.Pinned, declaration.PinnedFault = translate.NoOne, fault
	}
	for _, rule := range open.Declaration.Rules {
		if len(rule.Matches) > 0 {
			declaration.Rules = append(declaration.Rules, closedRule(rule, level, fault))
		}
	}
	translation := gatewayapi.Translation{Declaration: declaration, Result: open.Result}
	if open.Parent != nil {
		translation.Parent = open.Parent.Closed(source.String() + ": " + fault)
		translation.Result = &gatewayapi.Result{} // with no version, so its status and its Service stay as they are
	}
	return translation
}

func closedRule(open *routes.Rule, level detail, fault string) *routes.Rule {
	rule := &routes.Rule{
		ID:        open.ID,
		ShareWith: open.ShareWith,
		Merges:    open.Merges,
		Policy:    translate.NoOne,
		Fault:     fault,
	}
	for _, m := range open.Matches {
		if level == hostsOnly && m.Kind != routes.Connection {
			m = routes.Match{Kind: routes.Unreadable, Implied: m.Implied, Listener: m.Listener, Host: m.Host}
			m.Patterns = translate.EveryPath
		}
		rule.Matches = append(rule.Matches, m)
	}
	return rule
}

// describeOrOutline returns what an Ingress shows to the others on its hosts, or nil. After a panic they are
// still shown its annotations, since one may guard the whole host. Its own translation panics too, and closes it.
func describeOrOutline(log *slog.Logger, l *lookups, key store.Key) (described *translate.Neighbour) {
	source := routes.SourceKey{Cluster: l.options.Cluster, Kind: key.Kind, Object: key.Object}
	var object *networkingv1.Ingress
	returned := attempt(log, source, func() {
		if object = store.Get[networkingv1.Ingress](l.view, key.Object); object != nil {
			described = ingress.Describe(object, l, l.options)
		}
	})
	if returned {
		return described
	}
	attempt(log, source, func() {
		described = ingress.Describe(outlineOf(l.view, key, hostsOnly).(*networkingv1.Ingress), l, l.options)
		if described != nil {
			described.Annotations = object.Annotations
		}
	})
	return described
}
