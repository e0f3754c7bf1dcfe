package dropin

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/provider"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
)

type rule struct {
	text    string
	matches matcher
	route   *routes.Route
}

func (c *Config) readRules(o options) (err error) {
	c.SignIn.Providers = map[string]provider.Provider{}
	if c.fallback, err = c.route(o, "default", "default-action", "default-provider", "whitelist", "domain"); err != nil {
		return err
	}
	c.SignIn.Providers[""] = c.SignIn.Providers[c.fallback.Policy.Provider]

	names := map[string]bool{}
	for key := range o {
		if parts := strings.Split(key, "."); parts[0] == "rule" {
			names[parts[1]] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		prefix := "rule." + name + "."
		r := rule{text: o.text(prefix + "rule")}
		if r.matches, err = parseMatcher(r.text); err != nil {
			return fmt.Errorf("%srule is %q: %w", prefix, r.text, err)
		}
		o[prefix+"action"] = append([]string{"auth"}, o[prefix+"action"]...)
		o[prefix+"provider"] = append([]string{o.text("default-provider")}, o[prefix+"provider"]...)
		users, domains := prefix+"whitelist", prefix+"domains"
		if o[users] == nil && o[domains] == nil {
			users, domains = "whitelist", "domain"
		}
		if r.route, err = c.route(o, name, prefix+"action", prefix+"provider", users, domains); err != nil {
			return err
		}
		c.rules = append(c.rules, r)
	}
	// The other program left overlaps to chance. Here sign-in wins, then the longer rule.
	slices.SortStableFunc(c.rules, func(a, b rule) int {
		return cmp.Or(cmp.Compare(a.route.Policy.Auth, b.route.Policy.Auth), cmp.Compare(len(b.text), len(a.text)))
	})
	return nil
}

// route makes the route of a rule, given the keys of its options.
func (c *Config) route(o options, name, actionKey, providerKey, usersKey, domainsKey string) (*routes.Route, error) {
	action, err := o.choice(actionKey, "auth", "allow")
	if err != nil {
		return nil, err
	}
	policy := routes.Policy{Auth: routes.AuthRequired}
	if action == "allow" {
		policy.Auth = routes.AuthNone
	}
	if policy.Provider, err = o.choice(providerKey, providerNames...); err != nil {
		return nil, err
	}
	if c.SignIn.Providers[policy.Provider] == nil {
		if c.SignIn.Providers[policy.Provider], err = newProvider(o, policy.Provider); err != nil {
			return nil, err
		}
	}
	either, err := o.boolean("match-whitelist-or-domain")
	if err != nil {
		return nil, err
	}
	users, domains := o.list(usersKey), o.list(domainsKey)
	policy.Allow = routes.Allow{Anyone: users == nil && domains == nil, Users: users}
	for _, written := range domains {
		domain, err := urlpath.ParseEmailDomain(written)
		if err != nil {
			return nil, fmt.Errorf("%s has %q: %w", domainsKey, written, err)
		}
		if either || users == nil {
			policy.Allow.EmailDomains = append(policy.Allow.EmailDomains, domain)
		}
	}
	if !policy.Allow.Anyone && len(users)+len(policy.Allow.EmailDomains) == 0 {
		c.warn("%s or %s is set but empty, so rule %q admits no one; fill it in or unset it", usersKey, domainsKey, name)
	}
	return routes.Standalone(routes.Object{Namespace: "rule", Name: name}, &policy), nil
}

// Match finds the rule for a request. One that apps could read as falling under
// rules that admit different people is ambiguous.
func (c *Config) Match(r *request.Request) routes.Selection {
	find := func(path string, lastValue bool) *routes.Route {
		decoded, err := url.PathUnescape(path)
		if err != nil {
			decoded = path
		}
		for _, rule := range c.rules {
			if rule.matches(&subject{r, decoded, lastValue}) {
				return rule.route
			}
		}
		return c.fallback
	}
	canonical := urlpath.Canonical(r.Path)
	m := routes.Selection{Route: find(canonical, false), Guarded: true}
	if len(c.rules) > 0 {
		admitsSame := func(other *routes.Route) bool { return reflect.DeepEqual(other.Policy, m.Route.Policy) }
		pathsAgree := urlpath.Agree(r.Path, func(path string) bool { return admitsSame(find(path, false)) })
		queriesAgree := r.Query == "" || admitsSame(find(canonical, true))
		m.Ambiguous = !pathsAgree || !queriesAgree
	}
	m.Public = m.Route.Policy.Auth == routes.AuthNone && !m.Ambiguous

	// There is no setting for other origins, so hosts that share a cookie trust each other.
	if origin := r.Header.Get("Origin"); r.Method != http.MethodOptions && c.shareCookie(origin, r.Hostname) {
		policy := *m.Route.Policy
		policy.Origins = []string{origin}
		m.Route = routes.Standalone(m.Route.ID.Source.Object, &policy)
	}
	return m
}

func (c *Config) shareCookie(origin, host string) bool {
	_, authority, _ := urlpath.SplitURL(origin)
	other, _, ok := urlpath.SplitHost(authority)
	return ok && slices.ContainsFunc(c.SignIn.CookieDomains, func(domain string) bool {
		return urlpath.InDomain(other, domain) && urlpath.InDomain(host, domain)
	})
}
