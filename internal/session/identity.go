package session

import (
	"cmp"
	"slices"
	"time"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session/seal"
)

// An Identity is what the provider says of a person, or a token of a machine.
type Identity struct {
	Subject       string   `json:"sub,omitempty"`
	User          string   `json:"user"`
	Email         string   `json:"email,omitempty"`
	EmailVerified bool     `json:"verified,omitempty"`
	Groups        []string `json:"groups,omitempty"`
	// GroupsWithheld says that the provider left the groups out because there
	// are too many, as Entra does.
	GroupsWithheld bool `json:"withheld,omitempty"`
	// PersonalAccount says that no organization manages the account, so the
	// domain of its address is no proof of membership.
	PersonalAccount bool `json:"personal,omitempty"`
	// Provider and Issuer are empty for the provider of the flags. Otherwise the
	// subject, the user and each group begin with the provider's name and a colon.
	Provider string `json:"provider,omitempty"`
	Issuer   string `json:"iss,omitempty"`
	// Claims are those of --keep-claims.
	Claims map[string][]string `json:"claims,omitempty"`
	// Machine, if set, is ISSUER:SUBJECT, and all else but Claims is empty. A machine has no stored session.
	Machine string `json:"-"`
}

// VerifiedEmail returns the address if it can be relied on, else "".
func (i *Identity) VerifiedEmail() string {
	if !i.EmailVerified {
		return ""
	}
	return i.Email
}

// SamePerson reports whether two identities name one account.
func (i *Identity) SamePerson(other *Identity) bool {
	return i.Provider == other.Provider && i.Subject == other.Subject && i.User == other.User
}

// EmailForDomainRules returns the address if its domain may admit the person, else "".
func (i *Identity) EmailForDomainRules() string {
	if i.PersonalAccount {
		return ""
	}
	return i.VerifiedEmail()
}

// ProviderName returns the name of the provider that the person signed in at, or "" for a machine.
func (i *Identity) ProviderName() string {
	if i.Machine != "" {
		return ""
	}
	return cmp.Or(i.Provider, routes.DefaultProvider)
}

// Name returns that of the person or the machine.
func (i *Identity) Name() string { return cmp.Or(i.Machine, i.User) }

// FormatVersion implements seal.Versioned.
func (i *Identity) FormatVersion() byte { return seal.VersionFor(i.Provider) }

// An Authentication is how and when a person proved who they are, by the provider's word.
type Authentication struct {
	ACR []string  `json:"acr,omitempty"` // only Entra gives several
	At  time.Time `json:"at,omitzero"`   // zero if the provider does not say
}

// covers reports whether it meets every rule that another does.
func (a Authentication) covers(other Authentication) bool {
	return routes.IsSubset(other.ACR, a.ACR) && !other.At.After(a.At)
}

// maxAuthentications bounds those of a session, which a cookie may have to hold.
const maxAuthentications = 4

// addAuthentication keeps the earlier ones that a new one does not cover, the latest first. So to
// step up for one app takes nothing from a tab with another.
func addAuthentication(earlier []Authentication, next Authentication) []Authentication {
	if (Authentication{}).covers(next) ||
		slices.ContainsFunc(earlier, func(a Authentication) bool { return a.covers(next) }) {
		return earlier
	}
	all := append([]Authentication{next}, slices.DeleteFunc(slices.Clone(earlier), next.covers)...)
	return all[:min(len(all), maxAuthentications)]
}
