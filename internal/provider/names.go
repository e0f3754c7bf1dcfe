package provider

import (
	"strings"

	"github.com/gateway/gateway/internal/session"
)

// A further provider's subjects, users, groups and session IDs begin with its name
// and a colon from the moment that they are read. So none can equal another provider's.

func (m Mapping) qualify(name string) string {
	if m.Provider == "" || name == "" {
		return name
	}
	return m.Provider + ":" + name
}

// bare reverses qualify.
func (m Mapping) bare(name string) string {
	if m.Provider == "" {
		return name
	}
	return strings.TrimPrefix(name, m.Provider+":")
}

func (m Mapping) qualifyIdentity(id *session.Identity) {
	if m.Provider == "" {
		return
	}
	id.Provider, id.Issuer = m.Provider, m.issuer
	id.Subject, id.User = m.qualify(id.Subject), m.qualify(id.User)
	for i, group := range id.Groups {
		id.Groups[i] = m.qualify(group)
	}
}

// maxClaimBytes bounds a claim that is kept. A longer one is left out, and so meets no rule.
const maxClaimBytes = 4 << 10

func keptClaims(names []string, sources ...claims) (kept map[string][]string) {
	for _, name := range names {
		raw := first(sources, name).find(name)
		if values := texts(raw); len(values) > 0 && len(raw) <= maxClaimBytes {
			if kept == nil {
				kept = map[string][]string{}
			}
			kept[name] = values
		}
	}
	return kept
}
