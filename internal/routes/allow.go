package routes

import (
	"slices"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/request/urlpath"
)

// Auth says whether a route needs sign-in. The zero Auth refuses everyone.
type Auth int

// The values of Auth.
const (
	AuthRefuse   Auth = iota
	AuthRequired      // only people whom the Allow rules admit
	AuthOptional      // everyone; the app is told of those who are signed in
	AuthNone          // everyone; the app is told of no one
)

func (a Auth) String() string { return [...]string{"refuse", "required", "optional", "none"}[a] }

// DefaultProvider is the name of the provider of the flags.
const DefaultProvider = "oidc"

// AnyProvider in Allow.Providers stands for each further provider.
const AnyProvider = "*"

// Allow says which signed-in people, and which machines, are admitted. Any one
// match admits, and the zero Allow admits no one.
type Allow struct {
	Anyone       bool     // of the default provider
	Providers    []string // further ones, all of whose people are admitted
	Groups       []string
	Users        []string
	EmailDomains []string // lower case
	// Machines alone admits a machine. A final "*" matches any rest.
	Machines []string

	// ReadOnlyGroups and Grants admit only some requests, so Admits leaves them to its caller.
	ReadOnlyGroups []string
	Grants         []Grant

	// MayNameFurther says that the gateway has further providers. A table does not know their
	// names, so a name with a colon may then be one's, and so may any domain.
	MayNameFurther bool
}

// A Grant admits a person until a time.
type Grant struct {
	User  string
	Until time.Time
}

func (g Grant) String() string { return g.User + "=" + g.Until.Format(time.RFC3339) }

// Admits reports whether the rules admit a person for good. The provider is "" for
// the default one. The email must be one that the provider has verified, or empty.
func (a *Allow) Admits(provider, user, email string, groups []string) bool {
	if a.admitsAllOf(provider) || slices.Contains(a.Users, user) || hasAny(groups, a.Groups) {
		return true
	}
	return HasDomain(a.EmailDomains, email)
}

func (a *Allow) admitsAllOf(provider string) bool {
	if provider == "" {
		return a.Anyone
	}
	return slices.Contains(a.Providers, provider) || slices.Contains(a.Providers, AnyProvider)
}

func hasAny(all, wanted []string) bool {
	return slices.ContainsFunc(wanted, func(item string) bool { return slices.Contains(all, item) })
}

// HasDomain reports whether an email address is at one of some domains, which are in lower case.
func HasDomain(domains []string, email string) bool {
	_, domain, found := strings.Cut(email, "@")
	return found && slices.Contains(domains, urlpath.LowerASCII(domain))
}

// LetsRead reports whether the rules admit the requests of a person in these groups that only read.
func (a *Allow) LetsRead(groups []string) bool { return hasAny(groups, a.ReadOnlyGroups) }

// GrantedUntil returns the end of a user's last grant, or the zero time.
func (a *Allow) GrantedUntil(user string) (until time.Time) {
	for _, grant := range a.Grants {
		if grant.User == user && grant.Until.After(until) {
			until = grant.Until
		}
	}
	return until
}

// NamesPeople reports whether the rules say which people they admit, beyond all of the default provider.
func (a *Allow) NamesPeople() bool {
	return len(a.Providers)+len(a.Groups)+len(a.Users)+len(a.EmailDomains)+len(a.ReadOnlyGroups) > 0
}

// AdmitsMachine reports whether the rules admit the machine with this name.
func (a *Allow) AdmitsMachine(name string) bool {
	return slices.ContainsFunc(a.Machines, func(pattern string) bool { return matchesPattern(pattern, name) })
}

// Implies reports whether the other rules admit everyone whom these do.
func (a *Allow) Implies(other *Allow) bool {
	takesEveryone := other.Anyone && (!a.MayNameFurther || other.admitsAllOf(AnyProvider))
	takesByProvider := func(name string) bool {
		provider, _, isQualified := strings.Cut(name, ":")
		return takesEveryone || other.Anyone && (!isQualified || other.admitsAllOf(provider))
	}
	takesUser := func(user string) bool { return takesByProvider(user) || slices.Contains(other.Users, user) }
	takesGroup := func(group string) bool { return takesByProvider(group) || slices.Contains(other.Groups, group) }
	takesReaders := func(group string) bool { return takesGroup(group) || slices.Contains(other.ReadOnlyGroups, group) }
	takesGrant := func(g Grant) bool { return takesUser(g.User) || !other.GrantedUntil(g.User).Before(g.Until) }
	return (other.Anyone || !a.Anyone) && every(a.Providers, other.admitsAllOf) &&
		every(a.Users, takesUser) && every(a.Groups, takesGroup) &&
		every(a.ReadOnlyGroups, takesReaders) && every(a.Grants, takesGrant) &&
		(takesEveryone || IsSubset(a.EmailDomains, other.EmailDomains)) &&
		(slices.Contains(other.Machines, "*") || IsSubset(a.Machines, other.Machines))
}

func every[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}
