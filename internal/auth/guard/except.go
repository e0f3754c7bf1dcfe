package guard

import (
	"context"
	"reflect"
	"slices"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/routes/expand"
)

// Excepted is a guard that some requests need not pass, such as those with the method OPTIONS.
type Excepted struct {
	when  []*routes.Condition
	guard routes.Guard
}

// Except returns a guard that passes a request for which one of the conditions holds, and leaves any other to g.
func Except(when []*routes.Condition, g routes.Guard) routes.Guard {
	if len(when) == 0 {
		return g
	}
	return &Excepted{when, g}
}

// Judge implements Guard. Only the proxy is sure to have all of a request's headers.
func (g *Excepted) Judge(a *Attempt) *Refusal {
	holds := func(c *routes.Condition) bool {
		isKnown := a.Proxy != nil || c == nil || c.Value[0].Source != expand.Header
		return isKnown && c.Holds(&a.Values)
	}
	if !a.Request.IsConnection() && slices.ContainsFunc(g.when, holds) {
		return nil
	}
	return Judge(g.guard, a)
}

// Complete implements Slow.
func (g *Excepted) Complete(ctx context.Context, a *Attempt) *Refusal {
	return Complete(ctx, g.guard, a)
}

// Alternatives lets routes.GuardsOf find the guard inside.
func (g *Excepted) Alternatives() []routes.Guard { return []routes.Guard{g.guard} }

// Implies implements Guard.
func (g *Excepted) Implies(other routes.Guard) bool { return reflect.DeepEqual(routes.Guard(g), other) }

func (g *Excepted) String() string { return g.guard.String() + " for all but some requests" }
