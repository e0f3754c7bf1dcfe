package provider

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestAProviderAtAnInternalURLIsToldItsPublicAddress(t *testing.T) {
	const public = "https://id.example.test"
	for name, tt := range map[string]struct {
		issuerFor func(r *http.Request, internalHost string) string
		want      string
	}{
		"it reads the forwarded host": {func(r *http.Request, _ string) string {
			return r.Header.Get("X-Forwarded-Proto") + "://" + r.Header.Get("X-Forwarded-Host")
		}, "ok"},
		"it reads Host": {func(r *http.Request, _ string) string {
			return r.Header.Get("X-Forwarded-Proto") + "://" + r.Host
		}, "ok"},
		"it is served only under its internal name": {func(r *http.Request, internalHost string) string {
			return map[string]string{internalHost: public}[r.Host]
		}, "ok"},
		"it is another issuer": {func(*http.Request, string) string { return "https://other.test" }, "failed"},
	} {
		s := newStandIn(t)
		config, internal := s.config(), kit.Must(url.Parse(s.issuer))
		config.Issuer, config.InternalURL = public, internal
		s.on(discoveryPath, func(w http.ResponseWriter, r *http.Request) {
			answer(http.StatusOK, document(tt.issuerFor(r, internal.Host)))(w, r)
		})
		s.on("/token", func(w http.ResponseWriter, r *http.Request) {
			s.tokens("first", fields{"name": "ann", "iss": tt.issuerFor(r, internal.Host)})(w, r)
		})
		kit.Equal(t, name, outcomeOf(kit.Must(NewOIDC(config)).Exchange(t.Context(), Attempt{}, "code")), tt.want)
	}
}
