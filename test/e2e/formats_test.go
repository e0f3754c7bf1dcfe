//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// The samples were made by the release that introduced their format, with a
// lifetime of a century. They are never made again.
func samplesOf(format string) func(name string) string {
	return func(name string) string {
		return strings.TrimSpace(kit.ReadFile(rig.Path("test/testdata/" + format + "/" + name)))
	}
}

// providerAt is given the issuer of some samples, since an ID token is sent to no other.
func providerAt(t *testing.T, issuer string) *rig.Provider {
	p := rig.NewProvider(t, rig.ProviderOptions{Issuer: "http://" + issuer, Homes: []string{home}})
	kit.Serve(t, kit.Listen(t, issuer), p)
	return p
}

func TestARecordOfFormat1StillOpens(t *testing.T) {
	sample := samplesOf("format1")
	c, p := rig.NewCluster(t), providerAt(t, "10.244.1.3:5556")
	redeemed := make(chan string, 1)
	p.Intercept.Store(new(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		redeemed <- r.FormValue("refresh_token")
		w.Header().Set("Content-Type", "application/json")
		kit.Must(w.Write([]byte(`{"access_token": "new", "token_type": "Bearer"}`)))
	}))
	c.Apply(deployFile("chart/crds/sessions.yaml") + "\n---\n" + sample("record.json"))
	flags := []string{"--kubeconfig", c.Kubeconfig, "--session-store", "kubernetes", "--session-lifetime", "876000h"}
	b, cookie := kit.NewBrowser(t), "Cookie: "+sample("record.cookie")

	g := serve(t, p, append(flags, "--session-refresh", "0")...)
	b.Get(home+"/_oauth/userinfo", cookie).
		Want(http.StatusOK, `"user":"admin","email":"admin@example.test","groups":["ops","staff"]`)
	token := p.Sign(rig.Claims{
		"sub": "admin", "jti": "1",
		"events": rig.Claims{"http://schemas.openid.net/event/backchannel-logout": rig.Claims{}},
	})
	b.Do(http.MethodPost, home+"/_oauth/backchannel-logout", strings.NewReader("logout_token="+token),
		"Content-Type: application/x-www-form-urlencoded").Want(http.StatusOK)
	b.Get(home+"/_oauth/userinfo", cookie).Want(http.StatusUnauthorized)
	g.Stop()

	c.Apply(sample("record.json"))
	serve(t, p, append(flags, "--session-refresh", "1m")...)
	b.Get(home+"/_oauth/userinfo", cookie).Want(http.StatusOK)
	kit.Equal(t, "the refresh token", <-redeemed, sample("record.refresh-token"))
	kit.Contains(t, b.Get(home+"/_oauth/logout", cookie).Location(), "id_token_hint=ey")
}

// Format 2 is that of a further provider's people. The records are a session, its token, and two people's.
func TestValuesOfFormat2StillOpen(t *testing.T) {
	sample := samplesOf("format2")
	c, staff := rig.NewCluster(t), rig.NewProvider(t, rig.ProviderOptions{Homes: []string{home}})
	providers := kit.WriteFile(t.TempDir(), "providers.yaml", fmt.Sprintf(
		"- {name: contractors, issuer: %q, clientID: %s, clientSecret: %s, allow: {anyone: true}}",
		providerAt(t, "10.244.1.3:5557").Issuer, rig.ClientID, rig.ClientSecret))
	c.Apply(deployFile("chart/crds/sessions.yaml") + onThePod("site", "prefix: /", "allow-groups: contractors:ops"))
	kit.Serve(t, kit.Listen(t, rig.AppAddress), kit.Echo("pod"))
	flags := []string{
		"--kubeconfig", c.Kubeconfig, "--providers", providers, "--session-lifetime", "876000h", "--session-refresh", "0",
	}
	c.Apply(sample("records.yaml"))

	for _, store := range []string{"cookie", "kubernetes"} {
		g := serve(t, staff, append(flags, "--session-store", store)...)
		for _, credential := range []string{"Cookie: " + sample(store+".cookie"), bearer(sample(store + ".token"))} {
			kit.NewBrowser(t).Get(home, credential).
				Passed("X-Forwarded-User: contractors:admin", "X-Forwarded-Groups: contractors:ops,contractors:staff")
		}
		if store == "kubernetes" {
			kit.NewBrowser(t).SignIn(startAt("contractors"), "viewer").Want(http.StatusForbidden, "has blocked")
		}
		g.Stop()
	}
}
