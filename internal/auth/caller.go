package auth

import (
	"context"

	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
)

// An Identifier finds out who sent a request.
type Identifier interface {
	Identify(ctx context.Context, r *request.Request) Caller
}

// A Credential is what a caller was known by.
type Credential uint8

// The kinds of Credential.
const (
	Cookie Credential = iota
	CommandLineToken
	JWT
	AgentToken
)

// A Caller is who sent a request, or why that is not known.
type Caller struct {
	Session    *session.Session
	Credential Credential
	// InAuthorization says that the credential came in that header.
	InAuthorization bool
	Audiences       []string // of a JWT
	Agent           *Agent   // of an AgentToken
	// RenewalDue says that this page load should first go through the provider, to renew its cookie's session.
	RenewalDue bool

	// With no Session, Unknown is SignedOut, Idle, BadToken, Revoked, Unavailable or NoProvider.
	Unknown Reason
	Cause   error
}

// Identify makes a Caller the Identifier that takes every request to be theirs.
func (c Caller) Identify(context.Context, *request.Request) Caller { return c }

func (c Caller) decision(reason Reason, route *routes.Route) Decision {
	return Decision{
		Reason:          reason,
		Route:           route,
		Session:         c.Session,
		Credential:      c.Credential,
		Agent:           c.Agent,
		InAuthorization: c.InAuthorization,
		Cause:           c.Cause,
		renewalDue:      c.RenewalDue,
	}
}

// Nobody is the caller of a subrequest or a TCP connection, which no credential can sign in.
var Nobody = Caller{Unknown: SignedOut}
