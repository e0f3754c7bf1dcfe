//go:build e2e

package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// The samples were made by the release that introduced their format, with a
// lifetime of a century. They are never made again.
func TestARecordOfFormat1StillOpens(t *testing.T) {
	sample := func(name string) string {
		return strings.TrimSpace(kit.ReadFile(rig.Path("test/testdata/format1/" + name)))
	}
	const issuer = "10.244.1.3:5556" // of the sample's ID token, which is sent to no other
	c, p := rig.NewCluster(t), rig.NewProvider(t, rig.ProviderOptions{Issuer: "http://" + issuer, Homes: []string{home}})
	kit.Serve(t, kit.Listen(t, issuer), p)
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
