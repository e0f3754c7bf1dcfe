package inspect

import (
	"context"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/gateway/gateway/internal/config"
)

// Output is the flag of commands that also speak JSON.
type Output struct {
	Output string `short:"o" default:"text" enum:"text,json" help:"Either text or json."`
}

// Routes is the command that prints the table.
type Routes struct {
	Server
	config.Source
	Output
}

// Run implements the command.
func (c *Routes) Run(ctx context.Context, command *kong.Context, out io.Writer) error {
	if err := c.findSettings(ctx, command, c.Source); err != nil {
		return err
	}
	r, err := c.read(ctx, c.Source)
	if err != nil {
		return err
	}
	dump := DumpOf(r.Live.Table(), r.Live.EndpointCount)
	dump.Notes = nonEmpty(append(r.notes(), guessNote(c.URL, standInURL)))
	if c.Output.Output == "json" {
		return WriteJSON(out, dump)
	}
	var rows [][]string
	for _, route := range dump.Routes {
		for i, place := range slices.Concat(route.Prefixes, route.Exact) {
			if i >= len(route.Prefixes) {
				place += " (exact)"
			}
			rows = append(rows, []string{place, route.ID, strconv.Itoa(route.Endpoints), strings.Join(route.access(), "; ")})
		}
	}
	slices.SortFunc(rows, slices.Compare)
	rows = append(rows, noteRows(dump.Notes)...)
	err = writeTable(out, append([][]string{{"ADDRESS", "ROUTE", "ENDPOINTS", "ACCESS"}}, rows...))
	if err != nil || len(dump.Problems) == 0 {
		return err
	}
	rows = [][]string{{}, {"OBJECT", "REASON", "PROBLEM"}}
	for _, p := range dump.Problems {
		rows = append(rows, []string{p.Source, p.Reason, p.Message})
	}
	return writeTable(out, rows)
}

func nonEmpty(notes []string) []string {
	return slices.DeleteFunc(notes, func(note string) bool { return note == "" })
}

func noteRows(notes []string) (rows [][]string) {
	for _, note := range notes {
		rows = append(rows, nil, []string{note})
	}
	return rows
}
