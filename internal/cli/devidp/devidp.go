// Package devidp is a small OpenID Connect provider for the demo and for tests.
// It asks for no password, and must never face a network.
package devidp

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"

	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
)

// The credentials of the only client that the provider knows.
const (
	ClientID     = "gateway"
	ClientSecret = "not-a-secret" //nolint:gosec // public, for the demo and tests
)

// Claims are the members of a token, which may have any shape.
type Claims map[string]any

// An Account can be picked on the sign-in page.
type Account struct {
	Name, About string
	Claims      Claims // in the ID token, beside the standard ones
	UserInfo    Claims // at the user endpoint
}

// A Provider serves the paths below its issuer, with that prefix stripped.
type Provider struct {
	http.ServeMux
	Issuer string

	mu       sync.Mutex
	accounts []Account
	key      jose.JSONWebKey
	grants   map[string]grant // by code, access token and refresh token
}

type grant struct {
	account, sid, nonce, challenge string
	acr                            string // the first that was asked for
	signedIn                       time.Time
}

// New returns a provider with these accounts.
func New(issuer string, accounts ...Account) *Provider {
	p := &Provider{Issuer: issuer, accounts: accounts, grants: map[string]grant{}}
	p.RotateKey()
	p.HandleFunc("GET /.well-known/openid-configuration", p.describe)
	p.HandleFunc("GET /authorize", p.offerAccounts)
	p.HandleFunc("POST /authorize", p.signIn)
	p.HandleFunc("POST /token", p.token)
	p.HandleFunc("GET /userinfo", p.userInfo)
	p.HandleFunc("GET /keys", p.keys)
	return p
}

// SetAccounts replaces the accounts. Refreshing one that is gone fails.
func (p *Provider) SetAccounts(accounts ...Account) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.accounts = accounts
}

// RotateKey replaces the signing key.
func (p *Provider) RotateKey() {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader) // the system's randomness does not fail
	p.mu.Lock()
	defer p.mu.Unlock()
	p.key = jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: string(jose.ES256), Use: "sig"}
}

// Sign returns a JWT with the claims, and with iss, aud, iat and exp unless they say otherwise.
func (p *Provider) Sign(claims Claims) string {
	all := map[string]any{
		"iss": p.Issuer,
		"aud": ClientID,
		"iat": time.Now().Unix(),
		"exp": time.Now().Add(time.Hour).Unix(),
	}
	maps.Copy(all, claims)
	p.mu.Lock()
	defer p.mu.Unlock()
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: p.key}, nil)
	if err != nil {
		panic(err) // the key is our own
	}
	token, err := jwt.Signed(signer).Claims(all).Serialize()
	if err != nil {
		panic(err) // the claims come from the program, never from a request
	}
	return token
}

func reply(w http.ResponseWriter, status int, body Claims) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client may have left
}

func (p *Provider) describe(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusOK, Claims{
		"issuer":                                p.Issuer,
		"authorization_endpoint":                p.Issuer + "/authorize",
		"token_endpoint":                        p.Issuer + "/token",
		"userinfo_endpoint":                     p.Issuer + "/userinfo",
		"jwks_uri":                              p.Issuer + "/keys",
		"id_token_signing_alg_values_supported": []string{"ES256"},
	})
}

func (p *Provider) keys(w http.ResponseWriter, _ *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	reply(w, http.StatusOK, Claims{"keys": []jose.JSONWebKey{p.key.Public()}})
}

var choices = template.Must(template.New("").Parse(`<form method="post" class="choices">
{{range .}}<button class="choice" name="login" value="{{.Name}}">` +
	`<strong>{{.Name}}</strong><small>{{.About}}</small></button>
{{end}}</form>`))

func (p *Provider) offerAccounts(w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Get("prompt") == "none" {
		p.signInSilently(w, r)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	var form strings.Builder
	_ = choices.Execute(&form, p.accounts) // a Builder does not fail
	title, text := "Sign in", "This page stands in for your identity provider. Pick a sample account."
	if r.URL.Query().Has("acr_values") {
		title, text = "Confirm who you are", "This page stands in for a second factor. Pick your account again."
	}
	pages.Unbranded.Write(w, &request.Request{Header: http.Header{"Accept": {"text/html"}}}, pages.Page{
		Status:  http.StatusOK,
		Title:   title,
		Text:    text,
		Content: template.HTML(form.String()), //nolint:gosec // escaped by the template
	})
}

func (p *Provider) issue(kind string, g grant) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	token := rand.Text()
	p.grants[kind+token] = g
	return token
}

// redeem looks up a code or token. Only an access token or a session works twice.
func (p *Provider) redeem(kind, token string) (grant, Account, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	g, found := p.grants[kind+token]
	if kind != "access" && kind != "session" {
		delete(p.grants, kind+token)
	}
	for _, account := range p.accounts {
		if account.Name == g.account {
			return g, account, found
		}
	}
	return g, Account{}, false
}

func (p *Provider) signIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 1<<16)
	g := grant{account: r.FormValue("login"), sid: rand.Text(), signedIn: time.Now()}
	g.acr, _, _ = strings.Cut(r.FormValue("acr_values"), " ")
	http.SetCookie(w, &http.Cookie{ //nolint:gosec // it is served over plain HTTP
		Name: p.sessionCookie(), Value: p.issue("session", g), HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
	p.sendCode(w, r, g)
}

// sessionCookie serves only prompt=none. Any other sign-in offers the accounts.
// Browsers share cookies among a host's ports, so the name tells the providers apart.
func (p *Provider) sessionCookie() string {
	return fmt.Sprintf("devidp-%x", crc32.ChecksumIEEE([]byte(p.Issuer)))
}

func (p *Provider) signInSilently(w http.ResponseWriter, r *http.Request) {
	if cookie, err := r.Cookie(p.sessionCookie()); err == nil {
		if g, _, found := p.redeem("session", cookie.Value); found {
			p.sendCode(w, r, g)
			return
		}
	}
	CallBack(w, r, "error", "login_required")
}

func (p *Provider) sendCode(w http.ResponseWriter, r *http.Request, g grant) {
	g.nonce = r.FormValue("nonce")
	g.challenge = r.FormValue("code_challenge")
	CallBack(w, r, "code", p.issue("authorization_code", g))
}

// CallBack answers an authorization request with a code or an error.
func CallBack(w http.ResponseWriter, r *http.Request, name, value string) {
	query := url.Values{name: {value}, "state": {r.FormValue("state")}}
	pages.Redirect(w, http.StatusSeeOther, r.FormValue("redirect_uri")+"?"+query.Encode(), "")
}

func (p *Provider) token(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 1<<16)
	if id, secret, _ := r.BasicAuth(); id != ClientID || secret != ClientSecret {
		reply(w, http.StatusUnauthorized, Claims{"error": "invalid_client"})
		return
	}
	g, account, found := p.redeem(r.FormValue("grant_type"), r.FormValue("code")+r.FormValue("refresh_token"))
	if !found || r.Form.Has("code") && oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != g.challenge {
		reply(w, http.StatusBadRequest, Claims{"error": "invalid_grant"})
		return
	}
	claims := Claims{"sub": account.Name, "sid": g.sid, "nonce": g.nonce, "auth_time": g.signedIn.Unix()}
	if g.acr != "" {
		claims["acr"] = g.acr
	}
	maps.Copy(claims, account.Claims)
	reply(w, http.StatusOK, Claims{"token_type": "Bearer", "expires_in": 3600, "id_token": p.Sign(claims),
		"access_token": p.issue("access", g), "refresh_token": p.issue("refresh_token", g)})
}

func (p *Provider) userInfo(w http.ResponseWriter, r *http.Request) {
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ") + r.URL.Query().Get("access_token")
	_, account, found := p.redeem("access", token)
	if !found {
		reply(w, http.StatusUnauthorized, Claims{"error": "invalid_token"})
		return
	}
	claims := Claims{"sub": account.Name}
	maps.Copy(claims, account.Claims)
	maps.Copy(claims, account.UserInfo)
	reply(w, http.StatusOK, claims)
}
