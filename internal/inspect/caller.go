package inspect

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/build"
	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/provider"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/signin"
	"github.com/gateway/gateway/internal/translate"
)

// Asking is the flags of a command that supposes a caller.
type Asking struct {
	User             string        `env:"-" help:"Suppose that this user is signed in."`
	Group            []string      `env:"-" help:"Their groups. Default: those of their latest session in the shared store."`
	Email            string        `env:"-" help:"Their verified email address."`
	Claim            []string      `env:"-" sep:"none" placeholder:"NAME=VALUE" help:"One of their claims. Repeatable."`
	ACR              []string      `name:"acr" env:"-" help:"The acr of their sign-in."`
	AuthAge          time.Duration `env:"-" placeholder:"5m" help:"How long ago they signed in. Default: just now."`
	Machine          string        `env:"-" placeholder:"ISSUER:SUBJECT" help:"Suppose instead that this machine calls, with a valid token."`
	From             netip.Addr    `env:"-" placeholder:"ADDR" help:"The client's address."`
	SessionNamespace string        `placeholder:"NS" help:"Namespace of the store. Default: the pod's, else the context's."`

	Server
	config.Source
	config.Members
	config.Secrets
	config.Valkey

	stored  *session.Session  // their latest, if it was read
	records []*session.Record // of the store, if that was read
}

// An inquiry is a table, with a caller and the decider to ask about them.
type inquiry struct {
	*loadedTable
	who   Supposed
	flows *signin.Flows
	notes []string
}

func (c *Asking) inquire(ctx context.Context) (*inquiry, error) {
	table, err := c.read(ctx, c.Source, func(o *translate.Options) {
		o.HasFurtherProviders = o.HasFurtherProviders || c.Providers != ""
	})
	if err != nil {
		return nil, err
	}
	q := &inquiry{loadedTable: table, notes: append(table.notes(), c.readStore(ctx))}
	providers, note, err := c.providers()
	if err != nil {
		return nil, err
	}
	q.notes = append(q.notes, note)
	q.who, err = c.supposed(providers)
	if err != nil {
		return nil, err
	}
	q.flows, err = c.flows(table.Pipeline, providers)
	return q, err
}

// readStore reads the blocks, and the latest session of a user who was given no groups. It says what came of that.
func (c *Asking) readStore(ctx context.Context) (note string) {
	where := Store{Cluster: c.Cluster, SessionNamespace: c.SessionNamespace, Valkey: c.Valkey}
	where.SessionStore = config.AutoStore
	if c.facts != nil {
		where.SessionStore, where.MoveSessionsFrom = c.facts.SessionStore, c.facts.MovesSessionsFrom
	}
	if c.User+c.Machine == "" || c.ReadsFiles() && !c.HasValkey() || where.SessionStore == config.CookieStore {
		return ""
	}
	store, err := (&Selection{where, cmp.Or(c.User, c.Machine)}).find(ctx)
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
	open, err := store.sessionReader(ctx, &c.Secrets)
	if err != nil {
		return fmt.Sprintf("Their groups are not known, so give --group: %v.", err)
	}
	if len(store.sessions) == 0 {
		return "They have no session in " + store.place + "; give --group or " + store.placeFlag + "."
	}
	latest := slices.MaxFunc(store.sessions, func(a, b *session.Record) int { return a.Checked.Compare(b.Checked) })
	if c.stored = open(latest); c.stored == nil {
		return "Their groups are sealed in their session; give the gateway's --cookie-secret-file, or --group."
	}
	return fmt.Sprintf("The groups, %q, are those of the session %s.", c.stored.Groups, latest.ID)
}

func (c *Asking) knowsProviders() bool { return c.Providers != "" || c.facts != nil }

// providers returns those of --providers, or else the server's. With neither, it takes the prefix of --user for one.
func (c *Asking) providers() (directory *provider.Directory, note string, err error) {
	members, _, err := c.Allow()
	if err != nil {
		return nil, "", err
	}
	entries, err := c.FurtherProviders(nil, nil)
	var all []*provider.Further
	for _, e := range entries {
		all = append(all, &provider.Further{Name: e.Name, Members: e.Members})
	}
	if c.Providers == "" && c.facts != nil {
		for _, p := range c.facts.Providers {
			all = append(all, &provider.Further{Name: p.Name, Members: p.Members()})
		}
	}
	name, _, hasPrefix := strings.Cut(c.User, ":")
	isOwn := name == routes.DefaultProvider || c.stored != nil && c.stored.Provider == ""
	if !c.knowsProviders() && hasPrefix && !isOwn && len(validation.IsDNS1123Label(name)) == 0 {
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
func (c *Asking) supposed(providers *provider.Directory) (Supposed, error) {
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

// hasMembers reports whether the flags have a global rule for whoever is supposed to call.
func (c *Asking) hasMembers(s *session.Session) bool {
	switch {
	case c.facts != nil:
		return true
	case c.Machine != "":
		return len(c.AllowMachines) > 0
	case s != nil && s.Provider != "":
		return c.Providers != ""
	}
	_, forPeople, _ := c.Allow() // it has been checked
	return forPeople
}

func (c *Asking) flows(r *build.Pipeline, providers *provider.Directory) (*signin.Flows, error) {
	home, err := c.Home()
	if err != nil {
		return nil, err
	}
	members, set, err := c.Allow()
	if err != nil {
		return nil, err
	}
	members.Anyone = members.Anyone || !set && c.facts == nil
	if len(members.Machines) == 0 && c.facts == nil {
		members.Machines = []string{"*"}
	}
	decider := auth.New(auth.Config{
		Members:   members,
		Providers: providers,
		Standing:  func(s *session.Session) error { return session.StandingIn(c.records, s.Identity) },
		Table:     r.Live.Table,
		Home:      r.Options.Home,
		Log:       r.Sources.Log,
		Metrics:   r.Sources.Metrics,
	})
	return signin.New(signin.Config{Conventions: signin.Standard(home), Decider: decider}), nil
}
