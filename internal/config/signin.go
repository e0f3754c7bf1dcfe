package config

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/net/publicsuffix"

	"github.com/gateway/gateway/internal/livefile"
	"github.com/gateway/gateway/internal/provider"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/signin"
)

const (
	minSecretLength    = 32
	maxSecretFileBytes = 64 << 10
)

// Members says who may sign in at all.
type Members struct {
	AllowGroups       []string `placeholder:"GROUP" help:"Members of these groups may sign in."`
	AllowUsers        []string `placeholder:"USER" help:"These users may sign in."`
	AllowEmailDomains []string `placeholder:"DOMAIN" help:"People with a verified address at these domains may sign in."`
	AllowAnyone       bool     `help:"Anyone with an account at the provider may sign in."`
	Providers         string   `placeholder:"FILE" help:"A YAML list of further providers, each with its own rules on who may sign in. Read again on change."`
	AllowMachines     []string `placeholder:"PATTERN" help:"Machines that may come in at all, as ISSUER:SUBJECT; a final * matches any rest."`
}

// Allow returns the global rules, and whether any on people is set.
func (m *Members) Allow() (allow routes.Allow, set bool, err error) {
	allow = routes.Allow{Anyone: m.AllowAnyone, Groups: tidy(m.AllowGroups), Users: tidy(m.AllowUsers)}
	allow.Machines, err = parseAll("--allow-machines", m.AllowMachines, parseMachine)
	if err != nil {
		return allow, false, err
	}
	allow.EmailDomains, err = parseAll("--allow-email-domains", m.AllowEmailDomains, urlpath.ParseEmailDomain)
	listed := len(allow.Groups)+len(allow.Users)+len(allow.EmailDomains) > 0
	if listed && allow.Anyone {
		err = errors.New("--allow-anyone would undo --allow-groups, --allow-users and --allow-email-domains; " +
			"remove it or them")
	}
	return allow, listed || allow.Anyone, err
}

// Provider says where people sign in.
type Provider struct {
	OIDCIssuer           string            `name:"oidc-issuer" placeholder:"URL" help:"Issuer of the OpenID Connect provider."`
	OIDCTitle            string            `name:"oidc-title" placeholder:"TEXT" help:"Its name in the chooser, beside those of --providers. Default: the issuer's host."`
	OIDCClientID         string            `name:"oidc-client-id" placeholder:"ID" help:"The gateway's client ID."`
	OIDCClientSecret     string            `name:"oidc-client-secret" placeholder:"SECRET" help:"Its secret; none for a public client."`
	OIDCClientSecretFile string            `name:"oidc-client-secret-file" placeholder:"FILE" help:"A file with that secret, read again on change."`
	OIDCScopes           []string          `name:"oidc-scopes" default:"openid,profile,email" help:"Scopes to ask for."`
	OIDCAuthParams       map[string]string `name:"oidc-auth-params" mapsep:"," placeholder:"KEY=VALUE" help:"More parameters for the provider's sign-in URL."`
	OIDCCAFile           string            `name:"oidc-ca-file" placeholder:"FILE" help:"PEM certificates to trust beside the system's."`
	OIDCInternalURL      string            `name:"oidc-internal-url" placeholder:"URL" help:"Where the gateway itself reaches the issuer."`
	OIDCLogoutURL        string            `name:"oidc-logout-url" placeholder:"URL" help:"Where to sign out at the provider, or off. Default: what discovery says."`
	OIDCAudiences        []string          `name:"oidc-audiences" placeholder:"AUD" help:"Accept bearer JWTs from the issuer for these audiences."`
	OIDCResourceScopes   []string          `name:"oidc-resource-scopes" placeholder:"SCOPE" help:"Scopes that agents are told to ask for. Default: --oidc-scopes, less offline_access."`
	TrustUnverifiedEmail bool              `help:"Rely on email addresses that the provider has not verified."`
	UserClaim            string            `default:"preferred_username" help:"Claim with the user name: a literal key, else a dotted path."`
	GroupsClaim          []string          `default:"groups" help:"Claims with the groups."`
}

// reservedAuthParams are the parameters of the sign-in URL that the gateway sets itself.
var reservedAuthParams = []string{
	"client_id", "redirect_uri", "response_type", "response_mode", "scope",
	"state", "nonce", "code_challenge", "code_challenge_method",
}

// OIDC returns the provider's configuration, all but its secret.
func (p *Provider) OIDC() (provider.OIDCConfig, error) {
	c, err := p.checkOIDC()
	if err == nil && p.OIDCCAFile != "" {
		c.Roots, err = systemRootsWith("--oidc-ca-file", p.OIDCCAFile)
	}
	return c, err
}

// checkOIDC is OIDC with no file read.
func (p *Provider) checkOIDC() (provider.OIDCConfig, error) {
	c := provider.OIDCConfig{
		Issuer:     strings.TrimSpace(p.OIDCIssuer),
		ClientID:   strings.TrimSpace(p.OIDCClientID),
		AuthParams: p.OIDCAuthParams,
		Scopes:     tidy(strings.Fields("openid " + strings.Join(p.OIDCScopes, " "))),
		Mapping:    provider.Mapping{User: p.UserClaim, UserFlag: "--user-claim", Groups: tidy(p.GroupsClaim)},
	}
	if p.TrustUnverifiedEmail {
		c.Mapping.Email = provider.TrustAlways
	}
	_, err := ParseHTTPURL("--oidc-issuer", c.Issuer)
	switch {
	case err != nil:
		return c, err
	case strings.Contains(c.Issuer, "/.well-known/"):
		return c, fmt.Errorf("--oidc-issuer is %q: leave out /.well-known/ and what follows", c.Issuer)
	case c.ClientID == "":
		return c, errors.New("--oidc-client-id is required with --oidc-issuer; " +
			"register a client at the provider and give its ID")
	case slices.Contains(tidy(p.OIDCAudiences), c.ClientID):
		return c, fmt.Errorf("--oidc-audiences has %q, which is --oidc-client-id, so the ID token in a sign-out URL "+
			"would work as a bearer token; remove it, and give the API an audience of its own at the provider", c.ClientID)
	case c.Mapping.User == "":
		return c, errors.New("--user-claim is empty; name a claim such as preferred_username, email or sub")
	}
	for _, name := range reservedAuthParams {
		if _, set := c.AuthParams[name]; set {
			return c, fmt.Errorf("--oidc-auth-params sets %s, which is the gateway's to set; remove it", name)
		}
	}
	if p.OIDCInternalURL != "" {
		c.InternalURL, err = ParseHTTPURL("--oidc-internal-url", p.OIDCInternalURL)
		if err != nil {
			return c, err
		}
	}
	c.LogoutURL = strings.TrimSpace(p.OIDCLogoutURL)
	if err := provider.CheckLogoutURL(c.LogoutURL); c.LogoutURL != "" && err != nil {
		return c, fmt.Errorf("--oidc-logout-url is %q: %w", c.LogoutURL, err)
	}
	return c, nil
}

// ParseHTTPURL checks the value of a flag that is an absolute URL.
func ParseHTTPURL(flag, text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return nil, fmt.Errorf("%s is %q: write a URL that starts with https:// or http://", flag, text)
	}
	return u, nil
}

// MaxPEMBytes bounds a file of certificates, or a key.
const MaxPEMBytes = 4 << 20

func systemRootsWith(flag, path string) (*x509.CertPool, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, fmt.Errorf("%s: the system's roots: %w", flag, err)
	}
	pem, err := livefile.ReadText(path, MaxPEMBytes)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", flag, path, err)
	}
	if !roots.AppendCertsFromPEM([]byte(pem)) {
		return nil, fmt.Errorf("%s: %s has no certificate; give a PEM file", flag, path)
	}
	return roots, nil
}

// ClientSecret returns the client secret as it is now.
func (p *Provider) ClientSecret() (string, error) {
	if p.OIDCClientSecretFile == "" {
		return strings.TrimSpace(p.OIDCClientSecret), nil
	}
	if p.OIDCClientSecret != "" {
		return "", errors.New("--oidc-client-secret and --oidc-client-secret-file are both set; remove one")
	}
	return readSecret("--oidc-client-secret-file", p.OIDCClientSecretFile)
}

func readSecret(flag, path string) (string, error) {
	lines, err := readSecrets(flag, path)
	if err != nil {
		return "", err
	}
	if len(lines) > 1 {
		return "", fmt.Errorf("%s: %s has %d lines; put only the secret in it", flag, path, len(lines))
	}
	return lines[0], nil
}

func readSecrets(flag, path string) ([]string, error) {
	text, err := livefile.ReadText(path, maxSecretFileBytes)
	lines := tidy(strings.Split(text, "\n"))
	if err == nil && len(lines) == 0 {
		err = fmt.Errorf("%s is empty; put the secret in it", path)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return lines, nil
}

// The values of --session-store.
const (
	AutoStore       = "auto"
	CookieStore     = "cookie"
	KubernetesStore = "kubernetes"
	ValkeyStore     = "valkey"
)

// Sessions says how sign-ins are remembered.
type Sessions struct {
	Secrets
	Valkey
	CookieDomain     []string             `placeholder:"DOMAIN" help:"Share one cookie across this domain. Every host in it can then read the cookie."`
	CookieSameSite   string               `default:"lax" enum:"lax,none" help:"lax, or none for apps that another site frames."`
	AllowedHosts     []signin.HostPattern `placeholder:"HOST" help:"Other hosts that a front proxy protects: a name, *.domain or .domain."`
	KeepFragments    bool                 `help:"Keep a URL's #fragment across sign-in, by one more step in the browser."`
	KeepClaims       []string             `placeholder:"CLAIM" help:"Claims that sessions keep, for gateway/require-claims and gateway/identity-headers."`
	SessionStore     string               `default:"auto" enum:"auto,cookie,kubernetes,valkey" help:"Where sessions are kept: cookie, kubernetes, valkey, or auto for kubernetes where the cluster can keep them."`
	MoveSessionsFrom string               `placeholder:"STORE" help:"The former store, kubernetes or valkey, to use as well until 'gateway sessions move' has run."`
	SessionNamespace string               `placeholder:"NS" help:"Namespace of the kubernetes store. Default: the pod's, else the context's."`
	SessionLifetime  time.Duration        `default:"12h" help:"How long a session lasts at most."`
	SessionRefresh   time.Duration        `default:"5m" help:"How often an active session is checked with the provider; 0 for never."`
	SessionIdle      time.Duration        `placeholder:"30m" help:"End a session in which the person has done nothing for this long. Default: never."`
	SessionGrace     time.Duration        `default:"30m" help:"How long sessions go on while the provider or the store cannot confirm them."`
}

// KeptClaims returns --keep-claims.
func (s *Sessions) KeptClaims() []string { return tidy(s.KeepClaims) }

// Secrets are what seals cookies and session records.
type Secrets struct {
	CookieSecret     []string `sep:"none" placeholder:"SECRET" help:"32 characters or more; see 'gateway keygen'. Repeatable, newest first."`
	CookieSecretFile []string `placeholder:"FILE" help:"A file with one such secret on each line, read again on change."`
}

// CookieSecrets returns the secrets as they are now, newest first.
func (s *Secrets) CookieSecrets() ([]string, error) {
	flag := "--cookie-secret"
	secrets := tidy(s.CookieSecret)
	if len(secrets) > 0 && len(s.CookieSecretFile) > 0 {
		return nil, errors.New("--cookie-secret and --cookie-secret-file are both set; remove one")
	}
	for _, path := range s.CookieSecretFile {
		flag = "--cookie-secret-file"
		lines, err := readSecrets(flag, path)
		if err != nil {
			return nil, err
		}
		secrets = append(secrets, lines...)
	}
	if len(secrets) == 0 {
		return nil, errors.New("--cookie-secret is required with --oidc-issuer; make one with 'gateway keygen'")
	}
	for i, secret := range secrets {
		if n := utf8.RuneCountInString(secret); n < minSecretLength {
			return nil, fmt.Errorf("%s: secret %d has %d characters and needs %d; make one with 'gateway keygen'",
				flag, i+1, n, minSecretLength)
		}
	}
	return secrets, nil
}

// CookieDomains returns --cookie-domain, checked against the home host.
func (s *Sessions) CookieDomains(home string) ([]string, error) {
	domains, err := parseAll("--cookie-domain", s.CookieDomain, parseCookieDomain)
	coversHome := slices.ContainsFunc(domains, func(domain string) bool { return urlpath.InDomain(home, domain) })
	if len(domains) > 0 && !coversHome {
		return nil, fmt.Errorf("--cookie-domain is %q, which %s, the host of --url, is not in; "+
			"name a domain above that host, or use --allowed-hosts", strings.Join(domains, ","), home)
	}
	return domains, err
}

// parseCookieDomain reads a domain on which browsers would accept a shared cookie.
func parseCookieDomain(text string) (string, error) {
	domain, err := urlpath.ParseHost(strings.TrimPrefix(text, "."))
	_, addressErr := netip.ParseAddr(domain)
	isAddress := addressErr == nil
	suffix, _ := publicsuffix.PublicSuffix(domain)
	if err != nil || strings.HasPrefix(domain, "*") || suffix == domain || isAddress {
		return "", errors.New("write a domain of your own such as example.com, with no scheme, port or wildcard")
	}
	return domain, nil
}
