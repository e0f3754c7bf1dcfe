package signin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/session/audit"
	"github.com/gateway/gateway/internal/session/seal"
	"github.com/gateway/gateway/internal/signin/oauthclient"
)

// This file issues agents' tokens, and opens them. Each is sealed, and holds the ticket of its grant. The store counts
// how many of a grant's code and refresh tokens have been spent, so that each works once.

// The prefixes begin as a terminal's token does, which keeps these tokens from apps too.
// Each is also the purpose that its kind of token is sealed for.
const (
	accessPrefix  = auth.TokenPrefix + "agent."
	refreshPrefix = auth.TokenPrefix + "refresh."
)

const temporarilyUnavailable = "temporarily_unavailable"

// Each code and refresh is a write to the store, so one person's agents get only so many.
const spendsPerSecond, spendBurst, maxSpenders = 2, 60, 10_000

var errGrantEnded = errors.New("the grant or its session has ended; ask the person again")

// An agentToken is the content of an access token or a refresh token.
type agentToken struct {
	Ticket *session.Ticket `json:"ticket"`
	grant
	Serial int `json:"serial,omitempty"` // zero for the code
}

// FormatVersion implements seal.Versioned.
func (t *agentToken) FormatVersion() byte { return t.Ticket.FormatVersion() }

// identifyToken takes a terminal's token too.
func (f *agentFlow) identifyToken(ctx context.Context, r *request.Request, token string) auth.Caller {
	sealed, isAgents := strings.CutPrefix(token, accessPrefix)
	if !isAgents {
		return f.terminalFlow.identifyToken(ctx, r, token)
	}
	opened, err := seal.Open[agentToken](f.Keys.Load(), hostOf(r).purpose(accessPrefix), sealed)
	if err != nil {
		return auth.Caller{Unknown: auth.BadToken, Cause: errForeignToken}
	}
	caller := f.holderOf(ctx, opened.Ticket)
	switch {
	case caller.Session != nil:
		caller.Credential, caller.Agent = auth.AgentToken, &opened.Agent
	case caller.Unknown == auth.BadToken:
		caller.Cause = errGrantEnded
	}
	return caller
}

// issue is the token endpoint.
func (f *agentFlow) issue(w http.ResponseWriter, r *request.Request, wire *http.Request) {
	if allowAnyOrigin(w, r) {
		return
	}
	form := postedForm(w, wire)
	client := form.Get("client_id")
	if user, _, found := wire.BasicAuth(); found && client == "" { // some libraries try that first
		client, _ = url.QueryUnescape(user)
	}
	spent, failure := f.openGrant(r, form, client)
	var resource *request.Request
	if failure == nil {
		resource, failure = f.spend(wire.Context(), r, spent)
	}
	if failure != nil {
		f.refuseClient(w, r, failure)
		return
	}

	lifetime := min(f.OAuthServer.TokenLifetime, time.Until(spent.Ticket.Expires))
	access := agentToken{Ticket: spent.Ticket, grant: grant{Agent: spent.Agent}}
	access.Expires = time.Now().Add(lifetime).UTC()
	refresh := agentToken{spent.Ticket, spent.grant, spent.Serial + 1}
	pages.JSON(w, r, struct {
		Access  string `json:"access_token"`
		Type    string `json:"token_type"`
		Seconds int    `json:"expires_in"`
		Refresh string `json:"refresh_token"`
	}{
		accessPrefix + sealText(f.Keys, hostOf(resource).purpose(accessPrefix), &access),
		"Bearer",
		int(lifetime.Seconds()),
		refreshPrefix + sealText(f.Keys, hostOf(r).purpose(refreshPrefix), &refresh),
	})
}

// openGrant checks a request without the store. So someone who has only seen a code cannot end its grant.
func (f *agentFlow) openGrant(r *request.Request, form url.Values, client string) (*agentToken, *oauthError) {
	var token *agentToken
	switch form.Get("grant_type") {
	case "authorization_code":
		step, redirect := f.openStep(r, agentCode, form.Get("code")), form.Get("redirect_uri")
		if step != nil && step.isFor(form.Get("code_verifier")) && (redirect == "" || redirect == step.Agent.Redirect) {
			token = &agentToken{Ticket: step.Ticket, grant: step.Agent.grant}
		}
	case "refresh_token":
		sealed := strings.TrimPrefix(form.Get("refresh_token"), refreshPrefix)
		token, _ = seal.Open[agentToken](f.Keys.Load(), hostOf(r).purpose(refreshPrefix), sealed) // nil if it is not valid
	default:
		return nil, &oauthError{"unsupported_grant_type",
			"post a form whose grant_type is authorization_code or refresh_token"}
	}
	switch err := f.checkClient(client); {
	case err != nil:
		return nil, newOAuthError("invalid_client", err)
	case token == nil || token.Client != client:
		return nil, &oauthError{"invalid_grant",
			"the code or token is incomplete, too old, or from another request or client"}
	case !f.clientHosts.Accept(token.Redirect):
		return nil, &oauthError{"invalid_grant", "the host that the grant went to is no longer in --oauth-clients"}
	}
	isOther := func(resource string) bool { return urlpath.CutSlash(resource) != urlpath.CutSlash(token.Resource) }
	if slices.ContainsFunc(form["resource"], isOther) {
		return nil, &oauthError{"invalid_target", "the person has allowed another resource"}
	}
	return token, nil
}

// checkClient fails for a client that is unknown, or that --oauth-clients no longer accepts at all. It fetches nothing.
// A client that passes may still have a grant for a host that has been withdrawn, which openGrant refuses.
func (f *agentFlow) checkClient(id string) error {
	if oauthclient.IsDocument(id) {
		return f.documents.Check(id)
	}
	client, err := f.registrationOf(id)
	isAccepted := func(redirect string) bool { return f.clientHosts.Redirect(client, redirect) != nil }
	if err == nil && !slices.ContainsFunc(client.Redirects, isAccepted) {
		return oauthclient.ErrRedirect
	}
	return err
}

// spend uses up a code or a refresh token, and returns a visit to its resource.
func (f *agentFlow) spend(ctx context.Context, r *request.Request, token *agentToken) (*request.Request, *oauthError) {
	unavailable := &oauthError{temporarilyUnavailable, "the session cannot be checked at the moment; try again"}
	holder := f.holderOf(ctx, token.Ticket)
	switch {
	case holder.Unknown == auth.Unavailable:
		return nil, unavailable
	case holder.Session == nil, f.Store.Standing(holder.Session) != nil:
		return nil, newOAuthError("invalid_grant", errGrantEnded)
	}
	quota := f.spending.GetOrAdd(holder.Session.User, func() *rate.Limiter {
		return rate.NewLimiter(spendsPerSecond, spendBurst)
	})
	if !quota.Allow() {
		return nil, &oauthError{temporarilyUnavailable, "this person's agents refresh too often; try again in a moment"}
	}
	visit, selected := f.resolve(token.Resource, r)
	if selected.Route != nil && auth.RouteKey(&selected) != token.Route {
		return nil, &oauthError{"invalid_grant", "another app now has the resource; ask the person again"}
	}
	switch err := f.Store.Spend(ctx, token.Ticket, token.Serial); {
	case errors.Is(err, session.ErrReused):
		f.audit(r, audit.TokenReused, "an agent's code or refresh token was used twice, so its grant has ended",
			holder.Session.User, token.Ticket.ID, slog.String("client_id", token.Client))
		return nil, newOAuthError("invalid_grant", fmt.Errorf("%w, so %w", err, errGrantEnded))
	case errors.Is(err, session.ErrEnded):
		return nil, newOAuthError("invalid_grant", errGrantEnded)
	case err != nil:
		return nil, unavailable
	}
	return visit, nil
}
