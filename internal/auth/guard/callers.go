package guard

import (
	"slices"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
)

// An OnCaller guard goes in a policy's CallerGuards. It judges someone whom the policy's Allow has admitted.
type OnCaller interface {
	routes.Guard
	Admits(s *session.Session) bool
}

// Denied refuses some people. A name that fails to match would let them in, so it ignores case,
// and knows a user by their email address too.
type Denied struct{ Users, Groups []string }

// Admits implements OnCaller.
func (g *Denied) Admits(s *session.Session) bool {
	isOwn := s.Provider == "" && s.Machine == ""
	isDenied := func(group string) bool { return lists(g.Groups, group, isOwn) }
	isNamed := lists(g.Users, s.Name(), isOwn) || s.Email != "" && lists(g.Users, s.Email, isOwn)
	return !isNamed && !slices.ContainsFunc(s.Groups, isDenied) && !g.CannotTell(s)
}

// CannotTell reports whether the person may be in a denied group that the provider has left out.
func (g *Denied) CannotTell(s *session.Session) bool { return s.GroupsWithheld && len(g.Groups) > 0 }

// lists finds a name of the default provider's own with or without that provider's prefix, on either side.
func lists(names []string, name string, isOwn bool) bool {
	const prefix = routes.DefaultProvider + ":"
	if isOwn {
		name = strings.TrimPrefix(name, prefix)
	}
	return slices.ContainsFunc(names, func(listed string) bool {
		if isOwn {
			listed = strings.TrimPrefix(listed, prefix)
		}
		return strings.EqualFold(listed, name)
	})
}

// Implies implements routes.Guard.
func (g *Denied) Implies(other routes.Guard) bool {
	wanted, is := other.(*Denied)
	return is && routes.IsSubset(wanted.Users, g.Users) && routes.IsSubset(wanted.Groups, g.Groups)
}

func (g *Denied) String() string {
	var parts []string
	if len(g.Users) > 0 {
		parts = append(parts, "not users "+strings.Join(g.Users, ","))
	}
	if len(g.Groups) > 0 {
		parts = append(parts, "not groups "+strings.Join(g.Groups, ","))
	}
	return strings.Join(parts, "; ")
}

// Claim wants one of some values in a claim that sessions keep.
type Claim struct {
	Name   string
	Values []string
}

// Admits implements OnCaller.
func (g *Claim) Admits(s *session.Session) bool {
	has := s.Claims[g.Name]
	return slices.ContainsFunc(g.Values, func(value string) bool { return slices.Contains(has, value) })
}

// Implies implements routes.Guard.
func (g *Claim) Implies(other routes.Guard) bool {
	wanted, is := other.(*Claim)
	return is && g.Name == wanted.Name && routes.IsSubset(g.Values, wanted.Values)
}

func (g *Claim) String() string { return "claim " + g.Name + "=" + strings.Join(g.Values, "|") }

// StepUp wants a sign-in that is strong or recent enough. Unlike with other guards, the person can put that right.
type StepUp struct {
	session.Demand
	// Machines, which have no sign-in, pass if the same object admits them by name.
	Machines []string
}

// Admits implements OnCaller.
func (g *StepUp) Admits(s *session.Session) bool {
	if s.Machine != "" {
		return (&routes.Allow{Machines: g.Machines}).AdmitsMachine(s.Machine)
	}
	return g.MetBy(s, time.Now()) != nil
}

// Implies implements routes.Guard.
func (g *StepUp) Implies(other routes.Guard) bool {
	wanted, is := other.(*StepUp)
	return is && routes.IsSubset(g.Machines, wanted.Machines) &&
		(len(wanted.ACR) == 0 || len(g.ACR) > 0 && routes.IsSubset(g.ACR, wanted.ACR)) &&
		(wanted.MaxAge == 0 || 0 < g.MaxAge && g.MaxAge <= wanted.MaxAge)
}
