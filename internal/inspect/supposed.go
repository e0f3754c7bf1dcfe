package inspect

import (
	"cmp"
	"time"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/provider"
	"github.com/gateway/gateway/internal/session"
)

// A Fact is something about a caller that rules may ask for.
type Fact int

// The facts.
const (
	Groups Fact = iota
	Email
	Claims
	Address
)

func (f Fact) String() string {
	return [...]string{"their groups", "their email address", "their claims", "the client's address"}[f]
}

// Supposed is a caller of whom some facts may not be known.
type Supposed struct {
	auth.Caller
	Lacks []Fact
}

// A Description is what has been said of a caller. The zero Description is someone who is signed out.
type Description struct {
	User, Email, Machine string
	Groups               []string
	Claims               map[string][]string
	SignIn               *session.Authentication // nil for those of Latest, or else one just now
	// Latest, if set, is a session of the person's. It gives whatever the other fields leave out.
	Latest *session.Session
}

// Suppose returns the caller. With no User, it is someone who has nothing but what is described.
func (d Description) Suppose(providers *provider.Directory) Supposed {
	var s *session.Session
	var lacks []Fact
	switch {
	case d.Machine != "":
		s = &session.Session{Identity: session.Identity{Machine: d.Machine, Claims: d.Claims}}
	case d.User == "" && d.Email == "" && len(d.Groups) == 0:
		return Supposed{Caller: auth.Nobody}
	default:
		s = d.session(providers)
	}
	if d.Machine == "" && d.User != "" && d.Latest == nil {
		if len(d.Groups) == 0 {
			lacks = append(lacks, Groups)
		}
		if d.Email == "" {
			lacks = append(lacks, Email)
		}
	}
	if d.Machine+d.User != "" && d.Latest == nil && d.Claims == nil {
		lacks = append(lacks, Claims)
	}
	s.ID = cmp.Or(s.ID, "supposed") // one with no ID would be taken for a JWT from before any revocation
	return Supposed{auth.Caller{Session: s}, lacks}
}

func (d Description) session(providers *provider.Directory) *session.Session {
	from := providers.OfName(d.User)
	if d.User == "" && len(d.Groups) > 0 {
		from = providers.OfName(d.Groups[0])
	}
	qualify := func(name string) string {
		if from == "" || providers.OfName(name) == from {
			return name
		}
		return from + ":" + name
	}
	s := &session.Session{Authentications: []session.Authentication{{At: time.Now()}}}
	s.Provider, s.User = from, qualify(cmp.Or(d.User, "someone"))
	if d.Latest != nil {
		*s = *d.Latest
	}
	if d.Email != "" {
		s.Email, s.EmailVerified = d.Email, true
	}
	if len(d.Groups) > 0 {
		s.Groups, s.GroupsWithheld = nil, false
	}
	for _, group := range d.Groups {
		s.Groups = append(s.Groups, qualify(group))
	}
	if d.Claims != nil {
		s.Claims = d.Claims
	}
	if d.SignIn != nil {
		s.Authentications = []session.Authentication{*d.SignIn}
	}
	return s
}
