package auth

import "github.com/gateway/gateway/internal/routes"

// WithoutGlobalRules returns a Decider that takes every person to be a member. It is for showing what
// the rules of routes and floors say by themselves: only its Suppose may be called, and never for real traffic.
func (a *Decider) WithoutGlobalRules() *Decider {
	c := a.Config
	c.Members, c.Providers = routes.Allow{Anyone: true}, a.Providers.AdmittingAll()
	return &Decider{Config: c, checkers: a.checkers}
}
