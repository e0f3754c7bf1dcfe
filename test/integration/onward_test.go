package integration

import (
	"bufio"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestAFormThatFailsIsToldWhetherTheAppMayHaveIt(t *testing.T) {
	t.Parallel()
	hangsUp := rawBackend(t, func(_ net.Conn, from *bufio.Reader) { _, _ = http.ReadRequest(from) })
	s := start(t, appAt("refuses", newStoppedPod(t).address, "prefix: /refuses")+
		kit.Service("idle", "prefix: /idle")+
		appAt("crashes", hangsUp, "prefix: /crashes")+app(t, "slow", "prefix: /slow", "timeout: 10ms")+
		app(t, "resting", "prefix: /resting", "maintenance: Soon."))
	b, headers := s.signedIn("viewer"), slices.Concat(kit.Navigation, []string{"Referer: " + s.home + "/edit"})
	const notGot, mayHave = "did not get your form", "may have got your form"
	leavesTheTab := regexp.MustCompile(`<a class="action" href="[^"]*">`)
	for path, want := range map[string]struct {
		status int
		text   string
	}{
		"/refuses":   {http.StatusBadGateway, notGot},
		"/idle":      {http.StatusServiceUnavailable, notGot},
		"/resting":   {http.StatusServiceUnavailable, notGot},
		"/crashes":   {http.StatusBadGateway, mayHave},
		"/slow/hang": {http.StatusGatewayTimeout, mayHave},
	} {
		page := b.Do(http.MethodPost, s.home+path, strings.NewReader("text=mine"), headers...)
		page.Want(want.status, want.text, "reload this page")
		kit.Equal(t, path+": a link that would lose the form", leavesTheTab.FindString(page.Body), "")
		if want.text == mayHave {
			kit.Equal(t, "where to check", link(t, page, "Check in a new tab"), s.home+"/edit")
		}
		kit.Omits(t, b.Visit(s.home+path).Want(want.status).Body, "your form", "_blank")
	}
	page := s.browser().Do(http.MethodPost, s.home+"/idle", strings.NewReader("text=mine"), headers...)
	kit.Omits(t, page.Want(http.StatusUnauthorized, "Keep this tab open").Body, "Back")
	kit.Equal(t, "signed out: a link that would lose the form", leavesTheTab.FindString(page.Body), "")
}

func TestARefusalNamesTheAppAndItsOwnerOnlyToMembers(t *testing.T) {
	t.Parallel()
	const far = "allow-cidrs: 192.0.2.0/24"
	s := start(t, app(t, "people-ops/pay", "prefix: /pay", "title: Payroll", "allow-groups: ops")+
		app(t, "people-ops/far", "prefix: /far", "title: Payroll", far)+
		app(t, "people-ops/open", "prefix: /open", "title: Payroll", "auth: none", far))
	viewer := s.signedIn("viewer")
	for _, path := range []string{"/pay", "/far"} {
		viewer.Visit(s.home+path).Want(http.StatusForbidden, "Payroll</bdi></strong> belongs to the namespace people-ops")
		viewer.Get(s.home+path).Want(http.StatusForbidden, "Payroll belongs to the namespace people-ops.")
	}
	s.signedIn("admin").Visit(s.home + "/pay").Want(http.StatusOK)

	onlyOps := s.replica("--allow-groups", "ops")
	for _, page := range []kit.Reply{
		s.browser().Visit(s.home + "/open").Want(http.StatusForbidden),
		s.browser().Get(s.home+"/pay", kit.Fetch...).Want(http.StatusUnauthorized),
		onlyOps.through(viewer).Visit(s.home + "/pay").Want(http.StatusForbidden),
	} {
		kit.Omits(t, page.Body, "Payroll", "people-ops")
	}
}

func TestSigningInAgainLeadsToTheHostThatWasLeft(t *testing.T) {
	t.Parallel()
	for _, flags := range [][]string{nil, {"--cookie-domain", "example.test"}} {
		s, wiki := startWithWiki(t, flags...)
		for _, origin := range []string{wiki, s.home} {
			b := s.browser()
			b.SignIn(origin+"/page", "admin").Want(http.StatusOK)
			left := signOut(b, origin).Want(http.StatusOK, "You are signed out")
			wantPage(t, b.SignIn(link(t, left, "Sign in again"), "viewer"), origin+"/", "viewer")
		}
		stray := signOut(s.browser(), s.on("unknown.test")).Want(http.StatusOK)
		kit.Equal(t, "after a host that is not served", link(t, stray, "Sign in again"), s.home+"/")
	}
}

func TestTheHostThatWasLeftOutlastsAProviderThatDropsTheState(t *testing.T) {
	t.Parallel()
	s, wiki := startWithWiki(t, "--oidc-logout-url", logoutURL)
	b := s.browser()
	b.SignIn(wiki+"/", "admin").Want(http.StatusOK)
	left := b.Visit(atProvider(t, b, wiki+"/_oauth/logout").Get("logout_uri"))
	kit.Equal(t, "the link", link(t, left, "Sign in again"), wiki+"/")
}

func TestSomeoneWhoIsStillSignedInCanGoOn(t *testing.T) {
	t.Parallel()
	s, wiki := startWithWiki(t)
	b := s.browser()
	b.SignIn(wiki+"/", "admin").Want(http.StatusOK)
	left := signOut(b, wiki)
	b.SignIn(s.home+"/", "admin").Want(http.StatusOK)
	again := b.Visit(left.URL).Want(http.StatusOK, "You are still signed in")
	kit.Equal(t, "the host to go on to", link(t, again, "Continue"), wiki)
	plain := b.Visit(s.home + "/_oauth/signed-out")
	b.Visit(link(t, plain, "Your apps")).Want(http.StatusOK, "Signed in as admin")
	kit.Omits(t, plain.Body, "Continue")
}
