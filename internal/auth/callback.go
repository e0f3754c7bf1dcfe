package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/provider"
	"github.com/gateway/gateway/internal/session"
)

// callback finishes a login when the provider sends the browser back.
func (g *Gate) callback(ctx context.Context, w http.ResponseWriter, r *Request, query url.Values) {
	s := g.scopeOf(r.Hostname)
	l, err := g.takeLogin(w, r, s, query.Get("state"))
	if err == nil && (l.Verifier == "" || g.Providers[l.Provider] == nil) {
		err = errors.New("this sign-in was not begun with this provider")
	}
	if err != nil {
		g.failStale(w, r, err)
		return
	}
	retry := []pages.Action{{Label: "Try again", URL: l.Return}}
	if query.Get("code") == "" {
		err := fmt.Errorf("%.64s: %.300s", query.Get("error"), query.Get("error_description"))
		g.fail(w, r, "provider_refused", err, pages.Page{Status: g.statuses.forbidden, Title: "The identity provider did not sign you in",
			Detail: err.Error(), Advice: "Try again. " + askOperator, Actions: retry})
		return
	}

	grant, err := g.Providers[l.Provider].Exchange(ctx, g.attempt(r, l), query.Get("code"))
	if err != nil {
		result, page := g.exchangeFailure(r, err)
		page.Actions = append(retry, page.Actions...)
		g.fail(w, r, result, err, page)
		return
	}
	created := session.New(grant, g.Lifetime)
	if !admits(&g.Allow, &grant.Identity) {
		// No session is kept: anyone with an account at the provider gets this far.
		g.Metrics.SignIn("not_a_member")
		g.Explain(w, r, &Decision{Reason: NotAMember, Session: created})
		return
	}
	ticket, err := g.Store.Create(ctx, created, grant.Tokens)
	if err != nil {
		page := unavailable("Your session could not be stored.")
		page.Actions = retry
		g.fail(w, r, "store_unavailable", err, page)
		return
	}
	if g.giveTicket(w, r, s, ticket, l) {
		g.Metrics.SignIn("ok")
	}
}

func (g *Gate) exchangeFailure(r *Request, err error) (result string, page pages.Page) {
	page = unavailable("The identity provider did not confirm your sign-in.")
	if claim, ok := errors.AsType[*provider.ClaimError](err); ok {
		page.Title, page.Text, page.Detail = "Your account cannot be used here", "The identity provider did not say who you are in the way this site needs.", claim.Message
		page.Advice, page.Actions = askOperator, []pages.Action{{Label: "Sign out", URL: g.at(r.origin(), logoutPath)}}
		if g.DropIn == nil {
			page.Status = http.StatusForbidden
		}
		return "bad_claims", page
	}
	if errors.Is(err, provider.ErrRejected) {
		return "code_rejected", page
	}
	return "provider_unavailable", page
}

// giveTicket ends a login by setting the session cookie, and reports whether it could.
func (g *Gate) giveTicket(w http.ResponseWriter, r *Request, s scope, ticket *session.Ticket, l *login) bool {
	if err := g.setTicket(w, s, ticket); err != nil {
		g.fail(w, r, "too_large", err, pages.Page{Status: http.StatusInternalServerError, Title: "Your account is too large for a cookie",
			Text: "You are in more groups than this site's session cookie can hold.", Detail: err.Error(),
			Advice: "Send this page to whoever runs this site."})
		return false
	}
	g.finishLogin(w, r, s, l)
	return true
}

func (g *Gate) failStale(w http.ResponseWriter, r *Request, err error) {
	g.fail(w, r, "bad_state", err, pages.Page{Status: g.statuses.badCallback, Title: "This sign-in is no longer valid",
		Detail: err.Error(), Advice: "Open the app's address again to start over. " + askOperator,
		Actions: []pages.Action{{Label: "Start over", URL: r.origin().String() + "/"}}})
}
