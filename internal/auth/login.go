package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/provider"
	"github.com/gateway/gateway/internal/seal"
)

const (
	loginLifetime = 30 * time.Minute
	// Pending sign-ins are capped, or their cookies would pile up until some
	// server answered 431.
	maxLogins     = 10
	maxLoginBytes = 4096
)

// A login is a sign-in under way. It lives in a cookie of its own, so tabs do
// not disturb each other and any replica can finish it. Its ID is the OAuth state.
type login struct {
	id       string
	Return   string `json:"return"`
	Expires  int64  `json:"expires"` // Unix seconds
	Provider string `json:"provider,omitempty"`
	// Nonce and Verifier are empty if the login awaits a hand-off.
	Nonce    string `json:"nonce,omitempty"`
	Verifier string `json:"verifier,omitempty"`
}

func (g *Gate) attempt(r *Request, l *login) provider.Attempt {
	return provider.Attempt{RedirectURI: g.at(g.homeOf(r), ""), State: l.id, Nonce: l.Nonce, Verifier: l.Verifier}
}

// signIn begins a login for a navigation that was refused.
func (g *Gate) signIn(ctx context.Context, w http.ResponseWriter, r *Request, l login, cookieless bool) {
	if g.KeepFragments && r.isFromBrowser() && g.knows(r, r.Hostname) {
		g.redirect(w, r, g.at(r.origin(), fragmentPath)+"?rd="+url.QueryEscape(l.Return))
		return
	}
	g.beginLogin(ctx, w, r, l, cookieless)
}

// beginLogin sends the browser to the provider or, from a host that cannot see
// the home host's cookies, to the home host for a hand-off.
func (g *Gate) beginLogin(ctx context.Context, w http.ResponseWriter, r *Request, l login, cookieless bool) {
	s := g.scopeOf(r.Hostname)
	if !g.knows(r, r.Hostname) {
		g.fail(w, r, "unknown_host", errors.New("add the host to --allowed-hosts"), pages.Page{
			Status: http.StatusForbidden, Title: "Sign-in is not set up for this host",
			Advice: fmt.Sprintf("Whoever runs this site can add %s to --allowed-hosts.", r.Hostname)})
		return
	}
	if cookieless && g.rounds(r, s, &l) >= maxRounds {
		g.stopLoop(w, r, s, &l)
		return
	}

	l.id, l.Expires = rand.Text(), time.Now().Add(loginLifetime).Unix()
	var next string
	var err error
	if home := g.homeOf(r); g.scopeOf(home.host) == s {
		l.Nonce, l.Verifier = rand.Text(), oauth2.GenerateVerifier()
		next, err = g.Providers[l.Provider].AuthURL(ctx, g.attempt(r, &l))
	} else {
		next, err = g.handoffRequestURL(r, &l)
	}
	if err != nil {
		g.fail(w, r, "provider_unavailable", err, unavailable("The identity provider cannot be reached, or is not the one that this site was set up for."))
		return
	}
	if err := g.keepLogin(w, r, s, &l); err != nil {
		start := g.at(r.origin(), startPath)
		if g.DropIn != nil {
			start = r.origin().String() + "/"
		}
		g.fail(w, r, "url_too_long", err, pages.Page{
			Status: http.StatusRequestURITooLong, Title: "This address is too long to keep during sign-in",
			Advice: "Sign in first, then open it again.", Actions: []pages.Action{{Label: "Sign in", URL: start}}})
		return
	}
	g.redirect(w, r, next)
}

// keepLogin sets a login's cookie, and removes the oldest others to make room.
func (g *Gate) keepLogin(w http.ResponseWriter, r *Request, s scope, l *login) error {
	stem := g.loginCookie(s)
	value, err := seal.Seal(g.Keys.Load(), s.purpose("login "+l.id), l)
	if err != nil {
		return err
	}
	total := len(stem) + len(l.id) + len(value)
	if total > maxCookieBytes {
		return fmt.Errorf("the return URL needs a cookie of %d bytes", total)
	}
	g.setCookie(w, s, stem+l.id, value, loginLifetime)

	type pending struct {
		name string
		size int
	}
	var others []pending
	for name, value := range r.cookies() {
		if strings.HasPrefix(name, stem) && len(others) < 10*maxLogins {
			others = append(others, pending{name, len(name) + len(value)})
		}
	}
	slices.Reverse(others) // browsers send the oldest first
	for i, other := range others {
		if total += other.size; i+1 >= maxLogins || total > maxLoginBytes {
			g.clearCookie(w, s, other.name)
		}
	}
	return nil
}

// takeLogin returns the login with this ID if this very browser began it, and
// removes its cookie.
func (g *Gate) takeLogin(w http.ResponseWriter, r *Request, s scope, id string) (*login, error) {
	name := g.loginCookie(s) + id
	value, found := r.cookie(name)
	if !found {
		return nil, errors.New("the browser sent no cookie for this sign-in: it was finished or begun elsewhere, or cookies are blocked, " +
			"or a Secure cookie was set over plain HTTP")
	}
	g.clearCookie(w, s, name)
	l, err := seal.Open[login](g.Keys.Load(), s.purpose("login "+id), value)
	if err != nil {
		return nil, errors.New("the sign-in cookie does not open; every replica needs the same cookie secrets")
	}
	if time.Now().Unix() > l.Expires {
		return nil, fmt.Errorf("the sign-in took longer than %v", loginLifetime)
	}
	l.id = id
	return l, nil
}

func (g *Gate) redirect(w http.ResponseWriter, r *Request, location string) {
	status := g.statuses.redirect
	if !r.isRead() {
		status = http.StatusSeeOther // a 307 would send the form's content along
	}
	pages.Redirect(w, status, location, r.ID)
}

// fail counts, logs and shows a sign-in that went wrong.
func (g *Gate) fail(w http.ResponseWriter, r *Request, result string, err error, page pages.Page) {
	g.Metrics.SignIn(result)
	g.log(r, slog.LevelWarn, "sign-in failed", slog.String("result", result), slog.String("error", err.Error()))
	r.Reply(w, page)
}
