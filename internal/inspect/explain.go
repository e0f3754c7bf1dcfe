package inspect

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/provider"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
)

// Explain is the command that says what becomes of one request.
type Explain struct {
	Target string   `arg:"" name:"address" help:"The URL to explain, or a path under --url."`
	On     string   `env:"-" placeholder:"NAME" help:"The named listener that takes the request, or a Gateway as NS/NAME. Default: the main ones, else the Gateway that has a route."`
	Method string   `env:"-" default:"GET" help:"The request's method."`
	Header []string `env:"-" sep:"none" placeholder:"NAME:VALUE" help:"One of its headers. Repeatable."`
	Asking
	Output
}

// Run implements the command.
func (c *Explain) Run(ctx context.Context, command *kong.Context, out io.Writer) error {
	if err := c.findSettings(ctx, command, c.Source); err != nil {
		return err
	}
	asked, err := c.request()
	if err != nil {
		return err
	}
	// Prefix routes are on the home host, which is most likely the one asked about.
	notes := []string{guessNote(c.URL, asked.Scheme+"://"+asked.Host)}
	c.URL = cmp.Or(c.URL, asked.Scheme+"://"+asked.Host)
	q, err := c.inquire(ctx)
	if err != nil {
		return err
	}
	notes = append(notes, q.notes...)

	e, j := Explainer{q.flows, q.Live, !c.hasMembers(q.who.Session)}.Explain(ctx, asked, q.who)
	if j.Floor != nil && j.Refusal == nil && c.forReach().MayBeProviders(q.Live.Table(), asked) {
		e.Verdict, e.Why = auth.Pending.String(), mayBeProviders+" Otherwise: "+e.Why
	}
	if !j.IsReserved {
		e.Why += hint(&j)
		notes = slices.Concat(notes, c.notGiven(&j.Decision), c.unknownProviders(&j.Decision, q.flows.Decider.Providers))
		if problems := q.Live.Table().Problems(); e.Route == nil && len(problems) > 0 {
			notes = append(notes, "gateway routes lists "+counted(len(problems), "problem")+", which may be why.")
		}
	}
	e.Notes = nonEmpty(notes)
	if c.Output.Output == "json" {
		e.Why = strings.Join(append([]string{e.Why}, e.Notes...), " ") // for those who read only this
		return WriteJSON(out, e)
	}
	e.Notes = slices.DeleteFunc(e.Notes, func(note string) bool { return note == c.settingsNote })
	return writeTable(out, append(e.Rows(c.URL), strings.SplitN(c.settingsNote, " ", 2)))
}

const mayBeProviders = "This may be a provider's own route, for which no floor on people holds; only the server knows."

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

// notGiven says what the answer had to do without.
func (c *Explain) notGiven(d *auth.Decision) (notes []string) {
	if c.facts != nil {
		return nil
	}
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
	if !c.knowsProviders() || d.Reason != auth.NotAdmitted {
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
