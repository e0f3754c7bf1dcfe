package signin

import (
	"context"
	"net/http"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
)

// This file says who gets the console. An app's script on the same host can send any request with the cookie. So the
// pages go only to a browser's tab, and there they have an origin of their own.

// ConsolePath is where the console is, below the base path.
const ConsolePath = "/admin"

// A Console is the pages for those who review access.
type Console struct {
	Groups []string // whose members may open it
	// Page returns the page for a path below ConsolePath.
	Page func(ctx context.Context, r *request.Request, path string, viewer *session.Session) pages.Page
}

func (f *common) judgeAdmin(ctx context.Context, r *request.Request, s *session.Session) auth.Decision {
	policy := &routes.Policy{Auth: routes.AuthRequired, Allow: routes.Allow{Groups: f.Console.Groups}}
	selected := routes.Selection{Route: routes.Standalone(routes.Object{Name: "console"}, policy), Guarded: true}
	return f.Decider.Suppose(ctx, auth.Attempt{Request: r, Who: auth.Caller{Session: s}}, selected)
}

// serveConsole reports false, and writes nothing, where the request is to be answered as if there were no console.
func (f *Flows) serveConsole(ctx context.Context, w http.ResponseWriter, r *request.Request, path string) bool {
	if f.Console == nil || !urlpath.Under(path, ConsolePath) || r.Hostname != f.hosts.home.host {
		return false
	}
	d := f.Decider.DecideMember(ctx, r, f.Callers)
	if isRenewalDue(d.Cause) {
		f.SignInOrRefuse(ctx, w, r, &d)
		return true
	}
	if d.Reason != auth.Admitted {
		return false
	}
	// This comes first, so that a script does not learn who may open the console.
	if page, isRefused := refuseOutsideTab(r, &d); isRefused {
		f.LogRefusalAs(r, &d, NotInATab, page.Title)
		f.Show(w, r, &d, page)
		return true
	}
	if admin := f.judgeAdmin(ctx, r, d.Session); admin.Verdict() != auth.Allow {
		f.LogRefusal(r, &admin)
		page := f.RefusalPage(r, &admin)
		page.Detail, page.Isolated = "The console is for the groups in --admin-groups.", true
		page.Actions = nil // an isolated page cannot sign out
		f.Show(w, r, &admin, page)
		return true
	}
	page := f.Console.Page(ctx, r, path[len(ConsolePath):], d.Session)
	page.Isolated = true
	page.Actions = append(page.Actions, pages.Action{Label: "Your apps", URL: f.Conventions.BasePath + portalPath})
	f.Brand.Write(w, r, page)
	return true
}

// refuseOutsideTab insists on Sec-Fetch-Dest, since a script can set every other header that marks a page load.
func refuseOutsideTab(r *request.Request, d *auth.Decision) (page pages.Page, isRefused bool) {
	page = pages.Page{Status: http.StatusForbidden, Title: "The console opens only in a browser's tab", Isolated: true}
	switch {
	case d.Credential != auth.Cookie:
		page.Text = "It takes no token."
	case !r.IsRead():
		page.Title, page.Text = "The console changes nothing", "It takes only GET."
	case r.Get("Sec-Fetch-Dest") == "":
		page.Text = "This request does not say that it is for a tab. Browsers say so only over HTTPS, and on localhost."
	case r.Get("Sec-Fetch-Dest") != "document" || !r.IsTopLevel():
		page.Text = notInATab
	default:
		return page, false
	}
	return page, true
}
