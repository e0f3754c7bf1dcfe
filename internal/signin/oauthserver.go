package signin

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/gateway/gateway/internal/cache"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/session/seal"
	"github.com/gateway/gateway/internal/signin/oauthclient"
)

// This file has the parts of the authorization server that any client may call: its metadata, and registration.

// WellKnownServer is where the metadata of RFC 8414 is, on the home host.
const WellKnownServer = "/.well-known/oauth-authorization-server"

// The endpoints, below the base path.
const (
	serverPath      = "/server"
	registerPath    = "/register"
	authorizePath   = "/authorize"
	consentPath     = "/consent"
	accessTokenPath = "/access-token" //nolint:gosec // no credential
)

// clientPurpose seals a registration into its client ID, so that a stranger stores nothing.
const clientPurpose = "oauth client"

// OAuthServer has the gateway give tokens to agents.
type OAuthServer struct {
	Hosts         []HostPattern // whose redirects and documents are accepted
	Roots         *x509.CertPool
	TokenLifetime time.Duration
}

// agentFlow is the authorization server. An agent's grant is a token of the person's session, as a terminal's is.
type agentFlow struct {
	*terminalFlow
	clientHosts oauthclient.Hosts
	documents   *oauthclient.Documents
	spending    *cache.Cache[string, *rate.Limiter] // by user
}

func newAgentFlow(terminal *terminalFlow) *agentFlow {
	settings := terminal.OAuthServer
	if settings == nil {
		return nil
	}
	hosts := func(host, port string) bool {
		return slices.ContainsFunc(settings.Hosts, func(p HostPattern) bool {
			return p.matches(host) && cmp.Or(p.port, port) == port
		})
	}
	return &agentFlow{terminal, hosts, oauthclient.NewDocuments(hosts, settings.Roots),
		cache.New[string, *rate.Limiter](maxSpenders)}
}

// serve reports false for a path that is not one of its own.
func (f *agentFlow) serve(w http.ResponseWriter, r *request.Request, wire *http.Request, path string) bool {
	if f == nil || r.Hostname != f.hosts.home.host {
		return false
	}
	switch path {
	case serverPath:
		f.describeServer(w, r)
	case registerPath:
		f.register(w, r, wire)
	case authorizePath:
		f.authorize(wire.Context(), w, r)
	case consentPath:
		f.consent(wire.Context(), w, r, postedForm(w, wire).Get("value"))
	case accessTokenPath:
		f.issue(w, r, wire)
	default:
		return false
	}
	return true
}

func (f *common) issuer() string { return f.hosts.home.String() }

func (f *common) describeServer(w http.ResponseWriter, r *request.Request) {
	if allowAnyOrigin(w, r) {
		return
	}
	at := func(path string) string { return f.hosts.at(f.hosts.home, path) }
	pages.JSON(w, r, struct {
		Issuer        string   `json:"issuer"`
		Authorization string   `json:"authorization_endpoint"`
		Token         string   `json:"token_endpoint"`
		Registration  string   `json:"registration_endpoint"`
		ResponseTypes []string `json:"response_types_supported"`
		ResponseModes []string `json:"response_modes_supported"`
		GrantTypes    []string `json:"grant_types_supported"`
		AuthMethods   []string `json:"token_endpoint_auth_methods_supported"`
		Challenges    []string `json:"code_challenge_methods_supported"`
		// Documents is false with no host to fetch one from, since a client that has one would not register.
		Documents bool `json:"client_id_metadata_document_supported"`
		HasIssuer bool `json:"authorization_response_iss_parameter_supported"`
	}{
		f.issuer(), at(authorizePath), at(accessTokenPath), at(registerPath),
		[]string{"code"}, []string{"query"}, grantTypes, []string{"none"}, []string{"S256"},
		len(f.OAuthServer.Hosts) > 0, true,
	})
}

var grantTypes = []string{"authorization_code", "refresh_token"}

// allowAnyOrigin is for what takes no cookie, as some clients run in a page.
// It reports whether it has answered a preflight.
func allowAnyOrigin(w http.ResponseWriter, r *request.Request) (isPreflight bool) {
	header := w.Header()
	header.Set("Access-Control-Allow-Origin", "*")
	if r.Method == http.MethodOptions {
		header.Set("Access-Control-Allow-Headers", "*")
		pages.Private(header, r.ID)
		w.WriteHeader(http.StatusNoContent)
	}
	return r.Method == http.MethodOptions
}

// An oauthError is one of RFC 6749.
type oauthError struct {
	Code        string `json:"error"`
	Description string `json:"error_description"`
}

func newOAuthError(code string, cause error) *oauthError {
	return &oauthError{code, fmt.Sprintf("%.300s", quotable(cause))}
}

func (f *agentFlow) refuseClient(w http.ResponseWriter, r *request.Request, failure *oauthError) {
	status := http.StatusBadRequest
	if failure.Code == temporarilyUnavailable {
		status = http.StatusServiceUnavailable
	}
	r.Log(f.Log, slog.LevelDebug, "an agent was refused", slog.String("error", failure.Code),
		slog.String("cause", failure.Description))
	pages.JSONAs(w, r, status, failure)
}

func (f *agentFlow) register(w http.ResponseWriter, r *request.Request, wire *http.Request) {
	if allowAnyOrigin(w, r) {
		return
	}
	text, _ := io.ReadAll(io.LimitReader(wire.Body, oauthclient.MaxMetadataBytes+1)) // Parse refuses what is cut short
	client, err := f.clientHosts.Parse(text)
	switch {
	case errors.Is(err, oauthclient.ErrRedirect):
		f.refuseClient(w, r, newOAuthError("invalid_redirect_uri", err))
	case err != nil:
		f.refuseClient(w, r, newOAuthError("invalid_client_metadata", err))
	default:
		pages.JSONAs(w, r, http.StatusCreated, struct {
			ID string `json:"client_id"`
			oauthclient.Metadata
			AuthMethod    string   `json:"token_endpoint_auth_method"`
			GrantTypes    []string `json:"grant_types"`
			ResponseTypes []string `json:"response_types"`
		}{sealText(f.Keys, clientPurpose, &client), client, "none", grantTypes, []string{"code"}})
	}
}

// clientOf may fetch a document, so it is only for someone who is signed in.
func (f *agentFlow) clientOf(ctx context.Context, id string) (oauthclient.Metadata, error) {
	if oauthclient.IsDocument(id) {
		return f.documents.Get(ctx, id)
	}
	return f.registrationOf(id)
}

func (f *agentFlow) registrationOf(id string) (oauthclient.Metadata, error) {
	client, err := seal.Open[oauthclient.Metadata](f.Keys.Load(), clientPurpose, id)
	if err != nil {
		return oauthclient.Metadata{}, errors.New("its client_id is not known here, so it must register again")
	}
	return *client, nil
}
