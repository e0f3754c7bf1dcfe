package routes

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/urlpath"
)

// Limits are the operator's bounds on what a namespace may publish.
type Limits struct {
	// Home is the host of prefix routes. Room is made there for them all at once.
	Home string
	// HostNamespaces gives, for a host, a wildcard or AnyHost, who alone may claim it.
	HostNamespaces map[string][]string
	// PublicNamespaces, if any, are the only ones that may skip sign-in.
	PublicNamespaces []string
	// IssuerHost and IssuerPath say where the provider is, if it could be
	// behind this gateway. That place must stay public.
	IssuerHost, IssuerPath string
}

// Compile builds a table from specs, which it shares and does not change. Input
// order never affects the result. Of two claims to one place the older wins.
// The problems are those that arise between specs or from the limits; a spec's
// own Fault is not repeated.
func Compile(specs []*Spec, limits Limits) (*Table, []Problem) {
	specs = slices.Clone(specs)
	slices.SortStableFunc(specs, Precedence)
	c := compiler{table: &Table{
		Routes: make([]*Route, 0, len(specs)), limits: limits, listeners: map[string]*hosts{}, pinned: map[Object]pinned{}, certificates: map[string]*Certificate{},
	}}
	for len(specs) > 0 {
		n := 1
		for n < len(specs) && specs[n].Source == specs[0].Source {
			n++
		}
		c.addSource(specs[:n])
		specs = specs[n:]
	}
	c.shieldLimitedHosts()
	c.checkIssuer()
	return c.table, c.problems
}

// Precedence is the order in which specs claim their places.
func Precedence(a, b *Spec) int {
	if order := a.Source.Compare(b.Source); order != 0 {
		return order
	}
	return cmp.Compare(a.Name, b.Name)
}

type compiler struct {
	table    *Table
	problems []Problem
}

func (c *compiler) report(route *Route, reason Reason, message string) {
	p := Problem{route.Source, reason, message}
	// A source's problems are together at the end.
	for i := len(c.problems) - 1; i >= 0 && c.problems[i].Source == p.Source; i-- {
		if c.problems[i] == p {
			return
		}
	}
	c.problems = append(c.problems, p)
}

func (r *Route) setFault(fault string) {
	if (r.Fault == "" || r.FaultIsPublic) && fault != "" {
		r.Spec = new(*r.Spec)
		r.Fault, r.FaultIsPublic = fault, false
	}
}

func (c *compiler) breakRoute(route *Route, fault string) {
	if route.Fault == "" || route.FaultIsPublic {
		route.setFault(fault)
		c.report(route, ReasonBroken, fault)
	}
}

func (c *compiler) addSource(specs []*Spec) {
	var whole *Route
	first := len(c.table.Routes)
	for _, spec := range specs {
		route := &Route{Spec: spec}
		route.Won = route.firstWon[:0]
		c.limitPublic(route)
		if len(spec.Hosts) == 0 {
			whole = route
			continue
		}
		route.Index = len(c.table.Routes)
		c.table.Routes = append(c.table.Routes, route)
		for host, path := range route.claims() {
			c.claim(route, host, path)
		}
		c.addPatterns(route)
	}
	parts := c.table.Routes[first:]
	c.addCertificates(parts)
	// A check names no cluster, so it speaks of the gateway's own.
	if whole != nil && whole.Source.Cluster == "" {
		c.table.pinned[whole.Source.Object] = pin(whole, parts)
	}
}

func (r *Route) claims() iter.Seq2[string, claim] {
	return func(yield func(string, claim) bool) {
		for _, host := range r.Hosts {
			for _, path := range r.Prefixes {
				if !yield(host, claim{path, false}) {
					return
				}
			}
			for _, path := range r.Exact {
				if !yield(host, claim{path, true}) {
					return
				}
			}
		}
	}
}

func (c *compiler) limitPublic(route *Route) {
	allowed := c.table.limits.PublicNamespaces
	public := route.FaultIsPublic || route.Policy.Open() || len(route.Policy.PublicPaths) > 0
	if public && !route.Challenge && len(allowed) > 0 && !slices.Contains(allowed, route.Source.Namespace) {
		c.breakRoute(route, fmt.Sprintf("namespace %q may not publish without sign-in; require sign-in, or add it to --public-namespaces",
			route.Source.Namespace))
	}
}

func (l *Limits) mayClaim(namespace, host string) bool {
	allowed, limited := l.HostNamespaces[host]
	if !limited && len(l.HostNamespaces) > 0 {
		allowed, limited = l.HostNamespaces[urlpath.WildcardOf(host)]
	}
	return !limited || slices.Contains(allowed, namespace)
}

func (c *compiler) hostsOf(route *Route) *hosts {
	if route.Challenge {
		return &c.table.challenges
	}
	if c.table.listeners[route.Listener] == nil {
		c.table.listeners[route.Listener] = &hosts{tcp: route.TCP}
	}
	return c.table.listeners[route.Listener]
}

// Where names a claim of the route for people.
func (r *Route) Where(host, path string) string {
	switch {
	case r.TCP && host == AnyHost:
		return "listener " + r.Listener
	case r.TCP:
		return host + " on listener " + r.Listener
	case r.Listener != "":
		return host + path + " on listener " + r.Listener
	}
	return host + path
}

func (c *compiler) claim(route *Route, host string, path claim) {
	namespace, h := route.Source.Namespace, c.hostsOf(route)
	lose := func(reason Reason, why string) { c.report(route, reason, route.Where(host, path.path)+" "+why) }
	if !c.table.limits.mayClaim(namespace, host) {
		lose(ReasonForbidden, fmt.Sprintf("may not be claimed by namespace %q; choose another host, or add it to --host-namespaces", namespace))
		return
	}
	// Waiting for a server name would stall a protocol in which the server speaks first.
	if route.TCP && (host == AnyHost && h.named() || host != AnyHost && h.any != nil) {
		lose(ReasonConflict, "cannot mix routes with and without gateway/sni, and an older route is of the other kind; use another listener")
		return
	}
	s := h.site(host)
	if s.paths == nil && host == c.table.limits.Home && route.Listener == "" && !route.Challenge {
		s.paths = make(map[claim]*Route, cap(c.table.Routes))
	}
	holder := s.paths[path]
	var parent *Route // "/" is no one's own, so a prefix of one segment has none
	var parentPath claim
	if path.exact || strings.LastIndexByte(path.path, '/') > 0 {
		parent, parentPath = s.findPrefix(path.path)
	}
	switch {
	case holder == route:
	case holder != nil && holder.Source == route.Source:
		// Neither is older, and the wrong guess could be the laxer one.
		c.breakRoute(holder, fmt.Sprintf("two of its routes claim %s; give each its own host or path", route.Where(host, path.path)))
		s.guarded = true
	case holder != nil:
		lose(ReasonConflict, fmt.Sprintf("is already routed to %s, which has precedence; choose another place", holder.Source))
	case parent != nil && !parent.admitsNesting(namespace, parentPath):
		lose(ReasonConflict, fmt.Sprintf("lies under %s of %s; choose another path, or have it add %q to gateway/share-with",
			parentPath.path, parent.Source, namespace))
	default:
		s.add(path, route)
		route.Won = append(route.Won, Claim{host, path.path, path.exact})
	}
}

// addPatterns never conflicts: where a pattern meets a claim is settled for each request.
func (c *compiler) addPatterns(route *Route) {
	if len(route.Patterns) == 0 {
		return
	}
	for _, host := range route.Hosts {
		if c.table.limits.mayClaim(route.Source.Namespace, host) {
			s := c.hostsOf(route).site(host)
			s.patterned, s.guarded = append(s.patterned, route), true
			route.Won = append(route.Won, Claim{Host: host, Path: route.patternsText()})
		}
	}
}

// shieldLimitedHosts keeps a wildcard from taking a host that its namespace
// could not have claimed by name.
func (c *compiler) shieldLimitedHosts() {
	for _, h := range append(slices.Collect(maps.Values(c.table.listeners)), &c.table.challenges) {
		// Sorted, so that a wildcard is shielded before the names below it.
		for _, host := range slices.Sorted(maps.Keys(c.table.limits.HostNamespaces)) {
			if h.tcp && h.any != nil {
				break // it reads no name
			}
			s := h.find(host)
			for _, route := range slices.AppendSeq(slices.Clone(s.patterned), maps.Values(s.paths)) {
				if !c.table.limits.mayClaim(route.Source.Namespace, host) {
					h.site(host)
				}
			}
		}
	}
}

func (c *compiler) checkIssuer() {
	if c.table.limits.IssuerHost == "" {
		return
	}
	m := c.table.Match("", c.table.limits.IssuerHost, strings.TrimSuffix(c.table.limits.IssuerPath, "/")+"/.well-known/openid-configuration")
	// A route for any host says nothing of whether the provider's name leads here.
	if m.Route != nil && m.Route.Policy.Auth == AuthRequired && !m.Public && c.table.Serves(c.table.limits.IssuerHost) {
		c.report(m.Route, ReasonLockout, fmt.Sprintf("it puts the identity provider, %s%s, behind sign-in, so no one can sign in; set gateway/auth: none",
			c.table.limits.IssuerHost, c.table.limits.IssuerPath))
	}
}

func pin(whole *Route, parts []*Route) pinned {
	p := pinned{whole: whole}
	differ := false
	for _, part := range parts {
		whole.setFault(part.Fault)
		differ = differ || part.Name != "" && !part.TCP && !reflect.DeepEqual(part.Policy, whole.Policy)
	}
	if !differ {
		return p
	}
	whole.setFault("its routes have different rules and none of them takes this URL, so no rule applies")
	p.parts = &hosts{}
	for _, part := range parts {
		for host, path := range part.claims() {
			if s := p.parts.site(host); !part.TCP && s.paths[path] == nil {
				s.add(path, part)
			}
		}
	}
	return p
}
