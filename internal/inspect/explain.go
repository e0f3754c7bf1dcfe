package inspect

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/auth/guard"
	"github.com/gateway/gateway/internal/build"
	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/provider"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/signin"
)

var someClient = netip.MustParseAddr("127.0.0.1")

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
	From             netip.Addr    `env:"-" placeholder:"ADDR" help:"The client's address. Default: 127.0.0.1."`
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
	table := r.Live.Table()
	asked.Listener = listenerFor(table, *asked)
	notes = append(notes, r.notes()...)
	notes = append(notes, c.readStore(ctx))
	providers, note, err := c.providers()
	if err != nil {
		return err
	}
	notes = append(notes, note)
	caller, err := c.caller(providers)
	if err != nil {
		return err
	}
	flows, err := c.flows(r.Pipeline, providers)
	if err != nil {
		return err
	}
	e := Explanation{
		URL:     asked.Scheme + "://" + asked.Host + asked.Target,
		Verdict: "reserved",
		Reason:  "reserved",
		Why:     "The gateway answers this path itself.",
	}
	selected := table.Match(asked)
	d := flows.Decider.Suppose(ctx, auth.Attempt{Request: asked, Who: caller}, selected)
	if !flows.Reserved(asked.Path) && !flows.WantsMetadata(asked, &selected, &d) {
		e.Verdict = d.Verdict().String()
		e.Reason = d.Reason.String()
		e.Why = why(flows, asked, &d, c.hasMembers(d.Session))
		if by := d.Rules(); by != selected.Route && by != nil && d.Verdict() < auth.Pending {
			e.By = by.ID.Source.String()
		}
		if selected.Route != nil {
			e.describeRoute(asked, &selected, r.Live)
		}
		if d.Verdict() == auth.Pending {
			e.Reason = auth.RefusedByGuard.String()
			e.Why += " The route's own guards come next, and may still refuse it."
		}
		notes = append(notes, c.notGiven(&d)...)
		notes = append(notes, c.unknownProviders(&d, providers)...)
		if problems := table.Problems(); selected.Route == nil && len(problems) > 0 {
			notes = append(notes, "gateway routes lists "+counted(len(problems), "problem")+", which may be why.")
		}
	}
	e.Notes = slices.DeleteFunc(notes, func(note string) bool { return note == "" })
	if c.Output.Output == "json" {
		e.Why = strings.Join(append([]string{e.Why}, e.Notes...), " ") // for those who read only this
		return WriteJSON(out, e)
	}
	return writeTable(out, e.rows(c.URL))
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
	if d.Route != nil && !c.From.IsValid() && d.Route.AnyPolicy(looksAtAddress) {
		notes = append(notes, fmt.Sprintf("The route has rules on addresses. With no --from, the client is %s.", someClient))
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

func looksAtAddress(p *routes.Policy) bool {
	return len(p.PublicCIDRs) > 0 || routes.GuardsOf[*guard.Addresses](p.Guards) != nil
}

func (c *Explain) request() (*request.Request, error) {
	address, _, _ := strings.Cut(c.Target, "#")
	if strings.HasPrefix(address, "/") {
		address = strings.TrimSuffix(cmp.Or(c.URL, standInURL), "/") + address
	} else if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	r := &request.Request{
		Method:   strings.ToUpper(c.Method),
		Header:   http.Header{},
		Client:   cmp.Or(c.From, someClient),
		Listener: c.On,
	}
	for _, line := range c.Header {
		name, value, found := strings.Cut(line, ":")
		if !found {
			return nil, fmt.Errorf("--header is %q: write NAME:VALUE", line)
		}
		r.Header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	r.Scheme, r.Host, r.Target = urlpath.SplitURL(address)
	if err := r.Parse(); err != nil {
		return nil, fmt.Errorf("%q: %w", c.Target, err)
	}
	return r, nil
}

// listenerFor returns a Gateway's port, if the request names that Gateway, or has a route only there.
func listenerFor(table *routes.Table, r request.Request) string {
	named := r.Listener
	if named == "" && table.Match(&r).Route != nil {
		return ""
	}
	number := r.PortOrDefault()
	for _, port := range table.Ports() {
		r.Listener = port.Name
		isCandidate := named == "" && strings.HasSuffix(port.Name, ":"+number)
		if port.Name == named+":"+number || isCandidate && table.Match(&r).Route != nil {
			return port.Name
		}
	}
	return named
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

func describeUser(s *session.Session) string {
	if s.Machine != "" {
		return "the machine " + s.Machine + "."
	}
	return fmt.Sprintf("%s, with the groups %q and the email address %q.", s.User, s.Groups, s.Email)
}

func why(flows *signin.Flows, r *request.Request, d *auth.Decision, hasMembers bool) string {
	switch d.Reason {
	case auth.Public:
		return "This path needs no sign-in."
	case auth.Admitted:
		if !d.Until.IsZero() {
			return fmt.Sprintf("The rules admit %s until %s.", d.User(), d.Until.UTC().Format(time.RFC3339))
		}
		if !hasMembers {
			return "The route's rules admit " + cmp.Or(d.User(), d.Machine()) + "."
		}
		return "The global rules and the route's admit " + cmp.Or(d.User(), d.Machine()) + "."
	case auth.SignedOut:
		return "No one is signed in, so a browser is sent to the provider. Add --user and --group to see what follows."
	case auth.NotAMember:
		if name := d.Session.Provider; name != "" {
			return fmt.Sprintf("403: the allow of %s in --providers, which comes before the route's rules, does not admit %s",
				name, describeUser(d.Session))
		}
		return "403: the gateway's own --allow- flags, which come before the route's rules, do not admit " +
			describeUser(d.Session)
	case auth.NotAdmitted:
		if d.Floor != nil {
			return fmt.Sprintf("403: the floor of %s does not admit %s", d.Floor.ID.Source, describeUser(d.Session))
		}
		return "403: the route's rules do not admit " + describeUser(d.Session)
	case auth.StepUp:
		return fmt.Sprintf("All other rules admit %s, but %s asks for %s. A browser is sent to the provider, "+
			"and a token gets 401. Add --acr or --auth-age to see what follows.", d.User(), d.Rules().ID.Source, d.StepUp)
	default:
		page := flows.RefusalPage(r, d)
		return strings.Join(strings.Fields(fmt.Sprintf("%d %s. %s %s", page.Status, page.Title, page.Text, page.Detail)), " ")
	}
}
