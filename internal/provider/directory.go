package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
)

// A Further provider is one of --providers.
type Further struct {
	*OIDC
	Name, Title string
	// Members says who of its people may sign in at all. Its domains are the only ones whose addresses count.
	Members   routes.Allow
	Audiences []string // of its JWTs
}

// A Directory has the providers of people. A nil one has none, and may be asked
// for a provider by name or by issuer, or to vet an identity.
type Directory struct {
	own        *OIDC // nil in a tool that signs no one in
	ownDomains []string
	site       string
	further    atomic.Pointer[[]*Further]
}

// NewDirectory is given the default provider, the domains that its rules list, and the gateway's URL.
func NewDirectory(own *OIDC, domains []string, home string) *Directory {
	return &Directory{own: own, ownDomains: domains, site: siteMark(home)}
}

// SetFurther replaces the further providers.
func (d *Directory) SetFurther(all []*Further) { d.further.Store(&all) }

// Further returns the further providers, in the order of their file.
func (d *Directory) Further() []*Further {
	if d == nil {
		return nil
	}
	if all := d.further.Load(); all != nil {
		return *all
	}
	return nil
}

// Named returns a further provider, or nil.
func (d *Directory) Named(name string) *Further {
	for _, p := range d.Further() {
		if p.Name == name {
			return p
		}
	}
	return nil
}

// OfName returns the further provider that a user, a group or a subject belongs to, or "".
func (d *Directory) OfName(name string) string {
	for _, p := range d.Further() {
		if len(name) > len(p.Name) && name[len(p.Name)] == ':' && strings.HasPrefix(name, p.Name) {
			return p.Name
		}
	}
	return ""
}

// IssuerOf returns the provider that a token claims to be from, which is "" for the default one.
func (d *Directory) IssuerOf(raw string) (provider string, isKnown bool) {
	if p := d.byIssuer(text(unverified(raw, jwtPayload)["iss"])); p != nil {
		return p.config.Mapping.Provider, true
	}
	return "", false
}

func (d *Directory) all(yield func(*OIDC) bool) {
	if d == nil || d.own != nil && !yield(d.own) {
		return
	}
	for _, p := range d.Further() {
		if p.OIDC != nil && !yield(p.OIDC) {
			return
		}
	}
}

func (d *Directory) byIssuer(issuer string) *OIDC {
	for p := range d.all {
		if p.config.Issuer == issuer {
			return p
		}
	}
	return nil
}

// of returns the provider that vouched for someone.
// It is nil if that has gone, or its name now stands for another issuer.
func (d *Directory) of(id *session.Identity) *OIDC {
	if id.Provider == "" {
		return d.own
	}
	if p := d.Named(id.Provider); p != nil && p.config.Issuer == id.Issuer {
		return p.OIDC
	}
	return nil
}

// Knows reports whether the provider that vouched for someone is still one of ours.
func (d *Directory) Knows(id *session.Identity) bool { return id.Provider == "" || d.of(id) != nil }

// Vet returns an identity that cannot pass for another provider's. That is the very same one, unless
// it has an address in another's domain, which is dropped, or is the default provider's and has a name
// with a further one's prefix. Such a name gets the default provider's in front.
func (d *Directory) Vet(id *session.Identity) *session.Identity {
	if len(d.Further()) == 0 || id.Machine != "" {
		return id
	}
	isForeign := func(name string) bool { return id.Provider == "" && d.OfName(name) != "" }
	hasForeignName := id.Provider == "" &&
		(isForeign(id.User) || isForeign(id.Subject) || slices.ContainsFunc(id.Groups, isForeign))
	hasForeignEmail := id.Email != "" && !d.mayVouchFor(id.Provider, id.Email)
	if !hasForeignName && !hasForeignEmail {
		return id
	}
	setApart := func(name string) string {
		if isForeign(name) {
			return routes.DefaultProvider + ":" + name
		}
		return name
	}
	vetted := *id
	vetted.User, vetted.Subject, vetted.Groups = setApart(id.User), setApart(id.Subject), slices.Clone(id.Groups)
	for i, group := range id.Groups {
		vetted.Groups[i] = setApart(group)
	}
	if hasForeignEmail {
		vetted.Email, vetted.EmailVerified = "", false
	}
	return &vetted
}

// mayVouchFor gives a further provider only the domains that it lists.
// The default one has all but those that only others list.
func (d *Directory) mayVouchFor(provider, email string) bool {
	isListed := func(p *Further) bool { return routes.HasDomain(p.Members.EmailDomains, email) }
	if provider != "" {
		p := d.Named(provider)
		return p != nil && isListed(p)
	}
	return !slices.ContainsFunc(d.Further(), isListed) || routes.HasDomain(d.ownDomains, email)
}

// errUnknownProvider ends no session, since this replica may only be late to read the file.
var errUnknownProvider = errors.New("the session's provider is not in --providers")

// Refresh implements session.Refresher, with the client of the session's own provider.
func (d *Directory) Refresh(ctx context.Context, old session.Grant) (session.Grant, error) {
	p := d.of(&old.Identity)
	if p == nil {
		return old, errUnknownProvider
	}
	grant, err := p.Refresh(ctx, old)
	grant.Identity = d.VetForStore(&grant.Identity)
	return grant, err
}

// VetForStore is Vet for an identity that is to be stored. Its subject stays as the provider knows it.
func (d *Directory) VetForStore(id *session.Identity) session.Identity {
	vetted := *d.Vet(id)
	vetted.Subject = id.Subject
	return vetted
}

// IsUp reports whether the provider that vouched for someone answers now.
func (d *Directory) IsUp(ctx context.Context, id *session.Identity) bool {
	p := d.of(id)
	return p != nil && p.IsUp(ctx)
}

// VerifyLogout returns the sessions that a logout token ends, which are all of its own issuer's.
func (d *Directory) VerifyLogout(ctx context.Context, raw string) (session.Selector, error) {
	if p := d.byIssuer(text(unverified(raw, jwtPayload)["iss"])); p != nil {
		return p.VerifyLogout(ctx, raw)
	}
	return d.own.VerifyLogout(ctx, raw) // which says what is wrong with it
}

// CheckCallback is given the iss parameter of a callback, by RFC 9207. All providers call back at
// one URL, so without this check one of them could be sent a code that another has issued.
func (d *Directory) CheckCallback(ctx context.Context, provider, issuer string) error {
	if len(d.Further()) == 0 {
		return nil
	}
	p := d.own
	if further := d.Named(provider); further != nil {
		p = further.OIDC
	}
	m, err := p.metadata(ctx)
	if err != nil || issuer == p.config.Issuer || issuer == "" && !m.namesIssuer {
		return err
	}
	return fmt.Errorf("%w: the sign-in was begun at %s, and the answer names the issuer %.200q",
		ErrWrongIssuer, p.config.Issuer, issuer)
}

// ErrWrongIssuer means that a callback does not come from the provider that the browser was sent to.
var ErrWrongIssuer = errors.New("another provider has answered")
