package integration

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/gateway/gateway/internal/cli/devidp"
	"github.com/gateway/gateway/test/kit"
)

func signOut(b *kit.Browser, origin string) kit.Reply {
	return b.Visit(origin+"/_oauth/logout", "Sec-Fetch-Site: same-origin")
}

func TestOneSignOutEndsWhatEveryTabBegan(t *testing.T) {
	t.Parallel()
	s, wiki := startWithWiki(t)
	origins := []string{wiki, s.on("admin.apps.example.test"), s.home}
	bystander := s.signedIn("admin")
	for _, at := range origins {
		b := s.browser()
		var forms []kit.Reply
		for _, origin := range origins {
			forms = append(forms, b.Visit(origin+"/"))
		}
		copies := map[string]string{}
		for i, form := range forms {
			b.Follow(b.Submit(form, "login", "admin")).Want(http.StatusOK)
			copies[origins[i]] = b.Cookies(origins[i])
		}
		socket := b.Socket(wiki + "/ws")

		signOut(b, at).Want(http.StatusOK, "You are signed out")
		for origin, cookies := range copies {
			s.browser().Get(origin+"/", cookies).Want(http.StatusSeeOther)
			b.Visit(origin+"/").Want(http.StatusOK, signInForm)
		}
		kit.AwaitClose(t, socket)
	}
	bystander.Get(s.home + "/").Want(http.StatusOK)
}

func TestOneSignOutEndsCallbacksThatRaced(t *testing.T) {
	t.Parallel()
	s, _ := startWithWiki(t)
	b := s.browser()
	callbacks := []string{callbackFor(b, s.home+"/a", "admin"), callbackFor(b, s.home+"/b", "admin")}
	before := b.Cookies(s.home)
	// Each callback sets out with the cookies that the browser had before either was answered.
	var copies []string
	for _, callback := range callbacks {
		tab := s.browser()
		answer := tab.Get(callback, before).Want(http.StatusSeeOther)
		tab.Get(s.home + "/").Want(http.StatusOK)
		copies = append(copies, tab.Cookies(s.home))
		b.Client.Jar.SetCookies(kit.Must(url.Parse(s.home)), (&http.Response{Header: answer.Header}).Cookies())
	}
	signOut(b, s.home).Want(http.StatusOK, "You are signed out")
	for _, cookies := range copies {
		s.browser().Get(s.home+"/", cookies).Want(http.StatusSeeOther)
	}
}

func TestSigningInAsSomeoneElseEndsTheFormerSession(t *testing.T) {
	t.Parallel()
	s, wiki := startWithWiki(t)
	b := s.browser()
	waiting := b.Visit(s.home + "/")
	wantPage(t, b.SignIn(wiki+"/", "admin"), wiki+"/", "admin")
	socket := b.Socket(wiki + "/ws")
	wantPage(t, b.Follow(b.Submit(waiting, "login", "viewer")), s.home+"/", "viewer")
	wantPage(t, b.Visit(wiki+"/"), wiki+"/", "viewer")
	kit.AwaitClose(t, socket)
}

func TestACallbackFromBeforeASignOutSignsNoOneIn(t *testing.T) {
	t.Parallel()
	s, wiki := startWithWiki(t)
	b := s.browser()
	late := callbackFor(b, wiki+"/late", "admin")
	b.SignIn(s.home+"/", "admin").Want(http.StatusOK)
	signOut(b, s.home)
	wantPage(t, b.SignIn(late, "viewer"), wiki+"/late", "viewer")
}

func TestAnEndedCookieIsClearedBeforeARestartCanReviveIt(t *testing.T) {
	t.Parallel()
	s, wiki := startWithWiki(t)
	for _, headers := range [][]string{kit.Navigation, kit.Fetch} {
		b := s.browser()
		b.SignIn(wiki+"/", "admin").Want(http.StatusOK)
		restarted := s.replica().through(b)
		restarted.Get(wiki + "/").Want(http.StatusOK)
		signOut(b, s.home)
		b.Get(wiki+"/", headers...)
		restarted.Visit(wiki+"/").Want(http.StatusOK, signInForm)
	}
}

const logoutURL = "https://id.example.test/out?client={client_id}&hint={id_token}&logout_uri={return_url}"

// atProvider signs out, and returns the query of the provider's sign-out URL.
func atProvider(t *testing.T, b *kit.Browser, address string) url.Values {
	t.Helper()
	for !strings.HasPrefix(address, "https://id.example.test/") && !t.Failed() {
		address = b.Get(address).Want(http.StatusSeeOther).Location()
	}
	return kit.Must(url.Parse(address)).Query()
}

func TestALargeIDTokenIsLeftOutOfTheSignOutURL(t *testing.T) {
	t.Parallel()
	s, wiki := startWithWiki(t, "--oidc-logout-url", logoutURL, "--groups-claim", "none")
	groups := kit.RandomGroups(600)
	s.idp.SetAccounts(account("few", groups[:2]...), account("many", groups[:200]...), account("most", groups...))
	for user, hinted := range map[string]bool{"few": true, "many": false, "most": false} {
		for _, origin := range []string{s.home, wiki} {
			b := s.browser()
			b.SignIn(origin+"/", user).Want(http.StatusOK)
			query := atProvider(t, b, origin+"/_oauth/logout")
			kit.Equal(t, user+" gets a hint", query.Get("hint") != "", hinted)
			kit.Equal(t, "the rest", query.Get("client")+" "+query.Get("logout_uri"), "gateway "+s.home+"/_oauth/signed-out")
		}
	}
}

func TestSomeoneWhoIsNotAMemberSignsOutWithAHint(t *testing.T) {
	t.Parallel()
	s, _ := startWithWiki(t, "--oidc-logout-url", logoutURL, "--allow-groups", "ops")
	b := s.browser()
	refused := b.SignIn(s.home+"/page", "viewer").Want(http.StatusForbidden)
	kit.Contains(t, atProvider(t, b, link(t, refused, "Use another account")).Get("hint"), "eyJ")
	// This provider is given no state to hand back.
	wantPage(t, b.SignIn(s.home+"/_oauth/signed-out", "admin"), s.home+"/page", "admin")
}

func TestOnlyAPageOfAnOptionalRouteClearsAnEndedCookie(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "blog", "prefix: /", "auth: optional"))
	b := s.signedIn("admin")
	ended, address := b.Cookies(s.home), s.home+"/reply?Cache-Control=public"
	signOut(b, s.home)
	polled := s.browser().Get(address, append([]string{ended}, kit.Fetch...)...)
	kit.Equal(t, "a fetch", polled.Header.Get("Set-Cookie")+polled.Header.Get("Cache-Control"), "public")
	page := s.browser().Visit(address, ended)
	kit.Contains(t, page.Header.Get("Set-Cookie"), "_gateway=;")
	kit.Equal(t, "caching of that page", page.Header.Get("Cache-Control"), "no-store")
}

func TestReplicasThatDisagreeOnASessionDoNotLoop(t *testing.T) {
	t.Parallel()
	s, wiki := startWithWiki(t)
	b := s.browser()
	b.SignIn(wiki+"/", "admin").Want(http.StatusOK)
	other := s.replica().through(b)
	token := s.idp.Sign(devidp.Claims{"sub": "admin", "jti": "1", "events": logoutEvent})
	other.Do("POST", s.home+"/_oauth/backchannel-logout", strings.NewReader("logout_token="+token),
		"Content-Type: application/x-www-form-urlencoded").Want(http.StatusOK)

	reply := other.Get(wiki+"/", kit.Navigation...)
	for hops := 0; reply.Status == http.StatusSeeOther && hops < 20; hops++ {
		if next := reply.Location(); strings.HasPrefix(next, wiki) {
			reply = other.Get(next, kit.Navigation...)
		} else {
			reply = b.Get(next, kit.Navigation...)
		}
	}
	reply.Want(http.StatusBadRequest, "keeps starting over")
}
