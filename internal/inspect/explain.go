package inspect

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/build"
	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/provider"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/signin"
)

// Explain is the command that says what becomes of one request.
type Explain struct {
	Target           string        `arg:"" name:"address" help:"The URL to explain, or a path under --url."`
	User             string        `env:"-" help:"Suppose that this user is signed in."`
	Group            []string      `env:"-" help:"Their groups. Default: those of their latest session in the kubernetes store."`
	Email            string        `env:"-" help:"Their verified email address."`
	Claim            []string      `env:"-" sep:"none" placeholder:"NAME=VALUE" help:"One of their claims. Repeatable."`
	ACR              []string      `name:"acr" env:"-" help:"The acr of their sign-in."`
	AuthAge          time.Duration `env:"-" placeholder:"5m" help:"How long ago they signed in. Default: just now."`
	Machine          string        `env:"-" placeholder:"ISSUER:SUBJECT" help:"Suppose instead that this machine calls, with a valid token."`
	From             netip.Addr    `env:"-" placeholder:"ADDR" help:"The client's address."`
	On               string        `env:"-" placeholder:"NAME" help:"The named listener that takes the request, or a Gateway as NS/NAME. Default: the main ones, else the Gateway that has a route."`
	Method           string        `env:"-" default:"GET" help:"The request's method."`
	Header           []string      `env:"-" sep:"none" placeholder:"NAME:VALUE" help:"One of its headers. Repeatable."`
	SessionNamespace string        `placeholder:"NS" help:"Namespace of the store. Default: the pod's, else the context's."`

	config.Routing
	config.Source
	config.Members
	config.Secrets
	Output

	stored  *session.Session  // their latest, if it was read
	records []*session.Record // of the store, if that was read
}

// Run implements the command.
func (c *Explain) Run(ctx context.Context, out io.Writer) error {
	asked, err := c.request()
	if err != nil {
		return err
	}
	// Prefix routes are on the home host, which is most likely the one asked about.
	notes := []string{guessNote(c.URL, asked.Scheme+"://"+asked.Host)}
	c.URL = cmp.Or(c.URL, asked.Scheme+"://"+asked.Host)
	r, err := read(ctx, c.Routing, c.Source, c.Providers != "")
	if err != nil {
		return err
	}
	notes = append(notes, r.notes()...)
	notes = append(notes, c.readStore(ctx))
	providers, note, err := c.providers()
	if err != nil {
		return err
	}
	notes = append(notes, note)
	who, err := c.supposed(providers)
	if err != nil {
		return err
	}
	flows, err := c.flows(r.Pipeline, providers)
	if err != nil {
		return err
	}
	e, j := Explainer{flows, r.Live, !c.hasMembers(who.Session)}.Explain(ctx, asked, who)
	if !j.IsReserved {
		e.Why += hint(&j)
		notes = slices.Concat(notes, c.notGiven(&j.Decision), c.unknownProviders(&j.Decision, providers))
		if problems := r.Live.Table().Problems(); e.Route == nil && len(problems) > 0 {
			notes = append(notes, "gateway routes lists "+counted(len(problems), "problem")+", which may be why.")
		}
	}
	e.Notes = slices.DeleteFunc(notes, func(note string) bool { return note == "" })
	if c.Output.Output == "json" {
		e.Why = strings.Join(append([]string{e.Why}, e.Notes...), " ") // for those who read only this
		return WriteJSON(out, e)
	}
	return writeTable(out, e.Rows(c.URL))
}

// hint names the flags that would take the answer further.
func hint(j *Judgement) string {
	var flags []string
	for _, fact := range j.DependsOn {
		flags = append(flags, [...]string{Groups: "--group", Email: "--email", Claims: "--claim", Address: "--from"}[fact])
	}
	switch {
	case len(flags) > 0:
		return " Add " + strings.Join(flags, " and ") + "."
	case j.Reason == auth.SignedOut:
		return " Add --user and --group to see what follows."
	case j.Reason == auth.StepUp:
		return " Add --acr or --auth-age to see what follows."
	}
	return ""
}

// hasMembers reports whether the flags have a global rule for whoever is supposed to call.
func (c *Explain) hasMembers(s *session.Session) bool {
	switch {
	case c.Machine != "":
		return len(c.AllowMachines) > 0
	case s != nil && s.Provider != "":
		return c.Providers != ""
	}
	_, forPeople, _ := c.Allow() // it has been checked
	return forPeople
}

// notGiven says what the answer had to do without.
func (c *Explain) notGiven(d *auth.Decision) (notes []string) {
	if d.Session != nil && !c.hasMembers(d.Session) {
		notes = append(notes, "None of the server's --allow- flags for this caller was given, so they were not applied. "+
			"They come first, and may refuse.")
	}
	if d.Route == nil && !c.GatewayAPI {
		notes = append(notes, "Objects of Gateway API were not read; if the server reads them, add --gateway-api.")
	}
	if d.Route == nil {
		notes = append(notes, fmt.Sprintf("Ingress objects were read with --ingress-class %s.", c.IngressClass))
	}
	if d.Route != nil && len(c.Claim) > 0 && c.Machine == "" {
		notes = append(notes, "A person's claim counts only if --keep-claims, or their provider's keepClaims, names it.")
	}
	if d.Route != nil && len(c.HostNamespaces)+len(c.PublicNamespaces) == 0 && d.Reason == auth.Public {
		notes = append(notes, "No --public-namespaces or --host-namespaces was given; the server's may forbid this route.")
	}
	return notes
}

// unknownProviders names those that the deciding rules admit, and --providers lacks.
func (c *Explain) unknownProviders(d *auth.Decision, providers *provider.Directory) (notes []string) {
	if c.Providers == "" || d.Reason != auth.NotAdmitted {
		return nil
	}
	for _, name := range d.Rules().Policy.Allow.Providers {
		if name != routes.AnyProvider && providers.Named(name) == nil {
			notes = append(notes, fmt.Sprintf("gateway/allow-providers has %q, which is not in --providers.", name))
		}
	}
	return notes
}

func (c *Explain) request() (*request.Request, error) {
	r, err := NewRequest(c.Method, c.Target, cmp.Or(c.URL, standInURL), c.From)
	if err != nil {
		return nil, err
	}
	r.Listener = c.On
	for _, line := range c.Header {
		name, value, found := strings.Cut(line, ":")
		if !found {
			return nil, fmt.Errorf("--header is %q: write NAME:VALUE", line)
		}
		r.Header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	return r, nil
}

func (c *Explain) flows(r *build.Pipeline, providers *provider.Directory) (*signin.Flows, error) {
	home, err := c.Home()
	if err != nil {
		return nil, err
	}
	members, set, err := c.Allow()
	if err != nil {
		return nil, err
	}
	members.Anyone = members.Anyone || !set
	if len(members.Machines) == 0 {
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
