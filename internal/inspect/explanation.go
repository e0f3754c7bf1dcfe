package inspect

import (
	"strconv"
	"strings"

	"github.com/gateway/gateway/internal/live"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
)

// An Explanation is the outcome of Explain.
type Explanation struct {
	URL   string `json:"url"`
	Route *Route `json:"route"`
	// Match is the one of the route's that takes the request.
	Match string `json:"match,omitempty"`
	// Steps are what an allowed request still goes through, in order.
	Steps []string `json:"steps,omitempty"`
	// Target is the path and query that a backend gets.
	Target   string   `json:"target,omitempty"`
	Backends []string `json:"backends,omitempty"`
	Verdict  string   `json:"verdict"`
	Reason   string   `json:"reason"`
	// By is the object whose rules refuse, if that is a floor or another object than the route's own.
	By  string `json:"by,omitempty"`
	Why string `json:"why"`
	// Notes say what was not given, and what was supposed in its place.
	Notes []string `json:"notes,omitempty"`
}

func (e *Explanation) describeRoute(r *request.Request, selected *routes.Selection, plan *live.Plan, endpoints int) {
	route := selected.Route
	e.Route = new(describe(route, endpoints))
	if m, found := selected.Match(r); found {
		e.Match = m.Describe()
	}
	if route.Broken() {
		return
	}
	e.Steps = plan.Describe()
	if route.Action.NeedsNoBackend() {
		return
	}
	e.Backends = plan.DescribeBackends()
	if route.Policy.IsTunnel { // its backend gets no request
		return
	}
	target, err := live.Rewritten(route.Action.Rewrite, new(selected.Values(r, false)))
	e.Target = target
	if err != nil {
		e.Target = "none: " + err.Error()
	}
}

// Rows returns each line of the answer, as a label and a value.
func (e *Explanation) Rows(home string) [][]string {
	rows := [][]string{{"URL:", e.URL}}
	add := func(label string, values ...string) {
		for _, value := range values {
			if value != "" {
				rows = append(rows, []string{label, value})
				label = ""
			}
		}
	}
	if e.Route == nil {
		add("Route:", "none under "+home)
	} else {
		add("Route:", e.Route.ID+", from "+e.Route.Source)
		add("Match:", e.Match)
		add("Access:", e.Route.access()...)
		add("Then:", strings.Join(e.Steps, "; "))
		add("Sent as:", e.Target)
		add("Backends:", e.Backends...)
		add("Endpoints:", strconv.Itoa(e.Route.Endpoints))
	}
	add("Verdict:", e.Verdict+" ("+e.Reason+")")
	add("By:", e.By)
	add("Why:", e.Why)
	add("Note:", e.Notes...)
	return rows
}

// AccessTo sums up who may use a route: by its own rules, and then by those of each other object.
func AccessTo(route *routes.Route) []string { return describe(route, 0).access() }
