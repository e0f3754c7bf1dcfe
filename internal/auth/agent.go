package auth

import (
	"cmp"
	"errors"
	"time"

	"github.com/gateway/gateway/internal/routes"
)

// An Agent is an OAuth client that acts for a person, on one route.
type Agent struct {
	Client  string    `json:"client"`
	Route   string    `json:"route"` // as RouteKey gives it
	Expires time.Time `json:"expires,omitzero"`
}

// RouteKey names a route in a token. It stays the same if the route's object is deleted and made again.
func RouteKey(route *routes.Route) string {
	id := &route.ID
	return id.Source.String() + "\n" + id.Name + "\n" + id.Part
}

// These do not depend on whether the URL has a route.
var (
	errOtherResource = errors.New("the token is for another resource")
	errAgentExpired  = errors.New("the token has expired; refresh it")
)

// checkAgent leaves the caller known only on the route of their token, while that lasts.
func (t *trial) checkAgent() {
	switch agent := t.caller.Agent; {
	case !cmp.Or(t.Began, time.Now()).Before(agent.Expires):
		t.caller = Caller{Unknown: BadToken, Cause: errAgentExpired}
	case t.route == nil || RouteKey(t.route) != agent.Route:
		t.caller = Caller{Unknown: BadToken, Cause: errOtherResource}
	case time.Now().Before(agent.Expires):
		t.endsAt(agent.Expires)
	}
}

// Client returns the ID of the agent that asks, or "".
func (d *Decision) Client() string {
	if d.Agent == nil || d.Session == nil {
		return ""
	}
	return d.Agent.Client
}
