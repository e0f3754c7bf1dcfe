package signin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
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
	// restartable says that a fresh start may well succeed.
	restartable bool
}

// callback finishes a login when the provider sends the browser back.
func (f *loginFlow) callback(ctx context.Context, w http.ResponseWriter, r *request.Request, query url.Values) {
	s := f.hosts.scopeOf(r.Hostname)
	code := query.Get("code")
	l, err := f.cookies.openState(r, s, query.Get("state"))
	at := f.provider(l.Provider)
	if at == nil { // it was begun under another configuration
		l, err = unreadableLogin(r, query.Get("state")), errUnreadableState
	}
	if err == nil && code != "" && f.cookies.isSpent(r, s, code) {
		err = errSpentCode
	}
	if err != nil {
		stale := f.staleLogin(err)
		stale.restartable = query.Get("state") != "" // with no state there is no restartMark to stop a loop
		f.recoverLogin(ctx, w, r, l, stale)
		return
	}
	if err := f.Decider.Providers.CheckCallback(ctx, l.Provider, query.Get("iss")); err != nil {
		f.recoverLogin(ctx, w, r, l, exchangeFailure(err))
		return
	}
	if code == "" {
		f.answerRefusal(ctx, w, r, l, query)
		return
	}

	grant, err := at.Exchange(ctx, f.attempt(r, l, query.Get("state")), code)
	if claim, ok := errors.AsType[*provider.ClaimError](err); ok {
		f.cookies.markSpent(w, r, s, code)
		if l.Renews != "" {
			_ = f.endRenewed(ctx, w, r, l, claim) // if it cannot be ended, its grace runs out
		}
		f.refuseClaims(w, r, l, claim)
		return
	}
	if err != nil {
		f.recoverLogin(ctx, w, r, l, exchangeFailure(err))
		return
	}
	f.cookies.markSpent(w, r, s, code)
	f.accept(ctx, w, r, l, grant)
}

// answerRefusal answers a callback that has an error in place of a code.
func (f *loginFlow) answerRefusal(
	ctx context.Context, w http.ResponseWriter, r *request.Request, l *login, q url.Values,
) {
	code := q.Get("error")
	failed := f.providerRefusal(code, q.Get("error_description"))
	switch {
	case code == "invalid_scope" && !l.OwnScopesOnly && f.Conventions.AllPaths:
		l.OwnScopesOnly = true
		f.repeatLogin(ctx, w, r, *l)
	case l.Renews != "":
		f.answerRefusedRenewal(ctx, w, r, l, code, failed)
	default:
		f.recoverLogin(ctx, w, r, l, failed)
	}
}

// recoverLogin answers a login that cannot be finished. A browser that is signed
// in goes on to its page. Another starts again, unless that has just failed too.
func (f *loginFlow) recoverLogin(
	ctx context.Context, w http.ResponseWriter, r *request.Request, l *login, failed failure,
) {
	s := f.hosts.scopeOf(r.Hostname)
	// These happen only when a person waits, goes back or signs out, so restarting after them cannot loop.
	causedByPerson := errors.Is(failed.err, errLoginExpired) ||
		errors.Is(failed.err, errOtherKey) ||
		errors.Is(failed.err, errSpentCode)
	ticket, current, err := f.cookies.liveTicket(ctx, r)
	switch {
	case err == nil && f.owesStepUp(ctx, l, ticket, current):
		f.refuseStepUp(w, r, l, failed.err)
	case err == nil:
		if l.Renewal {
			f.Metrics.SignIn("not_renewed")
			r.Log(f.Log, slog.LevelWarn, "a session could not be renewed, and goes on for --session-grace",
				slog.String("session", ticket.ID), slog.String("error", failed.err.Error()))
		}
		f.cookies.clearLoginCookie(w, s, l)
		f.continueToPage(w, r, l, ticket)
	case failed.restartable && (causedByPerson || !l.Restarted):
		f.Metrics.SignIn("restarted")
		f.ClearEnded(w, r, err)
		f.cookies.clearLoginCookie(w, s, l)
		next := login{Provider: l.Provider, IsChosen: l.IsChosen, Host: l.Host, HostKey: l.HostKey}
		next.Return = l.Return
		next.Restarted = !causedByPerson
		f.beginLogin(ctx, w, r, next)
	default:
		failed.page.Actions = append(tryAgain(l.Return), f.chooserActions(r, l.Return)...)
		f.fail(w, r, failed.result, failed.err, failed.page)
	}
}

// continueToPage sends a browser that has its cookie towards the login's page.
func (f *loginFlow) continueToPage(w http.ResponseWriter, r *request.Request, l *login, ticket *session.Ticket) {
	if l.Renewal {
		f.cookies.pauseAfterRenewal(w, r, ticket)
	}
	if l.Host != "" {
		f.offerHandoff(w, r, l, ticket)
		return
	}
	f.redirect(w, r, l.Return)
}

func (f *loginFlow) staleLogin(err error) failure {
	page := pages.Page{
		Status: f.Conventions.Statuses.BadCallback,
		Title:  "This sign-in is no longer valid",
		Detail: err.Error(),
		Advice: "Open the app's address again to start over. " + askOperator,
	}
	if errors.Is(err, errNoKey) {
		page.Title = "Sign-in needs cookies"
		page.Text = "Your browser did not send back the cookie that this site set."
		page.Advice = "Allow cookies for this site, then try again. " + askOperator
	}
	return failure{result: "bad_state", err: err, page: page, restartable: true}
}

// providerRefusal explains an error that the provider sent in place of a code.
func (f *loginFlow) providerRefusal(code, description string) failure {
	page := pages.Page{
		Status: f.Conventions.Statuses.Forbidden,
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
		result:      "provider_refused",
		err:         fmt.Errorf("%.64s: %.300s", code, description),
		page:        page,
		restartable: slices.Contains(stale, code),
	}
}

func exchangeFailure(err error) failure {
	failed := failure{
		result: "provider_unavailable",
		err:    err,
		page:   unavailable("The identity provider did not confirm your sign-in."),
	}
	if errors.Is(err, provider.ErrRejected) {
		failed.result = "code_rejected"
		failed.restartable = true
	}
	if errors.Is(err, provider.ErrWrongIssuer) {
		failed.result = "wrong_issuer"
		failed.page.Status = http.StatusBadRequest
		failed.page.Detail = err.Error()
	}
	return failed
}

func (f *loginFlow) refuseClaims(w http.ResponseWriter, r *request.Request, l *login, claim *provider.ClaimError) {
	f.keepLogoutHint(w, f.hosts.scopeOf(r.Hostname), claim.IDToken)
	page := pages.Page{
		Status:  f.Conventions.Statuses.BadClaims,
		Title:   "Your account cannot be used here",
		Text:    "The identity provider did not say who you are in the way this site needs.",
		Detail:  claim.Message,
		Advice:  askOperator,
		Actions: append(tryAgain(l.Return), f.accountActions(r, l.Return)...),
	}
	f.fail(w, r, "bad_claims", claim, page)
}
