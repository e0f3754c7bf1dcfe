package console

import (
	"fmt"
	"html/template"
	"sync"

	"github.com/gateway/gateway/internal/inspect"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/routes"
)

// maxListed bounds the addresses and the problems in one row.
const maxListed = 5

const routeHint = "Search by name, address, group or user"

// findRoutes describes none of them, so that a page costs little more with many routes than with few.
func findRoutes(table *routes.Table, s search) (found []*routes.Route) {
	var texts []string
	for route := range table.Routes() {
		if len(s.words) > 0 {
			texts = appendTexts(texts[:0], route)
		}
		if len(route.Won) > 0 && s.finds(texts...) {
			found = append(found, route)
		}
	}
	return found
}

func appendTexts(texts []string, route *routes.Route) []string {
	texts = append(texts, route.ID.String(), route.AppName())
	for _, m := range route.Won {
		texts = append(texts, m.String())
	}
	for policy := range route.Policies {
		texts = append(append(append(texts, policy.Allow.Groups...), policy.Allow.ReadOnlyGroups...), policy.Allow.Users...)
	}
	if isPublic(route) {
		texts = append(texts, "public")
	}
	return texts
}

// isPublic reports whether some of a route can be had without sign-in.
func isPublic(route *routes.Route) bool {
	needsSignIn := func(p *routes.Policy) bool { return !p.Open() && len(p.PublicPaths)+len(p.PublicCIDRs) == 0 }
	return !route.Broken() && !route.AnyPolicy(needsSignIn)
}

// firstOf describes the first few items, and says how many more there are.
func firstOf[T any](items []T, describe func(T) string) (texts []string) {
	for i, item := range items {
		if i == maxListed {
			return append(texts, fmt.Sprintf("and %d more", len(items)-i))
		}
		texts = append(texts, describe(item))
	}
	return texts
}

type routeRow struct {
	Name, Source                string
	Addresses, Access, Problems []string
	IsPublic                    bool
	Health                      pages.Health
	Endpoints                   int
}

func (c *Console) routes(v *visit) template.HTML {
	table, s := c.Live.Table(), v.search(routeHint)
	shown, p := pageOf(v, "page", "Routes", findRoutes(table, s), pageSize)
	rows := make([]routeRow, len(shown))
	var asking sync.WaitGroup // each app's health may wait for a connection
	for i, route := range shown {
		asking.Go(func() { rows[i] = c.routeRow(table, route) })
	}
	asking.Wait()
	return render("routes", listing[routeRow]{Search: s, Pager: p, Rows: rows})
}

// A listing is a page with a search box and a table.
type listing[Row any] struct {
	Search search
	Pager  pager
	Rows   []Row
	Notes  []string
}

func (c *Console) routeRow(table *routes.Table, route *routes.Route) routeRow {
	row := routeRow{
		Name:      route.AppName(),
		Source:    route.ID.Source.String(),
		Addresses: firstOf(route.Won, routes.Match.Describe),
		Access:    inspect.AccessTo(route),
		IsPublic:  isPublic(route),
		Health:    c.Flows.HealthOf(route),
		Endpoints: c.Live.EndpointCount(route),
	}
	var problems []routes.Outcome
	for _, outcome := range table.OutcomesOf(route.ID.Source.SourceKey) {
		if outcome.IsProblem() {
			problems = append(problems, outcome)
		}
	}
	row.Problems = firstOf(problems, func(o routes.Outcome) string { return o.Message })
	return row
}

func (c *Console) problems(v *visit) template.HTML {
	s := v.search("Search by object, reason or text")
	var found []routes.Outcome
	for _, problem := range c.Live.Table().Problems() {
		if s.finds(problem.Source.String(), string(problem.Reason), problem.Message) {
			found = append(found, problem)
		}
	}
	rows, p := pageOf(v, "page", "Problems", found, pageSize)
	return render("problems", listing[routes.Outcome]{Search: s, Pager: p, Rows: rows})
}
