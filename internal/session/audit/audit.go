// Package audit names the events of the audit trail. Each is one line of the log, at the info level.
package audit

import "log/slog"

// An Event is the value of a line's "audit" attribute.
type Event string

// The events.
const (
	SignIn          Event = "sign_in"
	SignOut         Event = "sign_out"
	Revoked         Event = "revoked"
	EndedByProvider Event = "ended_by_provider"
	TokenMinted     Event = "token_minted"
	TokenEnded      Event = "token_ended"
	TokenReused     Event = "token_reused"
	TunnelOpened    Event = "tunnel_opened"
	TunnelClosed    Event = "tunnel_closed"
	StepUp          Event = "step_up"
	Idle            Event = "idle"
	Blocked         Event = "blocked"
	Unblocked       Event = "unblocked"
	NameReleased    Event = "name_released"
)

const key = "audit"

// Attr marks a line as the event's.
func (e Event) Attr() slog.Attr { return slog.String(key, string(e)) }
