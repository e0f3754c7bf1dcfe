package signin

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/session/audit"
)

// A session that no refresh token keeps current is renewed by its browser: a page load goes through
// the provider, which is asked to show no page. A cookie pauses renewals on its host, so that one
// which fails cannot loop. That cookie needs no seal, since it never extends the grace.

const (
	// shortPause follows a renewal that worked. A replica that has not heard of it yet must not begin another.
	shortPause = 10 * time.Second
	// maxRenewalTarget keeps a page whose address is too long for a sign-in from failing at a renewal.
	maxRenewalTarget = 2048
)

// Renewal configures the renewal of sessions. It is needed if the Store says that any is due.
type Renewal struct {
	Interval     time.Duration // the least time between two tries
	ProviderIsUp func(context.Context, *session.Identity) bool
}

func (j *cookieJar) pauseCookie(s scope) string { return j.loginCookie(s) + "pause" }

// wantsRenewal reports whether a request with a live or overdue ticket should first go through the provider.
func (j *cookieJar) wantsRenewal(
	ctx context.Context, r *request.Request, ticket *session.Ticket, s *session.Session,
) bool {
	if !r.OpensPage() || len(r.Target) > maxRenewalTarget || !j.store.IsDue(ticket) {
		return false
	}
	return !j.isPaused(r) && j.renewal.ProviderIsUp(ctx, &s.Identity)
}

func (j *cookieJar) isPaused(r *request.Request) bool {
	_, found := r.Cookie(j.pauseCookie(j.hosts.scopeOf(r.Hostname)))
	return found
}

// pauseUnlessPaused begins a short pause, and leaves a longer one as it is.
func (j *cookieJar) pauseUnlessPaused(w http.ResponseWriter, r *request.Request) {
	if !j.isPaused(r) {
		j.pauseRenewals(w, j.hosts.scopeOf(r.Hostname), shortPause)
	}
}

func (j *cookieJar) pauseRenewals(w http.ResponseWriter, s scope, length time.Duration) {
	if j.renewal.Interval > 0 {
		j.setCookie(w, s, j.pauseCookie(s), "1", min(length, j.renewal.Interval))
	}
}

// pauseAfterRenewal lets the browser reach its page, whether or not the ticket was renewed.
func (j *cookieJar) pauseAfterRenewal(w http.ResponseWriter, r *request.Request, ticket *session.Ticket) {
	length := shortPause
	if j.store.IsDue(ticket) {
		length = j.renewal.Interval
	}
	j.pauseRenewals(w, j.hosts.scopeOf(r.Hostname), length)
}

// beginRenewal answers a request for which wantsRenewal holds.
func (f *loginFlow) beginRenewal(ctx context.Context, w http.ResponseWriter, r *request.Request, l login) {
	f.cookies.pauseRenewals(w, f.hosts.scopeOf(r.Hostname), f.Renewal.Interval)
	l.Renewal = true
	if _, current, _ := f.cookies.liveTicket(ctx, r); current != nil {
		l.Renews = current.ID
		l.renewedPerson = &current.Identity
		l.choose(current.Provider)
	}
	f.beginLogin(ctx, w, r, l)
}

// answerRefusedRenewal acts on the error that the provider sent in place of a code.
func (f *loginFlow) answerRefusedRenewal(
	ctx context.Context, w http.ResponseWriter, r *request.Request, l *login, code string, failed failure,
) {
	switch code {
	case "login_required", "interaction_required", "access_denied":
		if f.endRenewed(ctx, w, r, l, failed.err) != nil {
			f.recoverLogin(ctx, w, r, l, failed)
			return
		}
		// The page asks for a sign-in if it needs one. A ticket that has expired clears another host's cookie.
		f.cookies.clearLoginCookie(w, f.hosts.scopeOf(r.Hostname), l)
		f.continueToPage(w, r, l, &session.Ticket{ID: l.Renews})
	case "server_error", "temporarily_unavailable":
		f.recoverLogin(ctx, w, r, l, failed)
	default: // it has something to ask, such as consent, or does not know prompt=none
		next := *l
		next.Renews = ""
		f.repeatLogin(ctx, w, r, next)
	}
}

var errOtherSession = errors.New("the browser has signed in again since")

// endRenewed ends the session that a login was to renew, since the provider no longer vouches for it.
func (f *loginFlow) endRenewed(
	ctx context.Context, w http.ResponseWriter, r *request.Request, l *login, cause error,
) error {
	ticket, current, err := f.cookies.liveTicket(ctx, r)
	switch {
	case current == nil && isSignedOut(err):
		return nil
	case current == nil:
		return err
	case current.ID != l.Renews:
		return errOtherSession
	}
	if _, err := f.Store.End(ctx, ticket); err != nil {
		return err
	}
	r.Log(f.Log, slog.LevelInfo, "a session ended at its renewal", audit.EndedByProvider.Attr(),
		slog.String("user", current.User), slog.String("session", current.ID), slog.String("error", cause.Error()))
	f.cookies.clearSession(w, r)
	return nil
}

func isRenewalDue(cause error) bool { return errors.Is(cause, auth.ErrRenewalDue) }
