package signin

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/session/audit"
)

// tokenKind is what a command-line token is sealed as.
const tokenKind = "token"

var errForeignToken = errors.New("the token is for another host, is incomplete, or is from a former cookie secret")

var errTokenOverdue = errors.New("the provider has not confirmed the token's session lately; " +
	"open this site in your browser, or run gateway login again")

// hostOf is a token's scope: one host, even in a cookie domain.
func hostOf(r *request.Request) scope { return scope{name: r.Hostname} }

// openToken returns nil for a token that is not valid on the request's host.
func (f *terminalFlow) openToken(r *request.Request, token string) *session.Ticket {
	return f.cookies.openTicket(tokenKind, hostOf(r), strings.TrimPrefix(token, auth.TokenPrefix))
}

func (f *terminalFlow) identifyToken(ctx context.Context, r *request.Request, token string) auth.Caller {
	ticket := f.openToken(r, token)
	if ticket == nil {
		return auth.Caller{Unknown: auth.BadToken, Cause: errForeignToken}
	}
	return f.holderOf(ctx, ticket)
}

func (f *terminalFlow) holderOf(ctx context.Context, ticket *session.Ticket) auth.Caller {
	s, err := f.cookies.lookUp(ctx, ticket)
	switch {
	case errors.Is(err, session.ErrEnded), errors.Is(err, session.ErrIdle), errors.Is(err, errProviderGone):
		return auth.Caller{Unknown: auth.BadToken, Cause: auth.ErrTokenEnded}
	case errors.Is(err, session.ErrOverdue):
		return auth.Caller{Unknown: auth.BadToken, Cause: errTokenOverdue}
	case err != nil:
		return auth.Caller{Unknown: auth.Unavailable, Cause: err}
	}
	return auth.Caller{Session: s, Credential: auth.CommandLineToken}
}

// endToken ends the request's token, and leaves its session as it is.
func (f *terminalFlow) endToken(ctx context.Context, w http.ResponseWriter, r *request.Request) {
	token, _ := auth.TokenIn(r.Get("Authorization"))
	ticket := f.openToken(r, token)
	if ticket == nil {
		f.Refuse(w, r, &auth.Decision{Reason: auth.BadToken, Cause: errForeignToken})
		return
	}
	user := f.Store.UserOf(ctx, ticket)
	if err := f.Store.EndToken(ctx, ticket); err != nil {
		f.Refuse(w, r, &auth.Decision{Reason: auth.Unavailable, Cause: err})
		return
	}
	if user != "" {
		f.audit(r, audit.TokenEnded, "token ended", user, ticket.ID)
	}
	pages.Private(w.Header(), r.ID)
	w.WriteHeader(http.StatusNoContent)
}
