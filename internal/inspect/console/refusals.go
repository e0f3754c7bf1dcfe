package console

import (
	"html/template"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/signin/refused"
)

type refusalRow struct {
	refused.Refusal
	Replica string
}

func (c *Console) refusals(v *visit) template.HTML {
	s := v.search("A user, a request ID or a client's address")
	answers, silent := c.Replicas.askAll(v.ctx,
		strings.TrimLeft(strings.TrimPrefix(s.Query, "Request ID"), ": ")) // as pages show it
	var rows []refusalRow
	var replicas []string
	for _, a := range answers {
		replicas = append(replicas, a.Name+" (since "+a.Since.UTC().Format("2006-01-02 15:04")+")")
		for _, refusal := range a.Refusals {
			rows = append(rows, refusalRow{refusal, a.Name})
		}
	}
	slices.SortFunc(rows, func(a, b refusalRow) int { return b.At.Compare(a.At) })
	return render("refusals", struct {
		listing[refusalRow]
		Replicas       []string
		IsAlone, IsCut bool
	}{
		listing[refusalRow]{Search: s, Rows: rows[:min(len(rows), refused.MaxFound)], Notes: silent},
		replicas, len(c.Replicas.peers) == 0, len(rows) >= refused.MaxFound,
	})
}
