package auth

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/provider"
	"github.com/gateway/gateway/internal/seal"
	"github.com/gateway/gateway/internal/session"
)

const maxLogoutBodyBytes = 64 << 10

// logout ends the session on every host, then at the provider.
func (g *Gate) logout(ctx context.Context, w http.ResponseWriter, r *Request, query url.Values) {
	if query.Has("handoff") && g.DropIn == nil {
		g.continueLogout(ctx, w, r, query.Get("handoff"))
		return
	}
	if !r.isDeliberate() {
		page := pages.Page{Status: http.StatusOK, Title: "Sign out?", Text: "This signs you out of every app on this site.",
			Actions: []pages.Action{{Label: "Sign out", URL: r.url(), Post: true}}}
		if !r.isRead() {
			page.Status = http.StatusForbidden
		}
		r.Reply(w, page)
		return
	}
	var ended farewell
	for ticket := range g.ticketsOf(r) {
		token, err := g.Store.End(ctx, ticket)
		if err != nil {
			g.log(r, slog.LevelError, "sign-out failed", slog.String("error", err.Error()))
			r.Reply(w, pages.Page{Status: http.StatusServiceUnavailable, Title: "You could not be signed out",
				Text: "The session store cannot be reached, so your session may still work.", Advice: "Try again in a moment. " + askOperator,
				Actions: []pages.Action{{Label: "Try again", URL: r.url(), Post: true}}})
			return
		}
		if ended.IDToken == "" {
			ended.Session, ended.IDToken = ticket.ID, token
		}
	}
	g.clearSession(w, r)
	if g.DropIn != nil {
		g.afterDropInLogout(w, r)
		return
	}

	// A bad rd is dropped; it must not keep anyone signed in.
	if rd := query.Get("rd"); rd != "" {
		if to, _, err := g.returnURL(r, rd); err == nil {
			ended.State, _ = seal.Seal(g.Keys.Load(), "signed out", &to) // a string always encodes
		}
	}
	if ended.IDToken == "" || g.scopeOf(r.Hostname) == g.scopeOf(g.home.host) {
		g.logoutAtProvider(ctx, w, r, &ended)
		return
	}
	sealed, _ := seal.Seal(g.Keys.Load(), "farewell", &ended) // strings always encode
	g.redirect(w, r, g.at(g.home, logoutPath)+"?handoff="+url.QueryEscape(sealed))
}

// A farewell is what is left of a session for signing out at the provider. Its ID
// token is shown only to a browser with that session's cookie for the home host,
// since an app behind forward-auth has its own host's.
type farewell struct {
	Session string `json:"session"`
	IDToken string `json:"token"`
	State   string `json:"state,omitempty"`
}

// continueLogout is the step at home of a sign-out that began on another host.
func (g *Gate) continueLogout(ctx context.Context, w http.ResponseWriter, r *Request, sealed string) {
	ended, err := seal.Open[farewell](g.Keys.Load(), "farewell", sealed)
	if err != nil || r.Hostname != g.home.host {
		g.redirect(w, r, g.at(g.home, signedOutPath))
		return
	}
	if !slices.ContainsFunc(slices.Collect(g.ticketsOf(r)), func(ticket *session.Ticket) bool { return ticket.ID == ended.Session }) {
		ended.IDToken = ""
	}
	g.logoutAtProvider(ctx, w, r, ended)
}

func (g *Gate) logoutAtProvider(ctx context.Context, w http.ResponseWriter, r *Request, ended *farewell) {
	next := g.at(g.home, signedOutPath)
	if atProvider := g.Providers[""].LogoutURL(ctx, ended.IDToken, next, ended.State); atProvider != "" {
		next = atProvider
	} else if ended.State != "" {
		next += "?state=" + url.QueryEscape(ended.State)
	}
	g.redirect(w, r, next)
}

// isDeliberate reports whether the person, or a page of this origin, asked.
// Otherwise they are asked to confirm.
func (r *Request) isDeliberate() bool {
	if r.isCrossOrigin() || r.Method == http.MethodOptions || r.header("Sec-Purpose") != "" {
		return false
	}
	if r.header("Sec-Fetch-Site") != "" || r.header("Origin") != "" {
		return true
	}
	// Over plain HTTP a browser may say nothing of where it came from.
	if referer := r.header("Referer"); referer != "" || r.isFromBrowser() {
		return strings.HasPrefix(referer, r.origin().String()+"/")
	}
	return true
}

func (g *Gate) clearSession(w http.ResponseWriter, r *Request) {
	s := g.scopeOf(r.Hostname)
	g.clearCookie(w, s, g.sessionCookie(s))
	g.clearCookie(w, s, g.roundsCookie(s))
}

func (g *Gate) afterDropInLogout(w http.ResponseWriter, r *Request) {
	// The old program gave its cookie a Domain even where it was for one host.
	g.clearCookie(w, scope{g.scopeOf(r.Hostname).name, true}, g.DropIn.OldCookie)
	to := g.DropIn.LogoutRedirect
	switch {
	case to == "":
		r.Reply(w, signedOutPage(r, http.StatusUnauthorized))
	case strings.HasPrefix(to, "/"):
		g.redirect(w, r, r.origin().String()+to)
	default:
		g.redirect(w, r, to)
	}
}

func (g *Gate) signedOut(ctx context.Context, w http.ResponseWriter, r *Request, query url.Values) {
	s, err := g.sessionOf(ctx, r)
	if errors.Is(err, session.ErrEnded) {
		g.clearSession(w, r) // the sign-out began on another host
	}
	if s != nil {
		r.Reply(w, pages.Page{Status: http.StatusOK, Title: "You are still signed in", Text: "You are signed in as " + s.User + ".",
			Actions: []pages.Action{{Label: "Sign out", URL: g.at(r.origin(), logoutPath)}}})
	} else if to, err := seal.Open[string](g.Keys.Load(), "signed out", query.Get("state")); err == nil {
		g.redirect(w, r, *to)
	} else {
		r.Reply(w, signedOutPage(r, http.StatusOK))
	}
}

func signedOutPage(r *Request, status int) pages.Page {
	return pages.Page{Status: status, Title: "You are signed out", Text: "You can close this tab.",
		Actions: []pages.Action{{Label: "Sign in again", URL: r.origin().String() + "/"}}}
}

// backChannelLogout ends the sessions that the provider names in a logout token.
func (g *Gate) backChannelLogout(w http.ResponseWriter, r *Request, wire *http.Request) {
	refuse := func(status int, err error) {
		g.log(r, slog.LevelWarn, "back-channel logout refused", slog.String("error", err.Error()))
		r.Reply(w, pages.Page{Status: status, Title: "The logout token was not accepted", Advice: "The gateway's log gives the cause."})
	}
	wire.Body = http.MaxBytesReader(w, wire.Body, maxLogoutBodyBytes)
	if err := wire.ParseForm(); err != nil || g.Logouts == nil || !wire.PostForm.Has("logout_token") {
		refuse(http.StatusBadRequest, errors.New("expected a POST with a logout_token; a forward-auth check has no body, so route this path to the gateway itself"))
		return
	}
	selected, err := g.Logouts.VerifyLogout(wire.Context(), wire.PostForm.Get("logout_token"))
	if err != nil && !errors.Is(err, provider.ErrUnavailable) {
		refuse(http.StatusBadRequest, err)
		return
	}
	if err == nil {
		err = g.Store.EndAll(wire.Context(), selected)
	}
	if err != nil {
		refuse(http.StatusServiceUnavailable, err)
		return
	}
	g.log(r, slog.LevelInfo, "back-channel logout", slog.String("subject", selected.Subject))
	pages.Private(w.Header(), r.ID)
	w.WriteHeader(http.StatusOK)
}
