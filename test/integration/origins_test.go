package integration

import (
	"net/http"
	"net/url"
	"slices"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestAListedOriginCanReadOurOwnAnswers(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	ui, api := s.on("ui.apps.example.test"), s.on("api.apps.example.test")
	s.start(app(t, "ui", "subdomain: ui") + kit.Service("api", "subdomain: api", "allow-origins: "+ui))
	from := func(origin string) []string { return slices.Concat(kit.Fetch, []string{"Origin: " + origin}) }
	readers := func(reply kit.Reply) string {
		return reply.Header.Get("Access-Control-Allow-Origin") + " " + reply.Header.Get("Access-Control-Allow-Credentials")
	}
	b := s.browser()
	b.SignIn(ui+"/", "admin").Want(http.StatusOK)
	kit.Equal(t, "a 401", readers(b.Get(api+"/", from(ui)...).Want(http.StatusUnauthorized)), ui+" true")
	kit.Equal(t, "for another origin", readers(b.Get(api+"/", from("http://other.test")...)), " ")
	for name, check := range dialects {
		kit.Equal(t, name, readers(check(s.browser(), s.checks, "GET", api+"/", from(ui)...)), ui+" true")
	}

	wantPage(t, b.Visit(api+"/_oauth/start?rd="+url.QueryEscape(ui+"/page")), ui+"/page", "admin")
	kit.Equal(t, "a 503", readers(b.Get(api+"/", from(ui)...).Want(http.StatusServiceUnavailable)), ui+" true")
}

func TestCrossSiteCookiesWorkForListedSitesOnly(t *testing.T) {
	t.Parallel()
	s, _ := startTLS(t, t.TempDir(), app(t, "site", "prefix: /", "allow-origins: https://listed.test"),
		"--cookie-same-site", "none")
	b := s.browser()
	kit.Contains(t, b.Get(callbackFor(b, s.home+"/", "admin")).Header.Get("Set-Cookie"), "SameSite=None", "Secure")
	from := func(site, mode, destination string) kit.Reply {
		return b.Get(s.home+"/", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Mode: "+mode, "Sec-Fetch-Dest: "+destination,
			"Referer: "+site+"/")
	}
	framed := from("https://listed.test", "navigate", "iframe").Want(http.StatusOK)
	kit.Equal(t, "policy", framed.Header.Get("Content-Security-Policy"), "frame-ancestors 'self' https://listed.test")
	from("https://listed.test", "no-cors", "script").Want(http.StatusOK)
	from("https://other.test", "navigate", "iframe").Want(http.StatusForbidden, "allow-origins")
	from("https://other.test", "no-cors", "script").Want(http.StatusForbidden)
	from("https://other.test", "navigate", "document").Want(http.StatusOK) // a link
}
