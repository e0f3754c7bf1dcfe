package signin

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/session"
)

const askOperator = "If it goes on, give the request ID below to whoever runs this site."

// WantsSignIn reports whether a refused request can be sent to sign in and then
// made again. A form's content would be lost on the way.
func WantsSignIn(r *request.Request, d *auth.Decision) bool {
	browserCan := d.Reason == auth.SignedOut || d.Reason == auth.Idle ||
		d.Reason == auth.StepUp && d.Credential == auth.Cookie
	return browserCan && r.IsNavigation() && r.IsRead()
}

// Refuse is SignInOrRefuse for where a redirect is of no use.
func (f *refusals) Refuse(w http.ResponseWriter, r *request.Request, d *auth.Decision) {
	if d.Reason == auth.PreflightAnswered {
		answerPreflight(w, r, d)
		return
	}
	f.LogRefusal(r, d)
	f.ClearEnded(w, r, d.Cause)
	if d.Verdict() == auth.SignIn && f.JWTs != nil {
		f.challenge(w.Header(), r, d)
	}
	f.Show(w, r, d, f.RefusalPage(r, d))
}

// answerPreflight lets a page of an origin that the route lists go on to its request, which is judged by itself.
func answerPreflight(w http.ResponseWriter, r *request.Request, d *auth.Decision) {
	header := w.Header()
	pages.Private(header, r.ID)
	auth.AllowOrigin(header, r, d.Route)
	header["Access-Control-Allow-Methods"] = r.Header["Access-Control-Request-Method"]
	header["Access-Control-Allow-Headers"] = r.Header["Access-Control-Request-Headers"]
	w.WriteHeader(http.StatusNoContent)
}

// RefusalPage returns the page for a decision that does not allow.
func (f *refusals) RefusalPage(r *request.Request, d *auth.Decision) pages.Page {
	switch d.Reason {
	case auth.SignedOut, auth.Idle:
		if isForm(r) {
			return f.formNotSent(r)
		}
		page := pages.Page{Status: http.StatusUnauthorized, Title: "Sign-in is needed",
			Advice: "Open this site in a browser tab to sign in, then try again."}
		if f.JWTs != nil && !r.IsFromBrowser() {
			page.Advice = "Send a token. To get one, run: gateway login " + r.Origin()
		}
		if d.Reason == auth.Idle {
			page.Text = "Your session has ended, as it was not used for a while."
		}
		return page
	case auth.StepUp:
		return f.stepUpPage(r, d)
	case auth.PreflightAnswered:
		return pages.Page{Status: http.StatusNoContent, Title: "The gateway answers this preflight itself",
			Detail: fmt.Sprintf("%s does not list the origin in gateway/allow-origins.", d.Floor.ID.Source)}
	case auth.BadToken, auth.Revoked:
		return pages.Page{Status: http.StatusUnauthorized, Title: "The bearer token was refused",
			Detail: fmt.Sprintf("%.300s", d.Cause),
			Advice: "Get a new token: from gateway login, or from its issuer for an audience that this site accepts."}
	case auth.NoRoute:
		return pages.NotFound(r)
	case auth.NoRouteYet:
		return pages.Page{Status: http.StatusServiceUnavailable, Title: "This address is not known yet",
			Detail: "It may belong to a cluster that the gateway has not been able to read.",
			Advice: "Try again in a moment. " + askOperator}
	case auth.BrokenRoute:
		return brokenRoute(d)
	case auth.AmbiguousPath:
		return pages.Ambiguous
	case auth.CrossOrigin:
		return pages.CrossOrigin(r)
	case auth.TunnelNeedsToken:
		return pages.TunnelNeedsToken(r)
	case auth.TunnelNotCarried:
		return pages.TunnelNotCarried
	case auth.WrongAddress, auth.RefusedByGuard:
		return d.Refusal.Page
	case auth.NoProvider:
		return pages.Page{Status: http.StatusServiceUnavailable, Title: "Sign-in is not set up",
			Text:   "This address needs sign-in, and the site has no way to sign in yet.",
			Detail: "The gateway has no identity provider. Set --oidc-issuer, or publish the app with gateway/auth: none.",
			Advice: "Send this page to whoever runs this site."}
	case auth.Unavailable:
		return unavailable("Your sign-in cannot be checked at the moment.")
	case auth.ClientLeft:
		return pages.Page{Status: pages.StatusClientClosed, Title: "The request was cancelled"}
	default:
		return f.forbidden(r, d, r.URL())
	}
}

// brokenRoute tells a stranger no more of a mistake than where to find it, as its text may quote an annotation.
func brokenRoute(d *auth.Decision) pages.Page {
	page := pages.Page{Status: http.StatusServiceUnavailable, Title: "This app is not set up correctly",
		Text:   "It stays closed until its settings are put right.",
		Detail: "Its Events and the gateway's log name the mistake.", Advice: "Send this page to the app's owner."}
	if d.Session != nil || d.Route.FaultIsPublic {
		page.Detail = fmt.Sprintf("%s: %s", d.Route.ID.Source, d.Route.Fault)
	}
	return page
}

func unavailable(text string) pages.Page {
	return pages.Page{Status: http.StatusServiceUnavailable, Title: "Sign-in is not available", Text: text,
		Advice: "Try again in a moment. " + askOperator}
}

// signInURL returns a link that signs in and ends on a page of the request's host.
func (f *refusals) signInURL(r *request.Request, page string) string {
	if !f.Conventions.AllPaths {
		return page
	}
	return f.hosts.at(originAsked(r), startPath) + "?rd=" + url.QueryEscape(page)
}

// accountActions are the ways on for someone whose account may not open the wanted page.
func (f *refusals) accountActions(r *request.Request, wanted string) []pages.Action {
	signOut := pages.Action{Label: "Sign out", URL: f.hosts.at(originAsked(r), logoutPath)}
	if !f.Conventions.AllPaths {
		return []pages.Action{signOut}
	}
	another := pages.Action{Label: "Use another account", URL: signOut.URL + "?switch=1&rd=" + url.QueryEscape(wanted)}
	return []pages.Action{another, signOut}
}

// ClearEnded clears the session cookie if cause says that its session has ended, and
// reports whether it did. The cookie store would take it again after a restart.
func (f *refusals) ClearEnded(w http.ResponseWriter, r *request.Request, cause error) bool {
	ended := errors.Is(cause, session.ErrEnded)
	if ended {
		f.cookies.clearSession(w, r)
	}
	return ended
}
