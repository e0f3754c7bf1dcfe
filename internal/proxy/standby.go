package proxy

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/gateway/gateway/internal/expand"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/upstream"
)

// refuse answers an allowed request with a page of the gateway's, or with the standby's for that status.
func (x *exchange) refuse(page pages.Page) {
	w := x.own()
	if !x.serveStandbyPage(page.Status) {
		x.show(w, page)
	}
}

func (x *exchange) show(w http.ResponseWriter, page pages.Page) {
	x.handler.SignIn.Show(w, &x.request, &x.decision, page)
}

func (c *controlled) hasPageFor(status int) bool {
	return c != nil && c.Standby != nil && !c.standby && slices.Contains(c.Standby.Statuses, status)
}

func (c *controlled) tellStandby(fields []upstream.Field, status int) []upstream.Field {
	code := routes.HeaderEdit{Name: "X-Code", Value: expand.Fixed(strconv.Itoa(status))}
	return editFields(fields, append(slices.Clip(c.Standby.Headers), code), &c.values)
}

// serveStandbyPage reports false if the route has no page for the status, or the standby does not give it.
func (x *exchange) serveStandbyPage(status int) bool {
	c, r := x.controlled, &x.request
	if !c.hasPageFor(status) {
		return false
	}
	fields := c.tellStandby(x.appendAppFields(nil), status)
	call := x.newCall(x.target.Others[&c.Standby.Backend], r.Method, r.Host, "/"+r.Query, fields)
	call.wantsBody = true
	response, body, err := call.do(x.clientContext())
	if err != nil {
		x.report("error_page", err)
		return false
	}
	copyResponseHeader(x.w.Header(), response.Header, "")
	x.sendWhole(response.Status, body)
	return true
}
