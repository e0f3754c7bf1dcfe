package routes

import (
	"slices"
	"strings"
)

// An IdentityHeader tells an app one thing about who is calling.
type IdentityHeader struct {
	Name   string // canonical
	Folded string // as header.Fold gives it
	Holds  Fact
}

// A Fact is something that an app can be told of the caller.
type Fact string

// The facts.
const (
	FactUser        Fact = "user"
	FactMachine     Fact = "machine"
	FactClient      Fact = "client"
	FactSubject     Fact = "subject"
	FactEmail       Fact = "email"
	FactGroups      Fact = "groups"
	FactAssertion   Fact = "assertion"
	FactAccessToken Fact = "access-token"
	FactIDToken     Fact = "id-token"
)

// Facts lists them all.
var Facts = []Fact{
	FactUser, FactMachine, FactClient, FactSubject, FactEmail, FactGroups, FactAssertion, FactAccessToken, FactIDToken,
}

// ClaimFact, before the name of a claim that sessions keep, is a fact too.
const ClaimFact = "claim:"

// Claim returns the name of the claim that the fact is, or "".
func (f Fact) Claim() string {
	if name, isClaim := strings.CutPrefix(string(f), ClaimFact); isClaim {
		return name
	}
	return ""
}

// IsProviderToken reports whether the fact is one of the provider's tokens.
func (f Fact) IsProviderToken() bool { return f == FactAccessToken || f == FactIDToken }

// IsProof reports whether whoever holds the fact can show it to others.
func (f Fact) IsProof() bool { return f == FactAssertion || f.IsProviderToken() }

// Tells reports whether one of the policy's own headers holds such a fact.
func (p *Policy) Tells(such func(Fact) bool) bool {
	return slices.ContainsFunc(p.Headers, func(h IdentityHeader) bool { return such(h.Holds) })
}

// SetsHeader reports whether a folded name is that of one of the policy's own headers.
func (p *Policy) SetsHeader(folded []byte) bool {
	return slices.ContainsFunc(p.Headers, func(h IdentityHeader) bool { return h.Folded == string(folded) })
}
