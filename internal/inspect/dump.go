// Package inspect holds the commands that show what the gateway would do, using
// the server's own translation and decision.
package inspect

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/gateway/gateway/internal/routes"
)

// A Dump is a table with its problems.
type Dump struct {
	Routes   []Route   `json:"routes"`
	Problems []Problem `json:"problems"`
	// Notes say which settings a command has used, and what it had to do without.
	Notes []string `json:"notes,omitempty"`
}

// A Route is one route in a Dump.
type Route struct {
	ID       string   `json:"id"`
	Source   string   `json:"source"`
	Prefixes []string `json:"prefixes,omitempty"`
	Exact    []string `json:"exact,omitempty"`
	Rules
	// Stacked are the rules of other objects, such as floors, which a request must pass too.
	Stacked     []StackedRules `json:"stacked,omitempty"`
	Backend     string         `json:"backend,omitempty"`
	Shares      []Share        `json:"shares,omitempty"`
	Endpoints   int            `json:"endpoints"`
	StripPrefix bool           `json:"stripPrefix,omitempty"`
	Timeout     string         `json:"timeout"`
	Fault       string         `json:"fault,omitempty"`
}

// A Share is one of several backends of a Route.
type Share struct {
	Backend string `json:"backend,omitempty"`
	Weight  int    `json:"weight"`
	Fault   string `json:"fault,omitempty"`
}

// A Problem is one problem in a Dump.
type Problem struct {
	Source  string `json:"source"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// DumpOf describes a table, given how many endpoints each route has.
func DumpOf(table *routes.Table, endpoints func(*routes.Route) int) Dump {
	dump := Dump{Routes: []Route{}, Problems: []Problem{}}
	byPrecedence := func(a, b *routes.Route) int { return a.ID.Precedence(&b.ID) }
	for _, route := range slices.SortedFunc(table.Routes(), byPrecedence) {
		if len(route.Won) > 0 {
			dump.Routes = append(dump.Routes, describe(route, endpoints(route)))
		}
	}
	for _, p := range table.Problems() {
		dump.Problems = append(dump.Problems, problemOf(p))
	}
	return dump
}

func problemOf(o routes.Outcome) Problem {
	return Problem{o.Source.String(), string(o.Reason), o.Message}
}

func describe(route *routes.Route, endpoints int) Route {
	action := &route.Action
	r := Route{
		ID:          route.ID.String(),
		Source:      route.ID.Source.String(),
		Rules:       describeRules(route.Policy),
		Endpoints:   endpoints,
		StripPrefix: action.StripsPrefix(),
		Timeout:     action.Timeouts.Response.String(),
		Fault:       route.Fault,
	}
	if route.Broken() {
		r.Auth = routes.AuthRefuse.String()
	} else {
		r.addBackends(action)
	}
	for _, other := range route.Stacked {
		r.Stacked = append(r.Stacked,
			StackedRules{other.ID.Source.String(), other.Policy.IsFloor, describeRules(other.Policy)})
	}
	for _, m := range route.Won {
		if m.IsExact() {
			r.Exact = append(r.Exact, m.String())
		} else {
			r.Prefixes = append(r.Prefixes, m.String())
		}
	}
	return r
}

func (r *Route) addBackends(action *routes.Action) {
	for _, b := range action.Backends {
		if action.IsSplit() {
			r.Shares = append(r.Shares, Share{b.Name(), b.Weight, b.Option().Fault})
		} else if b.IsRegular() {
			r.Backend = b.Name()
		}
	}
}

// access sums up who may use the route: by its own rules, and then by those of each other object.
func (r Route) access() []string {
	if r.Fault != "" {
		return []string{"no one (broken)"}
	}
	lines := []string{r.summary()}
	for _, other := range r.Stacked {
		lines = append(lines, fmt.Sprintf("and by %s: %s", other.Source, other.summary()))
	}
	return lines
}

// WriteJSON writes one indented value.
func WriteJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// writeTable lines up columns. Tenants write some cells, so none may steer the terminal.
func writeTable(w io.Writer, rows [][]string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = printable(cell)
		}
		_, _ = fmt.Fprintln(table, strings.Join(row, "\t")) // Flush reports any error
	}
	return table.Flush()
}

func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
