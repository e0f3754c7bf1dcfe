//go:build e2e

package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// verifyAssertion checks one as an app would, with the keys that one replica has now.
func verifyAssertion(at *kit.Browser, assertion, audience string) error {
	keys := kit.Must(keyfunc.NewJWKSetJSON([]byte(at.Get(home + "/_oauth/jwks").Body)))
	_, err := jwt.Parse(assertion, keys.Keyfunc, jwt.WithValidMethods([]string{"ES256"}), jwt.WithIssuer(home),
		jwt.WithAudience(audience), jwt.WithSubject("admin"), jwt.WithExpirationRequired(), jwt.WithIssuedAt())
	return err
}

func TestWhatAppsAreGiven(t *testing.T) {
	c := sessionCluster(t)
	c.Apply(app(t, "signed", "prefix: /signed", "identity-headers: X-Assertion=assertion") +
		app(t, "tokens", "prefix: /tokens", "identity-headers: Authorization=access-token, X-Id-Token=id-token"))
	p := rig.NewProvider(t, rig.ProviderOptions{Homes: []string{home}, TokenLifetime: 6 * time.Second})

	t.Run("an assertion verifies across a rotation of the cookie secret", func(t *testing.T) {
		folder := t.TempDir()
		r := startReplicas(t, c, p, "--cookie-secret-file", kit.WriteFile(folder, "secret", rig.CookieSecret))
		changes := 0
		rotate := func(secrets ...string) {
			kit.WriteFile(folder, "secret", strings.Join(secrets, "\n"))
			changes++
			for _, g := range []*rig.Gateway{r.a, r.b} {
				g.Await(func() error { return kit.Differ("changes", strings.Count(g.Log.String(), "have changed"), changes) })
			}
		}
		b := signedIn(t, "admin")
		issue := func() string { return b.Get(home + "/signed").Seen().Header.Get("X-Assertion") }
		wantValid := func(assertions ...string) {
			t.Helper()
			for _, assertion := range assertions {
				for _, at := range both(b) {
					kit.Equal(t, "verifying", verifyAssertion(at, assertion, "default/signed"), nil)
				}
			}
		}
		old, next := issue(), strings.Repeat("n", 32)
		wantValid(old)
		kit.Equal(t, "another app takes it", verifyAssertion(b, old, "default/tokens") == nil, false)
		rotate(rig.CookieSecret, next)
		wantValid(old, issue())
		rotate(next, rig.CookieSecret)
		fresh := issue()
		wantValid(old, fresh)
		rotate(next)
		wantValid(fresh)
		kit.Equal(t, "the old key still verifies", verifyAssertion(b, old, "default/signed") == nil, false)
	})

	t.Run("the provider's tokens are kept fresh", func(t *testing.T) {
		r := startReplicas(t, c, p)
		b := signedIn(t, "admin") // so its record has no access token, like one of the released format
		b.Get(home+"/tokens").Want(http.StatusServiceUnavailable, "--token-namespaces")
		r.restart("--token-namespaces", "default")
		token, given := b.MintToken(home), map[string]bool{}
		kit.Eventually(t, func() error {
			for _, at := range both(kit.NewBrowser(t)) {
				header := at.Get(home+"/tokens", bearer(token)).Seen().Header
				at.Get(p.Issuer+"/me", "Authorization: "+header.Get("Authorization")).Want(http.StatusOK, "admin")
				claims := jwt.RegisteredClaims{}
				_, _, err := jwt.NewParser().ParseUnverified(header.Get("X-Id-Token"), &claims)
				kit.Equal(t, "the ID token is current", err == nil && claims.ExpiresAt.After(time.Now()), true)
				given[header.Get("Authorization")] = true
			}
			return kit.Differ("three tokens were given", len(given) >= 3 || t.Failed(), true)
		})
		kit.Between(t, "refreshes", r.refreshes("ok"), 2, 4)
		kit.Equal(t, "at another app", b.Get(home+"/").Seen().Header.Get("Authorization"), "")

		p.SetAccount("admin", nil)
		b.Await(home+"/tokens", http.StatusSeeOther)
		r.a.Log.Await(t, "audit=ended_by_provider user=admin")
	})
}
