package proxy

import (
	"context"
	"errors"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/wire/tunnel"
)

// An ending says why a tunnel has closed: as a cause for the audit trail, and in a close frame
// for the person. A frame has room for 123 bytes.
type ending struct {
	cause string
	tunnel.Closure
}

func goingAway(cause, reason string) *ending {
	return &ending{cause, tunnel.Closure{Code: tunnel.GoingAway, Reason: reason}}
}

var (
	finished      = &ending{"finished", tunnel.Closure{Code: tunnel.Finished}}
	clientLeft    = goingAway("client_left", "")
	shuttingDown  = goingAway("shutdown", "the gateway is shutting down; connect again")
	idleTooLong   = goingAway("idle_timeout", "no byte moved within gateway/idle-timeout; connect again")
	openTooLong   = goingAway("total_timeout", "it was open for as long as gateway/total-timeout allows; connect again")
	backendFailed = &ending{"backend_failed", tunnel.Closure{Code: tunnel.BackendFailed,
		Reason: "the backend went down, or reset the connection; connect again"}}
	malformed = &ending{"malformed", tunnel.Closure{Code: tunnel.Malformed,
		Reason: "the client sent a frame that a tunnel does not take; use gateway connect"}}
)

// endingByClient is given the outcome of the last read.
func endingByClient(err error) *ending {
	switch {
	case err == nil:
		return finished
	case tunnel.IsMalformed(err):
		return malformed
	}
	return clientLeft
}

func (x *exchange) whyTunnelEnded() *ending {
	cause := context.Cause(x.ctx)
	switch own, isOwn := errors.AsType[*ending](cause); {
	case isOwn:
		return own
	case errors.Is(cause, errAccessLost):
		return x.tunnel.lostAccess.Load()
	case errors.Is(cause, errIdleTimeout):
		return idleTooLong
	case errors.Is(cause, errTotalTimeout):
		return openTooLong
	case x.in.IsCutOff():
		return shuttingDown
	}
	return clientLeft
}

// noteCheck is told of each check of an exchange's access.
func (x *exchange) noteCheck(d *auth.Decision, allowed bool) {
	switch decider := x.handler.Decider; {
	case x.tunnel == nil:
	case !allowed && decider.IsBlocked(x.decision.Session): // a block also ends the session, which would hide it
		x.tunnel.lostAccess.Store(endingFor(&auth.Decision{Reason: auth.Blocked}, x.decision.Credential))
	case !allowed:
		x.tunnel.lostAccess.Store(endingFor(d, x.decision.Credential))
	case x.tunnel.isUsed.Swap(false):
		decider.NoteActivity(&x.request, d)
	}
}

// endingFor is given the decision of a check that does not allow, and what the tunnel was opened with.
func endingFor(d *auth.Decision, credential auth.Credential) *ending {
	reason := "the rules have changed, and no longer admit you; ask the app's owner for access"
	switch d.Reason {
	case auth.SignedOut, auth.Idle, auth.BadToken, auth.Revoked:
		reason = "you were signed out, or your token has ended; run gateway login again"
		if credential != auth.CommandLineToken {
			reason = "the token has expired, or no longer counts; connect again with a new one"
		}
	case auth.Blocked:
		reason = "your account is blocked; ask whoever runs this site"
	case auth.GrantEnded:
		reason = "your grant has ended; ask the app's owner to extend it"
	case auth.ReadOnly:
		reason = "your access is now read-only; ask the app's owner for full access"
	case auth.StepUp:
		reason = "it needs a stronger or newer sign-in; open its URL in your browser, and confirm who you are"
	case auth.NoRoute, auth.NoRouteYet, auth.BrokenRoute, auth.TunnelNotCarried:
		reason = "its route was removed or changed; ask the app's owner"
	case auth.Unavailable:
		reason = "your sign-in cannot be checked at the moment; connect again later"
	default:
	}
	return &ending{whyEnded(d), tunnel.Closure{Code: tunnel.AccessEnded, Reason: reason}}
}
