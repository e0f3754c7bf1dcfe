package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/provider"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/session"
)

var errSpentCode = errors.New("this sign-in has been finished before")

// A failure is a sign-in that went wrong.
type failure struct {
	result string // for the metric
	err    error
	page   pages.Page
	// curable says that a fresh start may well succeed.
	curable bool
}

// callback finishes a login when the provider sends the browser back.
func (g *Gate) callback(ctx context.Context, w http.ResponseWriter, r *request.Request, query url.Values) {
	s, code := g.scopeOf(r.Hostname), query.Get("code")
	l, err := g.openState(r, s, query.Get("state"))
	if err == nil && code != "" && g.isSpent(r, s, code) {
		err = errSpentCode
	}
	if err != nil {
		stale := g.staleLogin(err)
		stale.curable = query.Get("state") != "" // with no state, nothing could mark a restart
		g.recoverLogin(ctx, w, r, l, stale)
		return
	}
	if code == "" {
		g.recoverLogin(ctx, w, r, l, g.providerRefusal(query.Get("error"), query.Get("error_description")))
		return
	}

	grant, err := g.Providers[l.Provider].Exchange(ctx, g.attempt(r, l, query.Get("state")), code)
	if claim, ok := errors.AsType[*provider.ClaimError](err); ok {
		g.markSpent(w, r, s, code)
		g.refuseClaims(w, r, l, claim)
		return
	}
	if err != nil {
		g.recoverLogin(ctx, w, r, l, exchangeFailure(err))
		return
	}
	g.markSpent(w, r, s, code)
	g.accept(ctx, w, r, l, grant)
}

// accept signs the browser in as the person that the provider vouched for.
func (g *Gate) accept(ctx context.Context, w http.ResponseWriter, r *request.Request, l *login, grant *session.Grant) {
	s := g.scopeOf(r.Hostname)
	ticket, err := g.storeGrant(ctx, w, r, grant)
	switch {
	case err != nil:
		page := unavailable("Your session could not be stored.")
		page.Actions = tryAgain(l.Return)
		g.fail(w, r, "store_unavailable", err, page)
	case ticket == nil:
		g.Metrics.SignIn("not_a_member")
		g.keepLogoutHint(w, s, grant.Tokens.ID)
		g.logRefusal(r, &Decision{Reason: NotAMember, Session: &session.Session{Identity: grant.Identity}})
		pages.Write(w, r, g.forbidden(r, &grant.Identity, &g.Allow, "this site", l.Return))
	case g.giveTicket(w, r, s, ticket):
		g.Metrics.SignIn("ok")
		g.dropLogoutHint(w, r, s)
		l.Restarted = false // a hand-off that follows has a restart of its own
		g.finishLogin(w, r, s, l, ticket)
	}
}

// storeGrant makes the grant the browser's one sign-in. It returns no ticket for
// someone whom the global rules refuse: anyone with an account gets this far.
func (g *Gate) storeGrant(ctx context.Context, w http.ResponseWriter, r *request.Request, grant *session.Grant) (*session.Ticket, error) {
	ticket, current, err := g.liveTicket(ctx, r)
	if err != nil && !isSignedOut(err) {
		return nil, err
	}
	browser := g.keepKey(w, r, g.scopeOf(r.Hostname))
	member := admits(&g.Allow, &grant.Identity)
	switch {
	case current != nil && member && current.SamePerson(&grant.Identity):
		renewed, err := g.Store.Renew(ctx, current, grant)
		if !errors.Is(err, session.ErrEnded) {
			return renewed, err
		}
	case current != nil:
		if _, err := g.Store.End(ctx, ticket); err != nil {
			return nil, err
		}
		g.clearSession(w, r)
	}
	if !member {
		return nil, nil
	}
	return g.Store.Create(ctx, session.New(grant, browser, g.Lifetime), grant.Tokens)
}

// giveTicket sets the session cookie. If it cannot, it answers the request and reports false.
func (g *Gate) giveTicket(w http.ResponseWriter, r *request.Request, s scope, ticket *session.Ticket) bool {
	err := g.setTicket(w, s, ticket)
	if err != nil {
		g.fail(w, r, "too_large", err, pages.Page{
			Status: http.StatusInternalServerError,
			Title:  "Your account is too large for a cookie",
			Text:   "You are in more groups than this site's session cookie can hold.",
			Detail: err.Error(),
			Advice: "Send this page to whoever runs this site.",
		})
	}
	return err == nil
}

// recoverLogin answers a login that cannot be finished. A browser that is signed
// in goes on to its page. Another starts again, unless that has just failed too.
func (g *Gate) recoverLogin(ctx context.Context, w http.ResponseWriter, r *request.Request, l *login, f failure) {
	s := g.scopeOf(r.Hostname)
	// These need a person to wait, go back or sign out, so they cannot go round by themselves.
	passing := errors.Is(f.err, errLoginExpired) || errors.Is(f.err, errOtherKey) || errors.Is(f.err, errSpentCode)
	ticket, _, err := g.liveTicket(ctx, r)
	switch {
	case err == nil:
		g.clearLoginCookie(w, s, l)
		g.goOn(w, r, l, ticket)
	case f.curable && (passing || !l.Restarted):
		g.Metrics.SignIn("restarted")
		g.ClearEnded(w, r, &Decision{cause: err})
		g.clearLoginCookie(w, s, l)
		next := login{Provider: l.Provider, Host: l.Host, HostKey: l.HostKey}
		next.Return, next.Restarted = l.Return, !passing
		g.beginLogin(ctx, w, r, next)
	default:
		f.page.Actions = tryAgain(l.Return)
		g.fail(w, r, f.result, f.err, f.page)
	}
}

// goOn sends a browser that has its cookie towards the login's page.
func (g *Gate) goOn(w http.ResponseWriter, r *request.Request, l *login, ticket *session.Ticket) {
	if l.Host != "" {
		g.offerHandoff(w, r, l, ticket)
		return
	}
	g.redirect(w, r, l.Return)
}

func (g *Gate) staleLogin(err error) failure {
	page := pages.Page{
		Status: g.statuses.badCallback,
		Title:  "This sign-in is no longer valid",
		Detail: err.Error(),
		Advice: "Open the app's address again to start over. " + askOperator,
	}
	if errors.Is(err, errNoKey) {
		page.Title = "Sign-in needs cookies"
		page.Text = "Your browser did not send back the cookie that this site set."
		page.Advice = "Allow cookies for this site, then try again. " + askOperator
	}
	return failure{result: "bad_state", err: err, page: page, curable: true}
}

// providerRefusal explains an error that the provider sent in place of a code.
func (g *Gate) providerRefusal(code, description string) failure {
	page := pages.Page{
		Status: g.statuses.forbidden,
		Title:  "The identity provider did not sign you in",
		Detail: fmt.Sprintf("It answered %.64q. %.300s", code, description),
		Advice: "Try again. " + askOperator,
	}
	if code == "access_denied" {
		page.Title = "You were not signed in"
		page.Text = "The sign-in was cancelled, or the identity provider does not let your account use this site."
		page.Detail = fmt.Sprintf("%.300s", description)
	}
	// Providers answer these for a tab that has waited too long.
	stale := []string{"temporarily_unavailable", "login_required", "interaction_required"}
	return failure{
		result:  "provider_refused",
		err:     fmt.Errorf("%.64s: %.300s", code, description),
		page:    page,
		curable: slices.Contains(stale, code),
	}
}

func exchangeFailure(err error) failure {
	f := failure{result: "provider_unavailable", err: err, page: unavailable("The identity provider did not confirm your sign-in.")}
	if errors.Is(err, provider.ErrRejected) {
		f.result, f.curable = "code_rejected", true
	}
	return f
}

func (g *Gate) refuseClaims(w http.ResponseWriter, r *request.Request, l *login, claim *provider.ClaimError) {
	g.keepLogoutHint(w, g.scopeOf(r.Hostname), claim.IDToken)
	page := pages.Page{
		Status:  http.StatusForbidden,
		Title:   "Your account cannot be used here",
		Text:    "The identity provider did not say who you are in the way this site needs.",
		Detail:  claim.Message,
		Advice:  askOperator,
		Actions: append(tryAgain(l.Return), g.accountActions(r, l.Return)...),
	}
	if g.DropIn != nil {
		page.Status = http.StatusServiceUnavailable
	}
	g.fail(w, r, "bad_claims", claim, page)
}
