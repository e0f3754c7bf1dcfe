package integration

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/gateway/gateway/internal/cli/devidp"
	"github.com/gateway/gateway/test/kit"
)

// signInWith signs in to the home page with claims beside a user name.
func (s *stack) signInWith(claims, userInfo devidp.Claims) kit.Reply {
	s.t.Helper()
	if _, set := claims["preferred_username"]; !set {
		claims["preferred_username"] = "u"
	}
	s.idp.SetAccounts(devidp.Account{Name: "u", Claims: claims, UserInfo: userInfo})
	return s.browser().SignIn(s.home+"/", "u")
}

func TestGroupsOfAnyShapeAreRead(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "site", "prefix: /"), "--groups-claim", "groups,realm_access.roles,https://example.test/groups")
	for want, claims := range map[string]devidp.Claims{
		"one":    {"groups": "one"},
		"7,true": {"groups": []any{7, nil, true, devidp.Claims{"a": 1}}},
		"": {
			"groups":         nil,
			"realm_access":   "text",
			"email":          []int{1, 2},
			"email_verified": devidp.Claims{},
		},
		"a,b":    {"groups": devidp.Claims{"b": 1, "a": 1, "c": false}},
		"nested": {"realm_access": devidp.Claims{"roles": []string{"nested"}}},
		"literal": {
			"realm_access.roles": []string{"literal"},
			"realm_access":       devidp.Claims{"roles": []string{"nested"}},
		},
		"named":              {"https://example.test/groups": []string{"named"}},
		"a%2Cb,1%25,x%0D%0A": {"groups": []string{"a,b", "1%", "x\r\n"}},
	} {
		kit.Equal(t, fmt.Sprint(claims), s.signInWith(claims, nil).Seen().Header.Get("X-Forwarded-Groups"), want)
	}
	late := s.signInWith(devidp.Claims{}, devidp.Claims{"groups": []string{"late"}}).Seen()
	kit.Equal(t, "from the user endpoint", late.Header.Get("X-Forwarded-Groups"), "late")
	s.signInWith(devidp.Claims{}, devidp.Claims{"sub": "another"}).Want(http.StatusForbidden, "another subject")
	s.signInWith(devidp.Claims{"preferred_username": nil}, nil).Want(http.StatusForbidden, "--user-claim")
}

func TestUserTextStaysText(t *testing.T) {
	t.Parallel()
	name := "<b>x</b>\r\nX-Admin: 1"
	open, closed := start(t, app(t, "site", "prefix: /")), start(t, app(t, "site", "prefix: /", "allow-users: other"))
	user := open.signInWith(devidp.Claims{"preferred_username": name}, nil).Seen().User()
	kit.Equal(t, "header", user, "<b>x</b>%0D%0AX-Admin: 1")
	closed.signInWith(devidp.Claims{"preferred_username": name}, nil).Want(http.StatusForbidden, "&lt;b&gt;x")
	closed.log.Await(t, "X-Admin")
	kit.Omits(t, closed.log.String(), "\nX-Admin")
}

func TestAnIdentityTooLargeForACookieSaysSo(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "site", "prefix: /"))
	s.signInWith(devidp.Claims{"groups": kit.RandomGroups(300)}, nil).
		Want(http.StatusInternalServerError, "300 groups", "--session-store kubernetes")
	kit.Contains(t, s.log.String(), "300 groups", "--session-store kubernetes")
}

func TestBearerTokens(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "site", "prefix: /", "allow-groups: ops"), "--oidc-audiences", "api")
	token := func(more devidp.Claims) string {
		claims := devidp.Claims{"sub": "job", "preferred_username": "job", "aud": "api", "groups": "ops"}
		for name, value := range more {
			claims[name] = value
		}
		return "Authorization: Bearer " + s.idp.Sign(claims)
	}
	b := s.browser()
	seen := b.Get(s.home+"/", token(nil)).Seen()
	kit.Equal(t, "user, and the token that is passed on", seen.User()+seen.Header.Get("Authorization"), "job")
	b.Get(s.home+"/", token(devidp.Claims{"groups": "staff"})).Want(http.StatusForbidden)
	for _, wrong := range []devidp.Claims{
		{"aud": devidp.ClientID},
		{"exp": time.Now().Add(-time.Minute).Unix()},
		{"iss": "http://other.test"},
		{"events": logoutEvent},
	} {
		b.Get(s.home+"/", token(wrong)).Want(http.StatusUnauthorized)
	}
	seen = s.signedIn("admin").Get(s.home+"/", "Authorization: token own").Seen()
	kit.Equal(t, "with a cookie", seen.User()+" "+seen.Header.Get("Authorization"), "admin token own")

	s.idp.RotateKey()
	b.Get(s.home+"/", token(nil)).Want(http.StatusOK)
	s.signedIn("admin")

	before, stranger := s.idp.calls.Load(), devidp.New(s.idp.Issuer)
	for range 100 {
		stranger.RotateKey()
		b.Get(s.home+"/", "Authorization: Bearer "+stranger.Sign(devidp.Claims{"aud": "api"})).Want(http.StatusUnauthorized)
	}
	kit.Equal(t, "key fetches are throttled", s.idp.calls.Load()-before < 10, true)
}

var logoutEvent = devidp.Claims{"http://schemas.openid.net/event/backchannel-logout": devidp.Claims{}}

func TestBackChannelLogoutWithTheCookieStore(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "site", "prefix: /"))
	admin, viewer := s.signedIn("admin"), s.signedIn("viewer")
	post := func(claims devidp.Claims) kit.Reply {
		form := url.Values{"logout_token": {s.idp.Sign(claims)}}.Encode()
		return s.browser().Do("POST", s.home+"/_oauth/backchannel-logout", strings.NewReader(form),
			"Content-Type: application/x-www-form-urlencoded")
	}
	post(devidp.Claims{"sub": "admin", "jti": "1"}).Want(http.StatusBadRequest)
	admin.Get(s.home + "/").Want(http.StatusOK)
	post(devidp.Claims{"sub": "admin", "jti": "2", "events": logoutEvent}).Want(http.StatusOK)
	admin.Get(s.home + "/").Want(http.StatusSeeOther)
	viewer.Get(s.home + "/").Want(http.StatusOK)
}
