package provider

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/gateway/gateway/internal/session"
)

// serviceAccountClaim is in every token from a TokenRequest.
const serviceAccountClaim = "kubernetes.io"

var (
	// usualAPIAudiences are those that API servers commonly take, beside their issuer.
	usualAPIAudiences = []string{"https://kubernetes.default.svc", "https://kubernetes.default.svc.cluster.local"}

	signingAlgorithms = []string{
		oidc.RS256, oidc.RS384, oidc.RS512, oidc.ES256, oidc.ES384, oidc.ES512,
		oidc.PS256, oidc.PS384, oidc.PS512, oidc.EdDSA,
	}
)

// An Issuer signs the tokens of machines.
type Issuer struct {
	name, url    string
	client       *http.Client
	keys         *keyCache
	verifier     discovered[oidc.IDTokenVerifier]
	apiAudiences []string
}

// NewIssuer returns the issuer at a URL. It makes no call.
func NewIssuer(name, url string, roots *x509.CertPool) *Issuer {
	return newIssuer(name, url, newBackChannel(roots, nil, nil))
}

// NewClusterIssuer returns the issuer of a cluster's ServiceAccounts, given its API
// server. The gateway's own token, if it has one, shows which audiences that server takes.
func NewClusterIssuer(server string, transport http.RoundTripper, ownToken string) *Issuer {
	i := newIssuer(ClusterIssuer, server, &backChannel{next: transport})
	i.apiAudiences = slices.Concat(i.apiAudiences, texts(unverified(ownToken, jwtPayload)["aud"]))
	return i
}

func newIssuer(name, url string, transport http.RoundTripper) *Issuer {
	i := &Issuer{name: name, url: url, client: newClient(transport), apiAudiences: usualAPIAudiences}
	i.keys = newThrottledKeys(transport)
	i.verifier.fetch = i.discover
	return i
}

// Discover fetches the issuer's metadata unless it is known already. Calling it is optional.
func (i *Issuer) Discover(ctx context.Context) error {
	_, err := i.verifier.get(ctx)
	return err
}

func (i *Issuer) discover() (*oidc.IDTokenVerifier, error) {
	address := strings.TrimSuffix(i.url, "/") + discoverySuffix
	reply, err := i.client.Get(address)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	var document struct {
		Issuer  string `json:"issuer"`
		KeysURL string `json:"jwks_uri"`
	}
	err = json.NewDecoder(reply.Body).Decode(&document)
	switch {
	case err != nil || document.Issuer == "" || document.KeysURL == "":
		return nil, fmt.Errorf("%s answered %d, with no issuer and jwks_uri", address, reply.StatusCode)
	case i.name == ClusterIssuer:
		// The document names a public address, which must not get our credentials, and may be out of reach.
		document.KeysURL = i.url + "/openid/v1/jwks"
	case document.Issuer != i.url:
		return nil, fmt.Errorf("%s names the issuer %.200q; --machine-issuer must match that exactly",
			address, document.Issuer)
	}
	keys := oidc.NewRemoteKeySet(i.keys.context(), document.KeysURL)
	config := &oidc.Config{SkipClientIDCheck: true, SupportedSigningAlgs: signingAlgorithms}
	return oidc.NewVerifier(document.Issuer, keys, config), nil
}

func (i *Issuer) verify(ctx context.Context, raw string) (*Bearer, error) {
	verifier, err := i.verifier.get(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	token, own, err := verifyPresented(ctx, i.keys, verifier, raw)
	if err != nil {
		return nil, err
	}
	subject := token.Subject
	if i.name == ClusterIssuer {
		subject = strings.Replace(strings.TrimPrefix(subject, "system:serviceaccount:"), ":", "/", 1)
	}
	opensAPI := func(audience string) bool {
		return audience == token.Issuer || slices.Contains(i.apiAudiences, audience)
	}
	switch {
	case subject == "" || len(subject) > maxNameBytes:
		return nil, errors.New("the token has no usable subject")
	case own[serviceAccountClaim] != nil && slices.ContainsFunc(token.Audience, opensAPI):
		return nil, errors.New("the token's audience is the API server; ask for one whose audience is this site")
	}
	token.Audience = machineAudiences(own)
	return bearerOf(token, session.Identity{Machine: i.name + ":" + subject}), nil
}
