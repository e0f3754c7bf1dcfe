package pages

import (
	"net/http"

	"github.com/gateway/gateway/internal/request"
)

// CrossOrigin returns the page for a request that would act with the cookie, and may come from another origin.
func CrossOrigin(r *request.Request) Page {
	if r.HidesOrigin() {
		return Page{Status: http.StatusForbidden, Title: "This request does not say where it came from",
			Text: "It would have acted in your name, and another site could have sent it.",
			Detail: "The browser sent Origin: null. Over plain HTTP it does so for a page with Referrer-Policy: no-referrer, " +
				"and for a sandboxed frame. Use HTTPS, or have the app send Referrer-Policy: same-origin.",
			Advice: "If you sent it from the app itself, send this page to the app's owner."}
	}
	return Page{Status: http.StatusForbidden, Title: "Another site may not send this request",
		Text:   "It came from a page on another origin, and would have acted in your name.",
		Detail: "If that is intended, the app's owner can list the origin in gateway/allow-origins.",
		Advice: "Open the app itself, and try again from there."}
}
