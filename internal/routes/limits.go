package routes

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
)

// Limits are the operator's bounds on what a namespace may publish.
type Limits struct {
	Home string // the host name of --url
	// CookieDomains are those to whose every host the session cookie goes.
	CookieDomains []string
	// HostNamespaces gives, for a host, a wildcard or AnyHost, the namespaces that share it, and alone may use it.
	// "*" for AnyHost shares every host that has no entry.
	HostNamespaces map[string]Namespaces
	// OwnNamespaces are the gateway's. An ACME solver there works on every host.
	OwnNamespaces []string
	// PublicNamespaces, if any, are the only ones that may skip sign-in.
	PublicNamespaces []string
	// IssuerHost and IssuerPath say where the provider is, if it could be
	// behind this gateway. That match must stay public.
	IssuerHost, IssuerPath string
}

// MayUse reports whether the operator lets a namespace claim a host. Its holder may still refuse.
func (l *Limits) MayUse(namespace, host string) bool {
	listed, found := l.namespacesOf(host)
	return !found || listed.Has(namespace)
}

// IsKeptFor reports whether the operator has named a namespace for a host by its full name.
func (t *Table) IsKeptFor(namespace, host string) bool {
	return t.limits.HostNamespaces[host].Has(namespace)
}

// namespacesOf returns the entry of HostNamespaces that holds for a host.
func (l *Limits) namespacesOf(host string) (listed Namespaces, found bool) {
	if len(l.HostNamespaces) == 0 {
		return nil, false
	}
	if strings.HasPrefix(host, DeepWildcard) {
		host = host[len("*."):]
	}
	for _, name := range [...]string{host, urlpath.WildcardOf(host)} {
		if listed, found := l.HostNamespaces[name]; found {
			return listed, true
		}
	}
	if all := l.HostNamespaces[AnyHost]; slices.Contains(all, "*") {
		return all, true
	}
	return nil, false
}

// publicFault returns why a namespace may not skip sign-in, or "" if it may.
func (l *Limits) publicFault(namespace string) string {
	if len(l.PublicNamespaces) == 0 || slices.Contains(l.PublicNamespaces, namespace) {
		return ""
	}
	return fmt.Sprintf("namespace %q may not publish without sign-in; require sign-in, or add it to --public-namespaces",
		namespace)
}

// excludes reports whether a host is kept for some namespaces, and the virtual host has a route of another.
func (l *Limits) excludes(host string, s *virtualHost) bool {
	allowed, limited := l.HostNamespaces[host]
	if !limited {
		return false
	}
	for namespace := range s.namespaces.all {
		if !allowed.Has(namespace) {
			return true
		}
	}
	return false
}

// lockout returns the problem of a route that puts the provider behind sign-in, or the zero Outcome.
func (t *Table) lockout() Outcome {
	host, path := t.limits.IssuerHost, t.limits.IssuerPath
	// A route for any host says nothing of whether the provider's name leads here.
	if host == "" || !t.Serves(host) {
		return Outcome{}
	}
	discovery := strings.TrimSuffix(path, "/") + "/.well-known/openid-configuration"
	selected := t.Match(&request.Request{Hostname: host, Path: discovery})
	if selected.Route == nil || selected.Route.Policy.Auth != AuthRequired || selected.Public {
		return Outcome{}
	}
	message := fmt.Sprintf("it puts the identity provider, %s%s, behind sign-in, so no one can sign in; "+
		"set gateway/auth: none", host, path)
	return Outcome{Source: selected.Route.ID.Source, Reason: ReasonLockout, Message: message}
}

// KeptHosts lists the hosts and wildcards that may be kept from a route, whether or not any route names them.
func (t *Table) KeptHosts() []string {
	hosts := slices.Collect(maps.Keys(t.limits.HostNamespaces))
	hosts = slices.AppendSeq(append(hosts, t.limits.Home), maps.Keys(t.seniority.inGrace))
	for _, domain := range t.limits.CookieDomains {
		hosts = append(hosts, domain, "*."+domain)
	}
	return hosts
}
