package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestPortalListsWhatTheUserMayOpen(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "lab", "prefix: /lab", "title: <script>alert(1)</script>", `icon: <svg onload="alert(1)"/>`)+
		kit.Service("idle", "subdomain: idle")+app(t, "admin", "prefix: /secret-admin", "allow-groups: ops"))
	s.browser().Get(s.home + "/_oauth/apps").Want(http.StatusSeeOther)
	for _, path := range []string{"/", "/_oauth/apps"} {
		page := s.signedIn("viewer").Visit(s.home+path).Want(http.StatusOK,
			"Signed in as viewer", "&lt;script&gt;alert", `<img class="icon" src="data:image/svg`,
			"Not running", s.on("idle.apps.example.test"), "/_oauth/logout")
		kit.Omits(t, page.Body, "secret-admin", "<script>alert", "onload")
		kit.Contains(t, page.Header.Get("Content-Security-Policy"), "default-src 'none'", "script-src 'sha256-")
	}
	s.signedIn("admin").Visit(s.home+"/").Want(http.StatusOK, "secret-admin")
}

// cards returns those that a user is shown, with the home URL left out of their links.
func (s *stack) cards(user, query string) string {
	page := s.signedIn(user).Visit(s.home + "/_oauth/apps" + query).Want(http.StatusOK).Body
	return strings.ReplaceAll(kit.Cards(page), s.home, "")
}

func TestEachObjectHasOneCardByItsMainRoutesRule(t *testing.T) {
	t.Parallel()
	s := startShared(t, app(t, "shop", "prefix: /shop", "exact.hook: /shop/webhook", "auth.hook: none")+
		app(t, "named", "exact.hook: /hook", "auth.hook: none", "prefix.ui: /named", "allow-groups.ui: ops")+
		app(t, "tools", "prefix: /tools", "prefix.a: /tools-a", "title.a: Titled", "prefix.b: /tools-b", "portal.b: true",
			"prefix.c: /tools-c")+
		app(t, "hidden", "prefix: /hidden", "portal: false")+
		app(t, "web")+app(t, "api")+
		strings.Replace(kit.Ingress("web", homeHost, []string{"/web/api", "/web"}), "name: web, port", "name: api, port", 1)+
		kit.HTTPRoute("route", homeHost, kit.Rule("/route/api", "api")+","+kit.Rule("/route", "web")))
	const forAll = "route /route Running\nshop /shop Running\nTitled /tools-a Running\n" +
		"tools /tools Running\ntools b /tools-b Running\nweb /web Running\n"
	kit.Equal(t, "the viewer's", s.cards("viewer", ""), forAll)
	kit.Equal(t, "the admin's", s.cards("admin", ""), "named /named Running\n"+forAll)
	s.browser().Get(s.home + "/shop/webhook").Want(http.StatusOK)
}

func TestABrokenAppKeepsItsCardForThoseItWouldAdmit(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "a", "prefix: /a", "timeout: soon", "allow-groups: ops")+app(t, "b", "prefix: /b", "timout: 1s")+
		app(t, "c", "prefix: /c", "alow-groups: ops")+app(t, "d", "prefix: /d", "allow-cidrs: 10.0.0")+
		app(t, "e", "prefix: /e", "no-such-thing: ops")+app(t, "f", "prefix: /f", "maintenance: Soon."))
	const forAll = "b /b Not set up correctly\nf /f Down for maintenance\n"
	kit.Equal(t, "the viewer's", s.cards("viewer", ""), forAll)
	kit.Equal(t, "the admin's", s.cards("admin", ""), "a /a Not set up correctly\n"+forAll)
	s.signedIn("admin").Get(s.home + "/a").Want(http.StatusServiceUnavailable)
}

func TestThePortalIsBoundedAndASearchFindsTheRest(t *testing.T) {
	t.Parallel()
	var manifests strings.Builder
	for i := range 350 {
		manifests.WriteString(kit.Service(fmt.Sprint("app-", i), fmt.Sprint("prefix: /app-", i)))
	}
	s := start(t, manifests.String()+kit.Service("secret", "prefix: /secret", "allow-groups: ops"))
	page := s.signedIn("viewer").Visit(s.home+"/").Want(http.StatusOK, "There are 50 more").Body
	kit.Equal(t, "cards", strings.Count(kit.Cards(page), "\n"), 300)
	kit.Equal(t, "found", s.cards("viewer", "?q=349+APP"), "app-349 /app-349 Not running\n")
	kit.Equal(t, "another's", s.cards("viewer", "?q=secret"), "")
	kit.Equal(t, "their own", s.cards("admin", "?q=secret"), "secret /secret Not running\n")
	kit.Omits(t, s.signedIn("viewer").Visit(s.home+`/?q="><script>alert(1)</script>`).Body, "<script>alert")
}

func TestACardLeadsToItsNamedListener(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	inner := s.reserve()
	s.start(app(t, "lab", "prefix: /lab", "listener: inner"), "--listener", "inner=http://"+inner)
	link := "http://" + homeHost + ":" + kit.Port(inner) + "/lab"
	kit.Equal(t, "cards", s.cards("viewer", ""), "lab "+link+" Running\n")
	kit.Equal(t, "user", s.signedIn("viewer").Visit(link).Seen().User(), "viewer")
}

func TestAnErrorSpeaksToTheVisitorAndOffersAWayOnward(t *testing.T) {
	t.Parallel()
	s := start(t, kit.Service("idle", "prefix: /idle", "title: Payroll")+app(t, "slow", "prefix: /slow", "timeout: 10ms")+
		app(t, "typo", "prefix: /typo", "timeout: x")+app(t, "far", "prefix: /far", "allow-cidrs: 192.0.2.0/24")+
		kit.Service("internal-name", "host: public.test", "prefix: /site", "auth: none"))
	b, portal := s.signedIn("viewer"), `href="`+s.home+`/_oauth/apps">Your apps`
	for path, parts := range map[string][]string{
		"/idle":      {"Error 503 · <bdi>Payroll", ">Try again<", "pods"},
		"/slow/hang": {"Error 504 · <bdi>slow", ">Try again<", "gateway/timeout"},
		"/typo":      {"Error 503 · <bdi>typo", ">Try again<", "Service default/typo"},
		"/far":       {"Error 403", "gateway/allow-cidrs"},
		"/nothing":   {"Error 404"},
	} {
		page := b.Visit(s.home + path).Body
		kit.Contains(t, page, append(parts, portal)...)
		forVisitor, _, _ := strings.Cut(page[strings.Index(page, "<main"):], "Technical details")
		kit.Omits(t, forVisitor, "gateway/", "pods", "Service", "annotation")
	}
	kit.Omits(t, b.Do(http.MethodPost, s.home+"/idle", nil, "Accept: text/html").Body, ">Try again<")

	stranger := s.browser()
	public := stranger.Visit(s.on("public.test")+"/site").Want(http.StatusServiceUnavailable, ">Try again<", ">Home page")
	kit.Omits(t, public.Body, "internal-name", homeHost)
	refusal := func(path string) string {
		reply := stranger.Do(http.MethodPut, s.home+path, nil, "Accept: text/html").Want(http.StatusUnauthorized)
		kit.Contains(t, reply.Header.Get("WWW-Authenticate"), "Bearer")
		kit.Omits(t, strings.Join(reply.Header["Www-Authenticate"], ""), "Basic")
		return strings.ReplaceAll(reply.Body, reply.Header.Get("X-Request-Id"), "")
	}
	kit.Equal(t, "signed out, a protected route looks like none", refusal("/idle"), refusal("/nothing"))
}
