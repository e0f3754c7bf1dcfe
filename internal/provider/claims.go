package provider

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/session"
)

const maxNameBytes = 1024

// EmailTrust says when an email address counts as verified.
type EmailTrust int

// The values of EmailTrust.
const (
	TrustVerified     EmailTrust = iota // only if email_verified is true
	TrustUnlessDenied                   // unless email_verified is false
	TrustAlways
)

// A Mapping says which claims make up an identity. Each name is tried as a
// literal key first, then as a dotted path.
type Mapping struct {
	User string
	// UserFlag is the flag that sets User, for error messages.
	UserFlag string
	Groups   []string
	Email    EmailTrust
	// Keep are the claims that sessions keep as they are.
	Keep []string
	// Provider is the name of a further provider, or empty. With it, the identity records the issuer.
	Provider, issuer string

	// needsHostedDomain is set for Google, where anyone can open an account under a
	// company's address. Only the accounts that a company manages have the hd claim.
	needsHostedDomain bool
}

// claims are the members of a JSON object. Providers send any shape, so each
// is decoded only when it is asked for, and never fails.
type claims map[string]json.RawMessage

func object(raw []byte) claims {
	var c claims
	if json.Unmarshal(raw, &c) != nil {
		return nil
	}
	return c
}

// The parts of a JWT that hold JSON.
const (
	jwtHeader  = 0
	jwtPayload = 1
)

// unverified reads a part of a JWT and checks nothing. It returns nil for anything else.
func unverified(token string, part int) claims {
	parts := strings.SplitN(token, ".", 3)
	if len(parts) != 3 {
		return nil
	}
	raw, err := base64.RawURLEncoding.DecodeString(parts[part])
	if err != nil {
		return nil
	}
	return object(raw)
}

// find returns nil for a claim that is absent or null.
func (c claims) find(name string) json.RawMessage {
	if raw := c[name]; raw != nil && string(raw) != "null" {
		return raw
	}
	// Try each dot as the separator, since a key may itself hold dots, as a Keycloak client ID can.
	for i := range len(name) {
		if name[i] == '.' {
			if raw := object(c[name[:i]]).find(name[i+1:]); raw != nil {
				return raw
			}
		}
	}
	return nil
}

// text reads a string, a number or a boolean, alone or as an array's only item.
func text(raw json.RawMessage) string {
	var s string
	var items []json.RawMessage
	switch {
	case len(raw) == 0 || raw[0] == '{' || json.Unmarshal(raw, &s) == nil:
		return s
	case json.Unmarshal(raw, &items) != nil:
		return string(raw)
	case len(items) == 1 && items[0][0] != '[':
		return text(items[0])
	}
	return ""
}

// texts reads an array, a single value, or the keys of an object.
func texts(raw json.RawMessage) []string {
	if members := object(raw); members != nil {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(members)), func(key string) bool {
			value := string(members[key])
			return key == "" || value == "false" || value == "null"
		})
	}
	var items []json.RawMessage
	if json.Unmarshal(raw, &items) != nil {
		items = []json.RawMessage{raw}
	}
	var all []string
	for _, item := range items {
		if s := text(item); s != "" {
			all = append(all, s)
		}
	}
	return all
}

// first returns the first source that has the claim, or nil.
func first(sources []claims, name string) claims {
	for _, source := range sources {
		if source.find(name) != nil {
			return source
		}
	}
	return nil
}

// names returns the claims that make up an identity.
func (m Mapping) names() []string {
	names := slices.Concat([]string{"sub", m.User, "email"}, m.Groups, m.Keep)
	if m.needsHostedDomain {
		names = append(names, "hd")
	}
	return names
}

// complete reports whether c has every claim of an identity, so that the user endpoint could add nothing.
func (m Mapping) complete(c claims) bool {
	return !slices.ContainsFunc(m.names(), func(name string) bool { return c.find(name) == nil })
}

// identity takes each claim from the first source that has it.
func (m Mapping) identity(sources ...claims) (session.Identity, error) {
	id := session.Identity{Subject: text(sources[0]["sub"]), User: text(first(sources, m.User).find(m.User))}
	if id.User == "" || len(id.User) > maxNameBytes {
		var names []string
		for _, source := range sources {
			names = slices.AppendSeq(names, maps.Keys(source))
		}
		slices.Sort(names)
		message := fmt.Sprintf("the provider sent no usable %q claim; set %s to one that it sends: %.500s",
			m.User, m.UserFlag, strings.Join(slices.Compact(names), ", "))
		return id, &ClaimError{Message: message}
	}
	if email := text(first(sources, "email")["email"]); len(email) <= maxNameBytes {
		id.Email = email
		id.EmailVerified = email != "" && m.Email.accepts(email, sources)
	}
	if m.User == "email" && !id.EmailVerified {
		message := fmt.Sprintf("the user name is the email address %q, which the provider has not verified; "+
			"verify it there, then sign in again", id.User)
		return id, &ClaimError{Message: message}
	}
	id.PersonalAccount = m.needsHostedDomain && text(first(sources, "hd")["hd"]) == ""
	for _, name := range m.Groups {
		source := first(sources, name)
		id.Groups = append(id.Groups, texts(source.find(name))...)
		// The token points to a URL in place of the groups. We never call a URL that a token names.
		if source == nil && (object(sources[0]["_claim_names"])[name] != nil || text(sources[0]["hasgroups"]) == "true") {
			id.GroupsWithheld = true
		}
	}
	id.Claims = keptClaims(m.Keep, sources...)
	m.qualifyIdentity(&id)
	return id, nil
}

func (t EmailTrust) accepts(email string, sources []claims) bool {
	for _, source := range sources {
		// email_verified counts only in a source that has the same address.
		if verified := source.find("email_verified"); verified != nil && text(source["email"]) == email {
			return t == TrustAlways || strings.EqualFold(text(verified), "true")
		}
	}
	return t != TrustVerified
}
