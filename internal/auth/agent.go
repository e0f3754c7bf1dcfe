package auth

import (
	"cmp"
	"errors"
	"time"

	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
)

// An Agent is an OAuth client that acts for a person, on one route.
type Agent struct {
	Client  string    `json:"client"`
	Route   string    `json:"route"` // as RouteKey gives it
	Expires time.Time `json:"expires,omitzero"`
}

// RouteKey names, in a token, a route and the one of its paths that the person was shown.
// It stays the same if the route's object is deleted and made again.
func RouteKey(m *routes.Selection) string {
	id, path := &m.Route.ID, m.Prefix
	if m.Pattern != nil {
		path = m.Pattern.Text
	}
	return id.Source.String() + "\n" + id.Name + "\n" + id.Part + "\n" + path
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
	case !t.isOnRoute(agent.Route):
		t.caller = Caller{Unknown: BadToken, Cause: errOtherResource}
	case time.Now().Before(agent.Expires):
		t.endsAt(agent.Expires)
	}
}

// isOnRoute asks the table itself, since a pinned check's route stands for all of a Service's, whatever the URL.
func (t *trial) isOnRoute(key string) bool {
	if t.route == nil {
		return false
	}
	m := t.Table().Match(t.Request)
	if m.Route == nil || m.Ambiguous || RouteKey(&m) != key {
		return false
	}
	// The table finds nothing ambiguous in a path that climbs to another path of the same route.
	if urlpath.Climbs(urlpath.Strip(t.Request.Path, m.Prefix)) {
		return false
	}
	return t.route.StandsFor(m.Route)
}

// Client returns the ID of the agent that asks, or "".
func (d *Decision) Client() string {
	if d.Agent == nil || d.Session == nil {
		return ""
	}
	return d.Agent.Client
}
