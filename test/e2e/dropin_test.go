//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

func TestDropInWorksInNebarisSetUp(t *testing.T) {
	const public, dashboard = "https://platform.example.com", "/gateway/clusters/dev.0123abcd"
	p := rig.NewProvider(t, rig.ProviderOptions{Issuer: public + "/auth/realms/nebari", Homes: []string{public}})
	keycloak, folder, certificate := rig.PodIP()+":8080", t.TempDir(), kit.Issue("platform", "platform.example.com")
	kit.Serve(t, kit.Listen(t, keycloak), p)
	dropIn := rig.Start(t,
		"DEFAULT_PROVIDER=generic-oauth",
		"PROVIDERS_GENERIC_OAUTH_AUTH_URL="+p.Issuer+"/auth",
		"PROVIDERS_GENERIC_OAUTH_TOKEN_URL="+p.Issuer+"/token",
		"PROVIDERS_GENERIC_OAUTH_USER_URL="+p.Issuer+"/me",
		"PROVIDERS_GENERIC_OAUTH_CLIENT_ID="+rig.ClientID,
		"PROVIDERS_GENERIC_OAUTH_CLIENT_SECRET="+rig.ClientSecret,
		"PROVIDERS_GENERIC_OAUTH_SCOPE=openid profile email",
		"USER_ID_PATH=preferred_username",
		"SECRET="+rig.CookieSecret,
		"URL_PATH=/_oauth",
		"AUTH_HOST=platform.example.com",
		"COOKIE_DOMAIN=platform.example.com",
		"LOG_LEVEL=trace",
		"SSL_CERT_FILE="+kit.WriteFile(folder, "ca.crt", kit.CA().PEM),
		binary, "traefik-forward-auth").AwaitPort("127.0.0.1:4181")
	routing := strings.ReplaceAll(fmt.Sprintf(`
tls: {certificates: [{certFile: %s, keyFile: %s}]}
http:
  middlewares:
    auth: {forwardAuth: {address: "http://127.0.0.1:4181", authResponseHeaders: [X-Forwarded-User]}}
    strip: {stripPrefixRegex: {regex: ["/gateway/clusters/[a-zA-Z0-9.-]+"]}}
    chain: {chain: {middlewares: [auth, strip]}}
  routers:
    callback: {rule: "PathPrefix('/_oauth')", middlewares: [auth], service: auth, tls: {}}
    keycloak: {rule: "PathPrefix('/auth')", service: keycloak, tls: {}}
    dashboard: {rule: "PathPrefix('%s/')", middlewares: [chain], service: dashboard, tls: {}}
  services:
    auth: {loadBalancer: {servers: [{url: "http://127.0.0.1:4181"}]}}
    keycloak: {loadBalancer: {servers: [{url: "http://%s"}]}}
    dashboard: {loadBalancer: {servers: [{url: "http://%s:8080"}]}}`,
		kit.WriteFile(folder, "tls.crt", certificate.PEM), kit.WriteFile(folder, "tls.key", certificate.KeyPEM),
		dashboard, keycloak, echo(t, "dashboard")), "'", "`")

	secrets := []string{rig.CookieSecret, rig.ClientSecret}
	for i, program := range []string{"traefik2", "traefik"} {
		t.Run(program, func(t *testing.T) {
			page := public + dashboard + "/status?a=1&b=%26"
			rig.Start(t, rig.Traefik(t, program, routing, "--entrypoints.websecure.address=127.0.0.1:443")...).
				AwaitStatus(page, http.StatusTemporaryRedirect)
			b := kit.NewBrowser(t)
			b.Get(page, kit.Fetch...).Want(http.StatusUnauthorized)
			b.Get(page, "Cookie: _forward_auth=a|b|c").Want(http.StatusTemporaryRedirect)
			seen := b.SignIn(page, "viewer").Seen()
			kit.Equal(t, "what the dashboard saw", seen.User()+" "+seen.Target, "viewer /status?a=1&b=%26")
			kit.Omits(t, b.Cookies(public), "_forward_auth=")
			secrets = append(secrets, b.Cookies(public)[40:80])
			b.Visit(public+"/_oauth/logout", "Sec-Fetch-Site: none").Want(http.StatusUnauthorized, "signed out")
			b.Get(page).Want(http.StatusTemporaryRedirect)

			expires := time.Now().Add(time.Duration(i+1) * time.Hour)
			old := kit.OldCookie(rig.CookieSecret, "platform.example.com", "earlier", expires)
			kit.Equal(t, "with an old cookie", b.Get(page, old).Seen().User(), "earlier")
			b.Get(public+"/_oauth/logout", old).Want(http.StatusUnauthorized)
			b.Get(page, old).Want(http.StatusTemporaryRedirect)
		})
	}
	dropIn.Kill() // so that all of its output has been read
	kit.Omits(t, dropIn.Log.String(), secrets...)
}
