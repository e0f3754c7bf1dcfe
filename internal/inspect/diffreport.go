package inspect

import (
	"fmt"
	"io"
	"strings"

	"github.com/gateway/gateway/internal/inspect/reach"
	"github.com/gateway/gateway/internal/routes"
)

// maxMarkdownBytes is within what GitHub takes for a comment.
const maxMarkdownBytes = 60_000

// A diffReport is the outcome of Diff.
type diffReport struct {
	Gains   int            `json:"gains"`
	Losses  int            `json:"losses"`
	Changes []reach.Change `json:"-"`
	// Told are the Changes, each with its sentence.
	Told []toldChange `json:"changes"`
	// Problems are those that only the later table has.
	Problems []Problem `json:"problems"`
	Notes    []string  `json:"notes"`
}

type toldChange struct {
	Text string `json:"text"`
	reach.Change
}

func (r *diffReport) addProblems(before, after *routes.Table) {
	known := map[Problem]bool{}
	for _, p := range before.Problems() {
		known[problemOf(p)] = true
	}
	for _, p := range after.Problems() {
		if !known[problemOf(p)] {
			r.Problems = append(r.Problems, problemOf(p))
		}
	}
}

func (r *diffReport) finish() {
	reach.Sort(r.Changes)
	r.Told, r.Problems = []toldChange{}, append([]Problem{}, r.Problems...)
	seen := map[string]bool{}
	for _, change := range r.Changes {
		text := change.Sentence(printable)
		if seen[text] {
			continue
		}
		seen[text] = true
		r.Told = append(r.Told, toldChange{text, change})
		switch change.Effect {
		case reach.Gain:
			r.Gains++
		case reach.Loss:
			r.Losses++
		}
	}
}

func (r *diffReport) summary() string {
	if r.Gains+r.Losses == 0 {
		return "No one gains or loses access."
	}
	return fmt.Sprintf("Gains of access: %d. Losses: %d.", r.Gains, r.Losses)
}

func (r *diffReport) write(out io.Writer, format string) error {
	switch format {
	case "json":
		return WriteJSON(out, r)
	case "markdown":
		_, err := io.WriteString(out, r.markdown())
		return err
	}
	var rows [][]string
	signs := map[reach.Effect]string{reach.Gain: "+ ", reach.Loss: "- ", reach.Move: "= "}
	for _, change := range r.Told {
		rows = append(rows, []string{signs[change.Effect] + change.Text})
	}
	for _, p := range r.Problems {
		rows = append(rows, []string{"! " + p.Source + ": " + p.Message})
	}
	if len(rows) > 0 {
		rows = append(rows, nil)
	}
	rows = append(rows, []string{r.summary()})
	for _, note := range r.Notes {
		rows = append(rows, []string{note})
	}
	return writeTable(out, rows)
}

// markdown has all that users wrote in code spans, where it can make no link, mention or markup.
func (r *diffReport) markdown() string {
	var text strings.Builder
	text.WriteString("### Access\n\n" + r.summary() + "\n")
	heading, left := "", 0
	add := func(under, item string) {
		if text.Len()+len(item) > maxMarkdownBytes || left > 0 {
			left++
			return
		}
		if under != heading {
			heading = under
			text.WriteString("\n**" + heading + "**\n\n")
		}
		text.WriteString("- " + item + "\n")
	}
	headings := map[reach.Effect]string{reach.Gain: "Gains", reach.Loss: "Losses", reach.Move: "Moves"}
	for _, change := range r.Told {
		add(headings[change.Effect], change.Sentence(codeSpan))
	}
	for _, p := range r.Problems {
		add("New problems", codeSpan(p.Source)+": "+codeSpan(p.Message))
	}
	for _, note := range r.Notes {
		add("Notes", codeSpan(note))
	}
	if left > 0 {
		fmt.Fprintf(&text, "\nThat leaves out %s. Run `gateway diff` to see all.\n", counted(left, "line"))
	}
	return text.String()
}

func codeSpan(text string) string {
	text = printable(text)
	if !strings.Contains(text, "`") {
		return "`" + text + "`"
	}
	fence := "``"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence + " " + text + " " + fence
}
