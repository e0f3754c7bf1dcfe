package routes

import (
	"cmp"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
)

// Limits are the operator's bounds on what a namespace may publish.
type Limits struct {
	// HostNamespaces gives, for a host or wildcard, who alone may claim it.
	HostNamespaces map[string][]string
	// PublicNamespaces, if any, are the only ones that may skip sign-in.
	PublicNamespaces []string
}

// Compile builds a table from specs. Input order never affects the result.
// Of two claims to one place the older wins. The problems are those that arise
// between specs or from the limits; a spec's own Fault is not repeated.
func Compile(specs []*Spec, limits Limits) (*Table, []Problem) {
	specs = slices.SortedFunc(slices.Values(specs), func(a, b *Spec) int {
		if a.Source.Created != b.Source.Created {
			return cmp.Compare(a.Source.Created, b.Source.Created)
		}
		return cmp.Or(a.Source.Compare(b.Source), cmp.Compare(a.Name, b.Name))
	})
	c := compiler{limits: limits, table: &Table{pinned: map[Object]pinned{}}}
	for len(specs) > 0 {
		n := 1
		for n < len(specs) && specs[n].Source == specs[0].Source {
			n++
		}
		c.addSource(specs[:n])
		specs = specs[n:]
	}
	c.shieldLimitedHosts()
	return c.table, c.problems
}

type compiler struct {
	limits   Limits
	table    *Table
	problems []Problem
}

func (c *compiler) report(route *Route, reason Reason, message string) {
	c.problems = append(c.problems, Problem{route.Source, reason, message})
}

func (c *compiler) breakRoute(route *Route, fault string) {
	if route.Fault == "" {
		route.Fault = fault
		if p := (Problem{route.Source, ReasonBroken, fault}); !slices.Contains(c.problems, p) {
			c.problems = append(c.problems, p)
		}
	}
}

func (c *compiler) addSource(specs []*Spec) {
	var whole *Route
	var parts []*Route
	for _, spec := range specs {
		route := &Route{Spec: *spec}
		c.limitPublic(route)
		if len(spec.Hosts) == 0 {
			whole = route
			continue
		}
		parts = append(parts, route)
		route.Index = len(c.table.Routes)
		c.table.Routes = append(c.table.Routes, route)
		for host, path := range route.claims() {
			c.claim(route, host, path)
		}
	}
	if whole != nil {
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
	allowed := c.limits.PublicNamespaces
	public := route.Policy.open() || len(route.Policy.PublicPaths) > 0
	if public && len(allowed) > 0 && !slices.Contains(allowed, route.Source.Namespace) {
		c.breakRoute(route, fmt.Sprintf("namespace %q may not publish without sign-in; require sign-in, or add it to --public-namespaces",
			route.Source.Namespace))
	}
}

func (c *compiler) mayClaim(namespace, host string) bool {
	allowed, limited := c.limits.HostNamespaces[host]
	if !limited && len(c.limits.HostNamespaces) > 0 {
		allowed, limited = c.limits.HostNamespaces["*."+Parent(host)]
	}
	return !limited || slices.Contains(allowed, namespace)
}

func (c *compiler) claim(route *Route, host string, path claim) {
	namespace := route.Source.Namespace
	if !c.mayClaim(namespace, host) {
		c.report(route, ReasonForbidden, fmt.Sprintf("namespace %q may not claim %s%s; choose another host, or add it to --host-namespaces",
			namespace, host, path.path))
		return
	}
	s := c.table.hosts.site(host)
	holder := s.paths[path]
	parent, parentPath := s.findPrefix(path.path)
	switch {
	case holder == route:
	case holder != nil && holder.Source == route.Source:
		// Neither is older, and the wrong guess could be the laxer one.
		c.breakRoute(holder, fmt.Sprintf("two of its routes claim %s%s; give each its own host or path", host, path.path))
		s.guarded = true
	case holder != nil:
		c.report(route, ReasonConflict, fmt.Sprintf("%s%s is already routed to %s, which has precedence; choose another host or path",
			host, path.path, holder.Source))
	case parent != nil && parentPath.path != "/" && parent.Source.Namespace != namespace && !slices.Contains(parent.ShareWith, namespace):
		c.report(route, ReasonConflict, fmt.Sprintf("%s%s lies under %s of %s; choose another path, or have it add %q to gateway/share-with",
			host, path.path, parentPath.path, parent.Source, namespace))
	default:
		s.add(path, route)
	}
}

// shieldLimitedHosts keeps a wildcard from taking a host that its namespace
// could not have claimed by name.
func (c *compiler) shieldLimitedHosts() {
	for host := range c.limits.HostNamespaces {
		if strings.HasPrefix(host, "*.") || c.table.hosts.full[host] != nil {
			continue
		}
		for _, route := range c.table.hosts.find(host).paths {
			if !c.mayClaim(route.Source.Namespace, host) {
				c.table.hosts.site(host)
			}
		}
	}
}

func pin(whole *Route, parts []*Route) pinned {
	p := pinned{whole: whole}
	differ := false
	for _, part := range parts {
		whole.Fault = cmp.Or(whole.Fault, part.Fault)
		differ = differ || part.Name != "" && !reflect.DeepEqual(part.Policy, whole.Policy)
	}
	if !differ {
		return p
	}
	whole.Fault = cmp.Or(whole.Fault, "its routes have different rules and none of them takes this URL, so no rule applies")
	for _, part := range parts {
		for host, path := range part.claims() {
			if s := p.parts.site(host); s.paths[path] == nil {
				s.add(path, part)
			}
		}
	}
	return p
}
