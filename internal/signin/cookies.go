package signin

import (
	"net/http"
	"time"

	"github.com/gateway/gateway/internal/cache"
	"github.com/gateway/gateway/internal/provider"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/session/seal"
)

// maxCookieBytes is what browsers keep of a name and value, less room for
// the attributes, which some count too.
const maxCookieBytes = 3950

// A cookieJar reads and writes the gateway's cookies.
type cookieJar struct {
	hosts     *signInHosts
	names     CookieNames
	crossSite bool
	lifetime  time.Duration // of a session
	renewal   Renewal
	keys      *seal.Keys
	store     session.Store
	providers *provider.Directory
	opened    *cache.Cache[cookieKey, openedTicket]
}

func (j *cookieJar) sessionCookie(s scope) string {
	if s.shared {
		return j.names.DomainSession
	}
	return j.names.Session
}

// loginCookie is the stem of the names of the cookies that sign-in and sign-out use.
func (j *cookieJar) loginCookie(s scope) string {
	if j.names.LoginStem != "" {
		return j.names.LoginStem
	}
	return j.sessionCookie(s) + "-login-"
}

func (j *cookieJar) roundsCookie(s scope) string { return j.sessionCookie(s) + "-rounds" }

// setCookie sets a cookie, or removes it if lifetime is not positive. It never uses
// SameSite=Strict, which would withhold the cookie on the way back from the provider.
func (j *cookieJar) setCookie(w http.ResponseWriter, s scope, name, value string, lifetime time.Duration) {
	cookie := &http.Cookie{ //nolint:gosec // Secure follows the site's scheme
		Name: name, Value: value, Path: "/", MaxAge: -1,
		HttpOnly: true, Secure: j.names.Secure, SameSite: http.SameSiteLaxMode,
	}
	if j.crossSite {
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

func (j *cookieJar) clearCookie(w http.ResponseWriter, s scope, name string) {
	j.setCookie(w, s, name, "", 0)
}

// takeCookie clears a cookie, and returns its value, or "".
func (j *cookieJar) takeCookie(w http.ResponseWriter, r *request.Request, s scope, name string) string {
	value, found := r.Cookie(name)
	if found {
		j.clearCookie(w, s, name)
	}
	return value
}
