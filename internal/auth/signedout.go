package auth

import (
	"cmp"
	"context"
	"net/http"
	"net/url"

	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/seal"
)

// This file holds the end of a sign-out: the provider's part, and the page after it.

// maxLogoutHintBytes bounds the ID token in the provider's sign-out URL. Providers
// refuse a long URL, and without the token they at most ask to confirm.
const maxLogoutHintBytes = 2048

func (g *Gate) hintCookie(s scope) string   { return g.loginCookie(s) + "hint" }
func (g *Gate) returnCookie(s scope) string { return g.loginCookie(s) + "return" }

// keepLogoutHint lets someone who was given no session sign out at the provider all the same.
func (g *Gate) keepLogoutHint(w http.ResponseWriter, s scope, idToken string) {
	if idToken != "" && len(idToken) <= maxLogoutHintBytes && g.DropIn == nil {
		g.setCookie(w, s, g.hintCookie(s), sealText(g, s.purpose("logout hint"), &idToken), loginLifetime)
	}
}

// dropLogoutHint clears what keepLogoutHint kept, and returns it.
func (g *Gate) dropLogoutHint(w http.ResponseWriter, r *request.Request, s scope) string {
	return g.takeSealedCookie(w, r, s, g.hintCookie(s), s.purpose("logout hint"))
}

// takeSealedCookie clears a cookie, and returns the text that is sealed in it, or "".
func (g *Gate) takeSealedCookie(w http.ResponseWriter, r *request.Request, s scope, name, purpose string) string {
	value, found := r.Cookie(name)
	if !found {
		return ""
	}
	g.clearCookie(w, s, name)
	return g.openText(purpose, value)
}

func (g *Gate) openText(purpose, sealed string) string {
	text, err := seal.Open[string](g.Keys.Load(), purpose, sealed)
	if err != nil {
		return ""
	}
	return *text
}

func (g *Gate) logoutAtProvider(ctx context.Context, w http.ResponseWriter, r *request.Request, ended *logoutState) {
	s, signedOut := g.scopeOf(r.Hostname), g.at(g.home, signedOutPath)
	g.takeSealedCookie(w, r, s, g.returnCookie(s), "signed out")
	var sealed, state string
	if ended.Return != "" {
		sealed = sealText(g, "signed out", &ended.Return)
	}
	if len(sealed) <= maxStateBytes {
		state = sealed
	}
	atProvider := g.Providers[""].LogoutURL(ctx, ended.IDToken, signedOut, state)
	switch {
	case atProvider != "":
		if sealed != "" && len(sealed) < maxCookieBytes { // for a state that is too long, or is not handed back
			g.setCookie(w, s, g.returnCookie(s), sealed, loginLifetime)
		}
		g.redirect(w, r, atProvider)
	case ended.ChooseAccount && ended.Return != "":
		// The provider still knows the person, and would otherwise sign them straight back in.
		l := loginFor(ended.Return)
		l.chooseAccount = true
		g.beginLoginAfterLogout(ctx, w, r, l)
	case sealed != "":
		g.redirect(w, r, signedOut+"?state="+url.QueryEscape(sealed))
	default:
		g.redirect(w, r, signedOut)
	}
}

// beginLoginAfterLogout is beginLogin for an answer that has cleared the request's cookies.
func (g *Gate) beginLoginAfterLogout(ctx context.Context, w http.ResponseWriter, r *request.Request, l login) {
	cleared := *r
	cleared.Header = r.Header.Clone()
	cleared.Header.Del("Cookie")
	g.beginLogin(ctx, w, &cleared, l)
}

func (g *Gate) signedOut(ctx context.Context, w http.ResponseWriter, r *request.Request, query url.Values) {
	current, err := g.sessionOf(ctx, r)
	if current != nil {
		pages.Write(w, r, pages.Page{
			Status:  http.StatusOK,
			Title:   "You are still signed in",
			Text:    "You are signed in as " + current.User + ".",
			Actions: []pages.Action{{Label: "Sign out", URL: g.at(originAsked(r), logoutPath)}},
		})
		return
	}
	g.ClearEnded(w, r, &Decision{cause: err})
	s := g.scopeOf(r.Hostname)
	to := g.takeSealedCookie(w, r, s, g.returnCookie(s), "signed out")
	if to = cmp.Or(g.openText("signed out", query.Get("state")), to); to != "" {
		g.redirect(w, r, to)
		return
	}
	pages.Write(w, r, signedOutPage(r, http.StatusOK))
}

func signedOutPage(r *request.Request, status int) pages.Page {
	return pages.Page{
		Status:  status,
		Title:   "You are signed out",
		Text:    "You can close this tab.",
		Actions: []pages.Action{{Label: "Sign in again", URL: r.Origin() + "/"}},
	}
}
