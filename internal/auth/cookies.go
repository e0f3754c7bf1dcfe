package auth

import (
	"net/http"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/urlpath"
)

const (
	hostCookie  = "__Host-gateway"
	plainCookie = "_gateway"

	// maxCookieBytes is what browsers keep of a name and value, less room for
	// the attributes, which some count too.
	maxCookieBytes = 3950
)

// A scope is where a cookie is valid: one host, or a whole cookie domain.
// Cookies are sealed for their scope, so one host cannot use another's.
type scope struct {
	name   string
	shared bool
}

func (g *Gate) scopeOf(host string) scope {
	for _, domain := range g.CookieDomains {
		if urlpath.InDomain(host, domain) {
			return scope{domain, true}
		}
	}
	return scope{host, false}
}

// sharesHomeCookies reports whether the request has the cookies of the host where the provider calls back.
func (g *Gate) sharesHomeCookies(r *request.Request) bool {
	return g.scopeOf(g.homeOf(r).host) == g.scopeOf(r.Hostname)
}

// purpose is what a value of some kind is sealed for in this scope.
func (s scope) purpose(kind string) string { return kind + " " + s.name }

func (g *Gate) secureCookies() bool {
	return g.home.scheme == "https" || g.DropIn != nil && g.DropIn.SecureCookies
}

func (g *Gate) sessionCookie(s scope) string {
	switch {
	case g.DropIn != nil:
		return g.DropIn.SessionCookie
	case g.secureCookies() && !s.shared:
		return hostCookie
	}
	return plainCookie
}

// loginCookie is the stem of the names of the cookies that sign-in and sign-out use.
func (g *Gate) loginCookie(s scope) string {
	if g.DropIn != nil {
		return g.DropIn.LoginCookie + "_"
	}
	return g.sessionCookie(s) + "-login-"
}

func (g *Gate) roundsCookie(s scope) string { return g.sessionCookie(s) + "-rounds" }

// setCookie sets a cookie, or removes it if lifetime is not positive. None is
// Strict, which would withhold it on the way back from the provider.
func (g *Gate) setCookie(w http.ResponseWriter, s scope, name, value string, lifetime time.Duration) {
	cookie := &http.Cookie{ //nolint:gosec // Secure follows the site's scheme
		Name: name, Value: value, Path: "/", MaxAge: -1,
		HttpOnly: true, Secure: g.secureCookies(), SameSite: http.SameSiteLaxMode,
	}
	if g.CrossSiteCookies {
		cookie.SameSite = http.SameSiteNoneMode
	}
	if lifetime > 0 {
		cookie.MaxAge = int((lifetime + time.Second - 1) / time.Second)
	}
	if s.shared {
		cookie.Domain = s.name
	}
	http.SetCookie(w, cookie)
}

func (g *Gate) clearCookie(w http.ResponseWriter, s scope, name string) {
	g.setCookie(w, s, name, "", 0)
}

// IsOurCookie reports whether a name=value pair, or a Set-Cookie line, is for
// one of the gateway's cookies. Apps may neither see nor set those.
func IsOurCookie(pair string) bool {
	// A browser sends the nameless cookie "=a=b" back as "a=b".
	pair = strings.TrimLeft(pair, "= \t")
	for _, stem := range [...]string{hostCookie, plainCookie} {
		if len(pair) >= len(stem) && strings.EqualFold(pair[:len(stem)], stem) {
			rest := strings.TrimLeft(pair[len(stem):], " \t")
			return rest == "" || rest[0] == '=' || strings.HasPrefix(rest, "-login-") || strings.HasPrefix(rest, "-rounds")
		}
	}
	return false
}
