package config

import (
	"net/url"
	"strings"

	"github.com/gateway/gateway/internal/build"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/watch"
)

// Facts are what a server's other flags say of its routes, beside Routing. No flag of a tool sets them.
type Facts struct {
	Proxies     bool `json:"proxies"`
	HasHTTP     bool `json:"http"`
	HasHTTPS    bool `json:"https"`
	TakesChecks bool `json:"checks"`
	// AllowsUnrouted says that a check for a URL with no route admits every member.
	AllowsUnrouted bool `json:"allowsUnrouted,omitempty"`
	HasClusters    bool `json:"furtherClusters,omitempty"`
	// Namespace is the server's own. It is empty unless the routes are a cluster's.
	Namespace         string   `json:"namespace,omitempty"`
	Issuer            string   `json:"issuer,omitempty"`
	CookieDomains     []string `json:"cookieDomains,omitempty"`
	SessionStore      string   `json:"sessionStore"`
	MovesSessionsFrom string   `json:"movesSessionsFrom,omitempty"`
	KeptClaims        []string `json:"keepClaims,omitempty"`
	Machines          []string `json:"machines,omitempty"`
	// HasProviders says that there is a --providers, whose present entries are Providers.
	HasProviders bool           `json:"furtherProviders,omitempty"`
	Providers    []ProviderFact `json:"providers,omitempty"`
}

// A ProviderFact is a further provider, and who of it may sign in.
type ProviderFact struct {
	Name         string   `json:"name"`
	Issuer       string   `json:"issuer"`
	Anyone       bool     `json:"anyone,omitempty"`
	Groups       []string `json:"groups,omitempty"`
	Users        []string `json:"users,omitempty"`
	EmailDomains []string `json:"emailDomains,omitempty"`
}

// Fact leaves out the provider's client.
func (p *FurtherProvider) Fact() ProviderFact {
	m := &p.Members
	return ProviderFact{p.Name, p.Settings.OIDCIssuer, len(m.Providers) > 0, m.Groups, m.Users, m.EmailDomains}
}

// Members returns who of the provider may sign in.
func (p *ProviderFact) Members() routes.Allow {
	members := routes.Allow{Groups: p.Groups, Users: p.Users, EmailDomains: p.EmailDomains}
	if p.Anyone {
		members.Providers = []string{p.Name}
	}
	return members
}

// Facts returns all but the Namespace and the Providers. The session store must have been chosen.
func (s *Serve) Facts(home *url.URL) (Facts, error) {
	domains, err := s.CookieDomains(home.Hostname())
	return Facts{
		Proxies:           s.Proxies(),
		HasHTTP:           s.Listen != Off,
		HasHTTPS:          s.TLSListen != Off,
		TakesChecks:       s.AuthListen != Off,
		AllowsUnrouted:    s.AuthListen != Off && s.AllowsUnrouted(),
		HasClusters:       s.Clusters != "",
		Issuer:            strings.TrimSpace(s.OIDCIssuer),
		CookieDomains:     domains,
		SessionStore:      s.SessionStore,
		MovesSessionsFrom: s.MoveSessionsFrom,
		KeptClaims:        s.KeptClaims(),
		Machines:          tidy(s.AllowMachines),
		HasProviders:      s.Providers != "",
	}, err
}

// AddFacts completes what Build and Watch have returned, for a server and for a tool that stands in for one.
func (r *Routing) AddFacts(f *Facts, building *build.Config, watching *watch.Config) {
	watching.PolicyOnly = !f.Proxies

	options, limits := &building.Options, &building.Limits
	options.SecretsUnknown = !f.Proxies
	options.KeepsNoTokens = f.SessionStore == CookieStore
	options.KnowsSignIn, options.KeptClaims, options.HasFurtherProviders = true, f.KeptClaims, f.HasProviders
	options.KnowsMachines, options.Machines = true, f.Machines
	options.Unpinned = !f.TakesChecks && !r.SpeaksNginx()
	if api := &options.GatewayAPI; r.GatewayAPI {
		api.HasHTTP, api.HasHTTPS, api.AllShared = f.HasHTTP, f.HasHTTPS, !f.Proxies
	}

	limits.CookieDomains = f.CookieDomains
	home, _ := r.Home() // Build has checked it
	if issuer, err := url.Parse(f.Issuer); err == nil && issuer.Scheme == home.Scheme && issuer.Port() == home.Port() {
		limits.IssuerHost, _, _ = urlpath.SplitHost(issuer.Host)
		limits.IssuerPath = issuer.EscapedPath()
	}
	if f.Namespace != "" && r.PublishService == "" {
		limits.OwnNamespaces = nil // which was only a guess
	}
	if f.Namespace != "" {
		limits.OwnNamespaces = append(limits.OwnNamespaces, f.Namespace)
	}
}
