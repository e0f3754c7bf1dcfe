package server

import (
	"reflect"
	"slices"

	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/livefile"
	"github.com/gateway/gateway/internal/provider"
)

// A furtherSetting is all that a further provider's client is made of, with its files read.
type furtherSetting struct {
	flags      config.Provider
	keepClaims []string
	secret, ca string
}

// A furtherLoader keeps a directory up to date with --providers, and with the files that it names.
type furtherLoader struct {
	*gateway
	directory *provider.Directory
	// settings are those of the providers in force, by name. One that has not changed keeps its client, and so its keys.
	settings map[string]furtherSetting
}

func (g *gateway) followProviders(directory *provider.Directory) error {
	loader := &furtherLoader{gateway: g, directory: directory}
	return g.keepLoaded(loader.load, g.flags.Providers)
}

func (l *furtherLoader) load() error {
	entries, err := l.flags.FurtherProviders(l.flags.TakenByIssuers())
	if err != nil {
		return err
	}
	var all, added []*provider.Further
	settings := map[string]furtherSetting{}
	for _, e := range entries {
		p := &provider.Further{Name: e.Name, Title: e.Title, Members: e.Members, Audiences: e.Settings.OIDCAudiences}
		settings[e.Name], err = readSetting(&e)
		if err == nil && reflect.DeepEqual(settings[e.Name], l.settings[e.Name]) {
			p.OIDC = l.directory.Named(e.Name).OIDC
		} else if err == nil {
			p.OIDC, err = l.newClient(&e, settings[e.Name].secret)
			added = append(added, p)
		}
		if err != nil {
			return e.Explain(err)
		}
		all = append(all, p)
	}
	isFirst := l.settings == nil
	if !slices.EqualFunc(all, l.directory.Further(), isSameProvider) {
		l.directory.SetFurther(all)
		l.live.Rechecks.All()
		l.log.Info("the further providers have been read", "count", len(all))
	}
	l.settings = settings
	l.noteFacts(entries)
	for _, p := range added {
		l.discover(p, isFirst)
	}
	return nil
}

// noteFacts has the providers published, if they have changed.
func (l *furtherLoader) noteFacts(entries []config.FurtherProvider) {
	var facts []config.ProviderFact
	for _, e := range entries {
		facts = append(facts, e.Fact())
	}
	if former := l.providerFacts.Swap(&facts); former != nil && !reflect.DeepEqual(*former, facts) {
		l.providersChanged.Send()
	}
}

func isSameProvider(a, b *provider.Further) bool {
	return a.OIDC == b.OIDC && a.Title == b.Title && reflect.DeepEqual(a.Members, b.Members)
}

func readSetting(e *config.FurtherProvider) (furtherSetting, error) {
	secret, err := e.Settings.ClientSecret()
	setting := furtherSetting{flags: e.Settings, keepClaims: e.KeepClaims, secret: secret}
	if path := e.Settings.OIDCCAFile; path != "" {
		setting.ca, _ = livefile.ReadText(path, config.MaxPEMBytes) // making the client says what is wrong with it
	}
	return setting, err
}

func (l *furtherLoader) newClient(e *config.FurtherProvider, secret string) (*provider.OIDC, error) {
	settings, err := e.OIDC()
	if err != nil {
		return nil, err
	}
	l.addSessionSettings(&settings)
	if e.KeepClaims != nil {
		settings.Mapping.Keep = e.KeepClaims
	}
	settings.ClientSecret = func() string { return secret }
	return provider.NewOIDC(settings)
}

// discover has a mistake show in the log before anyone tries to sign in.
func (l *furtherLoader) discover(p *provider.Further, atStart bool) {
	warning := "discovery at the provider " + p.Name + " failed; it is tried again at each sign-in"
	if atStart {
		l.discoverSoon(warning, p.Discover)
		return
	}
	l.spawn(l.warnIfFails(warning, p.Discover))
}
