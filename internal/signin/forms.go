package signin

import (
	"net/http"
	"strings"

	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
)

// This file has the pages for a form that did not get through. The tab can send the form again by a reload, and
// may have the only copy of its text: Back fetches a no-store form anew. So each way onward opens another tab.

const keepTab = "Keep this tab open: it holds what you entered. "

func isForm(r *request.Request) bool { return r.IsNavigation() && !r.IsRead() }

// pageOfForm returns the page that the form was on, or else the root of the host.
func pageOfForm(r *request.Request) string {
	if referer := r.Get("Referer"); strings.HasPrefix(referer, r.Origin()+"/") {
		return referer
	}
	return r.Origin() + "/"
}

// formNotSent is for someone who is signed out.
func (f *refusals) formNotSent(r *request.Request) pages.Page {
	return pages.Page{
		Status:  http.StatusUnauthorized,
		Title:   "Your form was not sent",
		Text:    "You are not signed in, so the app did not get it. Your session may have expired.",
		Advice:  keepTab + "Sign in from a new tab, then reload this page to send the form again.",
		Actions: []pages.Action{{Label: "Sign in from a new tab", URL: f.signInURL(r, pageOfForm(r)), NewTab: true}},
	}
}

// formFailed has the page of a failure say what became of the form.
func formFailed(r *request.Request, page pages.Page) pages.Page {
	if !page.MayHaveArrived {
		page.Advice = "The app did not get your form. " + keepTab +
			"In a while, reload this page to send the form again."
		return page
	}
	page.Advice = "The app may have got your form, so sending it again could do the same thing twice. " +
		"Keep this tab open, and check in a new one. If the form had no effect, reload this page to send it again."
	page.Actions = []pages.Action{{Label: "Check in a new tab", URL: pageOfForm(r), NewTab: true}}
	return page
}
