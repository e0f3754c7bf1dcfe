package server

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"net/url"
	"slices"
	"sync/atomic"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/livefile"
	"github.com/gateway/gateway/internal/provider"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/session/seal"
	"github.com/gateway/gateway/internal/signin"
)

func (g *gateway) setUpSignIn() error {
	deciding := auth.Config{CrossSiteCookies: g.flags.CookieSameSite == "none", Log: g.log, Metrics: g.metrics}
	c := signin.Config{
		Conventions:   signin.Standard(g.home),
		AllowedHosts:  g.flags.AllowedHosts,
		Lifetime:      g.flags.SessionLifetime,
		Idle:          g.flags.SessionIdle,
		KeepFragments: g.flags.KeepFragments,
		Brand:         g.brand,
		Table:         g.live.Table,
		Listeners:     map[string]*url.URL{},
		Log:           g.log,
		Metrics:       g.metrics,
	}
	for _, l := range g.wanted {
		if l.Name != "" {
			c.Listeners[l.Name] = &url.URL{Scheme: string(l.Protocol), Host: l.Address}
		}
	}
	if g.flags.Proxies() {
		c.Backends = g.live
	}
	if g.flags.OIDCIssuer == "" {
		if g.flags.SessionStore == config.AutoStore {
			g.flags.SessionStore = config.CookieStore
		}
		g.log.Warn("there is no --oidc-issuer, so routes that need sign-in answer 503")
	} else if err := g.addProvider(&c, &deciding); err != nil {
		return err
	}
	deciding.JWTs, deciding.Table = c.JWTs, c.Table
	c.Decider = auth.New(deciding)
	g.signIn = signin.New(c)
	return nil
}

func (g *gateway) addProvider(c *signin.Config, deciding *auth.Config) error {
	settings, err := g.flags.OIDC()
	if err != nil {
		return err
	}
	g.chooseSessionStore()
	oidc, err := g.oidc(settings)
	if err != nil {
		return err
	}
	c.Providers = map[string]provider.Provider{"": oidc}
	c.Title = g.flags.Title()
	c.Resource.AuthorizationServers = []string{settings.Issuer}
	c.Resource.Scopes, err = g.flags.ResourceScopes(settings.Scopes)
	if err != nil {
		return err
	}
	if c.OAuthServer = g.flags.AuthorizationServer(settings.Roots); c.OAuthServer != nil {
		c.Resource = signin.ResourceMetadata{AuthorizationServers: []string{g.home.String()}}
	}
	members, set, err := g.flags.Allow()
	if err != nil {
		return err
	}
	if !set {
		return errors.New("say who may sign in: set --allow-groups, --allow-users, --allow-email-domains or --allow-anyone")
	}
	directory := provider.NewDirectory(oidc, members.EmailDomains, g.home.String())
	if err := g.followProviders(directory); err != nil {
		return err
	}
	deciding.Providers, c.Logouts = directory, directory
	c.Renewal = signin.Renewal{Interval: g.flags.SessionRefresh, ProviderIsUp: directory.IsUp}
	c.JWTs, err = g.bearers(directory, settings.Roots)
	if err != nil {
		return err
	}
	deciding.Members = members
	deciding.URL = g.home.String()
	deciding.Audiences = g.flags.Audiences()
	deciding.Home, _, _ = urlpath.SplitHost(g.home.Host)
	c.CookieDomains, err = g.flags.CookieDomains(g.home.Hostname())
	if err != nil {
		return err
	}
	c.Keys, err = g.cookieKeys()
	if err != nil {
		return err
	}
	deciding.Keys = c.Keys
	c.Store, err = g.sessionStore(c.Keys, directory)
	if err != nil {
		return err
	}
	deciding.Tokens, _ = c.Store.(auth.TokenStore)
	deciding.Standing = c.Store.Standing
	if c.Idle > 0 {
		deciding.Touch = c.Store.Touch
	}
	return nil
}

func (g *gateway) bearers(people *provider.Directory, roots *x509.CertPool) (*provider.Bearers, error) {
	others, err := g.flags.Issuers(roots)
	if err != nil {
		return nil, err
	}
	for _, issuer := range others {
		g.discoverSoon("discovery at a --machine-issuer failed; it is tried again for each token", issuer.Discover)
	}
	if !g.flags.ServiceAccounts {
		return provider.NewBearers(people, nil, others), nil
	}
	client, err := g.cluster(", as --service-accounts needs one")
	if err != nil {
		return nil, err
	}
	server, transport := client.Server()
	cluster := provider.NewClusterIssuer(server, transport, client.OwnToken())
	g.discoverSoon("the cluster's issuer cannot be read; "+
		"the gateway needs the ClusterRole system:service-account-issuer-discovery", cluster.Discover)
	return provider.NewBearers(people, cluster, others), nil
}

// discoverSoon runs discovery once the listeners are open, so that a mistake is logged before anyone tries to get in.
func (g *gateway) discoverSoon(warning string, discover func(context.Context) error) {
	g.whenListening = append(g.whenListening, g.warnIfFails(warning, discover))
}

func (g *gateway) warnIfFails(warning string, discover func(context.Context) error) func(context.Context) {
	return func(ctx context.Context) {
		if err := discover(ctx); err != nil && ctx.Err() == nil {
			g.log.Warn(warning, "error", err)
		}
	}
}

func (g *gateway) oidc(settings provider.OIDCConfig) (*provider.OIDC, error) {
	settings.Machines = g.flags.ProviderMachines()
	g.addSessionSettings(&settings)
	secret, err := g.followSecret(g.flags.ClientSecret, g.flags.OIDCClientSecretFile)
	if err != nil {
		return nil, err
	}
	settings.ClientSecret = secret
	oidc, err := provider.NewOIDC(settings)
	if err != nil {
		return nil, err
	}
	g.discoverSoon("discovery at the provider failed; it is tried again at each sign-in", oidc.Discover)
	return oidc, nil
}

// addSessionSettings tells a provider what sessions keep.
func (g *gateway) addSessionSettings(settings *provider.OIDCConfig) {
	settings.Mapping.Keep = g.flags.KeptClaims()
	settings.KeepTokens = len(g.flags.TokenNamespaces) > 0
	refreshes := g.flags.SessionRefresh > 0 || settings.KeepTokens
	settings.WantRefresh = refreshes && g.flags.SessionStore != config.CookieStore
}

func (g *gateway) cookieKeys() (*seal.Keys, error) {
	keys := &seal.Keys{}
	var current []string
	return keys, g.keepLoaded(func() error {
		secrets, err := g.flags.CookieSecrets()
		if err != nil || slices.Equal(secrets, current) {
			return err
		}
		ring, err := seal.NewKeyring(secrets...)
		if err != nil {
			return err
		}
		keys.Store(ring)
		g.live.Rechecks.All()
		if current != nil {
			g.log.Info("the cookie secrets have changed", "count", len(secrets))
		}
		current = secrets
		return nil
	}, g.flags.CookieSecretFile...)
}

// followSecret returns a function that gives the last secret which read has returned. The path may be empty.
func (s *server) followSecret(read func() (string, error), path string) (func() string, error) {
	var secret atomic.Pointer[string]
	err := s.keepLoaded(func() error {
		text, err := read()
		if err == nil {
			secret.Store(&text)
		}
		return err
	}, path)
	return func() string { return *secret.Load() }, err
}

// keepLoaded calls load now, and again whenever one of the files may have changed.
func (s *server) keepLoaded(load func() error, paths ...string) error {
	if err := load(); err != nil || cmp.Or(paths...) == "" {
		return err
	}
	var logged string
	s.spawn(func(ctx context.Context) {
		livefile.Watch(ctx, func() {
			if err := load(); err == nil {
				logged = ""
			} else if err.Error() != logged {
				logged = err.Error()
				s.log.Error("a file cannot be used; its last good content stays in force", "error", err)
			}
		}, paths...)
	})
	return nil
}
