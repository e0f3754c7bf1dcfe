package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/gateway/gateway/internal/provider"
	"github.com/gateway/gateway/internal/routes"
)

const (
	maxProvidersBytes = 1 << 20
	maxProviders      = 50
)

// A FurtherProvider is an entry of --providers, checked.
type FurtherProvider struct {
	Name, Title string
	Members     routes.Allow
	// Settings are as the flags would give them. Its files have not been read.
	Settings   Provider
	KeepClaims []string // nil for those of --keep-claims

	file  string
	lines map[string]int // of each key, and under "" of the entry
}

// An entry is a provider as it is written. Its names are an interface.
type entry struct {
	Name                 string            `yaml:"name"`
	Title                string            `yaml:"title"`
	Issuer               string            `yaml:"issuer"`
	ClientID             string            `yaml:"clientID"`
	ClientSecret         string            `yaml:"clientSecret"`
	ClientSecretFile     string            `yaml:"clientSecretFile"`
	Allow                allowEntry        `yaml:"allow"`
	Scopes               words             `yaml:"scopes"`
	AuthParams           map[string]string `yaml:"authParams"`
	CAFile               string            `yaml:"caFile"`
	InternalURL          string            `yaml:"internalURL"`
	LogoutURL            string            `yaml:"logoutURL"`
	Audiences            words             `yaml:"audiences"`
	TrustUnverifiedEmail bool              `yaml:"trustUnverifiedEmail"`
	UserClaim            string            `yaml:"userClaim"`
	GroupsClaim          words             `yaml:"groupsClaim"`
	KeepClaims           words             `yaml:"keepClaims"`
}

type allowEntry struct {
	Groups       words `yaml:"groups"`
	Users        words `yaml:"users"`
	EmailDomains words `yaml:"emailDomains"`
	Anyone       bool  `yaml:"anyone"`
	Machines     words `yaml:"machines"`
}

// words are a list, or one text with commas between, as for a flag.
type words []string

func (w *words) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*w = strings.Split(node.Value, ",")
		return nil
	}
	return node.Decode((*[]string)(w))
}

// FurtherProviders returns --providers as it is now. No name or issuer may be among those that are taken.
func (m *Members) FurtherProviders(takenNames, takenIssuers []string) ([]FurtherProvider, error) {
	if m.Providers == "" {
		return nil, nil
	}
	file := "--providers " + m.Providers
	nodes, err := readEntries(m.Providers)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	names := append([]string{routes.DefaultProvider, provider.ClusterIssuer}, takenNames...)
	issuers := slices.Clone(takenIssuers)
	var all []FurtherProvider
	for _, node := range nodes {
		var e entry
		if err := decodeEntry(node, &e); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		p, err := e.check(names, issuers)
		p.file, p.lines = file, linesOf(node)
		if err != nil {
			return nil, p.Explain(err)
		}
		names, issuers = append(names, p.Name), append(issuers, p.Settings.OIDCIssuer)
		all = append(all, p)
	}
	return all, nil
}

func (e *entry) check(takenNames, takenIssuers []string) (FurtherProvider, error) {
	p := FurtherProvider{Name: strings.TrimSpace(e.Name), Settings: e.settings(), KeepClaims: tidy(e.KeepClaims)}
	p.Title = cmp.Or(strings.TrimSpace(e.Title), p.Name)
	switch {
	case len(validation.IsDNS1123Label(p.Name)) > 0:
		return p, fmt.Errorf("name is %.100q: write one in lower-case letters, digits and dashes, such as contractors",
			p.Name)
	case slices.Contains(takenNames, p.Name):
		return p, fmt.Errorf("name is %q, which is reserved, or is another provider's or a machine issuer's; choose another",
			p.Name)
	case slices.Contains(takenIssuers, p.Settings.OIDCIssuer):
		return p, fmt.Errorf("--oidc-issuer is %q, which has a name already; list each issuer once", p.Settings.OIDCIssuer)
	case len(tidy(e.Allow.Machines)) > 0:
		return p, errors.New("allow has machines, and a further provider has only people; " +
			"for machines, give another issuer in --machine-issuer")
	}
	if _, err := p.Settings.checkOIDC(); err != nil {
		return p, err
	}
	var err error
	p.Members, err = e.Allow.rules(p.Name)
	return p, err
}

func (e *entry) settings() Provider {
	settings := Provider{
		OIDCIssuer:           strings.TrimSpace(e.Issuer),
		OIDCClientID:         e.ClientID,
		OIDCClientSecret:     e.ClientSecret,
		OIDCClientSecretFile: e.ClientSecretFile,
		OIDCScopes:           e.Scopes,
		OIDCAuthParams:       e.AuthParams,
		OIDCCAFile:           e.CAFile,
		OIDCInternalURL:      e.InternalURL,
		OIDCLogoutURL:        e.LogoutURL,
		OIDCAudiences:        tidy(e.Audiences),
		TrustUnverifiedEmail: e.TrustUnverifiedEmail,
		UserClaim:            cmp.Or(strings.TrimSpace(e.UserClaim), "preferred_username"),
		GroupsClaim:          e.GroupsClaim,
	}
	if e.Scopes == nil {
		settings.OIDCScopes = []string{"profile", "email"}
	}
	if e.GroupsClaim == nil {
		settings.GroupsClaim = []string{"groups"}
	}
	return settings
}

// rules takes the provider's names with or without its prefix.
func (a *allowEntry) rules(name string) (routes.Allow, error) {
	flags := Members{AllowGroups: a.Groups, AllowUsers: a.Users, AllowEmailDomains: a.EmailDomains, AllowAnyone: a.Anyone}
	allow, isSet, err := flags.Allow()
	if err == nil && !isSet {
		err = errors.New("allow says nothing of who may sign in; give it groups, users or emailDomains, or anyone: true")
	}
	for _, names := range [][]string{allow.Groups, allow.Users} {
		for i := range names {
			names[i] = name + ":" + strings.TrimPrefix(names[i], name+":")
		}
	}
	if allow.Anyone {
		allow.Anyone, allow.Providers = false, []string{name}
	}
	return allow, err
}

// keysOfFlags lets an entry be checked as the flags are.
var keysOfFlags = strings.NewReplacer(
	"--oidc-issuer", "issuer", "--oidc-client-id", "clientID", "--oidc-client-secret-file", "clientSecretFile",
	"--oidc-client-secret", "clientSecret", "--oidc-auth-params", "authParams", "--oidc-ca-file", "caFile",
	"--oidc-internal-url", "internalURL", "--oidc-logout-url", "logoutURL", "--oidc-audiences", "audiences",
	"--user-claim", "userClaim", "--allow-anyone", "allow.anyone", "--allow-groups", "allow.groups",
	"--allow-users", "allow.users", "--allow-email-domains", "allow.emailDomains",
)

// Explain words an error about the provider's Settings for its file, with the line of the key that it begins with.
func (p *FurtherProvider) Explain(err error) error {
	message := keysOfFlags.Replace(err.Error())
	key := message[:max(0, strings.IndexAny(message, " .:"))]
	return fmt.Errorf("%s: line %d, provider %q: %s", p.file, cmp.Or(p.lines[key], p.lines[""]), p.Name, message)
}

// OIDC returns the provider's configuration, all but its secret. It reads the CA's file.
func (p *FurtherProvider) OIDC() (provider.OIDCConfig, error) {
	c, err := p.Settings.OIDC()
	c.Mapping.Provider, c.Mapping.UserFlag = p.Name, "the provider's userClaim"
	return c, err
}

// Title returns the name of the flags' provider in the chooser.
func (p *Provider) Title() string {
	issuer, _ := url.Parse(strings.TrimSpace(p.OIDCIssuer)) // it has been checked
	return cmp.Or(strings.TrimSpace(p.OIDCTitle), issuer.Host)
}
