package console

import (
	"context"
	"html/template"
	"net/http"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/inspect"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
)

const groupsOnPage = 8

// A column is one kind of caller.
type column struct {
	Title   string
	IsGroup bool
	// IsOutside says that the global rules do not admit someone for being in this group alone.
	IsOutside bool
	who       inspect.Supposed
}

// A cell says whether a caller can open an app.
type cell struct {
	Answer    string // yes, no, read-only or conditional
	Condition string
}

type gridRow struct {
	Name, Address string
	Cells         []cell
}

func (c *Console) grid(v *visit) template.HTML {
	table, s := c.Live.Table(), v.search(routeHint)
	shown, apps := pageOf(v, "page", "Apps", findRoutes(table, s), pageSize)
	groups := v.list("groups")
	if groups == nil {
		groups = groupsNamedBy(shown)
	}
	groups, groupPager := pageOf(v, "columns", "Groups", groups, groupsOnPage)
	columns := c.columnsFor(groups)
	decider := c.Flows.Decider.WithoutGlobalRules()
	rows := make([]gridRow, len(shown))
	for i, route := range shown {
		rows[i] = gridRow{Name: route.AppName(), Address: route.Won[0].Describe()}
		for _, column := range columns {
			rows[i].Cells = append(rows[i].Cells, judgeCell(v.ctx, decider, table, route, column.who))
		}
	}
	return render("grid", struct {
		listing[gridRow]
		Groups     string
		Columns    []column
		GroupPager pager
	}{listing[gridRow]{Search: s, Pager: apps, Rows: rows}, v.field("groups"), columns, groupPager})
}

func groupsNamedBy(shown []*routes.Route) (groups []string) {
	seen := map[*routes.Policy]bool{} // many routes may share one with long lists
	for _, route := range shown {
		for policy := range route.Policies {
			if !seen[policy] {
				seen[policy] = true
				groups = append(groups, inspect.GroupsNamedBy(policy)...)
			}
		}
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

func (c *Console) columnsFor(groups []string) []column {
	decider := c.Flows.Decider
	person := func(provider string, groups ...string) inspect.Supposed {
		s := &session.Session{ID: "supposed", Identity: session.Identity{Provider: provider, Groups: groups}}
		return inspect.Supposed{Caller: auth.Caller{Session: s}, Lacks: []inspect.Fact{inspect.Email, inspect.Claims}}
	}
	columns := []column{
		{Title: "Signed out", who: inspect.Supposed{Caller: auth.Nobody}},
		{Title: "Signed in", who: person("")},
	}
	for _, group := range groups {
		who := person(decider.Providers.OfName(group), group)
		columns = append(columns, column{group, true, !decider.IsMember(&who.Session.Identity), who})
	}
	return columns
}

// visitTo returns a request for a route's first address, from an address that is not known.
func visitTo(route *routes.Route, method string) *request.Request {
	m := route.Won[0]
	r := &request.Request{Method: method, Host: m.Host, Hostname: m.Host, Path: "/", Header: http.Header{}}
	switch m.Kind {
	case routes.Connection:
		r.Method = ""
	case routes.Prefix, routes.Exact:
		r.Path = urlpath.EscapePath(m.Path)
	default:
	}
	r.Target = r.Path
	return r
}

func judgeCell(
	ctx context.Context, decider *auth.Decider, table *routes.Table, route *routes.Route, who inspect.Supposed,
) cell {
	judge := func(method string) inspect.Judgement {
		r := visitTo(route, method)
		selected := table.Select(route, r)
		selected.Public = !route.Broken() && route.Policy.Auth == routes.AuthNone // a public path is not the app
		if r.IsConnection() {
			who = inspect.Supposed{Caller: auth.Nobody}
		}
		return inspect.Judge(ctx, decider, r, selected, who)
	}
	switch j := judge(http.MethodGet); {
	case len(j.DependsOn) > 0:
		var facts []string
		for _, fact := range j.DependsOn {
			facts = append(facts, fact.String())
		}
		return cell{"conditional", "on " + strings.Join(facts, ", ")}
	case j.Verdict() == auth.Pending:
		return cell{"conditional", "on the route's guards"}
	case j.Reason == auth.StepUp:
		return cell{"conditional", "on a step-up"}
	case j.Verdict() != auth.Allow && isPublic(route) && len(route.Policy.PublicPaths) > 0:
		return cell{"no", "but some paths are public"}
	case j.Verdict() != auth.Allow:
		return cell{Answer: "no"}
	case judge(http.MethodPost).Reason == auth.ReadOnly:
		return cell{Answer: "read-only"}
	}
	return cell{Answer: "yes"}
}
