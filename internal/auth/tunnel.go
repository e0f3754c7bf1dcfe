package auth

import (
	"errors"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
)

// This file has what sets a tunnel's policy apart. A plain request for a tunnel's URL gets the verdict that the same
// caller's handshake would, so the portal and explain can ask with one. The proxy answers it with only a page.

// isBrowsersTunnel reports whether a request could open a tunnel, and may come from a web page.
// A browser names the origin in each handshake, even where it has kept a token as a password.
func (t *trial) isBrowsersTunnel(policy *routes.Policy) bool {
	return policy.IsTunnel && t.Request.ActsWithCookie() &&
		(t.caller.Credential == Cookie || t.Request.Header["Origin"] != nil)
}

// sendsHTTPToTunnel reports whether an Allow would have HTTP spoken to a backend that is published as a tunnel.
func (t *trial) sendsHTTPToTunnel(policy *routes.Policy) bool {
	return policy.IsTunnel && (t.IsCheck || !isTunnel(t.route))
}

// onlyReads is false for a tunnel, where nothing tells a read from a write.
func (t *trial) onlyReads() bool { return t.Request.OnlyReads() && !isTunnel(t.route) }

func isTunnel(route *routes.Route) bool { return route != nil && route.Policy.IsTunnel }

// IsBlocked reports whether an operator has blocked someone who was known earlier.
func (a *Decider) IsBlocked(s *session.Session) bool {
	return a.Standing != nil && errors.Is(a.Standing(s), session.ErrBlocked)
}
