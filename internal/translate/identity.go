package translate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/request/header"
	"github.com/gateway/gateway/internal/routes"
)

var identityHeadersKey = Define("identity-headers")

func readIdentityHeaders(r *Reader, namespace string, opts Options) []routes.IdentityHeader {
	named := map[string]bool{}
	return List(r, identityHeadersKey, func(item string) (routes.IdentityHeader, error) {
		h, err := parseIdentityHeader(item)
		switch {
		case err != nil:
			return h, err
		case named[h.Folded]:
			return h, errors.New("the header is named twice; remove one")
		case h.Holds.Claim() != "" && opts.checkKept(h.Holds.Claim()) != nil:
			return h, opts.checkKept(h.Holds.Claim())
		case h.Holds.IsProviderToken() && !slices.Contains(opts.TokenNamespaces, namespace):
			return h, fmt.Errorf("namespace %q may not be given the provider's tokens; "+
				"use an assertion, or add it to --token-namespaces", namespace)
		case h.Holds.IsProviderToken() && opts.KeepsNoTokens:
			return h, errors.New("the cookie store keeps no tokens; " +
				"use an assertion, or set --session-store kubernetes or valkey")
		}
		named[h.Folded] = true
		return h, nil
	})
}

func parseIdentityHeader(text string) (routes.IdentityHeader, error) {
	name, what, _ := strings.Cut(text, "=")
	kind, claim, hasName := strings.Cut(what, ":")
	fact := routes.Fact(strings.ToLower(strings.TrimSpace(kind)))
	if hasName {
		fact += routes.Fact(":" + strings.TrimSpace(claim))
	}
	if !slices.Contains(routes.Facts, fact) && fact.Claim() == "" {
		return routes.IdentityHeader{}, fmt.Errorf("write Header=what, where what is one of %v, or claim:NAME", routes.Facts)
	}
	name, err := header.ParseName(strings.TrimSpace(name))
	if header.DescribesRequest(name) {
		err = errors.New("the gateway says in that header how the request arrived; choose another")
	}
	return routes.IdentityHeader{Name: name, Folded: header.Fold(name), Holds: fact}, err
}
