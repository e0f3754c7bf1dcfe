package gatewayapi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	v1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
)

// This file finds the listeners and hosts that a route is on.

// A listenerHost is one host on one listener of the table.
type listenerHost struct {
	listener, host string
	plainOnly      bool
}

// A setting is what a listener adds to the rules on it. Hosts with equal settings share their rules.
type setting struct {
	parent    *Parent
	plainHTTP bool
	clients   *routes.ClientCertificate
	endsTLS   *Listener // for connections
	fault     string
}

// A group is the hosts with one setting.
type group struct {
	setting
	hosts        []listenerHost
	certificates []routes.Certificate
}

// An attachment is one host of a route on one listener.
type attachment struct {
	parent   *Parent
	listener *Listener
	host     string
	fault    string // closes the route there
}

// attach returns what comes of a parentRef, or false if that is none of ours.
func (t *routeReader) attach(ref v1.ParentReference) (ParentResult, bool) {
	ref.Group, ref.Kind = new(ptr.Deref(ref.Group, v1.GroupName)), new(ptr.Deref(ref.Kind, routes.KindGateway))
	owner := routes.SourceKey{Kind: string(*ref.Kind), Object: t.named(ref.Namespace, ref.Name)}
	if *ref.Group != v1.GroupName {
		return ParentResult{}, false
	}
	parent := t.others.Parent(owner)
	if parent == nil {
		return ParentResult{}, false
	}
	result := ParentResult{Ref: ref, Gateway: parent.Name}
	listeners := slices.DeleteFunc(parent.listenersOf(owner), func(l *Listener) bool {
		return string(ptr.Deref(ref.SectionName, v1.SectionName(l.Name))) != l.Name ||
			ptr.Deref(ref.Port, l.number) != l.number
	})
	isNamed := len(listeners) > 0
	listeners = slices.DeleteFunc(listeners, func(l *Listener) bool {
		return !slices.Contains(l.kinds, t.source.Kind) || !l.from.admits(owner.Namespace, t.source.Namespace, t.others)
	})
	isAllowed := len(listeners) > 0
	listeners = slices.DeleteFunc(listeners, func(l *Listener) bool { return !l.hasAddress })
	for _, l := range listeners {
		hosts := intersect(l.host, t.hosts)
		if t.kind == routes.KindTLSRoute && slices.Contains(hosts, routes.AnyHost) {
			continue // it would take the hosts that have sign-in
		}
		for _, host := range hosts {
			t.addAttachment(attachment{parent, l, host, l.fault})
		}
		if len(hosts) > 0 {
			result.Listeners = append(result.Listeners, l)
		}
	}
	var refused *refusal
	switch {
	case !isNamed:
		refused = refuse(v1.RouteReasonNoMatchingParent, "%s has no listener in force%s; correct the parentRef", owner,
			wanted(ref))
	case !isAllowed:
		refused = refuse(v1.RouteReasonNotAllowedByListeners, "no listener of %s%s takes a %s from namespace %q; "+
			"have its owner widen allowedRoutes", owner, wanted(ref), t.source.Kind, t.source.Namespace)
	case len(listeners) == 0:
		refused = refuse(v1.RouteReasonNotAllowedByListeners, "%s, or its listener, is not accepted; its status says why",
			owner)
	case len(result.Listeners) == 0 && len(t.hostnames) == 0:
		refused = refuse(v1.RouteReasonNoMatchingListenerHostname,
			"spec.hostnames is empty, and no listener of %s%s has a hostname; name the hosts that it is for",
			owner, wanted(ref))
	case len(result.Listeners) == 0:
		refused = refuse(v1.RouteReasonNoMatchingListenerHostname,
			"no listener of %s%s is for any of its hostnames; add a listener, or correct them", owner, wanted(ref))
	}
	result.Conditions = []Condition{unless(Accepted, refused), {}}
	return result, true
}

// attachmentCost is that of an attachment, before it has any match.
const attachmentCost = 256

// addAttachment passes over one that another parentRef has made already.
func (t *routeReader) addAttachment(a attachment) {
	if t.isAttached[a] {
		return
	}
	cost := attachmentCost
	if a.parent.Shared {
		cost += len(a.parent.Listeners) // any of which may shadow it
	}
	// Closing the route's hosts takes attachments too, so they may not use up what its rules need.
	if t.attachmentsCost += cost; t.attachmentsCost > translate.Allowance/2 {
		t.hasTooManyListeners = true
		return
	}
	t.isAttached[a] = true
	t.attachments = append(t.attachments, a)
}

func wanted(ref v1.ParentReference) (text string) {
	if ref.SectionName != nil {
		text += fmt.Sprintf(" named %q", *ref.SectionName)
	}
	if ref.Port != nil {
		text += fmt.Sprintf(" on port %d", *ref.Port)
	}
	return text
}

// covers reports whether one host takes all that another does. Here a wildcard stands for any number of labels.
func covers(broad, narrow string) bool {
	domain, isWildcard := strings.CutPrefix(broad, "*")
	return broad == narrow || isWildcard && strings.HasSuffix(narrow, domain)
}

func intersect(listenerHost string, routeHosts []string) (hosts []string) {
	for _, host := range routeHosts {
		if covers(listenerHost, host) {
			hosts = append(hosts, host)
		} else if covers(host, listenerHost) {
			hosts = append(hosts, listenerHost)
		}
	}
	return hosts
}

// shadow returns a more specific listener that has the host, or nil. A port of its own settles that for each request.
func (a attachment) shadow() *Listener {
	if !a.parent.Shared {
		return nil
	}
	own := a.listener
	at := slices.IndexFunc(a.parent.Listeners, func(l *Listener) bool {
		return l.hasAddress && l.number == own.number && l.host != own.host && covers(own.host, l.host) &&
			covers(l.host, a.host)
	})
	if at < 0 {
		return nil
	}
	return a.parent.Listeners[at]
}

// settleShadows takes the route off the hosts that other listeners have. One that keeps
// anyone out stays there, closed, or a broader route would serve what it guards.
func (t *routeReader) settleShadows() {
	type hostPort struct {
		host string
		port int32
	}
	isOn := map[hostPort]bool{}
	for _, a := range t.attachments {
		if a.shadow() == nil {
			isOn[hostPort{a.host, a.listener.number}] = true
		}
	}
	var kept []attachment
	mayRestrict := t.mayRestrict()
	for _, a := range t.attachments {
		switch shadow := a.shadow(); {
		case shadow == nil:
		case !mayRestrict || isOn[hostPort{a.host, a.listener.number}]:
			continue
		default:
			a.fault = fmt.Sprintf("%s belongs to listener %q of %s; attach the route there", a.host, shadow.Name, shadow.Owner)
		}
		kept = append(kept, a)
		t.byHost[a.host] = append(t.byHost[a.host], a)
	}
	t.attachments = kept
}

func (t *routeReader) mayRestrict() bool {
	asksServer := func(rule v1.HTTPRouteRule) bool { return hasFilter(rule, v1.HTTPRouteFilterExternalAuth) }
	return t.base.Policy.Restricts() || len(t.settings.ObjectFaults)+len(t.settings.RouteFaults) > 0 ||
		slices.ContainsFunc(t.rules, asksServer) || t.unread.fault() != ""
}

func hasFilter(rule v1.HTTPRouteRule, wanted v1.HTTPRouteFilterType) bool {
	return slices.ContainsFunc(rule.Filters, func(f v1.HTTPRouteFilter) bool { return f.Type == wanted })
}

// groups sorts the route's attachments by their settings.
func (t *routeReader) groups() (groups []*group) {
	t.settleShadows()
	taken, bySetting := map[listenerHost]bool{}, map[setting]*group{}
	for _, a := range t.attachments {
		s, plainOnly, isCovered := t.settingOf(a)
		if isCovered {
			continue
		}
		g := bySetting[s]
		if g == nil {
			g = &group{setting: s}
			bySetting[s], groups = g, append(groups, g)
		}
		for _, host := range t.tableHosts(a) {
			if s := (listenerHost{a.listener.nameInTable, host, plainOnly}); !taken[s] {
				taken[s] = true
				g.hosts = append(g.hosts, s)
			}
		}
		if a.parent.Shared && a.listener.protocol == v1.HTTPSProtocolType {
			g.addCertificates(a.listener.certificates)
		}
	}
	return groups
}

func (g *group) addCertificates(certificates []routes.Certificate) {
	if g.certificates == nil {
		g.certificates = slices.Clip(certificates) // shared, since nearly every route has one listener's
		return
	}
	for _, c := range certificates {
		if !slices.ContainsFunc(g.certificates, func(other routes.Certificate) bool { return other.Secret == c.Secret }) {
			g.certificates = append(g.certificates, c)
		}
	}
}

// settingOf also settles the main pair, which is one listener in the table. There a rule for HTTPS
// can stand for its twin on HTTP, which is then covered.
func (t *routeReader) settingOf(a attachment) (s setting, plainOnly, isCovered bool) {
	l := a.listener
	s = setting{parent: a.parent, plainHTTP: true, fault: a.fault}
	if l.clients != nil && !l.clients.Optional {
		s.clients = l.clients
	}
	if l.endsTLS && l.takesConnections() {
		s.endsTLS = l
	}
	if l.nameInTable != "" {
		return s, false, false
	}
	hasTwin := slices.ContainsFunc(t.byHost[a.host], func(other attachment) bool {
		o := other.listener
		return other.parent == a.parent && o.nameInTable == "" && o.protocol != l.protocol &&
			other.fault == a.fault && cmp.Or(o.clients, l.clients) == nil
	})
	if l.protocol == v1.HTTPSProtocolType {
		s.plainHTTP = hasTwin
		return s, false, false
	}
	isHTTPS := func(o *Listener) bool { return o.protocol == v1.HTTPSProtocolType }
	hasHTTPS := slices.ContainsFunc(a.parent.Listeners, isHTTPS)
	return s, hasHTTPS || t.opts.GatewayAPI.HasHTTPS, hasTwin
}

// tableHosts returns the hosts in the table that together stand for one of this API.
func (t *routeReader) tableHosts(a attachment) []string {
	hosts, home := []string{a.host}, t.opts.Home
	if domain, found := strings.CutPrefix(a.host, "*."); found {
		hosts = append(hosts, routes.DeepWildcard+domain)
	}
	// On the main listeners a host with routes of its own hides the broader ones.
	// The home host nearly always has some.
	mayUseHome := t.opts.MayUse == nil || t.opts.MayUse(t.source.Namespace, home)
	if a.listener.nameInTable == "" && a.host != home && covers(a.host, home) && mayUseHome {
		hosts = append(hosts, home)
	}
	return hosts
}
