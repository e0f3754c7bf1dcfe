package translate

import (
	"errors"
	"fmt"
	"strings"

	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/urlpath"
)

var identityRuleKeys = []string{"allow-groups", "allow-users", "allow-email-domains"}

func readPolicy(r *reader, defaultAuth routes.Auth) routes.Policy {
	policy := routes.Policy{
		Auth: value(r, "auth", defaultAuth, ParseAuth),
		Allow: routes.Allow{
			Anyone:       true,
			Groups:       list(r, "allow-groups", parseName),
			Users:        list(r, "allow-users", parseName),
			EmailDomains: list(r, "allow-email-domains", urlpath.ParseEmailDomain),
		},
		PublicPaths:   list(r, "public-paths", urlpath.ParsePrefix),
		CIDRs:         list(r, "allow-cidrs", request.ParseNetwork),
		Origins:       list(r, "allow-origins", urlpath.ParseOrigin),
		ForwardGroups: list(r, "forward-groups", parseName),
	}
	for _, key := range identityRuleKeys {
		rule, _, found := r.lookup(key)
		if !found {
			continue
		}
		policy.Allow.Anyone = false
		if policy.Auth != routes.AuthRequired {
			auth, _, _ := r.lookup("auth")
			r.annotations.faults = append(r.annotations.faults, fmt.Sprintf(
				"%s lets everyone in, but %s lets only some in; remove one, or open single paths with gateway/public-paths", auth, rule))
		}
	}
	return policy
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

// checkEmptyRules finds allow- lists with nothing in them, which a template
// with a missing value leaves behind.
func (a *annotations) checkEmptyRules(names []string) {
	for _, route := range append([]string{""}, names...) {
		for _, key := range knownKeys {
			s := setting{key, route}
			if text, found := a.values[s]; found && strings.HasPrefix(key, "allow-") {
				if _, err := splitList(text); err != nil {
					a.faults = append(a.faults, describe(s, text, err))
				}
			}
		}
	}
}

// restricts reports whether a policy keeps anyone out.
func restricts(policy *routes.Policy) bool { return !policy.Open() || len(policy.CIDRs) > 0 }
