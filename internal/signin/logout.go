package signin

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/session/audit"
	"github.com/gateway/gateway/internal/session/seal"
)

// A sign-out ends the sessions of the host where it is asked for. The browser then goes to the
// home host, which ends its own sessions and clears its cookie, and last to the provider.

// The purposes for which a logoutState is sealed.
const (
	logoutToHome = "farewell" // part of sealed format 1, so it cannot be renamed
	logoutToHost = "logout check "
)

// A logoutState is a sign-out on its way between hosts.
type logoutState struct {
	// Session is the ID of the session that ended. Home acts only for the browser that
	// had it, since anyone can get a logoutState of their own and send others a link to it.
	Session  string `json:"session"`
	IDToken  string `json:"token"`
	Provider string `json:"provider,omitempty"` // of that session, as people write its name
	Return   string `json:"return,omitempty"`
	// ChooseAccount asks for a sign-in as someone else to follow.
	ChooseAccount bool `json:"choose,omitempty"`

	// Host is where the sign-out was asked for.
	// If home cannot tie the browser to Session, it sends it back to Host, which
	// checks that it holds Key and so is the one that signed out. That works until Expires.
	Host    string `json:"host,omitempty"`
	Key     string `json:"key,omitempty"`
	Expires int64  `json:"expires,omitempty"`
}

// FormatVersion implements seal.Versioned.
func (s *logoutState) FormatVersion() byte {
	if s.Provider == routes.DefaultProvider {
		return seal.VersionFor("")
	}
	return seal.VersionFor(s.Provider)
}

// logout ends the browser's sign-in on every host, then at the provider.
func (f *logoutFlow) logout(ctx context.Context, w http.ResponseWriter, r *request.Request, query url.Values) {
	switch {
	case query.Has("handoff") && f.Conventions.AllPaths:
		f.continueLogout(ctx, w, r, query.Get("handoff"))
		return
	case query.Has("check") && f.Conventions.AllPaths:
		f.vouchForLogout(w, r, query.Get("check"))
		return
	case !r.IsDeliberate():
		f.confirmLogout(w, r)
		return
	}
	state := &logoutState{ChooseAccount: query.Has("switch"), Host: r.Hostname}
	// A bad rd is dropped; it must not keep anyone signed in.
	to, _, err := f.hosts.returnURL(r, query.Get("rd"))
	if err == nil && query.Get("rd") != "" && len(to) <= maxCookieBytes {
		state.Return = to
	}
	if !f.endSessions(ctx, w, r, state) {
		return
	}
	switch {
	case !f.Conventions.AllPaths:
		f.endLogoutHere(w, r)
	case f.hosts.sharesHomeCookies(r):
		f.logoutAtProvider(ctx, w, r, state)
	default:
		state.Expires = time.Now().Add(handoffLifetime).Unix()
		state.Key = f.cookies.keepKey(w, r, f.hosts.scopeOf(r.Hostname))
		f.sendLogoutHome(w, r, state)
	}
}

func (f *logoutFlow) confirmLogout(w http.ResponseWriter, r *request.Request) {
	page := pages.Page{
		Status:  http.StatusOK,
		Title:   "Sign out?",
		Text:    "This signs you out of every app on this site.",
		Actions: []pages.Action{{Label: "Sign out", URL: r.URL(), Post: true}},
	}
	if !r.IsRead() {
		page.Status = http.StatusForbidden
	}
	f.Brand.Write(w, r, page)
}

// endSessions ends all that the request's cookies stand for, and clears them.
// If it cannot, it answers the request and reports false.
func (f *logoutFlow) endSessions(
	ctx context.Context, w http.ResponseWriter, r *request.Request, state *logoutState,
) bool {
	s := f.hosts.scopeOf(r.Hostname)
	atHome := f.hosts.sharesHomeCookies(r)
	var browser string // its sessions are ended too, in case their cookie was lost
	if atHome {
		browser = f.cookies.browserID(r, s)
	}
	var failed error
	for ticket := range f.cookies.ticketsOf(r) {
		user := f.Store.UserOf(ctx, ticket)
		token, err := f.Store.End(ctx, ticket)
		if user != "" && err == nil {
			f.audit(r, audit.SignOut, "signed out", user, ticket.ID)
		}
		if user != "" && state.Provider == "" {
			state.Provider = cmp.Or(f.Decider.Providers.OfName(user), routes.DefaultProvider)
		}
		failed = cmp.Or(failed, err)
		if state.IDToken == "" && len(token) <= maxLogoutHintBytes {
			state.IDToken = token
		}
		state.Session = cmp.Or(state.Session, ticket.ID)
		if session.BrowserOf(ticket.ID) == browser {
			browser = ""
		}
	}
	endAllErr := f.Store.EndAll(ctx, session.Selector{Browser: browser})
	if err := cmp.Or(failed, endAllErr); err != nil {
		r.Log(f.Log, slog.LevelError, "sign-out failed", slog.String("error", err.Error()))
		f.Brand.Write(w, r, pages.Page{
			Status:  http.StatusServiceUnavailable,
			Title:   "You could not be signed out",
			Text:    "The session store cannot be reached, so your session may still work.",
			Advice:  "Try again in a moment. " + askOperator,
			Actions: []pages.Action{{Label: "Try again", URL: r.URL(), Post: true}},
		})
		return false
	}
	f.cookies.clearSession(w, r)
	f.cookies.clearCookie(w, s, f.cookies.roundsCookie(s))
	if atHome {
		f.cookies.replaceKeys(w, r, s)
		state.IDToken = cmp.Or(state.IDToken, f.dropLogoutHint(w, r, s))
		if state.ChooseAccount && f.hasChoice() {
			f.cookies.clearCookie(w, s, f.choiceCookie(s))
		}
	}
	return true
}

func (f *logoutFlow) sendLogoutHome(w http.ResponseWriter, r *request.Request, state *logoutState) {
	f.redirect(w, r, f.hosts.at(f.hosts.home, logoutPath)+"?handoff="+
		url.QueryEscape(sealText(f.Keys, logoutToHome, state)))
}

// continueLogout is the step at home of a sign-out that began on another host.
func (f *logoutFlow) continueLogout(ctx context.Context, w http.ResponseWriter, r *request.Request, sealed string) {
	state, err := seal.Open[logoutState](f.Keys.Load(), logoutToHome, sealed)
	if err != nil || r.Hostname != f.hosts.home.host {
		f.redirect(w, r, f.hosts.at(f.hosts.home, signedOutPath))
		return
	}
	if f.isBrowserOf(r, state.Session) {
		if f.endSessions(ctx, w, r, state) {
			f.logoutAtProvider(ctx, w, r, state)
		}
		return
	}
	// An app behind forward-auth sees its own host's cookie, and must not be able to trade it for the ID token.
	state.IDToken = ""
	state.Session = f.ownSession(r)
	if state.Session == "" || checkExpiry(state.Expires) != nil || !f.hosts.knows(r, state.Host) {
		f.logoutAtProvider(ctx, w, r, state)
		return
	}
	check := sealText(f.Keys, logoutToHost+state.Host, state)
	f.redirect(w, r, f.hosts.at(f.hosts.configured(state.Host), logoutPath)+"?check="+url.QueryEscape(check))
}

// ownSession returns a session ID that isBrowserOf accepts for this browser, or "" if it has no ticket or key.
func (f *logoutFlow) ownSession(r *request.Request) string {
	for ticket := range f.cookies.ticketsOf(r) {
		return ticket.ID
	}
	if browser := f.cookies.browserID(r, f.hosts.scopeOf(r.Hostname)); browser != "" {
		return session.NewID(browser) // a sign-in may be under way
	}
	return ""
}

// isBrowserOf reports whether the request comes from the browser that has or had a session.
func (f *logoutFlow) isBrowserOf(r *request.Request, id string) bool {
	browser := session.BrowserOf(id)
	for ticket := range f.cookies.ticketsOf(r) {
		if ticket.ID == id || browser != "" && session.BrowserOf(ticket.ID) == browser {
			return true
		}
	}
	return f.cookies.holdsKey(r, f.hosts.scopeOf(r.Hostname), browser)
}

// vouchForLogout tells home that this is the browser that asked to sign out.
func (f *logoutFlow) vouchForLogout(w http.ResponseWriter, r *request.Request, sealed string) {
	state, err := seal.Open[logoutState](f.Keys.Load(), logoutToHost+r.Hostname, sealed)
	if err != nil || f.cookies.checkBinding(r, f.hosts.scopeOf(r.Hostname), state.Key, state.Expires) != nil {
		f.redirect(w, r, f.hosts.at(f.hosts.home, signedOutPath))
		return
	}
	state.Expires = 0 // home asks only once
	f.sendLogoutHome(w, r, state)
}

func (f *logoutFlow) endLogoutHere(w http.ResponseWriter, r *request.Request) {
	to := f.Conventions.AfterSignOut
	switch {
	case to == "":
		f.Brand.Write(w, r, signedOutPage(r.Origin(), http.StatusUnauthorized))
	case strings.HasPrefix(to, "/"):
		f.redirect(w, r, r.Origin()+to)
	default:
		f.redirect(w, r, to)
	}
}
