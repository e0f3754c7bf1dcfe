package auth

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gateway/gateway/internal/auth/guard"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
)

// A Verdict is the outcome of Decide. The zero Verdict refuses the request.
type Verdict int

// The verdicts.
const (
	Deny    Verdict = iota // signing in would not help
	SignIn                 // no usable identity was presented
	Pending                // nothing refuses so far, but a guard has yet to be completed
	Allow
)

func (v Verdict) String() string { return [...]string{"deny", "sign-in", "unknown", "allow"}[v] }

// A Reason says why a verdict was reached. The zero Reason refuses.
type Reason int

// The reasons.
const (
	NotAdmitted Reason = iota // by the route's rules
	NotAMember                // by the global rules
	Blocked
	Denied // by name or by group
	MissingClaim
	ReadOnly
	GrantEnded
	WrongAddress
	RefusedByGuard // any other than one on addresses
	CrossOrigin
	TunnelNeedsToken // and a web page may have sent the handshake
	TunnelNotCarried // its backend would get HTTP
	AmbiguousPath
	NoRoute
	NoRouteYet // a cluster that may have one has not been read
	BrokenRoute
	NoProvider
	Unavailable       // the store or the provider could not say who this is
	ClientLeft        // before that was known
	PreflightAnswered // by the gateway, since a floor keeps it from the app
	SignedOut
	Idle
	BadToken
	Revoked // a JWT
	StepUp  // all other rules admit the person, but their sign-in is not strong or recent enough
	Admitted
	Public
	Preflight
	reasonCount
)

var reasonNames = [reasonCount]string{
	NotAdmitted:       "not_admitted",
	NotAMember:        "not_a_member",
	Blocked:           "blocked",
	Denied:            "denied",
	MissingClaim:      "missing_claim",
	ReadOnly:          "read_only",
	GrantEnded:        "grant_ended",
	PreflightAnswered: "preflight_answered",
	Idle:              "idle",
	Revoked:           "revoked",
	StepUp:            "step_up",
	WrongAddress:      "wrong_address",
	RefusedByGuard:    "guard",
	CrossOrigin:       "cross_origin",
	TunnelNeedsToken:  "tunnel_needs_token",
	TunnelNotCarried:  "tunnel_not_carried",
	AmbiguousPath:     "ambiguous_path",
	NoRoute:           "no_route",
	NoRouteYet:        "no_route_yet",
	BrokenRoute:       "broken_route",
	NoProvider:        "no_provider",
	Unavailable:       "unavailable",
	ClientLeft:        "client_left",
	SignedOut:         "signed_out",
	BadToken:          "bad_token",
	Admitted:          "admitted",
	Public:            "public",
	Preflight:         "preflight",
}

func (r Reason) String() string { return reasonNames[r] }

// A Decision is what to do with a request, and why.
type Decision struct {
	Reason Reason
	Route  *routes.Route // nil if no route takes the URL
	// Floor is set if the reason comes from a floor's rules, and not from the route's.
	Floor *routes.Route
	// Unmet is the caller guard that has refused, if one has.
	Unmet routes.Guard
	// StepUp, if set, is the sign-in that the person still owes.
	StepUp *session.Demand
	// Until, if set, is when the grant or the recent sign-in runs out that an Allow rests on.
	Until          time.Time
	authentication *session.Authentication // the one that met a demand

	// Session is who asks, or nil. On an allowed request, the app is told.
	Session    *session.Session
	Credential Credential
	Agent      *Agent // nil unless one acts for the person
	// InAuthorization says that the credential came in that header, which is then ours and not the app's.
	InAuthorization bool
	// OwnsAuthorization says that the header holds a credential for the gateway, used or not. The app must not see it.
	OwnsAuthorization bool
	proofs            *proofs // nil unless the route asks for some

	// Refusal is set if a guard has refused.
	Refusal *guard.Refusal
	// Evidence is what the route's own guards have learnt. It is nil if there are none.
	Evidence    *guard.Attempt
	pending     []pendingGuard
	isCompleted bool

	// Cause says why the caller is not known, if some error is behind that.
	Cause      error
	renewalDue bool
}

// ErrRenewalDue is the Cause for a page load that must first go through the provider.
var ErrRenewalDue = errors.New("the session is due to be renewed at the provider")

// excuseLeaving keeps a client that has left from counting as a failure of the store or the provider.
func (d *Decision) excuseLeaving(ctx context.Context) {
	if d.Reason == Unavailable && errors.Is(ctx.Err(), context.Canceled) {
		d.Reason = ClientLeft
	}
}

// renewalFirst puts a renewal that is due before any other outcome. A request that is under way is not renewed.
func (d *Decision) renewalFirst() {
	if d.renewalDue {
		*d = Decision{Reason: SignedOut, Route: d.Route, Cause: ErrRenewalDue}
	}
}

// Verdict returns what the decision comes to.
func (d *Decision) Verdict() Verdict {
	switch d.Reason {
	case Admitted, Public, Preflight:
		if len(d.pending) > 0 && !d.isCompleted {
			return Pending
		}
		return Allow
	case SignedOut, Idle, BadToken, Revoked, StepUp:
		return SignIn
	default:
		return Deny
	}
}

func (d *Decision) refuse(refusal *guard.Refusal) {
	d.Reason, d.Refusal = RefusedByGuard, refusal
	if refusal.IsForAddress {
		d.Reason = WrongAddress
	}
}

// MeetsRoute reports whether the route's plan may see the request. Only an Allow lets it reach the backend.
func (d *Decision) MeetsRoute() bool {
	return d.Verdict() >= Pending ||
		d.Refusal != nil && d.StepUp == nil && (d.isCompleted || d.Refusal.Stage > guard.BeforeRoute)
}

// IsOfMember reports whether the caller is known, and may come in at all.
func (d *Decision) IsOfMember() bool {
	return d.Session != nil && d.Reason != NotAMember && d.Reason != Blocked
}

// Rules returns the floor or the route whose policy the reason comes from. It is nil if there is no route.
func (d *Decision) Rules() *routes.Route { return cmp.Or(d.Floor, d.Route) }

// Authentication returns the sign-in that the decision relies on: one that a rule has asked for, else the latest.
func (d *Decision) Authentication() *session.Authentication {
	if d.authentication == nil && d.Session != nil && len(d.Session.Authentications) > 0 {
		return &d.Session.Authentications[0]
	}
	return d.authentication
}

// User returns the name of the person who asks, or "".
func (d *Decision) User() string {
	if d.Session == nil {
		return ""
	}
	return d.Session.User
}

// Machine returns the name of the machine that asks, or "".
func (d *Decision) Machine() string {
	if d.Session == nil {
		return ""
	}
	return d.Session.Machine
}

// SessionID returns the ID of the caller's session, or "". A JWT has none.
func (d *Decision) SessionID() string {
	if d.Session == nil {
		return ""
	}
	id, _ := session.SplitID(d.Session.ID)
	return id
}

// CredentialKind names, for a log, what the caller was known by.
func (d *Decision) CredentialKind() string {
	switch {
	case d.Session == nil:
		return "none"
	case d.Session.Machine != "":
		return "machine"
	}
	return [...]string{Cookie: "cookie", CommandLineToken: "command_line", JWT: "jwt", AgentToken: "agent"}[d.Credential]
}
