package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/session/audit"
)

// This file turns what a provider has granted into the browser's session, or refuses it.

var errNotAMember = errors.New("the global rules do not admit the person")

// accept signs the browser in as the person that the provider vouched for.
func (f *loginFlow) accept(
	ctx context.Context, w http.ResponseWriter, r *request.Request, l *login, grant *session.Grant,
) {
	s, given := f.hosts.scopeOf(r.Hostname), grant.Identity
	grant.Identity = f.Decider.Providers.VetForStore(&given)
	f.Decider.LogVetting(r, &given, &grant.Identity)
	ticket, isNew, err := f.storeGrant(ctx, w, r, l, grant)
	if err != nil {
		f.refuseGrant(ctx, w, r, l, grant, err)
		return
	}
	if !f.giveTicket(w, r, s, ticket) {
		return
	}
	f.dropLogoutHint(w, r, s)
	f.rememberChoice(w, s, grant.Identity.ProviderName())
	user, how := grant.Identity.User, describeAuthentication(grant.Authentication)
	isStepUp := l.StepUp != nil && !isNew
	switch {
	case ticket.ID == l.Renews:
		f.Metrics.SignIn("renewed")
	case !isStepUp:
		f.Metrics.SignIn("ok")
		f.audit(r, audit.SignIn, "signed in", user, ticket.ID, how...)
	}
	if l.StepUp != nil && f.owesStepUp(ctx, l, ticket,
		&session.Session{Authentications: []session.Authentication{grant.Authentication}}) {
		f.refuseStepUp(w, r, l, fmt.Errorf("the provider sent %s", grant.Authentication))
		return
	}
	if isStepUp {
		f.Metrics.SignIn("stepped_up")
		f.audit(r, audit.StepUp, "stepped up", user, ticket.ID, how...)
	}
	l.Restarted = false // a hand-off that follows may restart once too
	f.finishLogin(w, r, s, l, ticket)
}

// storeGrant makes the grant the browser's one sign-in. Any account at the provider gets this far.
func (f *loginFlow) storeGrant(
	ctx context.Context, w http.ResponseWriter, r *request.Request, l *login, grant *session.Grant,
) (_ *session.Ticket, isNew bool, _ error) {
	ticket, current, lack := f.cookies.liveTicket(ctx, r)
	if lack != nil && !isSignedOut(lack) {
		return nil, false, lack
	}
	browser := f.cookies.keepKey(w, r, f.hosts.scopeOf(r.Hostname))
	refusal := errNotAMember
	if f.Decider.IsMember(&grant.Identity) {
		refusal = f.Store.Enroll(ctx, &grant.Identity)
	}
	switch {
	case refusal != nil && refusedResult(refusal) == "":
		return nil, false, refusal
	case current != nil && refusal == nil && current.SamePerson(&grant.Identity):
		renewed, err := f.Store.Renew(ctx, current, grant)
		if !errors.Is(err, session.ErrEnded) {
			return renewed, false, err
		}
	case current != nil:
		if _, err := f.Store.End(ctx, ticket); err != nil {
			return nil, false, err
		}
		f.audit(r, audit.SignOut, "signed out by another sign-in", current.User, ticket.ID)
		f.cookies.clearSession(w, r)
	}
	if err := cmp.Or(refusal, f.checkFresh(l, grant.Authentication)); err != nil {
		return nil, false, err
	}
	ticket, err := f.Store.Create(ctx, session.New(grant, browser, f.Lifetime), grant.Tokens)
	return ticket, true, err
}

// refusedResult returns the metric's result for an error that refuses the person, and "" for a failure of the store.
func refusedResult(err error) string {
	switch {
	case errors.Is(err, errNotAMember):
		return "not_a_member"
	case errors.Is(err, session.ErrBlocked):
		return "blocked"
	case errors.Is(err, session.ErrNameTaken):
		return "name_taken"
	case errors.Is(err, errStaleSignIn):
		return "stale_sign_in"
	}
	return ""
}

func (f *loginFlow) refuseGrant(
	ctx context.Context, w http.ResponseWriter, r *request.Request, l *login, grant *session.Grant, err error,
) {
	result, id := refusedResult(err), &grant.Identity
	if result == "" {
		page := unavailable("Your session could not be stored.")
		page.Actions = tryAgain(l.Return)
		if l.Renewal {
			f.recoverLogin(ctx, w, r, l, failure{result: "store_unavailable", err: err, page: page})
			return
		}
		f.fail(w, r, "store_unavailable", err, page)
		return
	}
	f.keepLogoutHint(w, f.hosts.scopeOf(r.Hostname), grant.Tokens.ID)
	page := pages.Page{Status: f.Conventions.Statuses.Forbidden, Actions: f.accountActions(r, l.Return)}
	switch {
	case errors.Is(err, session.ErrNameTaken):
		page.Title = "Your user name belongs to another account"
		page.Text = fmt.Sprintf("Another account has signed in here as %s before.", id.User)
		page.Detail = "If this account should have the name now, run: gateway users release " + id.User
		page.Advice = "Send this page to whoever runs this site."
	case errors.Is(err, errStaleSignIn):
		page.Title = "A fresh sign-in is needed"
		page.Text = "This site ends sessions that are not used, and the identity provider did not ask you to sign in again."
		page.Detail = err.Error() + ". --session-idle needs a provider that honours max_age, and sends auth_time."
		page.Advice = "Sign out, then sign in again. " + askOperator
	default:
		d := &auth.Decision{Reason: auth.NotAMember, Session: &session.Session{Identity: *id}}
		if errors.Is(err, session.ErrBlocked) {
			d.Reason = auth.Blocked
		}
		f.Metrics.SignIn(result)
		f.logRefusal(r, d, d.Reason.String(), f.wantedBy(l)...)
		f.Brand.Write(w, r, f.forbidden(r, d, l.Return))
		return
	}
	f.failFor(id.User, w, r, result, fmt.Errorf("%s: %w", id.User, err), page)
}

// wantedBy names the page that a sign-in was for, less its query, and that page's route.
func (f *loginFlow) wantedBy(l *login) []slog.Attr {
	wanted := request.Request{Method: http.MethodGet}
	address, _, _ := strings.Cut(l.Return, "#")
	wanted.Scheme, wanted.Host, wanted.Target = urlpath.SplitURL(address)
	if wanted.Parse() != nil {
		return nil
	}
	attrs := []slog.Attr{slog.String("app", fmt.Sprintf("%.300s", wanted.Hostname+wanted.Path))}
	if table := f.Table(); table != nil {
		if route := table.Match(&wanted).Route; route != nil {
			attrs = append(attrs, slog.String("route", route.ID.String()))
		}
	}
	return attrs
}

// giveTicket sets the session cookie. If it cannot, it answers the request and reports false.
func (f *loginFlow) giveTicket(w http.ResponseWriter, r *request.Request, s scope, ticket *session.Ticket) bool {
	err := f.cookies.setTicket(w, s, ticket)
	if err != nil {
		f.fail(w, r, "too_large", err, pages.Page{
			Status: http.StatusInternalServerError,
			Title:  "Your account is too large for a cookie",
			Text:   "You are in more groups than this site's session cookie can hold.",
			Detail: err.Error(),
			Advice: "Send this page to whoever runs this site.",
		})
	}
	return err == nil
}
