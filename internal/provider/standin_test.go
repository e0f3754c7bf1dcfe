package provider

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/test/kit"
)

type fields = map[string]any

// A standIn is a provider on loopback whose every answer a test can replace.
type standIn struct {
	issuer string
	key    jose.JSONWebKey

	mu       sync.Mutex
	handlers map[string]http.HandlerFunc // by path
}

const discoveryPath = "/.well-known/openid-configuration"

func newKey(id string) jose.JSONWebKey {
	return jose.JSONWebKey{Key: kit.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), KeyID: id}
}

func newStandIn(t *testing.T) *standIn {
	listener := kit.Listen(t, "127.0.0.1:0")
	s := &standIn{issuer: "http://" + listener.Addr().String(), key: newKey("key")}
	s.handlers = map[string]http.HandlerFunc{
		discoveryPath: answer(http.StatusOK, document(s.issuer)),
		"/keys":       answer(http.StatusOK, fields{"keys": []any{s.key.Public()}}),
		"/token":      s.tokens("first", fields{"name": "ann"}),
		"/userinfo":   answer(http.StatusOK, fields{"sub": "1"}),
	}
	kit.Serve(t, listener, s)
	return s
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	handler := s.handlers[r.URL.Path]
	s.mu.Unlock()
	handler(w, r)
}

func (s *standIn) on(path string, handler http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers[path] = handler
}

func document(issuer string) fields {
	return fields{
		"issuer": issuer, "authorization_endpoint": issuer + "/authorize", "token_endpoint": issuer + "/token",
		"userinfo_endpoint": issuer + "/userinfo", "jwks_uri": issuer + "/keys",
		"id_token_signing_alg_values_supported": []string{"ES256"},
		"token_endpoint_auth_methods_supported": []string{"client_secret_basic", "client_secret_post"},
	}
}

func answer(status int, body fields) http.HandlerFunc {
	return answerText(status, "application/json", string(kit.Must(json.Marshal(body))))
}

func answerText(status int, contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// sign returns a JWT with the usual claims, changed by more. A nil value removes one.
func (s *standIn) sign(key jose.JSONWebKey, more fields) string {
	all := fields{"iss": s.issuer, "aud": "gateway", "sub": "1", "iat": in(0), "exp": in(time.Hour)}
	for name, value := range more {
		all[name] = value
		if value == nil {
			delete(all, name)
		}
	}
	signer := kit.Must(jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil))
	return kit.Must(jwt.Signed(signer).Claims(all).Serialize())
}

func in(offset time.Duration) int64 { return time.Now().Add(offset).Unix() }

// tokens answers with the refresh token, and with an ID token unless its claims are nil.
func (s *standIn) tokens(refresh string, idToken fields) http.HandlerFunc {
	body := fields{"access_token": "access", "token_type": "Bearer", "refresh_token": refresh}
	if idToken != nil {
		body["id_token"] = s.sign(s.key, idToken)
	}
	return answer(http.StatusOK, body)
}

func (s *standIn) config() OIDCConfig {
	return OIDCConfig{Issuer: s.issuer, ClientID: "gateway", ClientSecret: func() string { return "secret" },
		Mapping: Mapping{User: "name", Groups: []string{"groups", "realm.roles"}}}
}

func (s *standIn) replica() *OIDC { return kit.Must(NewOIDC(s.config())) }

func signIn(t *testing.T, p *OIDC) session.Grant {
	t.Helper()
	grant, err := p.Exchange(t.Context(), Attempt{}, "code")
	if err != nil {
		t.Fatal(err)
	}
	return *grant
}

// outcome names an error as the callers tell them apart.
func outcome(err error) string {
	switch {
	case err == nil:
		return "ok"
	case errors.Is(err, session.ErrEnded):
		return "ended"
	case errors.Is(err, ErrRejected):
		return "rejected"
	case errors.Is(err, ErrUnavailable):
		return "unavailable"
	}
	return "failed"
}

func outcomeOf[T any](_ T, err error) string { return outcome(err) }
