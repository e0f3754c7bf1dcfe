package auth

import (
	"net/http"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
)

// This file holds what pages of other origins may do with a route.

// AllowOrigin lets a page of an origin that the route lists read one of the
// gateway's own answers. Otherwise a script could not tell a 401 from an outage.
func AllowOrigin(header http.Header, r *request.Request, route *routes.Route) {
	origin := r.Get("Origin")
	if route == nil || !slices.Contains(route.Policy.Origins, origin) {
		return
	}
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Allow-Credentials", "true")
	header.Set("Access-Control-Expose-Headers", "X-Request-Id, WWW-Authenticate")
	header.Add("Vary", "Origin")
}

// refusesOrigin reports whether another origin caused the request, and may not use the cookie for it.
func (a *Decider) refusesOrigin(r *request.Request, origins []string) bool {
	if r.ActsWithCookie() && r.IsCrossOrigin() {
		return !slices.Contains(origins, r.Get("Origin"))
	}
	// With SameSite=Lax, browsers send no cookie on these.
	return a.CrossSiteCookies && r.IsCrossSiteLoad() && !slices.Contains(origins, r.Initiator())
}

// FramePolicy returns a Content-Security-Policy to add to the app's answer, or "".
// A request shows only the page that made it, and not the pages around that one.
func (a *Decider) FramePolicy(d *Decision) string {
	if !a.CrossSiteCookies || d.Session == nil || d.Credential != Cookie {
		return ""
	}
	return strings.Join(append([]string{"frame-ancestors 'self'"}, d.Route.Policy.Origins...), " ")
}
