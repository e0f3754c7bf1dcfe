package config

import (
	"fmt"
	"slices"
	"strings"
)

// offlineScope asks for a refresh token. That is a client's own choice, and nothing that a resource needs.
const offlineScope = "offline_access"

// ResourceScopes returns the scopes that agents are told to ask for, given those of sign-in.
func (p *Provider) ResourceScopes(signIn []string) ([]string, error) {
	scopes := tidy(strings.Fields(strings.Join(p.OIDCResourceScopes, " ")))
	if slices.Contains(scopes, offlineScope) {
		return nil, fmt.Errorf("--oidc-resource-scopes has %s, which an agent asks for by itself if it wants "+
			"a refresh token; remove it", offlineScope)
	}
	if len(scopes) > 0 {
		return scopes, nil
	}
	return slices.DeleteFunc(slices.Clone(signIn), func(scope string) bool { return scope == offlineScope }), nil
}
