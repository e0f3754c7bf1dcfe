package integration

import (
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestSignInReachesTheAppWithAnIdentity(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "grafana", "prefix: /grafana"))
	b := s.browser()
	query := kit.Must(url.Parse(b.Get(s.home + "/grafana").Want(http.StatusSeeOther).Location())).Query()
	for _, name := range []string{"state", "nonce", "code_challenge"} {
		kit.Equal(t, name+" is long", len(query.Get(name)) > 20, true)
	}
	kit.Equal(t, "redirect_uri", query.Get("redirect_uri"), s.home+"/_oauth")

	seen := b.SignIn(s.home+"/grafana/d", "admin").Seen()
	kit.Equal(t, "Host", "http://"+seen.Host, s.home)
	for name, want := range map[string]string{
		"User": "admin", "Email": "admin@example.test", "Groups": "ops,staff",
		"For": "127.0.0.1", "Proto": "http", "Host": seen.Host,
	} {
		kit.Equal(t, name, seen.Header.Get("X-Forwarded-"+name), want)
	}
	kit.Equal(t, "length of the request ID", len(seen.Header.Get("X-Request-Id")), 32)
}

func TestSignedOutCallersCannotTellWhatExists(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "up", "prefix: /up", "strip-prefix: true")+
		kit.Service("down", "prefix: /down")+
		kit.Service("broken", "prefix: /broken", "auth: nope")+
		app(t, "near", "prefix: /near", "allow-cidrs: 192.0.2.0/24")+
		app(t, "wiki", "subdomain: wiki"))
	id := regexp.MustCompile(`[0-9a-f]{32}`)
	// A reply may repeat the origin that the caller asked for.
	shape := func(method, address string, headers []string) string {
		r := s.browser().Do(method, address, nil, headers...)
		body := strings.ReplaceAll(r.Body, kit.Must(url.Parse(address)).Host, "HOST")
		return http.StatusText(r.Status) + strings.Join(slices.Sorted(maps.Keys(r.Header)), " ") +
			id.ReplaceAllString(body, "")
	}
	for _, kind := range []struct {
		method  string
		headers []string
	}{
		{"GET", kit.Navigation},
		{"GET", kit.Fetch},
		{"POST", nil},
		{"OPTIONS", []string{"Origin: http://other.test", "Access-Control-Request-Method: PUT"}},
	} {
		want := shape(kind.method, s.home+"/nothing", kind.headers)
		for _, address := range []string{
			s.home + "/up", s.home + "/down", s.home + "/broken", s.home + "/near",
			s.home + "/up/../down", s.home + "/",
			s.on("wiki.apps.example.test") + "/", s.on("none.apps.example.test") + "/",
		} {
			kit.Equal(t, kind.method+" "+address, shape(kind.method, address, kind.headers), want)
		}
	}
	b := s.signedIn("admin")
	b.Get(s.home+"/nothing").Want(http.StatusNotFound, "Request ID")
	b.Get(s.home+"/down").Want(http.StatusServiceUnavailable, "not running")
	b.Get(s.home+"/broken").Want(http.StatusServiceUnavailable, "gateway/auth", "nope")
	b.Get(s.home+"/near").Want(http.StatusForbidden, "127.0.0.1")
	s.browser().Get(s.on("elsewhere.test") + "/").Want(http.StatusNotFound)
}

func TestParallelTabsEachLandOnTheirOwnURL(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "site", "prefix: /"))
	b := s.browser()
	first, second := b.Visit(s.home+"/a"), b.Visit(s.home+"/b")
	atReplica := s.replica().through(b)
	kit.Equal(t, "second tab", atReplica.Follow(b.Submit(second, "login", "admin")).Seen().Target, "/b")
	kit.Equal(t, "first tab", b.Follow(b.Submit(first, "login", "admin")).Seen().Target, "/a")
}

func TestLoginCookiesDoNotPileUp(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "site", "prefix: /"))
	b := s.browser()
	for range 200 {
		b.Get(s.home+"/poll", kit.Fetch...).Want(http.StatusUnauthorized)
	}
	kit.Equal(t, "cookies after background requests", b.Cookies(s.home), "Cookie: ")
	for range 50 {
		b.Get(s.home+"/page", kit.Navigation...)
	}
	if cookies := b.Cookies(s.home); len(cookies) > 4200 || strings.Count(cookies, "-login-") > 10 {
		t.Errorf("pending sign-ins take %d bytes: %s", len(cookies), cookies)
	}
	kit.Equal(t, "user", b.SignIn(s.home+"/page", "admin").Seen().User(), "admin")
}

func TestOnlyNavigationsAreRedirected(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "site", "prefix: /"))
	for _, headers := range [][]string{
		kit.Fetch,
		{"Accept: application/json"},
		{"X-Requested-With: XMLHttpRequest"},
		{"Accept: image/png,*/*"},
		{"Authorization: Basic eDp5"},
		{"Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ=="},
	} {
		cookies := s.browser().Get(s.home+"/", headers...).Want(http.StatusUnauthorized).Header["Set-Cookie"]
		kit.Equal(t, "cookies set", len(cookies), 0)
	}
	s.browser().Do("POST", s.home+"/", strings.NewReader("x")).Want(http.StatusUnauthorized)
	s.browser().Get(s.home+"/", kit.Navigation...).Want(http.StatusSeeOther)
	s.browser().Do("HEAD", s.home+"/", nil, "Accept: */*").Want(http.StatusSeeOther)
}

func TestPathAndQuerySurviveSignInByteForByte(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "site", "prefix: /")+app(t, "wiki", "subdomain: wiki"))
	for _, origin := range []string{s.home, s.on("wiki.apps.example.test")} {
		for _, target := range []string{"/d/x?from=1&to=2&q=a%26b", "/a%2Fb/%7e?x=a+b;c&&y=%zz", "/?", "//other.test/x"} {
			kit.Equal(t, "target", s.browser().SignIn(origin+target, "admin").Seen().Target, target)
		}
	}
}

func TestCookiesAreHostOnlyLaxAndHiddenFromScripts(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	s.home = strings.Replace(s.home, "http:", "https:", 1)
	s.start(app(t, "site", "prefix: /"),
		append(kit.Issue("home", "apps.example.test").Flags(t.TempDir()), "--listen", "off", "--tls-listen", s.address)...)
	b := s.browser()
	begun := b.Get(s.home + "/")
	finished := b.Get(b.Submit(b.Follow(begun), "login", "admin").Location())
	lines := slices.Concat(begun.Header["Set-Cookie"], finished.Header["Set-Cookie"])
	kit.Contains(t, strings.Join(lines, "\n"), "__Host-gateway=", "__Host-gateway-login-")
	for _, line := range lines {
		kit.Contains(t, line, "__Host-", "; Path=/", "; HttpOnly", "; Secure", "; SameSite=Lax")
		kit.Omits(t, line, "Domain=", "admin")
	}
}

func TestReturnTargetsStayOnThisSite(t *testing.T) {
	t.Parallel()
	s := start(t, "", "--url", "https://apps.example.test", "--allowed-hosts", ".example.test")
	home := "Host: apps.example.test"
	at := "http://" + s.address
	for _, rd := range []string{
		"//other.test", `/\other.test`, "/%09/other.test", "/\t/other.test",
		"https://notexample.test", "http://app.example.test", "https://app.example.test@other.test",
		"https://app.example.test:8443/", "javascript:alert(1)", "/_oauth/logout", "/x/%2e%2e/_oauth/logout",
	} {
		s.browser().Get(at+"/_oauth/start?rd="+url.QueryEscape(rd), home).Want(http.StatusBadRequest)
		location := s.browser().Get(at+"/_oauth/logout?rd="+url.QueryEscape(rd), home).Location()
		kit.Equal(t, "after sign-out with "+rd, location, "https://apps.example.test/_oauth/signed-out")
	}
	for _, rd := range []string{"/files/CORP%5Cbob", "https://apps.example.test//x", "/ui/#/q/100%"} {
		s.browser().Get(at+"/_oauth/start?rd="+url.QueryEscape(rd), home).Want(http.StatusSeeOther)
	}
	s.browser().Get(at+"/_oauth/fragment?rd=/", home).Want(http.StatusSeeOther) // no script without --keep-fragments
	good := url.QueryEscape("https://app.example.test/x")
	kit.Contains(t, s.browser().Get(at+"/_oauth/start?rd="+good, home).Location(), "https://app.example.test/_oauth/start")
	location := s.browser().Get(at+"/_oauth/logout?rd="+good, home).Location()
	back := strings.Replace(location, "https://apps.example.test", at, 1)
	kit.Equal(t, "after sign-out", s.browser().Get(back, home).Location(), "https://app.example.test/x")
}

func TestCallbackWorksOnlyInTheBrowserThatBeganIt(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "site", "prefix: /"))
	b, other := s.browser(), s.browser()
	callback := b.Submit(b.Visit(s.home+"/"), "login", "admin").Location()
	other.Get(s.home + "/")
	other.Visit(callback).Want(http.StatusOK, signInForm)
	other.Get(s.home+"/", kit.Fetch...).Want(http.StatusUnauthorized)
	kit.Equal(t, "user", b.Visit(callback).Seen().User(), "admin")

	// A code that was issued with another nonce is not this sign-in's.
	form := other.Visit(s.home + "/")
	form.URL = strings.Replace(form.URL, "nonce=", "nonce=x", 1)
	other.Follow(other.Submit(form, "login", "admin")).Want(http.StatusForbidden, "nonce")
}

func TestOtherHostsGetTheirOwnCookieByHandOff(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "site", "prefix: /")+app(t, "wiki", "subdomain: wiki")+app(t, "shop", "host: shop.other.test"))
	b, wiki, shop := s.signedIn("admin"), s.on("wiki.apps.example.test"), s.on("shop.other.test")
	kit.Equal(t, "user", b.Visit(wiki+"/").Seen().User(), "admin")
	for _, elsewhere := range []string{s.home, shop} {
		s.browser().Get(elsewhere+"/", b.Cookies(wiki)).Want(http.StatusSeeOther)
	}

	handOff := b.Get(b.Get(shop + "/").Location()).Location()
	kit.Contains(t, handOff, shop+"/_oauth/handoff")
	thief := s.browser()
	thief.Get(shop + "/")
	thief.Visit(handOff).Want(http.StatusOK, signInForm)
	thief.Get(shop+"/", kit.Fetch...).Want(http.StatusUnauthorized)
	b.Get(strings.Replace(handOff, shop, wiki, 1)).Want(http.StatusBadRequest)
	kit.Equal(t, "user", b.Visit(handOff).Seen().User(), "admin")

	b.Visit(wiki+"/_oauth/logout", "Sec-Fetch-Site: same-origin").Want(http.StatusOK, "signed out")
	for _, origin := range []string{s.home, wiki, shop} {
		b.Get(origin + "/").Want(http.StatusSeeOther)
	}
}

func TestCookieDomainSharesOneCookie(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "app", "host: app.example.test"), "--cookie-domain", ".Example.test")
	kit.Equal(t, "user", s.signedIn("admin").Get(s.on("app.example.test")+"/").Seen().User(), "admin")
}

func TestFruitlessSignInsStopWithTheCause(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "site", "prefix: /"))
	b := s.browser()
	for range 3 {
		b.Get(b.Submit(b.Visit(s.home+"/"), "login", "admin").Location())
		b.Client.Jar.SetCookies(kit.Must(url.Parse(s.home)), []*http.Cookie{{Name: "_gateway", Path: "/", MaxAge: -1}})
	}
	b.Visit(s.home+"/").Want(http.StatusBadRequest, "cookie did not come back")

	// A front proxy that leaves cookies out of its checks. Tabs for different URLs are no loop.
	round := func(path string) kit.Reply {
		begun := s.browser().Get(s.checks, forwarded("GET", s.home+path)...)
		b.Client.Jar.SetCookies(kit.Must(url.Parse(s.home)), (&http.Response{Header: begun.Header}).Cookies())
		return b.Get(b.Submit(b.Follow(begun), "login", "admin").Location())
	}
	for _, path := range []string{"/1", "/2", "/3", "/4", "/5", "/", "/", "/", "/"} {
		round(path).Want(http.StatusSeeOther)
	}
	round("/").Want(http.StatusBadRequest, "cookie did not come back")
}

func TestProviderMayBeDownAtStartAndDuringReload(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	s.idp.down.Store(true)
	manifests := app(t, "site", "prefix: /") + app(t, "status", "prefix: /status", "auth: none")
	s.start(manifests)
	s.browser().Get(s.home + "/status").Want(http.StatusOK)
	for range 200 {
		s.browser().Get(s.home+"/").Want(http.StatusServiceUnavailable, "provider")
	}
	kit.Equal(t, "the provider is spared", s.idp.calls.Load() < 50, true)

	s.idp.down.Store(false)
	s.browser().Await(s.home+"/", http.StatusSeeOther)
	b := s.signedIn("admin")
	s.idp.down.Store(true)
	s.apply(manifests + app(t, "added", "prefix: /added"))
	b.Await(s.home+"/added", http.StatusOK, `"added"`)
	s.browser().Get(s.home + "/").Want(http.StatusSeeOther)
}

func TestWithNoProviderProtectedRoutesSayWhy(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "site", "prefix: /")+app(t, "status", "prefix: /status", "auth: none"), "--oidc-issuer=")
	s.browser().Get(s.home+"/").Want(http.StatusServiceUnavailable, "--oidc-issuer")
	s.browser().Get(s.home + "/status").Want(http.StatusOK)
}
