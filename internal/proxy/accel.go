package proxy

import (
	"errors"
	"net/http"

	"github.com/gateway/gateway/internal/live"
	"github.com/gateway/gateway/internal/pages"
)

var errAccelRedirect = errors.New("the answer has X-Accel-Redirect, which only nginx follows; send the body instead")

// isAccelRedirect reports whether an app that was written for nginx has left it to fetch the answer's body.
func (x *exchange) isAccelRedirect() bool {
	return x.selected.Route.Action.Parts().Response.RefusesAccelRedirect && x.response.Header.Get("X-Accel-Redirect") != ""
}

// refuseAccelRedirect keeps the client from taking an empty answer for the file that it asked for.
func (x *exchange) refuseAccelRedirect() {
	x.out.Report("broken_reply", errAccelRedirect)
	x.closeIfBodyUnread()
	x.reply(ownWriter{x.in.Writer, x}, &live.Reply{Page: pages.Page{
		Status:         http.StatusBadGateway,
		Title:          "The app's answer cannot be passed on",
		Detail:         "It has X-Accel-Redirect, which the gateway does not follow.",
		Advice:         "Send this page to the app's owner.",
		MayHaveArrived: true,
	}})
}
