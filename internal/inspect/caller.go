package inspect

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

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
	return fmt.Sprintf("The groups, %q, are those of the session %s.", c.stored.Groups, latest.ID)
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

// supposed is whoever the flags suppose to be asking.
func (c *Explain) supposed(providers *provider.Directory) (Supposed, error) {
	who := Description{User: c.User, Email: c.Email, Machine: c.Machine, Groups: c.Group, Latest: c.stored}
	if c.stored == nil || len(c.ACR) > 0 || c.AuthAge != 0 {
		who.SignIn = &session.Authentication{ACR: c.ACR, At: time.Now().Add(-c.AuthAge)}
	}
	if len(c.Claim) > 0 {
		who.Claims = map[string][]string{}
	}
	for _, item := range c.Claim {
		name, value, found := strings.Cut(item, "=")
		if !found {
			return Supposed{}, fmt.Errorf("--claim is %q: write NAME=VALUE", item)
		}
		who.Claims[name] = append(who.Claims[name], value)
	}
	return who.Suppose(providers), nil
}
