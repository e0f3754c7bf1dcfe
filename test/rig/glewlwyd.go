package rig

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

// glewlwydPassword is every account's, and the one that the schema gives its administrator.
const glewlwydPassword = "password"

const glewlwydSIDCookie = "GLEWLWYD_OIDC"

const glewlwydSettings = `port = 4593
bind_address = "%[1]s"
external_url = "http://%[1]s:4593"
api_prefix = "api"
login_url = "login.html"
log_mode = "console"
log_level = "INFO"
cookie_secure = 0
session_key = "GLEWLWYD"
admin_scope = "g_admin"
profile_scope = "g_profile"
hash_algorithm = "SHA512"
user_module_path = "%[2]s/user"
client_module_path = "%[2]s/client"
user_auth_scheme_module_path = "%[2]s/scheme"
plugin_module_path = "%[2]s/plugin"
user_middleware_module_path = "%[3]s"
database = {type = "sqlite3"; path = "%[4]s"};
static_files_path = "%[5]s/"
static_files_mime_types = ({extension = ".html"; mime_type = "text/html"});
`

// glewlwydPage stands in for its own page in a real browser, with the calls of Authorize and EndSession.
const glewlwydPage = `<!doctype html><title>Glewlwyd</title><form><input name="login"><button>Go on</button></form>
<script>
const asked = new URLSearchParams(location.search), form = document.forms[0];
const call = (method, path, body) =>
	fetch("/api" + path, {method, headers: {"Content-Type": "application/json"}, body: JSON.stringify(body)});
form.onsubmit = async (event) => {
	event.preventDefault();
	if (asked.get("prompt") == "end_session") {
		await call("DELETE", "/oidc/session/" + asked.get("sid"));
		await call("DELETE", "/auth/");
		location = asked.get("callback_url");
		return;
	}
	await call("POST", "/auth/", {username: form.login.value, password: "` + glewlwydPassword + `"});
	await call("PUT", "/auth/grant/" + asked.get("client_id"), {scope: "openid"});
	location = asked.get("callback_url") + "&g_continue";
};
</script>`

// glewlwydProperties gives users a list of groups, and clients the property that the end-session endpoint reads.
const glewlwydProperties = `
UPDATE g_user_module_instance SET gumi_parameters = json_set(gumi_parameters,
	'$.data-format.groups', json('{"multiple": true, "read": true, "write": true}'));
UPDATE g_client_module_instance SET gcmi_parameters = json_set(gcmi_parameters,
	'$.data-format.post_logout_redirect_uris', json('{"multiple": true, "read": true, "write": true}'));`

// Glewlwyd is a second real provider. Its pages are scripts that call its API,
// so the methods here make those calls in their place.
type Glewlwyd struct {
	Issuer string

	t     testing.TB
	api   string
	admin *kit.Browser
}

// NewGlewlwyd starts a provider with no accounts, and one client for the gateway at home.
// The client may send its secret only by authMethod, such as client_secret_basic.
func NewGlewlwyd(t testing.TB, home, authMethod string) *Glewlwyd {
	ip, tree, folder := PodIP(), Path(".tools/glewlwyd"), t.TempDir()
	libraries := "LD_LIBRARY_PATH=" + strings.Join(kit.Must(filepath.Glob(tree+"/usr/lib/*-linux-*")), ":")
	database := filepath.Join(folder, "glewlwyd.db")
	Run(t, libraries, tree+"/usr/bin/sqlite3", "-bail", database, "PRAGMA synchronous = OFF",
		".read '"+tree+"/usr/share/dbconfig-common/data/glewlwyd/install/sqlite3'", glewlwydProperties)
	pages := filepath.Dir(kit.WriteFile(t.TempDir(), "login.html", glewlwydPage))
	settings := fmt.Sprintf(glewlwydSettings, ip, tree+"/usr/lib/glewlwyd", t.TempDir(), database, pages)
	process := Start(t, libraries, tree+"/usr/bin/glewlwyd", "--config-file", kit.WriteFile(folder, "settings", settings))
	process.AwaitPort(ip + ":4593")

	api := "http://" + ip + ":4593/api"
	g := &Glewlwyd{Issuer: api + "/oidc", t: t, api: api, admin: kit.NewBrowser(t)}
	g.logIn(g.admin, "admin")
	g.call(g.admin, http.MethodPost, "/mod/plugin/",
		Claims{"module": "oidc", "name": "oidc", "display_name": "OIDC", "parameters": g.pluginParameters()})
	g.call(g.admin, http.MethodPut, "/scope/openid", Claims{"password_required": true, "scheme": Claims{}})
	g.AddClient(ClientID, ClientSecret, home, authMethod)
	g.call(g.admin, http.MethodPost, "/scope/",
		Claims{"name": GlewlwydAudience, "password_required": false, "scheme": Claims{}})
	g.call(g.admin, http.MethodPost, "/client/", Claims{
		"client_id": MachineID, "password": ClientSecret, "confidential": true, "enabled": true,
		"scope":                      []string{GlewlwydAudience},
		"authorization_type":         []string{"client_credentials"},
		"token_endpoint_auth_method": []string{"client_secret_basic"},
	})
	return g
}

// AddClient registers a gateway at home.
func (g *Glewlwyd) AddClient(id, secret, home, authMethod string) {
	g.t.Helper()
	g.call(g.admin, http.MethodPost, "/client/", Claims{
		"client_id": id, "password": secret, "confidential": true, "enabled": true, "scope": []string{},
		"authorization_type":                  []string{"code", "refresh_token"},
		"token_endpoint_auth_method":          []string{authMethod},
		"redirect_uri":                        []string{home + "/_oauth"},
		"post_logout_redirect_uris":           []string{home + "/_oauth/signed-out"},
		"backchannel_logout_uri":              home + "/_oauth/backchannel-logout",
		"backchannel_logout_session_required": "true",
	})
}

// GlewlwydAudience is the scope of MachineToken, which Glewlwyd makes the audience.
const GlewlwydAudience = "api"

// MachineToken returns a token by client credentials.
func (g *Glewlwyd) MachineToken() string {
	return clientToken(g.t, g.Issuer+"/token", url.Values{"scope": {GlewlwydAudience}})
}

func (g *Glewlwyd) pluginParameters() Claims {
	key := kit.Must(rsa.GenerateKey(rand.Reader, 2048))
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return Claims{
		"iss": g.Issuer, "jwt-type": "rsa", "jwt-key-size": "256", "jwks-show": true, "subject-type": "public",
		"key":  encode("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key)),
		"cert": encode("PUBLIC KEY", kit.Must(x509.MarshalPKIXPublicKey(&key.PublicKey))),

		"access-token-duration": 3600, "refresh-token-duration": 3600, "code-duration": 600,
		"auth-type-code-enabled": true, "auth-type-refresh-enabled": true, "refresh-token-one-use": "always",
		"auth-type-client-enabled": true, "allow-non-oidc": true,
		"pkce-allowed": true, "allowed-scope": []string{"openid", GlewlwydAudience},

		"session-management-allowed": true, "back-channel-logout-allowed": true,
		"session-cookie-name": glewlwydSIDCookie, "session-cookie-expiration": 3600,

		"email-claim": "mandatory",
		"claims": []Claims{
			{"name": "preferred_username", "user-property": "username", "type": "string", "mandatory": true},
			{"name": "groups", "user-property": "groups", "type": "string", "mandatory": true},
		},
	}
}

// call makes a call to the API that must succeed.
func (g *Glewlwyd) call(b *kit.Browser, method, path string, body Claims) kit.Reply {
	g.t.Helper()
	reply := b.Do(method, g.api+path, bytes.NewReader(kit.Must(json.Marshal(body))), "Content-Type: application/json")
	err := reply.Unless(http.StatusOK)
	if err != nil {
		g.t.Fatal(err)
	}
	return reply
}

func (g *Glewlwyd) logIn(b *kit.Browser, user string) {
	g.t.Helper()
	g.call(b, http.MethodPost, "/auth/", Claims{"username": user, "password": glewlwydPassword})
}

func glewlwydAccount(user string, groups []string) Claims {
	return Claims{"username": user, "email": user + "@example.test", "enabled": true,
		"scope": []string{"openid", "g_profile"}, "groups": append([]string{}, groups...)}
}

// AddAccount makes an account.
func (g *Glewlwyd) AddAccount(user string, groups ...string) {
	g.t.Helper()
	account := glewlwydAccount(user, groups)
	account["password"] = glewlwydPassword
	g.call(g.admin, http.MethodPost, "/user/", account)
}

// SetGroups replaces an account's groups.
func (g *Glewlwyd) SetGroups(user string, groups ...string) {
	g.t.Helper()
	g.call(g.admin, http.MethodPut, "/user/"+user, glewlwydAccount(user, groups))
}

// DeleteAccount removes an account.
func (g *Glewlwyd) DeleteAccount(user string) {
	g.t.Helper()
	g.call(g.admin, http.MethodDelete, "/user/"+user, nil)
}

// RevokeTokens revokes the refresh tokens of whoever is signed in, as their profile page does.
func (g *Glewlwyd) RevokeTokens(b *kit.Browser) {
	g.t.Helper()
	var tokens []struct {
		Hash    string `json:"token_hash"`
		Enabled bool
	}
	kit.Check(json.Unmarshal([]byte(g.call(b, http.MethodGet, "/oidc/token/", nil).Body), &tokens))
	for _, token := range tokens {
		if token.Enabled {
			g.call(b, http.MethodDelete, "/oidc/token/"+url.QueryEscape(token.Hash), nil)
		}
	}
}

// Authorize signs in at an authorization URL, and returns the redirect to the gateway's callback.
func (g *Glewlwyd) Authorize(b *kit.Browser, address, user string) kit.Reply {
	g.t.Helper()
	page := kit.Must(url.Parse(b.Get(address, kit.Navigation...).Want(http.StatusFound).Location()))
	g.logIn(b, user)
	g.call(b, http.MethodPut, "/auth/grant/"+page.Query().Get("client_id"), Claims{"scope": "openid"})
	return b.Get(page.Query().Get("callback_url")+"&g_continue", kit.Navigation...).Want(http.StatusFound)
}

// EndSession confirms the sign-out at an end-session URL, and returns where the browser goes next.
func (g *Glewlwyd) EndSession(b *kit.Browser, address string) string {
	g.t.Helper()
	page := kit.Must(url.Parse(b.Get(address, kit.Navigation...).Want(http.StatusFound).Location()))
	g.endSession(b, page.Query().Get("sid"))
	return page.Query().Get("callback_url")
}

// SignOut ends a browser's session at the provider alone, as a sign-out from another client would.
func (g *Glewlwyd) SignOut(b *kit.Browser) {
	g.t.Helper()
	for _, cookie := range b.Client.Jar.Cookies(kit.Must(url.Parse(g.Issuer + "/auth"))) {
		if cookie.Name == glewlwydSIDCookie {
			g.endSession(b, cookie.Value)
			return
		}
	}
	g.t.Fatal("the browser has no session at Glewlwyd")
}

func (g *Glewlwyd) endSession(b *kit.Browser, sid string) {
	g.t.Helper()
	g.call(b, http.MethodDelete, "/oidc/session/"+sid, nil)
	g.call(b, http.MethodDelete, "/auth/", nil)
}

// Flags returns the gateway's flags for this provider.
func (g *Glewlwyd) Flags() []string {
	return []string{"--oidc-issuer", g.Issuer, "--oidc-client-id", ClientID, "--oidc-client-secret", ClientSecret,
		"--oidc-scopes", "openid", "--allow-anyone"}
}
