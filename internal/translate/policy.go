package translate

import (
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/gateway/gateway/internal/auth/guard"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
)

// The keys that this file reads.
var (
	AuthKey              = Define("auth")
	publicPathsKey       = Define("public-paths")
	allowGroupsKey       = Define("allow-groups")
	allowUsersKey        = Define("allow-users")
	allowEmailDomainsKey = Define("allow-email-domains")
	allowMachinesKey     = Define("allow-machines")
	audiencesKey         = Define("audiences")
	AllowCIDRsKey        = Define("allow-cidrs")
	denyCIDRsKey         = Define("deny-cidrs")
	publicCIDRsKey       = Define("public-cidrs")
	allowOriginsKey      = Define("allow-origins")
	forwardGroupsKey     = Define("forward-groups")
)

// namingKeys say whom a route admits. With none of them, it admits everyone of the default provider.
var namingKeys = []string{
	allowGroupsKey, allowUsersKey, allowEmailDomainsKey, allowMachinesKey, allowProvidersKey, readOnlyGroupsKey,
}

// identityRuleKeys are all that need to know who is calling.
var identityRuleKeys = append([]string{
	grantsKey, denyUsersKey, denyGroupsKey, requireClaimsKey, requireACRKey, maxAuthAgeKey,
}, namingKeys...)

// accessKeys are all that say who may open an app.
var accessKeys = append([]string{
	AuthKey, AllowCIDRsKey, denyCIDRsKey, EnabledKey, portalKey, tunnelKey,
}, identityRuleKeys...)

// ReadPolicy reads who may use a route.
func ReadPolicy(r *Reader, defaultAuth routes.Auth, namespace string, opts Options) *routes.Policy {
	faults := len(r.RouteFaults)
	policy := &routes.Policy{
		Auth:        Value(r, AuthKey, defaultAuth, ParseAuth),
		Allow:       readAllow(r, opts),
		PublicPaths: List(r, publicPathsKey, urlpath.ParsePrefix),
		Guards:      readGuards(r),
		PublicCIDRs: List(r, publicCIDRsKey, request.ParseNetwork),
	}
	policy.CallerGuards = readCallerGuards(r, &policy.Allow, opts)
	r.AccessUnclear = r.AccessUnclear || len(r.RouteFaults) > faults
	policy.Origins = List(r, allowOriginsKey, urlpath.ParseOrigin)
	policy.ForwardGroups = List(r, forwardGroupsKey, parseName)
	policy.Audiences = List(r, audiencesKey, Verbatim)
	policy.Headers = readIdentityHeaders(r, namespace, opts)
	readTunnel(r, policy)
	for _, key := range identityRuleKeys {
		if rule, _, found := r.Lookup(key); found && policy.Auth != routes.AuthRequired {
			auth, _, _ := r.Lookup(AuthKey)
			r.FailObject("%s lets everyone in, but %s lets only some in; "+
				"remove one, or open single paths with gateway/public-paths", auth, rule)
		}
	}
	return policy
}

// readGuards reads the gateway/ annotations that each make a guard.
func readGuards(r *Reader) (guards []routes.Guard) {
	allowed, denied := List(r, AllowCIDRsKey, request.ParseNetwork), List(r, denyCIDRsKey, request.ParseNetwork)
	if rules := guard.RulesFor(allowed, denied); rules != nil {
		guards = append(guards, &guard.Addresses{Rules: rules})
	}
	return guards
}

// AddGuards gives a rule more guards. Its policy may be shared, and so is copied.
func AddGuards(rule *routes.Rule, guards ...routes.Guard) {
	rule.Policy = new(*rule.Policy)
	rule.Policy.Guards = slices.Concat(rule.Policy.Guards, guards)
}

// parseName reads a user's or group's name, which may be nearly any text.
func parseName(text string) (string, error) {
	switch {
	case text == "*":
		return "", errors.New("there are no wildcards; to take in everyone, remove the annotation")
	case strings.HasPrefix(text, "- "):
		return "", errors.New("write the names with commas between, and no dashes")
	}
	return text, nil
}

// ParseMachine reads a machine's name, or a pattern of names.
func ParseMachine(text string) (string, error) {
	head, isOpen := strings.CutSuffix(text, "*")
	issuer, subject, found := strings.Cut(head, ":")
	switch {
	case text == "*":
	case strings.Contains(head, "*"):
		return "", errors.New("a * may only come last, where it matches any rest")
	case !found || len(validation.IsDNS1123Label(issuer)) > 0 || subject == "" && !isOpen:
		return "", errors.New("write ISSUER:SUBJECT, such as kubernetes:ci/deployer, oidc:my-client " +
			"or github:repo:acme@123/*")
	case issuer == "kubernetes" && (strings.Contains(subject, ":") || !isOpen && !strings.Contains(subject, "/")):
		return "", errors.New("write a ServiceAccount as kubernetes:NAMESPACE/NAME")
	}
	return text, nil
}

// ParseAuth reads a value of gateway/auth.
func ParseAuth(text string) (routes.Auth, error) {
	switch strings.ToLower(text) {
	case "required":
		return routes.AuthRequired, nil
	case "optional":
		return routes.AuthOptional, nil
	case "none":
		return routes.AuthNone, nil
	}
	return routes.AuthRefuse, errors.New("write required, optional or none")
}

// CheckEmptyRules finds allow- lists with nothing in them, which a template
// with a missing value leaves behind.
func (a *Annotations) CheckEmptyRules(names []string) {
	for _, route := range append([]string{""}, names...) {
		for _, key := range definedKeys {
			if !strings.HasPrefix(key, "allow-") {
				continue
			}
			s := Setting{Key: key, Route: route}
			if text, found := a.values.get(s); found {
				if _, err := SplitList(text); err != nil {
					a.ObjectFaults = append(a.ObjectFaults, Describe(s, text, err))
				}
			}
		}
	}
}

// NamesPeople reports whether the route asks for sign-in in so many words, and says which people it admits.
func NamesPeople(r *Reader, policy *routes.Policy) bool {
	return r.Has(AuthKey) && policy.Auth == routes.AuthRequired && policy.Allow.NamesPeople()
}
