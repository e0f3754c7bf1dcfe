package auth

import (
	"net/http"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/routes"
)

// This file holds what pages of other origins may do with a route.

// AllowOrigin lets a page of an origin that the route lists read one of the
// gateway's own answers. Otherwise a script could not tell a 401 from an outage.
func AllowOrigin(header http.Header, r *Request, route *routes.Route) {
	origin := r.header("Origin")
	if route == nil || !slices.Contains(route.Policy.Origins, origin) {
		return
	}
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Allow-Credentials", "true")
	header.Set("Access-Control-Expose-Headers", "X-Request-Id, WWW-Authenticate")
	header.Add("Vary", "Origin")
}

// refusesOrigin reports whether another origin caused the request, and may not use the cookie for it.
func (g *Gate) refusesOrigin(r *Request, policy *routes.Policy) bool {
	if r.actsWithCookie() && r.isCrossOrigin() {
		return !slices.Contains(policy.Origins, r.header("Origin"))
	}
	// With SameSite=Lax, browsers send no cookie on these.
	return g.CrossSiteCookies && r.isCrossSiteLoad() && !slices.Contains(policy.Origins, r.initiator())
}

// FramePolicy returns a Content-Security-Policy to add to the app's answer, or "".
// A request shows only the page that made it, and not the pages around that one.
func (g *Gate) FramePolicy(d *Decision) string {
	if !g.CrossSiteCookies || d.Session == nil || d.Bearer {
		return ""
	}
	return strings.Join(append([]string{"frame-ancestors 'self'"}, d.Route.Policy.Origins...), " ")
}

// isCrossSiteLoad reports whether a page of another site frames or fetches the URL.
func (r *Request) isCrossSiteLoad() bool {
	if r.header("Sec-Fetch-Site") == "" {
		return r.isCrossOrigin()
	}
	destination := r.header("Sec-Fetch-Dest")
	link := r.header("Sec-Fetch-Mode") == "navigate" && (destination == "" || destination == "document")
	return r.header("Sec-Fetch-Site") == "cross-site" && !link
}

// initiator returns the origin of the page that made the request, if the browser tells.
func (r *Request) initiator() string {
	if origin := r.header("Origin"); origin != "" {
		return origin
	}
	scheme, host, _ := SplitURL(r.header("Referer"))
	return scheme + "://" + host
}
