// Package inspect holds the commands that show what the gateway would do, using
// the server's own translation and decision.
package inspect

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/watch"
)

// A Dump is a table with its problems.
type Dump struct {
	Routes   []Route   `json:"routes"`
	Problems []Problem `json:"problems"`
}

// A Route is one route in a Dump.
type Route struct {
	ID           string   `json:"id"`
	Source       string   `json:"source"`
	Prefixes     []string `json:"prefixes,omitempty"`
	Exact        []string `json:"exact,omitempty"`
	Auth         string   `json:"auth"`
	Groups       []string `json:"allowGroups,omitempty"`
	Users        []string `json:"allowUsers,omitempty"`
	EmailDomains []string `json:"allowEmailDomains,omitempty"`
	CIDRs        []string `json:"allowCIDRs,omitempty"`
	PublicPaths  []string `json:"publicPaths,omitempty"`
	Backend      string   `json:"backend,omitempty"`
	Endpoints    int      `json:"endpoints"`
	StripPrefix  bool     `json:"stripPrefix,omitempty"`
	Timeout      string   `json:"timeout"`
	Fault        string   `json:"fault,omitempty"`
}

// A Problem is one problem in a Dump.
type Problem struct {
	Source  string `json:"source"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// DumpOf describes a state, given how many endpoints each route has.
func DumpOf(state *watch.State, endpoints func(*routes.Route) int) Dump {
	dump := Dump{Routes: []Route{}, Problems: []Problem{}}
	for _, route := range state.Table.Routes {
		if len(route.Won) > 0 {
			dump.Routes = append(dump.Routes, describe(route, endpoints(route)))
		}
	}
	for _, p := range state.Problems {
		dump.Problems = append(dump.Problems, Problem{p.Source.String(), string(p.Reason), p.Message})
	}
	return dump
}

func describe(route *routes.Route, endpoints int) Route {
	policy := &route.Policy
	r := Route{ID: route.ID(), Source: route.Source.String(), Auth: policy.Auth.String(), Fault: route.Fault,
		Groups: policy.Allow.Groups, Users: policy.Allow.Users, EmailDomains: policy.Allow.EmailDomains, PublicPaths: policy.PublicPaths,
		Endpoints: endpoints, StripPrefix: route.StripPrefix, Timeout: route.Timeouts.Response.String()}
	if route.Broken() {
		r.Auth = routes.AuthRefuse.String()
	} else {
		r.Backend = strings.TrimSuffix(route.Backend.Service.String()+":"+route.Backend.PortName, ":")
	}
	for _, network := range policy.CIDRs {
		r.CIDRs = append(r.CIDRs, network.String())
	}
	for _, claim := range route.Won {
		if claim.Exact {
			r.Exact = append(r.Exact, route.Where(claim.Host, claim.Path))
		} else {
			r.Prefixes = append(r.Prefixes, route.Where(claim.Host, claim.Path))
		}
	}
	return r
}

// access sums up who may use the route.
func (r Route) access() string {
	if r.Fault != "" {
		return "no one (broken)"
	}
	parts := []string{map[string]string{"required": "sign-in", "optional": "everyone, named", "none": "everyone"}[r.Auth]}
	for _, rule := range []struct {
		name  string
		items []string
	}{{"groups", r.Groups}, {"users", r.Users}, {"domains", r.EmailDomains}, {"from", r.CIDRs}, {"public", r.PublicPaths}} {
		if len(rule.items) > 0 {
			parts = append(parts, rule.name+" "+strings.Join(rule.items, ","))
		}
	}
	return strings.Join(parts, "; ")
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
			if strings.ContainsFunc(cell, func(r rune) bool { return !unicode.IsPrint(r) }) {
				row[i] = strconv.Quote(cell)
			}
		}
		_, _ = fmt.Fprintln(table, strings.Join(row, "\t")) // Flush reports any error
	}
	return table.Flush()
}
