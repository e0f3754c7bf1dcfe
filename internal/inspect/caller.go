package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/provider"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
)

// This file makes the caller whom explain supposes.

// readStore reads the blocks, and the latest session of a user who was given no groups. It says what came of that.
func (c *Explain) readStore(ctx context.Context) (note string) {
	if c.User+c.Machine == "" || c.ReadsFiles() {
		return ""
	}
	store, err := (&Selection{Store{c.Cluster, c.SessionNamespace}, c.User}).find(ctx)
	needsGroups := c.User != "" && len(c.Group) == 0
	if err != nil && !needsGroups {
		return fmt.Sprintf("Whether they are blocked is not known: %v.", err)
	}
	if err != nil {
		return fmt.Sprintf("Their groups are not known, so give --group: %v.", err)
	}
	c.records = store.people
	if !needsGroups {
		return ""
	}
	open, err := sessionReader(&c.Secrets)
	if err != nil {
		return fmt.Sprintf("Their groups are not known, so give --group: %v.", err)
	}
	if len(store.sessions) == 0 {
		return "They have no session in namespace " + store.Namespace + "; give --group or --session-namespace."
	}
	latest := slices.MaxFunc(store.sessions, func(a, b *session.Record) int { return a.Checked.Compare(b.Checked) })
	if c.stored = open(latest); c.stored == nil {
		return "Their groups are sealed in their session; give the gateway's --cookie-secret-file, or --group."
	}
	c.Group = append([]string{}, c.stored.Groups...)
	return fmt.Sprintf("The groups, %q, are those of the session %s.", c.Group, latest.ID)
}

// providers returns those of --providers. Without that, it takes the prefix of --user for one.
func (c *Explain) providers() (directory *provider.Directory, note string, err error) {
	members, _, err := c.Allow()
	if err != nil {
		return nil, "", err
	}
	entries, err := c.FurtherProviders(nil, nil)
	var all []*provider.Further
	for _, e := range entries {
		all = append(all, &provider.Further{Name: e.Name, Members: e.Members})
	}
	name, _, hasPrefix := strings.Cut(c.User, ":")
	isOwn := name == routes.DefaultProvider || c.stored != nil && c.stored.Provider == ""
	if c.Providers == "" && hasPrefix && !isOwn && len(validation.IsDNS1123Label(name)) == 0 {
		_, domain, _ := strings.Cut(strings.ToLower(c.Email), "@")
		all = append(all, &provider.Further{Name: name,
			Members: routes.Allow{Providers: []string{name}, EmailDomains: []string{domain}}})
		note = fmt.Sprintf("With no --providers, %s is taken to be a provider that admits this person.", name)
	}
	directory = provider.NewDirectory(nil, members.EmailDomains, c.URL)
	directory.SetFurther(all)
	return directory, note, err
}

// caller is whoever the flags suppose to be asking.
func (c *Explain) caller(providers *provider.Directory) (auth.Caller, error) {
	claims, err := c.claims()
	switch {
	case c.Machine != "":
		return auth.Caller{Session: &session.Session{Identity: session.Identity{Machine: c.Machine, Claims: claims}}}, err
	case c.User == "" && c.Email == "" && len(c.Group) == 0:
		return auth.Nobody, err
	}
	from := providers.OfName(c.User)
	if c.User == "" && len(c.Group) > 0 {
		from = providers.OfName(c.Group[0])
	}
	qualify := func(name string) string {
		if from == "" || providers.OfName(name) == from {
			return name
		}
		return from + ":" + name
	}
	s := &session.Session{Authentications: []session.Authentication{{ACR: c.ACR, At: time.Now().Add(-c.AuthAge)}}}
	s.Identity = session.Identity{Provider: from, User: qualify(cmp.Or(c.User, "someone")), Claims: claims}
	s.Email, s.EmailVerified = c.Email, true
	for _, group := range c.Group {
		s.Groups = append(s.Groups, qualify(group))
	}
	if c.stored != nil && len(c.ACR) == 0 && c.AuthAge == 0 {
		s.Authentications, s.GroupsWithheld = c.stored.Authentications, c.stored.GroupsWithheld
	}
	return auth.Caller{Session: s}, err
}

func (c *Explain) claims() (map[string][]string, error) {
	if c.stored != nil && len(c.Claim) == 0 {
		return c.stored.Claims, nil
	}
	claims := map[string][]string{}
	for _, item := range c.Claim {
		name, value, found := strings.Cut(item, "=")
		if !found {
			return nil, fmt.Errorf("--claim is %q: write NAME=VALUE", item)
		}
		claims[name] = append(claims[name], value)
	}
	return claims, nil
}
