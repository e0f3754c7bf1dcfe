package integration

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/gateway/gateway/internal/cli/devidp"
	"github.com/gateway/gateway/test/kit"
)

// askedOf returns the parameters of the provider's page at which a visit has ended.
func askedOf(t *testing.T, s *stack, page kit.Reply) url.Values {
	t.Helper()
	kit.Contains(t, page.URL, s.idp.Issuer)
	return kit.Must(url.Parse(page.URL)).Query()
}

func TestAStepUpKeepsThePageAndTheBrowsersOneSignIn(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "site", "prefix: /")+
		app(t, "pay", "subdomain: pay", "allow-groups: ops", "require-acr: mfa, key", "max-auth-age: 1h",
			"identity-headers: X-Assertion=assertion")+
		app(t, "vault", "prefix: /vault", "require-acr: hardware")+
		app(t, "far", "prefix: /far", "require-acr: mfa", "allow-cidrs: "+elsewhere))
	pay := s.on("pay."+homeHost) + "/run?month=3"

	b := s.browser()
	first := b.Visit(pay)
	kit.Equal(t, "what a stranger's sign-in shows of the route", askedOf(t, s, first).Has("acr_values"), false)
	second := b.Follow(b.Submit(first, "login", "admin"))
	asked := askedOf(t, s, second)
	kit.Equal(t, "the demand", asked.Get("acr_values")+"|"+asked.Get("max_age"), "mfa key|3600")
	tab, token := b.Socket(s.home+"/ws"), b.MintToken(s.home)

	arrived := b.Follow(b.Submit(second, "login", "admin"))
	wantPage(t, arrived, pay, "admin")
	kit.Contains(t, kit.Payload(arrived.Seen().Header.Get("X-Assertion")), `"acr":"mfa"`, `"auth_time":`,
		`"provider":"oidc"`)
	s.log.Await(t, "audit=step_up", "acr=mfa", "provider=oidc")
	kit.Equal(t, "sign-ins", strings.Count(s.log.String(), "audit=sign_in"), 1)
	kit.Equal(t, "another tab", kit.Ping(tab), nil)
	s.browser().Get(s.home+"/", bearer(token)).Want(http.StatusOK)

	wantPage(t, b.SignIn(s.home+"/vault", "admin"), s.home+"/vault", "admin")
	fresh := s.browser()
	fresh.Client.Jar.SetCookies(kit.Must(url.Parse(s.home)), b.Client.Jar.Cookies(kit.Must(url.Parse(s.home))))
	wantPage(t, fresh.Visit(pay), pay, "admin") // the earlier step-up still counts

	viewer := s.signedIn("viewer")
	viewer.Visit(pay).Want(http.StatusForbidden, "may not use")
	viewer.Visit(s.home+"/far").Want(http.StatusForbidden, "127.0.0.1")
}

func TestAStepUpGoesByWhatTheProviderReturns(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "site", "prefix: /")+app(t, "pay", "prefix: /pay", "require-acr: mfa")+
		app(t, "recent", "subdomain: recent", "max-auth-age: 5m"))
	old := account("admin")
	old.Claims["auth_time"] = time.Now().Add(-time.Hour).Unix()
	s.idp.SetAccounts(old)
	b := s.signedIn("admin")

	atProvider := b.Visit(s.home + "/pay")
	b.SignIn(strings.Replace(atProvider.URL, "acr_values=mfa", "", 1), "admin").Want(http.StatusForbidden, "no acr",
		"Try again")
	cancelled := s.home + "/_oauth?error=access_denied&state=" +
		url.QueryEscape(askedOf(t, s, b.Visit(s.home+"/pay")).Get("state"))
	b.Visit(cancelled).Want(http.StatusForbidden, "stronger or newer")
	b.Get(s.home+"/pay", kit.Fetch...).Want(http.StatusUnauthorized)

	recent := s.on("recent." + homeHost)
	for _, authTime := range []time.Duration{-time.Hour, time.Hour} {
		old.Claims["auth_time"] = time.Now().Add(authTime).Unix()
		b.SignIn(recent+"/", "admin").Want(http.StatusForbidden, "within the last 5m")
	}
	s.awaitMetric(`gateway_sign_ins_total{result="step_up_failed"`, 4)
	b.Get(s.home + "/").Want(http.StatusOK)

	s.idp.SetAccounts(account("admin"))
	b.SignIn(recent+"/", "admin").Want(http.StatusOK, `"recent"`)
	b.SignIn(s.home+"/pay", "admin").Want(http.StatusOK, `"pay"`)
}

func TestWhatCannotStepUpIsToldHow(t *testing.T) {
	t.Parallel()
	s := startShared(t, onEachAPI(t, "require-acr: mfa", "max-auth-age: 10m", "allow-providers: oidc",
		"allow-machines: oidc:job"),
		"--oidc-audiences", "api", "--allow-machines", "oidc:job")
	b := s.signedIn("admin")
	jwt := func(acr string, age time.Duration) string {
		return bearer(s.idp.Sign(devidp.Claims{"sub": "admin", "preferred_username": "admin", "aud": "api",
			"acr": acr, "auth_time": time.Now().Add(-age).Unix()}))
	}
	for _, credential := range []string{bearer(b.MintToken(s.home)), jwt("pwd", 0), jwt("mfa", time.Hour)} {
		for _, ask := range withProxy() {
			reply := ask(s.browser(), s.checks, http.MethodGet, s.home+"/ingress", credential).Want(http.StatusUnauthorized)
			kit.Contains(t, reply.Header.Get("WWW-Authenticate"),
				`error="insufficient_user_authentication"`, `acr_values="mfa"`, `max_age="600"`)
		}
	}
	s.wantRefusalNoted("step_up")
	s.wantEverywhere(http.StatusOK, "", http.MethodGet, "", jwt("mfa", time.Minute))
	s.wantEverywhere(http.StatusOK, "", http.MethodGet, "", bearer(s.idp.Sign(devidp.Claims{"sub": "job", "aud": "api"})))

	for name, ask := range dialects {
		b := s.signedIn("admin")
		reply := ask(s.browser(), s.checks, http.MethodGet, s.home+"/service?a=1",
			append(kit.Navigation, b.Cookies(s.home))...)
		t.Log(name)
		wantPage(t, b.SignIn(reply.Header.Get("Location"), "admin"), s.home+"/service?a=1", "admin")
	}
	form := b.Do(http.MethodPost, s.home+"/service", strings.NewReader("a=1"), kit.Navigation...)
	b.SignIn(link(t, form.Want(http.StatusUnauthorized, "was not sent"), "Confirm in a new tab"), "admin")
	b.Do(http.MethodPost, s.home+"/service", strings.NewReader("a=1"), kit.Navigation...).Want(http.StatusOK)
}

func TestASocketClosesOnceItsSignInIsTooOld(t *testing.T) {
	t.Parallel()
	rule := func(age string) string { return app(t, "shell", "prefix: /", "max-auth-age: "+age) }
	s := start(t, rule("1h"))
	socket := s.signedIn("admin").Socket(s.home + "/ws")
	kit.Equal(t, "while it is recent", kit.Ping(socket), nil)
	s.settle(rule("2s"))
	kit.AwaitClose(t, socket)
}

func TestAnIdleSessionEndsAndNeedsAFreshSignIn(t *testing.T) {
	t.Parallel()
	const idle = 3 * time.Second
	s := start(t, app(t, "site", "prefix: /")+app(t, "wiki", "subdomain: wiki"), "--session-idle", idle.String())
	busy, wiki := s.signedIn("viewer"), s.on("wiki."+homeHost)
	busy.Visit(wiki + "/").Want(http.StatusOK)
	idleTab := busy.Socket(wiki + "/ws")
	polling := s.signedIn("admin")
	socket, token := polling.Socket(s.home+"/ws"), polling.MintToken(s.home)

	inSafari := append([]string{"Sec-Fetch-Site: same-origin"}, kit.Navigation...)
	selfReloading := append([]string{"User-Agent: Mozilla/5.0 Chrome/140"}, inSafari[:3]...)
	kit.Eventually(t, func() error {
		busy.Get(s.home+"/", inSafari...).Want(http.StatusOK)
		polling.Get(s.home+"/", selfReloading...)
		return polling.Get(s.home+"/", kit.Fetch...).Unless(http.StatusUnauthorized, "not used for a while")
	})
	kit.Equal(t, "an idle tab of a busy browser", kit.Ping(idleTab), nil)
	busy.Get(wiki+"/", kit.Fetch...).Want(http.StatusOK)
	kit.AwaitClose(t, socket)
	s.browser().Get(s.home+"/", bearer(token)).Want(http.StatusUnauthorized)
	s.wantRefusalNoted("idle")

	kit.Equal(t, "max_age", askedOf(t, s, polling.Visit(s.home+"/")).Get("max_age"), "3")
	remembered := account("admin")
	for b, authTime := range map[*kit.Browser]int64{polling: 0, s.browser(): time.Now().Add(-time.Minute).Unix()} {
		remembered.Claims["auth_time"] = authTime
		s.idp.SetAccounts(remembered)
		b.SignIn(s.home+"/page", "admin").Want(http.StatusForbidden, "A fresh sign-in is needed")
	}
	s.idp.SetAccounts(account("admin"))
	wantPage(t, polling.SignIn(s.home+"/page", "admin"), s.home+"/page", "admin")
}
