package pages

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"

	"github.com/gateway/gateway/internal/request"
)

// This file holds the refusals that more than one package gives.

// Malformed returns the page for a request that could not be parsed.
func Malformed(err error) Page {
	page := Page{
		Status: http.StatusBadRequest,
		Title:  "This request is not valid",
		Detail: err.Error(),
		Advice: "Check the address.",
	}
	if errors.Is(err, request.ErrTargetTooLong) {
		page.Status = http.StatusRequestURITooLong
	}
	return page
}

// Ambiguous is the page for a path that can be read in ways that differ in effect.
var Ambiguous = Page{Status: http.StatusBadRequest, Title: "This address is ambiguous",
	Text:   "Its path could be read as one that belongs to another app, or to other rules.",
	Advice: `Remove any "..", "//", ";", backslash or encoded slash from the path.`}

// NotFound returns the page for a URL with no app.
func NotFound(r *request.Request) Page {
	return Page{Status: http.StatusNotFound, Title: "There is nothing at this address",
		Text:   fmt.Sprintf("No app is published at %.200s.", r.Hostname+r.Path),
		Advice: "Check the address. If someone sent you this link, tell them that it does not work."}
}

// WrongAddress returns the page for a client whose network is kept out.
func WrongAddress(client netip.Addr) Page {
	if !client.IsValid() {
		return Page{Status: http.StatusForbidden, Title: "This app is closed to your network",
			Text: "Your address is not known, since the request names only trusted proxies.",
			Advice: "Whoever runs this site can have the proxy in front send X-Forwarded-For, " +
				"and keep clients out of --trusted-proxies."}
	}
	return Page{Status: http.StatusForbidden, Title: "This app is closed to your network",
		Text:   fmt.Sprintf("Your address is %s.", client),
		Detail: "The app's rules on addresses, such as gateway/allow-cidrs and gateway/deny-cidrs, refuse it.",
		Advice: "Connect from an allowed network, or ask the app's owner to let yours in."}
}

// Maintenance returns the page that shows an owner's text.
func Maintenance(text string) Page {
	return Page{Status: http.StatusServiceUnavailable, Title: "This app is down for maintenance", Text: text}
}

// Misdirected has a browser open another connection.
var Misdirected = Page{Status: http.StatusMisdirectedRequest, Title: "This connection was made for another host",
	Detail: "The TLS server name belongs to another listener than the Host header does.", Advice: "Load the page again."}

// RefusedByRule returns the page for a status that an app's snippet gives.
func RefusedByRule(status int) Page {
	return Page{Status: status, Title: "The app's rules refuse this request",
		Advice: "If that seems wrong, give the request ID below to the app's owner."}
}

// TooLarge is the page for a body past its route's limit.
func TooLarge(maxBody int64) Page {
	return Page{Status: http.StatusRequestEntityTooLarge, Title: "The upload is too large",
		Text:   fmt.Sprintf("This app takes at most %d bytes in one request.", maxBody),
		Detail: "The limit is gateway/max-body.",
		Advice: "Send less, or ask the app's owner to raise the limit."}
}

// TryAgain is the advice for a failure on the app's side.
const TryAgain = "Try again in a moment. If it goes on, give the request ID below to the app's owner."

// StatusClientClosed is nginx's code for a client that left. It is only recorded.
const StatusClientClosed = 499
