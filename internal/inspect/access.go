package inspect

import (
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/inspect/reach"
	"github.com/gateway/gateway/internal/routes"
)

// Access is the command that lists who can reach what.
type Access struct {
	Asking
	Output string `short:"o" default:"text" enum:"text,csv,json" help:"One of text, csv and json."`
}

// An AccessList is the outcome of Access.
type AccessList struct {
	// Global says who may sign in at all. It holds wherever sign-in is needed.
	Global string      `json:"globalRules"`
	URLs   []AccessRow `json:"urls"`
	Notes  []string    `json:"notes"`
}

// An AccessRow is one URL, with all below it that has no row of its own.
type AccessRow struct {
	URL      string   `json:"url"`
	IsPublic bool     `json:"public"`
	Apps     []string `json:"apps"`
	Route    string   `json:"route"`
	Source   string   `json:"source"`
	// Verdict is set for one caller: "allow", "read-only", "step-up" or "unknown", with what that depends on.
	Verdict string `json:"verdict,omitempty"`
	// Who sums up the route's own rules and then Stacked, each of which must be passed too.
	Who []string `json:"who"`
	Rules
	Stacked []StackedRules `json:"stacked,omitempty"`

	needsSignIn bool
}

// Run implements the command.
func (c *Access) Run(ctx context.Context, command *kong.Context, out io.Writer) error {
	if err := c.findSettings(ctx, command, c.Source); err != nil {
		return err
	}
	guess := guessNote(c.URL, standInURL)
	c.URL = cmp.Or(c.URL, standInURL)
	q, err := c.inquire(ctx)
	if err != nil {
		return err
	}
	outcomes, incomplete := reach.List(q.Live.Table(), c.forReach())
	list := &AccessList{Global: c.globalRules(q.flows.Decider), URLs: []AccessRow{}}
	for i := range outcomes {
		row := accessRow(&outcomes[i])
		if q.who.Session != nil {
			row.Verdict = c.verdict(ctx, q, &outcomes[i])
		}
		if q.who.Session == nil || row.Verdict != "" {
			list.URLs = append(list.URLs, row)
		}
	}
	slices.SortStableFunc(list.URLs, func(a, b AccessRow) int {
		return cmp.Or(routes.TrueFirst(a.IsPublic, b.IsPublic), strings.Compare(a.URL, b.URL))
	})
	list.Notes = nonEmpty(slices.Concat(q.notes, []string{guess}, c.gaps(q, incomplete)))
	return list.write(out, c.Output, q.who.Session != nil)
}

func (c *Access) gaps(q *inquiry, incomplete []string) (notes []string) {
	for _, host := range incomplete {
		notes = append(notes, "The matches on "+host+" overlap in too many ways to list them all; see gateway routes.")
	}
	if c.facts != nil && c.facts.AllowsUnrouted {
		notes = append(notes, "Behind a front proxy, everyone who may sign in also reaches each URL that has no route.")
	}
	if s := q.who.Session; s != nil && len(q.who.Lacks) <= 1 && !q.flows.Decider.IsMember(&s.Identity) {
		notes = append(notes, "The global rules do not admit this caller as described, so give all of their groups.")
	}
	return notes
}

func accessRow(o *reach.Outcome) AccessRow {
	row := AccessRow{URL: o.Address(), IsPublic: o.IsPublic(), Apps: append([]string{}, o.Apps()...)}
	row.Route, row.Source = o.Route.ID.String(), o.Route.ID.Source.String()
	if o.IsClosed() {
		row.Auth, row.Who = routes.AuthRefuse.String(), []string{"no one (broken)"}
		return row
	}
	for i, layer := range o.Layers() {
		rules := rulesAt(layer)
		row.needsSignIn = row.needsSignIn || rules.Auth == routes.AuthRequired.String()
		source := layer.Route.ID.Source.String()
		if i == 0 {
			row.Rules, row.Who = rules, []string{rules.summary()}
		} else if !layer.Public || len(layer.Route.Policy.Guards) > 0 {
			row.Stacked = append(row.Stacked, StackedRules{source, layer.Route.Policy.IsFloor, rules})
			row.Who = append(row.Who, fmt.Sprintf("and by %s: %s", source, rules.summary()))
		}
	}
	if o.NeedsCertificate() {
		row.Who = append(row.Who, "and by its Gateway: a client certificate")
	}
	if o.MayBeProviders && row.needsSignIn {
		row.Who = append(row.Who, "unknown: a provider's own route is exempt from floors on people")
	}
	return row
}

// rulesAt returns those of a policy that hold at one URL.
func rulesAt(layer routes.Selection) Rules {
	policy := *layer.Route.Policy
	policy.PublicPaths = nil // each has a row of its own
	if layer.Public || policy.Open() {
		policy = routes.Policy{Auth: routes.AuthNone, Guards: policy.Guards, Check: policy.Check}
	}
	return describeRules(&policy)
}

// verdict is empty if the caller is surely refused.
func (c *Access) verdict(ctx context.Context, q *inquiry, o *reach.Outcome) string {
	judge := func(method string) Judgement {
		r, who := *o.Request, q.who
		r.Method, r.Client = method, c.From
		if r.IsConnection() {
			who = Supposed{Caller: auth.Nobody}
		}
		return Judge(ctx, q.flows.Decider, &r, o.Selection, who)
	}
	switch j := judge(o.Request.Method); {
	case len(j.DependsOn) > 0:
		return "unknown: it depends on " + strings.Join(texts(j.DependsOn), " and ")
	case j.Verdict() == auth.Pending, j.Verdict() == auth.Allow && o.NeedsCertificate():
		return "unknown: the route's own guards come next"
	case j.Reason == auth.StepUp:
		return "step-up"
	case j.Verdict() != auth.Allow && o.MayBeProviders && j.Floor != nil:
		return "unknown: this may be a provider's own route"
	case j.Verdict() != auth.Allow:
		return ""
	case !o.Request.IsConnection() && judge(http.MethodPost).Reason == auth.ReadOnly:
		return "read-only"
	case !j.Until.IsZero() && j.Until.After(time.Now()) && o.Route.AnyPolicy(hasGrants):
		return "allow until " + j.Until.UTC().Format(time.RFC3339)
	}
	return "allow"
}

func hasGrants(p *routes.Policy) bool { return len(p.Allow.Grants) > 0 }

func (c *Access) globalRules(decider *auth.Decider) string {
	members, isSet, _ := c.Allow() // it has been checked
	switch {
	case c.facts != nil && c.facts.Issuer == "" && !isSet:
		return "no one, as the server has no provider"
	case !isSet:
		return "unknown"
	}
	parts := []string{describeMembers(&members)}
	for _, p := range decider.Providers.Further() {
		parts = append(parts, "of the provider "+p.Name+": "+describeMembers(&p.Members))
	}
	return strings.Join(parts, "; ")
}

func describeMembers(members *routes.Allow) string {
	rules := Rules{Groups: members.Groups, Users: members.Users, EmailDomains: members.EmailDomains,
		Machines: members.Machines}
	text := rules.summary()
	if members.Anyone || len(members.Providers) > 0 {
		return "anyone with an account" + text
	}
	return strings.TrimPrefix(text, "; ")
}

func (l *AccessList) write(out io.Writer, format string, hasCaller bool) error {
	switch format {
	case "json":
		return WriteJSON(out, l)
	case "csv":
		return l.writeCSV(out)
	}
	last := "WHO"
	if hasCaller {
		last = "VERDICT"
	}
	rows := [][]string{{"", "URL", "APP", last}}
	for _, row := range l.URLs {
		mark := ""
		if row.IsPublic {
			mark = "PUBLIC"
		}
		rows = append(rows, []string{mark, row.URL, row.appsText(), cmp.Or(row.Verdict, strings.Join(row.Who, "; "))})
	}
	notes := append([]string{"Who may sign in at all: " + l.Global + "."}, l.Notes...)
	return writeTable(out, append(rows, noteRows(notes)...))
}

func (r *AccessRow) appsText() string { return cmp.Or(strings.Join(r.Apps, ", "), "-") }

// writeCSV puts the notes in each row, which may be sorted or filtered apart from the others.
func (l *AccessList) writeCSV(out io.Writer) error {
	rows := [][]string{{"url", "public", "apps", "route", "source", "verdict", "who", "also", "global_rules", "notes"}}
	for _, r := range l.URLs {
		global := ""
		if r.needsSignIn {
			global = l.Global
		}
		row := []string{r.URL, strconv.FormatBool(r.IsPublic), strings.Join(r.Apps, ", "), r.Route, r.Source, r.Verdict,
			r.Who[0], strings.Join(r.Who[1:], "; "), global, strings.Join(l.Notes, " ")}
		for i := range row {
			row[i] = inert(row[i])
		}
		rows = append(rows, row)
	}
	return csv.NewWriter(out).WriteAll(rows)
}

// formulaStart finds where a spreadsheet could begin a formula: at the start of a
// cell, which in some countries' settings is also after each semicolon or comma.
var formulaStart = regexp.MustCompile(`(^|[;,])([\s"]*[=+\-@＝＋－＠])`)

// inert keeps a spreadsheet from running a cell.
func inert(cell string) string { return formulaStart.ReplaceAllString(printable(cell), "$1'$2") }
