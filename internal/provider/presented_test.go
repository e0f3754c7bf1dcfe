package provider

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
)

var logoutClaims = fields{"jti": "1", "exp": nil, "events": fields{logoutEvent: fields{}}}

func TestALogoutTokenWithNoExpiryMustBeRecent(t *testing.T) {
	s := newStandIn(t)
	p := s.replica()
	for want, changes := range map[string][]fields{
		"ok": {
			nil, {"iat": in(-4 * time.Minute)}, {"iat": in(time.Minute)}, {"sub": nil, "sid": "s"},
			{"iat": in(-time.Hour), "exp": in(time.Minute)},
		},
		"failed": {
			{"iat": in(-6 * time.Minute)}, {"iat": in(time.Hour)}, {"iat": nil}, {"exp": in(-time.Minute)}, {"exp": 0},
			{"events": nil}, {"events": fields{"other": fields{}}}, {"nonce": ""}, {"jti": nil}, {"sub": nil},
			{"aud": "other"}, {"iss": "http://other.test"},
		},
	} {
		for _, change := range changes {
			token := s.sign(s.key, with(logoutClaims, change))
			kit.Equal(t, fmt.Sprint(change), outcomeOf(p.VerifyLogout(t.Context(), token)), want)
		}
	}
	forged := s.sign(newKey("key"), logoutClaims)
	kit.Equal(t, "under another key", outcomeOf(p.VerifyLogout(t.Context(), forged)), "failed")
	selected := kit.Must(p.VerifyLogout(t.Context(), s.sign(s.key, with(logoutClaims, fields{"sid": "s"}))))
	kit.Equal(t, "what it selects", selected.ProviderSession+" "+selected.Subject, "s 1")
}

func TestATokenIsNotJudgedWithoutItsKey(t *testing.T) {
	s := newStandIn(t)
	ann := fields{"name": "ann"}
	cold, warm := s.replica(), s.replica()
	bearer := func(p *OIDC, token string) string { return outcomeOf(p.VerifyBearer(t.Context(), token)) }
	kit.Equal(t, "an unknown key, with the keys at hand", bearer(warm, s.sign(newKey("new"), ann)), "failed")

	s.on("/keys", answer(http.StatusBadGateway, nil))
	// For a moment after a fetch, go-oidc gives its result to new callers, and makes no other.
	kit.Eventually(t, func() error {
		bearer(warm, s.sign(newKey("new"), ann))
		return kit.Differ("a fetch has failed", warm.throttledKeys.failing.Load(), true)
	})
	for range 5 { // more than the fetches that the throttle allows
		kit.Equal(t, "with no keys yet", bearer(cold, s.sign(s.key, ann)), "unavailable")
		kit.Equal(t, "an unknown key", bearer(warm, s.sign(newKey("new"), ann)), "unavailable")
	}
	kit.Equal(t, "a logout", outcomeOf(cold.VerifyLogout(t.Context(), s.sign(s.key, logoutClaims))), "unavailable")
	kit.Equal(t, "not a JWT", bearer(cold, "junk"), "failed")
	kit.Equal(t, "a known key", bearer(warm, s.sign(s.key, ann)), "ok")
	kit.Equal(t, "a known key, expired", bearer(warm, s.sign(s.key, with(ann, fields{"exp": 1}))), "failed")
	kit.Equal(t, "a known key's ID on another key", bearer(warm, s.sign(newKey("key"), ann)), "failed")
}
