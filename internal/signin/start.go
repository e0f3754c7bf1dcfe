package signin

import (
	"cmp"
	"context"
	"net/http"
	"net/url"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
)

// This file has the ways into a sign-in.

// SignInOrRefuse answers a request that was not allowed: it starts sign-in where that
// can help, and otherwise says what is wrong.
func (f *loginFlow) SignInOrRefuse(ctx context.Context, w http.ResponseWriter, r *request.Request, d *auth.Decision) {
	if !WantsSignIn(r, d) {
		f.Refuse(w, r, d)
		return
	}
	if d.Reason == auth.StepUp {
		f.LogRefusal(r, d)
		f.redirect(w, r, f.StartURL(r, d))
		return
	}
	if d.Reason == auth.Idle {
		f.LogRefusal(r, d)
	}
	l := loginFor(r.URL())
	if d.Route != nil {
		l.Provider = d.Route.Policy.Provider
	}
	f.ClearEnded(w, r, d.Cause)
	f.signIn(ctx, w, r, l, d.Cause)
}

// StartURL returns where a front proxy that cannot relay our redirect should
// send the browser.
func (f *loginFlow) StartURL(r *request.Request, d *auth.Decision) string {
	query := f.startQuery(&destination{Return: r.URL(), StepUp: d.StepUp})
	return cmp.Or(f.startPage(r, query), f.hosts.at(originAsked(r), startPath)+query)
}

// startQuery ends with the return URL, so that a script can add a fragment.
func (f *common) startQuery(to *destination) string {
	query := "?"
	if to.Wanted != "" {
		query += "provider=" + url.QueryEscape(to.Wanted) + "&"
	}
	if to.StepUp != nil {
		query += "stepup=" + url.QueryEscape(sealText(f.Keys, stepUpPurpose, to.StepUp)) + "&"
	}
	return query + "rd=" + url.QueryEscape(to.Return)
}

// startPage returns the URL of a page that goes on to sign-in by itself, or "" if a redirect will do.
func (f *loginFlow) startPage(r *request.Request, query string) string {
	page := f.hosts.at(originAsked(r), fragmentPath) + query
	switch {
	case f.KeepFragments && r.IsFromBrowser():
		return page
	// An app's form-action policy also covers the redirects after its forms, and would block one to the provider.
	case f.Conventions.AllPaths && r.MayFollowForm() && f.cookies.hasTicket(r):
		return page + "&form=1"
	}
	return ""
}

func (f *loginFlow) start(ctx context.Context, w http.ResponseWriter, r *request.Request, query url.Values) {
	if query.Has("handoff") {
		f.answerHandoff(ctx, w, r, query)
		return
	}
	to, at, err := f.hosts.returnURL(r, query.Get("rd"))
	l := loginFor(to)
	l.StepUp = f.openStepUp(query)
	switch {
	case err != nil:
		f.fail(w, r, "bad_return_url", err, pages.Page{
			Status: http.StatusBadRequest,
			Title:  "This sign-in link is not valid",
			Text:   "The address that it would return to was refused.",
			Detail: err.Error(),
			Advice: "Open the app's own address instead.",
		})
	case !f.readChoice(w, r, query, &l):
	case f.hosts.scopeOf(at.host) == f.hosts.scopeOf(r.Hostname):
		if f.requireTicket(ctx, w, r, l) != nil {
			// A front proxy may have sent the browser here for a renewal that this replica does not begin.
			f.cookies.pauseUnlessPaused(w, r)
			f.redirect(w, r, to)
		}
	// The return URL's host needs a cookie of its own, so the sign-in continues there. The home
	// host gets its cookie during that sign-in; any other host must get its own first.
	case f.hosts.sharesHomeCookies(r) || f.requireTicket(ctx, w, r, l.returningTo(r.URL())) != nil:
		f.redirect(w, r, f.hosts.at(at, startPath)+f.startQuery(&l.destination))
	}
}

// returningTo returns the login for a step on the way to this one's page.
func (l login) returningTo(step string) login {
	l.Return = step
	if l.Wanted == askAgain { // that step would ask for ever
		l.Wanted = ""
	}
	return l
}

// keepFragment has the browser add the #fragment, which only it knows, to the
// return URL. Redirects keep a fragment, but a provider's form loses it.
func (f *loginFlow) keepFragment(w http.ResponseWriter, r *request.Request, query url.Values) {
	if !f.KeepFragments && !query.Has("form") {
		f.redirect(w, r, f.hosts.at(originAsked(r), startPath)+r.Query)
		return
	}
	start := f.hosts.at(originAsked(r), startPath) +
		f.startQuery(&destination{Return: query.Get("rd"), StepUp: f.openStepUp(query)})
	f.Brand.Write(w, r, pages.Page{
		Status:  http.StatusOK,
		Title:   "Signing you in",
		Actions: []pages.Action{{Label: "Continue", URL: start}},
		Script:  `location.replace(document.querySelector("nav a").href + encodeURIComponent(location.hash))`,
	})
}
