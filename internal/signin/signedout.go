package signin

import (
	"cmp"
	"context"
	"net/http"
	"net/url"

	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/provider"
	"github.com/gateway/gateway/internal/request"
)

// This file holds the end of a sign-out: the provider's part, and the page after it.

// maxLogoutHintBytes bounds the ID token in the provider's sign-out URL. Providers
// refuse a long URL, and without the token they at most ask to confirm.
const maxLogoutHintBytes = 2048

func (f *common) hintCookie(s scope) string   { return f.cookies.loginCookie(s) + "hint" }
func (f *common) returnCookie(s scope) string { return f.cookies.loginCookie(s) + "return" }

// keepLogoutHint lets someone who was given no session sign out at the provider all the same.
func (f *common) keepLogoutHint(w http.ResponseWriter, s scope, idToken string) {
	if idToken != "" && len(idToken) <= maxLogoutHintBytes && f.Conventions.AllPaths {
		f.cookies.setCookie(w, s, f.hintCookie(s), sealText(f.Keys, s.purpose("logout hint"), &idToken), loginLifetime)
	}
}

// dropLogoutHint clears what keepLogoutHint kept, and returns it.
func (f *common) dropLogoutHint(w http.ResponseWriter, r *request.Request, s scope) string {
	sealed := f.cookies.takeCookie(w, r, s, f.hintCookie(s))
	return openText(f.Keys, s.purpose("logout hint"), sealed)
}

func (f *logoutFlow) logoutAtProvider(
	ctx context.Context, w http.ResponseWriter, r *request.Request, ended *logoutState,
) {
	s := f.hosts.scopeOf(r.Hostname)
	signedOut := f.hosts.at(f.hosts.home, signedOutPath)
	f.takeReturnCookie(w, r)
	sealed := f.sealWayOnward(r, ended)
	var state string
	if len(sealed) <= maxStateBytes {
		state = sealed
	}
	var atProvider string
	if at := f.providerToLeave(r, ended); at != nil {
		atProvider = at.LogoutURL(ctx, ended.IDToken, signedOut, state)
	}
	switch {
	case atProvider != "":
		if sealed != "" && len(sealed) < maxCookieBytes { // for a state that is too long, or is not handed back
			f.cookies.setCookie(w, s, f.returnCookie(s), sealed, loginLifetime)
		}
		f.redirect(w, r, atProvider)
	case ended.ChooseAccount && ended.Return != "":
		// The provider still knows the person, and would otherwise sign them straight back in.
		l := loginFor(ended.Return)
		l.chooseAccount = true
		f.beginLoginAfterLogout(ctx, w, r, l)
	case sealed != "":
		f.redirect(w, r, signedOut+"?state="+url.QueryEscape(sealed))
	default:
		f.redirect(w, r, signedOut)
	}
}

// providerToLeave returns nil if nothing says where the person signed in. An ID token goes only to its own issuer.
func (f *logoutFlow) providerToLeave(r *request.Request, ended *logoutState) provider.Provider {
	if name, isKnown := f.Decider.Providers.IssuerOf(ended.IDToken); isKnown {
		return f.provider(name)
	}
	ended.IDToken = ""
	chosen := cmp.Or(ended.Provider, f.rememberedChoice(r))
	if name, isKnown := f.parseChoice(chosen); isKnown || chosen == "" && !f.hasChoice() {
		return f.provider(name)
	}
	return nil
}

// The purposes for which the way onward from a sign-out is sealed.
const (
	returnAtOnce   = "signed out"    // a URL to go on to
	returnOnSignIn = "signed out of" // an origin to offer on the page
)

// sealWayOnward returns "" if the home host's page is the end, and has nowhere else to offer.
func (f *logoutFlow) sealWayOnward(r *request.Request, ended *logoutState) string {
	switch {
	case ended.Return != "":
		return sealText(f.Keys, returnAtOnce, &ended.Return)
	case ended.Host != "" && ended.Host != f.hosts.home.host && f.hosts.knows(r, ended.Host):
		return sealText(f.Keys, returnOnSignIn, new(f.hosts.configured(ended.Host).String()))
	}
	return ""
}

// takeReturnCookie clears the cookie that holds the way onward, and returns its sealed value.
func (f *logoutFlow) takeReturnCookie(w http.ResponseWriter, r *request.Request) string {
	s := f.hosts.scopeOf(r.Hostname)
	return f.cookies.takeCookie(w, r, s, f.returnCookie(s))
}

// beginLoginAfterLogout is beginLogin for an answer that has cleared the request's cookies.
func (f *logoutFlow) beginLoginAfterLogout(ctx context.Context, w http.ResponseWriter, r *request.Request, l login) {
	cleared := *r
	cleared.Header = r.Header.Clone()
	cleared.Header.Del("Cookie")
	f.beginLogin(ctx, w, &cleared, l)
}

func (f *logoutFlow) signedOut(ctx context.Context, w http.ResponseWriter, r *request.Request, query url.Values) {
	fromCookie := f.takeReturnCookie(w, r)
	open := func(purpose string) string {
		return cmp.Or(openText(f.Keys, purpose, query.Get("state")), openText(f.Keys, purpose, fromCookie))
	}
	returnURL, origin := open(returnAtOnce), open(returnOnSignIn)
	_, current, err := f.cookies.liveTicket(ctx, r)
	if current != nil {
		f.Brand.Write(w, r, f.stillSignedInPage(r, current.User, cmp.Or(returnURL, origin)))
		return
	}
	f.ClearEnded(w, r, err)
	if returnURL != "" {
		f.redirect(w, r, returnURL)
		return
	}
	origin = cmp.Or(origin, r.Origin())
	page := signedOutPage(origin, http.StatusOK)
	page.Actions = append(page.Actions, f.chooserActions(r, origin+"/")...)
	f.Brand.Write(w, r, page)
}

// stillSignedInPage offers the URL that the person was going to, unless that is "".
func (f *logoutFlow) stillSignedInPage(r *request.Request, user, goingTo string) pages.Page {
	page := pages.Page{
		Status: http.StatusOK,
		Title:  "You are still signed in",
		Text:   "You are signed in as " + user + ".",
	}
	if goingTo != "" {
		page.Actions = []pages.Action{{Label: "Continue", URL: goingTo}}
	}
	page.Actions = append(page.Actions,
		pages.Action{Label: "Your apps", URL: f.hosts.at(f.hosts.home, portalPath)},
		pages.Action{Label: "Sign out", URL: f.hosts.at(originAsked(r), logoutPath)})
	return page
}

func signedOutPage(origin string, status int) pages.Page {
	return pages.Page{
		Status:  status,
		Title:   "You are signed out",
		Text:    "You can close this tab.",
		Actions: []pages.Action{{Label: "Sign in again", URL: origin + "/"}},
	}
}
