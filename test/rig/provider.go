package rig

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/gateway/gateway/test/kit"
)

// The provider's clients: the gateway, a job with client credentials, and an agent that acts for a person.
const (
	ClientID      = "gateway"
	ClientSecret  = "client-secret"
	MachineID     = "job"
	AgentID       = "agent"
	AgentRedirect = "http://127.0.0.1:7777/callback"
)

// SecondFactor is the code that the provider asks for if acr_values has mfa. Without it, the acr is pwd.
const SecondFactor = "246810"

// Claims are the members of a token, which may have any shape.
type Claims = map[string]any

// A Provider is npm's oidc-provider, behind a proxy that can count and spoil its calls.
type Provider struct {
	http.Handler // that proxy
	Issuer       string
	Process      *Process
	// Intercept, if set, gets each refresh in place of the provider, which is next.
	Intercept atomic.Pointer[func(w http.ResponseWriter, r *http.Request, next http.Handler)]
	Refreshes atomic.Int64
	// IgnoresDemands hides acr_values, max_age and prompt from the provider.
	IgnoresDemands atomic.Bool

	folder   string
	key      jose.JSONWebKey
	accounts map[string]Claims
}

// ProviderOptions say how a Provider differs from the usual.
type ProviderOptions struct {
	// Issuer, if set, is where the caller has the Provider served. Otherwise it serves itself.
	Issuer          string
	Homes           []string      // the gateway's URLs
	BackChannel     string        // the origin that gets logout tokens
	TokenLifetime   time.Duration // of access and ID tokens; a day by default
	NoRefreshTokens bool
}

// NewProvider starts a provider with the accounts admin, in ops and staff, and viewer, in staff.
func NewProvider(t testing.TB, options ProviderOptions) *Provider {
	ip := PodIP()
	p := &Provider{
		Issuer:   cmp.Or(options.Issuer, "http://"+ip+":5556"),
		folder:   t.TempDir(),
		accounts: map[string]Claims{},
		key:      jose.JSONWebKey{Key: kit.Must(rsa.GenerateKey(rand.Reader, 2048)), KeyID: "key"},
	}
	p.SetAccount("admin", Claims{"groups": []string{"ops", "staff"}})
	p.SetAccount("viewer", Claims{"groups": []string{"staff"}})
	var callbacks, signedOut []string
	for _, home := range options.Homes {
		callbacks, signedOut = append(callbacks, home+"/_oauth"), append(signedOut, home+"/_oauth/signed-out")
	}
	client := Claims{
		"client_id":                 ClientID,
		"client_secret":             ClientSecret,
		"redirect_uris":             callbacks,
		"post_logout_redirect_uris": signedOut,
	}
	if options.BackChannel != "" {
		client["backchannel_logout_uri"] = options.BackChannel + "/_oauth/backchannel-logout"
	}
	clients := []Claims{client, {
		"client_id":      MachineID,
		"client_secret":  ClientSecret,
		"grant_types":    []string{"client_credentials"},
		"response_types": []string{},
	}, {
		"client_id":                  AgentID,
		"token_endpoint_auth_method": "none",
		"redirect_uris":              []string{AgentRedirect},
	}}
	settings := Claims{
		"issuer":       p.Issuer,
		"host":         ip,
		"port":         3000,
		"key":          p.key,
		"clients":      clients,
		"secondFactor": SecondFactor,
		"refreshes":    !options.NoRefreshTokens,
		"tokenSeconds": cmp.Or(options.TokenLifetime, 24*time.Hour).Seconds(),
	}
	kit.WriteFile(p.folder, "settings.json", string(kit.Must(json.Marshal(settings))))
	p.Process = Start(t, "node", Path("test/rig/provider/server.mjs"), p.folder).AwaitPort(ip + ":3000")

	issuer := kit.Must(url.Parse(p.Issuer))
	next := &httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = "http", ip+":3000"
		r.Out.Header.Set("X-Forwarded-Proto", issuer.Scheme)
		r.Out.Header.Set("X-Forwarded-Host", issuer.Host)
		if p.IgnoresDemands.Load() {
			query := r.Out.URL.Query()
			for _, name := range []string{"acr_values", "max_age", "prompt"} {
				query.Del(name)
			}
			r.Out.URL.RawQuery = query.Encode()
		}
	}}
	p.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := kit.Must(io.ReadAll(r.Body))
		r.Body = io.NopCloser(bytes.NewReader(body))
		if bytes.Contains(body, []byte("grant_type=refresh_token")) {
			p.Refreshes.Add(1)
			if intercept := p.Intercept.Load(); intercept != nil {
				(*intercept)(w, r, next)
				return
			}
		}
		next.ServeHTTP(w, r)
	})
	if options.Issuer == "" {
		kit.Serve(t, kit.Listen(t, ip+":5556"), p)
	}
	return p
}

// SetAccount gives an account claims beside its name and address. Nil removes the account.
func (p *Provider) SetAccount(name string, claims Claims) {
	delete(p.accounts, name)
	if claims != nil {
		p.accounts[name] = Claims{"preferred_username": name, "email": name + "@example.test", "email_verified": true}
		maps.Copy(p.accounts[name], claims)
	}
	kit.WriteFile(p.folder, "accounts.json", string(kit.Must(json.Marshal(p.accounts))))
}

// Sign returns a JWT under the provider's key, with iss, aud, iat and exp unless the claims say otherwise.
func (p *Provider) Sign(claims Claims) string {
	standard := Claims{"iss": p.Issuer, "aud": ClientID, "iat": time.Now().Unix(), "exp": time.Now().Add(time.Hour).Unix()}
	signer := kit.Must(jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: p.key}, nil))
	return kit.Must(jwt.Signed(signer).Claims(standard).Claims(claims).Serialize())
}

// MachineToken returns a token by client credentials.
func (p *Provider) MachineToken(t testing.TB, audience string) string {
	return clientToken(t, p.Issuer+"/token", url.Values{"resource": {audience}})
}

func clientToken(t testing.TB, endpoint string, parameters url.Values) string {
	t.Helper()
	parameters.Set("grant_type", "client_credentials")
	reply := kit.NewBrowser(t).Do(http.MethodPost, endpoint, strings.NewReader(parameters.Encode()),
		"Content-Type: application/x-www-form-urlencoded", kit.Basic(MachineID, ClientSecret)).Want(http.StatusOK)
	var issued struct {
		Token string `json:"access_token"`
	}
	kit.Check(json.Unmarshal([]byte(reply.Body), &issued))
	return issued.Token
}

// Flags returns the gateway's flags for this provider.
func (p *Provider) Flags() []string {
	return []string{"--oidc-issuer", p.Issuer, "--oidc-client-id", ClientID, "--oidc-client-secret", ClientSecret,
		"--allow-anyone"}
}
