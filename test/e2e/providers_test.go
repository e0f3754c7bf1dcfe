//go:build e2e

package e2e

import (
	"crypto/rand"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

func TestProvidersAsTheyReallyAre(t *testing.T) {
	c := sessionCluster(t)
	c.Apply(app(t, "full", "prefix: /full", "allow-groups: /lab/admins") +
		app(t, "last", "prefix: /last", "allow-groups: admins, /other/admins") +
		app(t, "mail", "prefix: /mail", "allow-email-domains: example.test"))
	p := rig.NewProvider(t, rig.ProviderOptions{Issuer: "https://id.example.test/realms/r", Homes: []string{home}})
	// Browsers find the public name on loopback. The gateway cannot resolve it.
	inner := rig.PodIP()
	certificate := kit.Issue("provider", "id.example.test", inner)
	for _, address := range []string{"127.0.0.1:443", inner + ":8443"} {
		kit.Serve(t, certificate.Secure(kit.Listen(t, address)), p)
	}
	internal := []string{"--oidc-internal-url", "https://" + inner + ":8443"}
	ca := kit.WriteFile(t.TempDir(), "ca.crt", kit.CA().PEM)
	flags := append(internal, "--oidc-ca-file", ca, "--oidc-audiences", "api",
		"--groups-claim", "groups,roles,realm_access.roles,https://example.test/groups")
	as := func(t *testing.T, claims rig.Claims) *kit.Browser {
		p.SetAccount("someone", claims)
		return signedIn(t, "someone")
	}

	t.Run("without its CA", func(t *testing.T) {
		g := serve(t, p, append(internal, "--no-cluster")...)
		kit.NewBrowser(t).Get(home + "/").Want(http.StatusServiceUnavailable)
		g.Log.Await(t, "unknown authority", "--oidc-ca-file")
	})

	t.Run("claims", func(t *testing.T) {
		r := startReplicas(t, c, p, flags...)
		for _, claims := range []rig.Claims{
			{"roles": []string{"ops"}},
			{"realm_access": rig.Claims{"roles": []string{"ops"}}},
			{"https://example.test/groups": "ops"},
		} {
			as(t, claims).Get(home + "/admin").Want(http.StatusOK)
		}
		b := as(t, rig.Claims{"groups": []string{"/lab/admins"}})
		b.Get(home + "/full").Want(http.StatusOK)
		b.Get(home + "/last").Want(http.StatusForbidden)
		r.a.Log.Await(t, `wanted_groups="[admins /other/admins]" received_groups=[/lab/admins]`)

		for verified, status := range map[any]int{true: 200, "true": 200, false: 403, "false": 403, nil: 403} {
			b := as(t, rig.Claims{"email_verified": verified, "groups": "ops"})
			if reply := b.Get(home + "/mail").Want(status); status == http.StatusForbidden {
				kit.Contains(t, reply.Body, "has not verified", "--trust-unverified-email")
			}
			b.Get(home + "/admin").Want(http.StatusOK)
		}
		as(t, rig.Claims{"hasgroups": true}).Get(home+"/admin").Want(http.StatusForbidden, "overage")

		many := []string{"ops"}
		for range 500 {
			many = append(many, strings.Repeat(rand.Text(), 5)[:120])
		}
		b = as(t, rig.Claims{"groups": many})
		kit.Equal(t, "the cookie is small", len(b.Cookies(home)) < 500, true)
		b.Via("80", addressB).Get(home+"/_oauth/userinfo").Want(http.StatusOK, many...)
		kit.Equal(t, "groups past 4 KiB", b.Get(home+"/admin").Seen().Header.Get("X-Forwarded-Groups"), "ops")
		r.a.Log.Await(t, "gateway/forward-groups")
	})

	t.Run("bearer tokens", func(t *testing.T) {
		startReplicas(t, c, p, append(flags, "--trust-unverified-email")...)
		as(t, rig.Claims{"email_verified": nil}).Get(home + "/mail").Want(http.StatusOK)
		get := func(path string, claims rig.Claims) kit.Reply {
			claims["sub"], claims["preferred_username"] = "job", "job"
			return kit.NewBrowser(t).Get(home+path, "Authorization: Bearer "+p.Sign(claims))
		}
		kit.Equal(t, "user", get("/admin", rig.Claims{"aud": "api", "groups": "ops"}).Seen().User(), "job")
		get("/mail", rig.Claims{"aud": "api"}).Want(http.StatusForbidden)
		get("/", rig.Claims{"aud": "another"}).Want(http.StatusUnauthorized)
		get("/", rig.Claims{"aud": "api", "exp": time.Now().Unix() - 60}).Want(http.StatusUnauthorized)

		source := rig.PodIP() + ":80"
		kit.Serve(t, kit.Listen(t, source), http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			t.Error("a URL in a token was called")
		}))
		get("/admin", rig.Claims{
			"aud":            "api",
			"_claim_names":   rig.Claims{"groups": "src"},
			"_claim_sources": rig.Claims{"src": rig.Claims{"endpoint": "http://" + source}},
		}).Want(http.StatusForbidden, "overage")
	})
}
