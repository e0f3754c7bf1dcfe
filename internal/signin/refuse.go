package signin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
)

const askOperator = "If it goes on, give the request ID below to whoever runs this site."

// WantsSignIn reports whether a refused request can be sent to sign in and then
// made again. A form's content would be lost on the way.
func WantsSignIn(r *request.Request, d *auth.Decision) bool {
	return d.Reason == auth.SignedOut && r.IsNavigation() && r.IsRead()
}

// Refuse is SignInOrRefuse for where a redirect is of no use.
func (f *refusals) Refuse(w http.ResponseWriter, r *request.Request, d *auth.Decision) {
	f.LogRefusal(r, d)
	f.ClearEnded(w, r, d.Cause)
	if d.Verdict() == auth.SignIn && f.JWTs != nil {
		f.challenge(w.Header(), r, d)
	}
	f.Show(w, r, d, f.RefusalPage(r, d))
}

// RefusalPage returns the page for a decision that does not allow.
func (f *refusals) RefusalPage(r *request.Request, d *auth.Decision) pages.Page {
	switch d.Reason {
	case auth.SignedOut:
		if isForm(r) {
			return f.formNotSent(r)
		}
		page := pages.Page{Status: http.StatusUnauthorized, Title: "Sign-in is needed",
			Advice: "Open this site in a browser tab to sign in, then try again."}
		if f.JWTs != nil && !r.IsFromBrowser() {
			page.Advice = "Send a token. To get one, run: gateway login " + r.Origin()
		}
		return page
	case auth.BadToken:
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
	case auth.NotAMember:
		return f.forbidden(r, &d.Session.Identity, &f.Decider.Members, "this site", r.URL())
	default:
		return f.forbidden(r, &d.Session.Identity, &d.Route.Policy.Allow, "this app", r.URL())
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

func (f *refusals) forbidden(
	r *request.Request, id *session.Identity, rules *routes.Allow, what, wanted string,
) pages.Page {
	page := pages.Page{
		Status:  f.Conventions.Statuses.Forbidden,
		Title:   "You do not have access",
		Text:    fmt.Sprintf("You are signed in as %s, and that account may not use %s.", id.User, what),
		Advice:  "Ask its owner for access, or use another account.",
		Actions: f.accountActions(r, wanted),
	}
	switch {
	case id.Machine != "":
		page.Text = fmt.Sprintf("The machine %s may not use %s.", id.Machine, what)
		page.Advice = "Both the gateway's --allow-machines and the route's gateway/allow-machines must name it."
		page.Actions = nil
	case !id.EmailVerified && rules.Admits(id.User, id.Email, nil):
		page.Advice = fmt.Sprintf("The identity provider has not verified your address, %s. "+
			"Verify it there, then sign in again.", id.Email)
		page.Detail = "If the provider never reports verification, the gateway needs --trust-unverified-email."
	case id.GroupsWithheld && len(rules.Groups) > 0:
		page.Detail = "The identity provider left your groups out because you are in too many (group overage). " +
			"Its administrator can send only the groups assigned to this application, or use app roles."
	}
	return page
}

// LogRefusal writes the line for a decision that does not allow.
func (f *refusals) LogRefusal(r *request.Request, d *auth.Decision) {
	level, attrs := slog.LevelInfo, []slog.Attr{slog.String("reason", d.Reason.String())}
	switch {
	case d.Reason == auth.Unavailable && !errors.Is(d.Cause, context.Canceled):
		level = slog.LevelWarn
	case d.Reason == auth.NoRoute, d.Reason == auth.NoRouteYet, d.Session == nil && d.Reason != auth.BadToken:
		level = slog.LevelDebug // anyone can cause these, at any rate
	}
	if !f.Log.Enabled(context.Background(), level) {
		return
	}
	if d.Route != nil {
		attrs = append(attrs, slog.String("route", d.Route.ID.String()))
	}
	if d.Machine() != "" {
		attrs = append(attrs, slog.String("machine", d.Machine()))
	} else if d.Session != nil {
		attrs = append(attrs, slog.String("user", d.Session.User))
	}
	if d.Refusal != nil {
		attrs = append(attrs, slog.String("guard", d.Refusal.Page.Title))
	}
	if d.Cause != nil {
		attrs = append(attrs, slog.String("error", fmt.Sprintf("%.500s", d.Cause)))
	}
	switch d.Reason {
	case auth.NotAMember:
		attrs = append(attrs, mismatch(&f.Decider.Members, &d.Session.Identity)...)
	case auth.NotAdmitted:
		attrs = append(attrs, mismatch(&d.Route.Policy.Allow, &d.Session.Identity)...)
	default:
	}
	r.Log(f.Log, level, "request refused", attrs...)
}

func mismatch(rules *routes.Allow, id *session.Identity) []slog.Attr {
	list := func(key string, items []string) slog.Attr {
		return slog.String(key, fmt.Sprintf("%.2000s", fmt.Sprint(items)))
	}
	if id.Machine != "" {
		return []slog.Attr{list("wanted_machines", rules.Machines)}
	}
	return []slog.Attr{
		list("wanted_groups", rules.Groups), list("received_groups", id.Groups),
		list("wanted_users", rules.Users), list("wanted_email_domains", rules.EmailDomains),
		slog.String("email", id.Email), slog.Bool("email_verified", id.EmailVerified),
		slog.Bool("groups_withheld", id.GroupsWithheld),
	}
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
