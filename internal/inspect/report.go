package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/watch/manifest"
	"github.com/gateway/gateway/internal/watch/store"
)

// A Verdict says what becomes of an object.
type Verdict string

// The verdicts.
const (
	Served    Verdict = "served"
	Different Verdict = "different" // served, with a named difference
	Refused   Verdict = "refused"   // in whole or in part
)

// A Report is the outcome of Check.
type Report struct {
	// Errors are about the files themselves.
	Errors    []string  `json:"errors"`
	Ingresses []Finding `json:"ingresses"`
	// Services are only those of which there is something to say.
	Services []Finding `json:"services"`
	// GatewayAPI has the objects of that API of which there is something to say.
	GatewayAPI []Finding `json:"gatewayAPI"`
	// Unserved tells of what was not read, or would not be served.
	Unserved []string `json:"unserved"`
	Totals   Totals   `json:"totals"`

	paths map[routes.SourceKey]string
}

// A Finding is what there is to say of one object.
type Finding struct {
	Kind      string  `json:"kind"`
	Namespace string  `json:"namespace"`
	Name      string  `json:"name"`
	File      string  `json:"file"`
	Verdict   Verdict `json:"verdict"`
	// Problems close a route, or are a wrong value of a gateway/ annotation.
	Problems    []string `json:"problems,omitempty"`
	Differences []string `json:"differences,omitempty"`
	Notes       []string `json:"notes,omitempty"`
}

func (f Finding) object() string {
	return routes.SourceKey{Kind: f.Kind, Object: routes.Object{Namespace: f.Namespace, Name: f.Name}}.String()
}

func (r *Report) findings() []Finding { return slices.Concat(r.Services, r.GatewayAPI, r.Ingresses) }

// Totals count the Ingresses.
type Totals struct {
	Served    int `json:"served"`
	Different int `json:"different"`
	Refused   int `json:"refused"`
	// Skipped are of another class.
	Skipped int `json:"skipped"`
}

func (t *Totals) count(v Verdict) {
	switch v {
	case Served:
		t.Served++
	case Different:
		t.Different++
	case Refused:
		t.Refused++
	}
}

func newReport(table *routes.Table, files []*manifest.File, failures []error, found findings) *Report {
	r := &Report{Errors: []string{}, Ingresses: []Finding{}, Services: []Finding{}, GatewayAPI: []Finding{}}
	r.paths = map[routes.SourceKey]string{}
	for _, failure := range failures {
		r.Errors = append(r.Errors, failure.Error())
	}
	for _, file := range files {
		for _, object := range file.Objects {
			key := store.KeyOf(object)
			r.paths[routes.SourceKey{Kind: key.Kind, Object: key.Object}] = file.Path
		}
	}
	byName := func(a, b routes.SourceKey) int { return cmp.Or(a.Compare(b.Object), strings.Compare(a.Kind, b.Kind)) }
	for _, key := range slices.SortedFunc(maps.Keys(r.paths), byName) {
		outcomes := append(table.OutcomesOf(key), found[key]...)
		switch f := r.findingOf(key, outcomes); {
		case key.Kind == routes.KindIngress && len(outcomes) == 0:
			r.Totals.Skipped++
		case key.Kind == routes.KindIngress:
			r.Ingresses = append(r.Ingresses, f)
			r.Totals.count(f.Verdict)
		case len(outcomes) == 0:
		case key.Kind == routes.KindService:
			r.Services = append(r.Services, f)
		default:
			r.GatewayAPI = append(r.GatewayAPI, f)
		}
	}
	return r
}

func (r *Report) findingOf(key routes.SourceKey, outcomes []routes.Outcome) Finding {
	f := Finding{Kind: key.Kind, Namespace: key.Namespace, Name: key.Name, File: r.paths[key], Verdict: Served}
	for _, o := range outcomes {
		isOurs := key.Kind != routes.KindIngress || strings.HasPrefix(o.Message, "gateway/")
		switch {
		case o.Reason == routes.ReasonNote:
			f.Notes = append(f.Notes, o.Message)
		case !o.IsProblem():
		case o.Reason != routes.ReasonIgnored:
			f.Verdict = Refused
			f.Problems = append(f.Problems, o.Message)
		case isOurs:
			f.Problems = append(f.Problems, o.Message)
		default:
			f.Differences = append(f.Differences, o.Message)
		}
	}
	if f.Verdict == Served && len(f.Problems)+len(f.Differences) > 0 {
		f.Verdict = Different
	}
	return f
}

func (r *Report) failure(allowsDifferences bool) error {
	count := len(r.Errors)
	for _, f := range r.findings() {
		count += len(f.Problems)
		if !allowsDifferences {
			count += len(f.Differences)
		}
	}
	if count == 0 {
		return nil
	}
	return errors.New(counted(count, "problem"))
}

// problemRows has a line for each problem and difference, and each note on Gateway API, with its file.
func (r *Report) problemRows() (rows [][]string) {
	for _, message := range r.Errors {
		rows = append(rows, []string{message})
	}
	for _, f := range r.findings() {
		for _, message := range slices.Concat(f.Problems, f.Differences) {
			rows = append(rows, []string{fmt.Sprintf("%s: %s: %s", f.File, f.object(), message)})
		}
	}
	for _, f := range r.GatewayAPI {
		for _, note := range f.Notes {
			rows = append(rows, []string{fmt.Sprintf("%s: %s: %s", f.File, f.object(), note)})
		}
	}
	return rows
}

var verdictTexts = map[Verdict]string{
	Served:    "served as it is",
	Different: "served with a difference",
	Refused:   "refused",
}

// moveRows has each Ingress's verdict, and then the totals.
func (r *Report) moveRows(ingressAuth routes.Auth) (rows [][]string) {
	add := func(label string, messages ...string) {
		for _, message := range messages {
			rows = append(rows, []string{label + message})
		}
	}
	add("", r.Errors...)
	for _, f := range r.findings() {
		add("", f.object()+": "+verdictTexts[f.Verdict])
		add("  problem: ", f.Problems...)
		add("  difference: ", f.Differences...)
		add("  note: ", f.Notes...)
	}
	if ingressAuth == routes.AuthRequired && len(r.Ingresses) > 0 {
		add("", "Each needs sign-in unless it has gateway/auth. To keep them as open as they are, add --ingress-auth none.")
	}
	t := r.Totals
	if t == (Totals{}) && len(r.GatewayAPI) > 0 {
		return rows
	}
	if len(r.Ingresses) > 0 {
		add("", "For what no annotation shows, such as an app's X-Accel-Redirect, see Differences in docs/nginx-dialect.md.")
	}
	add("", fmt.Sprintf("Ingresses: %d served as they are, %d with a difference, %d refused, %d of another class",
		t.Served, t.Different, t.Refused, t.Skipped))
	return rows
}
