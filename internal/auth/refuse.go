package auth

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
)

const askOperator = "If it goes on, give the request ID below to whoever runs this site."

// Refuse answers a request that was not allowed: it starts sign-in where that
// can help, and otherwise says what is wrong.
func (g *Gate) Refuse(ctx context.Context, w http.ResponseWriter, r *request.Request, d *Decision) {
	if !WantsSignIn(r, d) {
		g.Explain(w, r, d)
		return
	}
	l := loginFor(r.URL())
	if d.Route != nil {
		l.Provider = d.Route.Policy.Provider
	}
	g.ClearEnded(w, r, d)
	g.signIn(ctx, w, r, l, d.cause)
}

// WantsSignIn reports whether a refused request can be sent to sign in and then
// made again. A form's content would be lost on the way.
func WantsSignIn(r *request.Request, d *Decision) bool {
	return d.Reason == SignedOut && r.IsNavigation() && r.IsRead()
}

// Explain is Refuse for where a redirect is of no use.
func (g *Gate) Explain(w http.ResponseWriter, r *request.Request, d *Decision) {
	g.logRefusal(r, d)
	g.ClearEnded(w, r, d)
	switch {
	case d.Reason == BadToken:
		w.Header().Set("WWW-Authenticate", `Bearer error="invalid_token"`)
	case d.Reason == SignedOut && g.Bearers != nil:
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	pages.Write(w, r, g.Refusal(r, d))
}

// Refusal returns the page for a decision that does not allow.
func (g *Gate) Refusal(r *request.Request, d *Decision) pages.Page {
	switch d.Reason {
	case SignedOut:
		if r.IsNavigation() && !r.IsRead() {
			return g.formNotSent(r)
		}
		return pages.Page{Status: http.StatusUnauthorized, Title: "Sign-in is needed",
			Advice: "Open this site in a browser tab to sign in, then try again."}
	case BadToken:
		return pages.Page{Status: http.StatusUnauthorized, Title: "The bearer token was refused",
			Detail: fmt.Sprintf("%.300s", d.cause), Advice: "Get a new token from the identity provider, for an audience that this site accepts."}
	case NoRoute:
		return pages.Page{Status: http.StatusNotFound, Title: "There is nothing at this address",
			Text:   fmt.Sprintf("No app is published at %.200s.", r.Hostname+r.Path),
			Advice: "Check the address. If the app is new, ask its owner to check its gateway annotations."}
	case NoRouteYet:
		return pages.Page{Status: http.StatusServiceUnavailable, Title: "This address is not known yet",
			Text: "It may belong to a cluster that the gateway has not been able to read.", Advice: "Try again in a moment. " + askOperator}
	case BrokenRoute:
		return pages.Page{Status: http.StatusServiceUnavailable, Title: "This app is not set up correctly",
			Text:   fmt.Sprintf("It stays closed until the settings of %s are put right.", d.Route.Source),
			Detail: d.Route.Fault, Advice: "Send this page to the app's owner."}
	case AmbiguousPath:
		return pages.Page{Status: http.StatusBadRequest, Title: "This address is ambiguous",
			Text:   "Its path could be read as one that belongs to another app, or to other rules.",
			Advice: `Remove any "..", "//", ";", backslash or encoded slash from the path.`}
	case CrossOrigin:
		return pages.Page{Status: http.StatusForbidden, Title: "Another site may not send this request",
			Text:   "It came from a page on another origin, and would have acted in your name.",
			Advice: "If that is intended, the app's owner can list the origin in gateway/allow-origins."}
	case WrongAddress:
		return pages.Page{Status: http.StatusForbidden, Title: "This app is closed to your network",
			Text:   fmt.Sprintf("Your address is %s.", r.Client),
			Advice: "Connect from an allowed network, or ask the app's owner to add yours to gateway/allow-cidrs."}
	case NoProvider:
		return pages.Page{Status: http.StatusServiceUnavailable, Title: "Sign-in is not set up",
			Text:   "This address needs sign-in, and the gateway has no identity provider.",
			Advice: "Whoever runs this site can set --oidc-issuer, or publish the app with gateway/auth: none."}
	case Unavailable:
		return unavailable("Your sign-in cannot be checked at the moment.")
	case NotAMember:
		return g.forbidden(r, &d.Session.Identity, &g.Allow, "this site", r.URL())
	default:
		return g.forbidden(r, &d.Session.Identity, &d.Route.Policy.Allow, "this app", r.URL())
	}
}

func unavailable(text string) pages.Page {
	return pages.Page{Status: http.StatusServiceUnavailable, Title: "Sign-in is not available", Text: text,
		Advice: "Try again in a moment. " + askOperator}
}

// formNotSent leaves the tab as it is, so that a reload can send the form again.
func (g *Gate) formNotSent(r *request.Request) pages.Page {
	formPage := r.Get("Referer")
	if !strings.HasPrefix(formPage, r.Origin()+"/") {
		formPage = r.Origin() + "/"
	}
	return pages.Page{
		Status: http.StatusUnauthorized,
		Title:  "Your form was not sent",
		Text:   "You are not signed in, so the app did not get it. Your session may have expired.",
		Advice: "Sign in from a new tab, then reload this page to send the form again. " +
			"Or press Back, where your browser may still have your text.",
		Actions: []pages.Action{{Label: "Sign in from a new tab", URL: g.signInURL(r, formPage), NewTab: true}},
	}
}

// signInURL returns a link that signs in and ends on a page of the request's host.
func (g *Gate) signInURL(r *request.Request, page string) string {
	if g.DropIn != nil {
		return page
	}
	return g.at(originAsked(r), startPath) + "?rd=" + url.QueryEscape(page)
}

// accountActions are the ways on for someone whose account may not open the wanted page.
func (g *Gate) accountActions(r *request.Request, wanted string) []pages.Action {
	signOut := pages.Action{Label: "Sign out", URL: g.at(originAsked(r), logoutPath)}
	if g.DropIn != nil {
		return []pages.Action{signOut}
	}
	return []pages.Action{{Label: "Use another account", URL: signOut.URL + "?switch=1&rd=" + url.QueryEscape(wanted)}, signOut}
}

func (g *Gate) forbidden(r *request.Request, id *session.Identity, rules *routes.Allow, what, wanted string) pages.Page {
	page := pages.Page{
		Status:  g.statuses.forbidden,
		Title:   "You do not have access",
		Text:    fmt.Sprintf("You are signed in as %s, and that account may not use %s.", id.User, what),
		Advice:  "Ask its owner for access, or use another account.",
		Actions: g.accountActions(r, wanted),
	}
	switch {
	case !id.EmailVerified && rules.Admits(id.User, id.Email, nil):
		page.Detail = fmt.Sprintf("The identity provider has not verified your address, %s. Verify it there, then sign in again. "+
			"If the provider never reports verification, the gateway needs --trust-unverified-email.", id.Email)
	case id.GroupsWithheld && len(rules.Groups) > 0:
		page.Detail = "The identity provider left your groups out because you are in too many (group overage). " +
			"Its administrator can send only the groups assigned to this application, or use app roles."
	}
	return page
}

func (g *Gate) logRefusal(r *request.Request, d *Decision) {
	level, attrs := slog.LevelInfo, []slog.Attr{slog.String("reason", d.Reason.String())}
	switch {
	case d.Reason == Unavailable:
		level = slog.LevelWarn
	case d.Reason == NoRoute, d.Reason == NoRouteYet, d.Session == nil && d.Reason != BadToken:
		level = slog.LevelDebug // anyone can cause these, at any rate
	}
	if !g.Log.Enabled(context.Background(), level) {
		return
	}
	if d.Route != nil {
		attrs = append(attrs, slog.String("route", d.Route.ID()))
	}
	if d.Session != nil {
		attrs = append(attrs, slog.String("user", d.Session.User))
	}
	if d.cause != nil {
		attrs = append(attrs, slog.String("error", fmt.Sprintf("%.500s", d.cause)))
	}
	switch d.Reason {
	case NotAMember:
		attrs = append(attrs, mismatch(&g.Allow, &d.Session.Identity)...)
	case NotAdmitted:
		attrs = append(attrs, mismatch(&d.Route.Policy.Allow, &d.Session.Identity)...)
	default:
	}
	g.log(r, level, "request refused", attrs...)
}

func mismatch(rules *routes.Allow, id *session.Identity) []slog.Attr {
	list := func(key string, items []string) slog.Attr {
		return slog.String(key, fmt.Sprintf("%.2000s", fmt.Sprint(items)))
	}
	return []slog.Attr{
		list("wanted_groups", rules.Groups), list("received_groups", id.Groups),
		list("wanted_users", rules.Users), list("wanted_email_domains", rules.EmailDomains),
		slog.String("email", id.Email), slog.Bool("email_verified", id.EmailVerified), slog.Bool("groups_withheld", id.GroupsWithheld),
	}
}

// log leaves out the query, where codes and tokens travel.
func (g *Gate) log(r *request.Request, level slog.Level, message string, attrs ...slog.Attr) {
	g.Log.LogAttrs(context.Background(), level, message, append(attrs,
		slog.String("host", r.Hostname), slog.String("path", fmt.Sprintf("%.200s", r.Path)), slog.String("request_id", r.ID))...)
}
