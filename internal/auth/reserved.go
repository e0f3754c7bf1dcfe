package auth

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/urlpath"
)

// The reserved paths, below the base path. The callback is the base path itself.
const (
	startPath       = "/start"
	fragmentPath    = "/fragment"
	handoffPath     = "/handoff"
	logoutPath      = "/logout"
	signedOutPath   = "/signed-out"
	backChannelPath = "/backchannel-logout"
	portalPath      = "/apps"
	userInfoPath    = "/userinfo"
)

// Reserved reports whether an escaped path is the gateway's own. No such
// request ever reaches an app.
func (g *Gate) Reserved(path string) bool {
	if path = urlpath.Canonical(path); g.DropIn != nil {
		return path == g.basePath || path == g.basePath+logoutPath
	}
	return urlpath.Under(path, g.basePath)
}

// StartURL returns where a front proxy that cannot relay our redirect should
// send the browser.
func (g *Gate) StartURL(r *request.Request) string {
	path := startPath
	if g.KeepFragments && r.IsFromBrowser() {
		path = fragmentPath
	}
	return g.at(originAsked(r), path) + "?rd=" + url.QueryEscape(r.URL())
}

// ServeReserved answers a request for a reserved path. The wire request gives
// only its context and body.
func (g *Gate) ServeReserved(w http.ResponseWriter, r *request.Request, wire *http.Request) {
	if len(g.Providers) == 0 {
		g.Explain(w, r, &Decision{Reason: NoProvider})
		return
	}
	ctx := wire.Context()
	query, _ := url.ParseQuery(strings.TrimPrefix(r.Query, "?")) // keeps the pairs that are well formed
	switch strings.TrimSuffix(urlpath.Canonical(r.Path)[len(g.basePath):], "/") {
	case "":
		g.callback(ctx, w, r, query)
	case startPath:
		g.start(ctx, w, r, query)
	case fragmentPath:
		g.keepFragment(w, r, query)
	case handoffPath:
		g.acceptHandoff(ctx, w, r, query)
	case logoutPath:
		g.logout(ctx, w, r, query)
	case signedOutPath:
		g.signedOut(ctx, w, r, query)
	case backChannelPath:
		g.backChannelLogout(w, r, wire)
	case portalPath:
		g.ServePortal(ctx, w, r)
	case userInfoPath:
		g.userInfo(ctx, w, r)
	default:
		d := g.Decide(ctx, r, routes.Match{})
		g.Refuse(ctx, w, r, &d)
	}
}

func (g *Gate) start(ctx context.Context, w http.ResponseWriter, r *request.Request, query url.Values) {
	if query.Has("handoff") {
		g.answerHandoff(ctx, w, r, query.Get("handoff"))
		return
	}
	to, at, err := g.returnURL(r, query.Get("rd"))
	switch {
	case err != nil:
		g.fail(w, r, "bad_return_url", err, pages.Page{Status: http.StatusBadRequest, Title: "This sign-in link is not valid",
			Text: "The address that it would return to was refused.", Detail: err.Error(), Advice: "Open the app's own address instead."})
	case g.scopeOf(at.host) == g.scopeOf(r.Hostname):
		if g.requireTicket(ctx, w, r, loginFor(to)) != nil {
			g.redirect(w, r, to)
		}
	// That host needs a cookie of its own, so the sign-in goes on there. Home gets its
	// cookie on the way; any other host must get its own first.
	case g.sharesHomeCookies(r) || g.requireTicket(ctx, w, r, loginFor(r.URL())) != nil:
		g.redirect(w, r, g.at(at, startPath)+"?rd="+url.QueryEscape(to))
	}
}

// keepFragment has the browser add the #fragment, which only it knows, to the
// return URL. Redirects keep a fragment, but a provider's form loses it.
func (g *Gate) keepFragment(w http.ResponseWriter, r *request.Request, query url.Values) {
	if !g.KeepFragments {
		g.redirect(w, r, g.at(originAsked(r), startPath)+r.Query)
		return
	}
	pages.Write(w, r, pages.Page{Status: http.StatusOK, Title: "Signing you in",
		Actions: []pages.Action{{Label: "Continue", URL: g.at(originAsked(r), startPath) + "?rd=" + url.QueryEscape(query.Get("rd"))}},
		Script:  `location.replace(document.querySelector("nav a").href + encodeURIComponent(location.hash))`})
}

func (g *Gate) userInfo(ctx context.Context, w http.ResponseWriter, r *request.Request) {
	d := g.member(ctx, r)
	if d.Reason != Admitted {
		g.Explain(w, r, &d)
		return
	}
	pages.Private(w.Header(), r.ID)
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(http.StatusOK)
	_ = json.NewEncoder(w).Encode(struct { // the client may have left
		User    string    `json:"user"`
		Email   string    `json:"email"`
		Groups  []string  `json:"groups"`
		Expires time.Time `json:"expires"`
	}{d.Session.User, d.Session.VerifiedEmail(), append([]string{}, d.Session.Groups...), d.Session.Expires})
}
