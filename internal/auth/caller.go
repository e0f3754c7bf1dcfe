package auth

import (
	"context"
	"errors"
	"strings"

	"github.com/gateway/gateway/internal/provider"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
)

// An Identifier finds out who sent a request.
type Identifier interface {
	Identify(ctx context.Context, r *request.Request) Caller
}

// A Caller is who sent a request, or why that is not known.
type Caller struct {
	Session *session.Session
	// Bearer says that Session came from the Authorization header.
	Bearer bool

	// With no Session, Unknown is SignedOut, BadToken, Unavailable or NoProvider.
	Unknown Reason
	Cause   error
}

// Identify makes a Caller the Identifier that takes every request to be theirs.
func (c Caller) Identify(context.Context, *request.Request) Caller { return c }

func (c Caller) decision(reason Reason, route *routes.Route) Decision {
	return Decision{Reason: reason, Route: route, Session: c.Session, Bearer: c.Bearer, Cause: c.Cause}
}

// A BearerVerifier says whom a bearer token stands for.
type BearerVerifier interface {
	VerifyBearer(ctx context.Context, token string) (*session.Session, error)
}

// OrBearer identifies by a bearer token those whom First finds signed out.
type OrBearer struct {
	First  Identifier
	Tokens BearerVerifier
}

// Identify implements Identifier.
func (b OrBearer) Identify(ctx context.Context, r *request.Request) Caller {
	caller := b.First.Identify(ctx, r)
	if caller.Session != nil || caller.Unknown != SignedOut {
		return caller
	}
	scheme, token, _ := strings.Cut(r.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return caller
	}
	s, err := b.Tokens.VerifyBearer(ctx, strings.TrimSpace(token))
	switch {
	case errors.Is(err, provider.ErrUnavailable):
		return Caller{Unknown: Unavailable, Cause: err}
	case err != nil:
		return Caller{Unknown: BadToken, Cause: err}
	}
	return Caller{Session: s, Bearer: true}
}
