package integration

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gateway/gateway/internal/cli/devidp"
	"github.com/gateway/gateway/test/kit"
)

// A pairOfProviders is a gateway with the further provider partner, which has the same user and group
// names as the first.
type pairOfProviders struct {
	*stack
	partner *idp
	file    string // the folder of the providers file
}

func providerEntry(name string, p *idp, more string) string {
	return fmt.Sprintf("- {name: %s, title: The %[1]s, issuer: %s, clientID: %s, clientSecret: %s, "+
		"audiences: [%[1]s-api], %[5]s}\n",
		name, p.Issuer, devidp.ClientID, devidp.ClientSecret, more)
}

func startWithPartner(t *testing.T, manifests string, flags ...string) *pairOfProviders {
	s := &pairOfProviders{partner: newIDP(t), file: t.TempDir()}
	ann := account("ann")
	ann.Claims["email"] = "ann@partner.test"
	s.partner.SetAccounts(account("admin", "ops", "staff"), account("outsider"), ann)
	path := s.list(providerEntry("partner", s.partner, "allow: {groups: staff, emailDomains: [partner.test]}"))
	s.stack = start(t, manifests,
		append(flags, "--providers", path, "--oidc-title", "Staff", "--oidc-audiences", "api")...)
	return s
}

func (s *pairOfProviders) list(entries string) string {
	return kit.WriteFile(s.file, "providers.yaml", entries)
}

func (s *pairOfProviders) at(provider, user string) *kit.Browser {
	s.t.Helper()
	b := s.browser()
	b.SignIn(s.home+"/_oauth/start?provider="+provider+"&rd=/_oauth/userinfo", user).Want(http.StatusOK)
	return b
}

func choiceOf(t *testing.T, chooser kit.Reply, title string) string {
	t.Helper()
	found := regexp.MustCompile(`href="([^"]*)"><strong><bdi>` + title + "<").FindStringSubmatch(chooser.Body)
	if found == nil {
		t.Fatalf("no choice %q: %v", title, chooser.Unless(0))
	}
	return html.UnescapeString(found[1])
}

func TestNoOneOfOneProviderPassesForAnothers(t *testing.T) {
	t.Parallel()
	rules := map[string]string{
		"plain": "title: Plain", "group": "allow-groups: ops", "user": "allow-users: admin",
		"domain": "allow-email-domains: example.test", "their-group": "allow-groups: partner:ops",
		"their-user": "allow-users: partner:admin", "their-domain": "allow-email-domains: partner.test",
		"all-theirs": "allow-providers: partner", "both": "allow-providers: oidc, partner",
	}
	var manifests string
	for name, rule := range rules {
		manifests += app(t, name, "prefix: /"+name, rule, "identity-headers: X-Assertion=assertion, X-Sub=subject")
	}
	s := startWithPartner(t, manifests)
	poser := account("partner:admin", "partner:ops")
	poser.Claims["email"] = "ann@partner.test"
	s.idp.SetAccounts(account("admin", "ops", "staff"), poser)

	for _, tt := range []struct {
		provider, user string
		issuer         *idp
		audience       string
		claims         devidp.Claims
		admitted       string
		told           string
	}{
		{"oidc", "admin", s.idp, "api", account("admin", "ops", "staff").Claims, "plain group user domain both",
			"admin|admin|admin@example.test|ops,staff"},
		{"partner", "admin", s.partner, "partner-api", account("admin", "ops", "staff").Claims,
			"their-group their-user all-theirs both", "partner:admin|partner:admin||partner:ops,partner:staff"},
		{"partner", "ann", s.partner, "partner-api",
			devidp.Claims{"preferred_username": "ann", "email": "ann@partner.test", "email_verified": true},
			"their-domain all-theirs both", "partner:ann|partner:ann|ann@partner.test|"},
		{"oidc", "partner:admin", s.idp, "api", poser.Claims, "plain both",
			"oidc:partner:admin|oidc:partner:admin||oidc:partner:ops"},
	} {
		cookie := s.at(tt.provider, tt.user).Cookies(s.home)
		tt.claims["sub"], tt.claims["aud"] = tt.user, tt.audience
		for _, credential := range []string{cookie, bearer(tt.issuer.Sign(tt.claims))} {
			for name := range rules {
				for way, ask := range withProxy() {
					reply := ask(s.browser(), s.checks, http.MethodGet, s.home+"/"+name, credential)
					want := map[bool]int{true: http.StatusOK,
						false: http.StatusForbidden}[slices.Contains(strings.Fields(tt.admitted), name)]
					kit.Equal(t, fmt.Sprint(tt.user, " of ", tt.provider, " at ", name, " by ", way), reply.Status, want)
				}
			}
			told := s.browser().Get(s.home+"/both", credential).Seen().Header
			facts := []string{told.Get("X-Forwarded-User"), told.Get("X-Sub"), told.Get("X-Forwarded-Email"),
				told.Get("X-Forwarded-Groups")}
			kit.Equal(t, "what the app is told", strings.Join(facts, "|"), tt.told)
			kit.Contains(t, kit.Payload(told.Get("X-Assertion")), `"provider":"`+tt.provider+`"`, `"sub":"`+facts[1]+`"`)
		}
	}
	s.log.Await(t, "a name has another provider's prefix", "partner:admin,partner:ops")

	s.browser().SignIn(s.home+"/_oauth/start?provider=partner&rd=/both", "outsider").Want(http.StatusForbidden,
		"partner:outsider")
	forStaff := s.partner.Sign(devidp.Claims{"sub": "admin", "aud": "api", "preferred_username": "admin",
		"groups": []string{"staff"}})
	s.browser().Get(s.home+"/both", bearer(forStaff)).Want(http.StatusUnauthorized, "audience")
}

func TestTheChooserIsTheSameEverywhereAndIsRemembered(t *testing.T) {
	t.Parallel()
	s := startWithPartner(t, app(t, "theirs", "prefix: /theirs", "allow-providers: partner")+
		app(t, "ours", "prefix: /ours")+app(t, "wiki", "subdomain: wiki", "allow-providers: partner"))
	shape := func(path string) string {
		page := s.browser().Visit(s.home+path).Want(http.StatusOK, "Staff", "The partner").Body
		return regexp.MustCompile(`<code>.*</code>`).ReplaceAllString(strings.ReplaceAll(page, path[1:], ""), "")
	}
	kit.Equal(t, "the chooser at a route of the first provider", shape("/ours"), shape("/theirs"))
	kit.Equal(t, "and where there is no route", shape("/xyzzy"), shape("/theirs"))

	b, page := s.browser(), s.on("wiki."+homeHost)+"/page?a=1"
	wantPage(t, b.SignIn(choiceOf(t, b.Visit(page), "The partner"), "admin"), page, "partner:admin")
	b.Visit(s.home+"/ours").Want(http.StatusForbidden, "only where its rules name them")

	signedOut := b.Visit(s.home+"/_oauth/logout", "Sec-Fetch-Site: same-origin").Want(http.StatusOK, "signed out")
	kit.Contains(t, b.Visit(s.home+"/theirs").URL, s.partner.Issuer)
	again := b.Visit(link(t, signedOut, "Sign in another way"))
	b.SignIn(choiceOf(t, again, "Staff"), "viewer").Want(http.StatusOK)
	kit.Equal(t, "after another choice", b.Get(s.home+"/ours").Seen().User(), "viewer")

	refused := b.Visit(s.home + "/theirs").Want(http.StatusForbidden)
	chooser := b.Visit(link(t, refused, "Use another account"), "Sec-Fetch-Site: same-origin")
	wantPage(t, b.SignIn(choiceOf(t, chooser, "The partner"), "admin"), s.home+"/theirs", "partner:admin")

	direct := s.home + "/_oauth/start?provider=partner&rd=" + url.QueryEscape(page)
	wantPage(t, s.browser().SignIn(direct, "admin"), page, "partner:admin")
	s.browser().Visit(s.home+"/_oauth/start?provider=<b>").Want(http.StatusBadRequest, "&lt;b&gt;")
}

func TestAProviderThatFailsOrGoesAffectsOnlyItsOwnPeople(t *testing.T) {
	t.Parallel()
	s := startWithPartner(t, app(t, "app", "prefix: /", "allow-providers: oidc, partner, third"))
	staff, theirs := s.at("oidc", "admin"), s.at("partner", "admin")
	token, socket := theirs.MintToken(s.home), theirs.Socket(s.home+"/ws")

	third := newIDP(t)
	third.down.Store(true)
	good := providerEntry("partner", s.partner, "allow: {anyone: true}")
	s.list(good + providerEntry("third", third, "allow: {anyone: true}"))
	s.log.Await(t, "discovery at the provider third failed")
	s.browser().Visit(s.home+"/_oauth/start?provider=third").Want(http.StatusServiceUnavailable, "Sign in another way")
	s.at("partner", "outsider").Get(s.home + "/").Want(http.StatusOK)

	s.list(good + "- {name: third, isuer: x}\n")
	s.log.Await(t, "its last good content stays in force", "line 2", "did you mean issuer")
	theirs.Get(s.home + "/").Want(http.StatusOK)
	kit.Equal(t, "the socket", kit.Ping(socket), nil)

	third.down.Store(false)
	s.list(providerEntry("partner", third, "allow: {anyone: true}")) // the name now stands for another issuer
	kit.AwaitClose(t, socket)
	theirs.Get(s.home + "/").Want(http.StatusSeeOther)
	s.browser().Get(s.home+"/", bearer(token)).Want(http.StatusUnauthorized)
	staff.Get(s.home + "/").Want(http.StatusOK)
}

func TestAProviderSpeaksOnlyForItsOwnSignIns(t *testing.T) {
	t.Parallel()
	s := startWithPartner(t, app(t, "app", "prefix: /", "allow-providers: oidc, partner"))
	b := s.browser()
	callback := callbackFor(b, s.home+"/_oauth/start?provider=partner", "admin")
	b.Visit(callback+"&iss="+url.QueryEscape(s.idp.Issuer)).Want(http.StatusBadRequest, "another provider has answered")
	theirs := b
	theirs.Visit(callback + "&iss=" + url.QueryEscape(s.partner.Issuer)).Want(http.StatusOK)

	staff := s.at("oidc", "admin")
	jwt := func(p *idp, audience string) string {
		claims := account("admin", "staff").Claims
		claims["sub"], claims["aud"] = "admin", audience
		return bearer(p.Sign(claims))
	}
	staffToken, theirToken := jwt(s.idp, "api"), jwt(s.partner, "partner-api")
	s.browser().Get(s.home+"/", theirToken).Want(http.StatusOK)
	logout := s.partner.Sign(devidp.Claims{"sub": "admin", "jti": "1",
		"events": devidp.Claims{"http://schemas.openid.net/event/backchannel-logout": devidp.Claims{}}})
	s.browser().Do(http.MethodPost, s.home+"/_oauth/backchannel-logout", strings.NewReader("logout_token="+logout),
		"Content-Type: application/x-www-form-urlencoded").Want(http.StatusOK)
	theirs.Get(s.home + "/").Want(http.StatusSeeOther)
	s.browser().Get(s.home+"/", theirToken).Want(http.StatusUnauthorized, "revoked")
	kit.Equal(t, "the log says whose", regexp.MustCompile(`reason=revoked.* user=\w+:`).MatchString(s.log.String()), true)
	staff.Get(s.home + "/").Want(http.StatusOK)
	s.browser().Get(s.home+"/", staffToken).Want(http.StatusOK)
}
