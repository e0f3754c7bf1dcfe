package inspect

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/livefile"
	"github.com/gateway/gateway/internal/watch/manifest"
)

// Check is the command that validates manifests offline.
type Check struct {
	Paths   []string `arg:"" name:"path" help:"Files or folders of YAML or JSON; - is standard input. Folders in a folder are not read."`
	Partial bool     `help:"A Service, Secret or ConfigMap that is not in the input is a note, not a problem."`
	config.Routing
	Output
}

// Run implements the command. It fails if it finds any problem.
func (c *Check) Run(in io.Reader, out io.Writer) error {
	r, err := newPipeline(c.Routing, nil)
	if err != nil {
		return err
	}
	r.Options.SecretsUnknown, r.Options.Offline, r.Options.Partial = true, true, c.Partial
	files, failures := c.readFiles(in)
	if err := r.Sources.SetFiles(files); err != nil {
		failures = append(failures, err)
	}
	failures = append(failures, lostGuards(files, r.Options.GatewayAPI.Controller)...)
	r.Build()

	table := r.Live.Table()
	report := newReport(table, files, failures, findBetweenObjects(table, files, r.Options))
	found := newSurvey(table, r.Options, files)
	for _, folder := range manifest.UnreadFolders(c.Paths) {
		found.miss(folder + ": this folder was not read; give it too")
	}
	report.Unserved = append([]string{}, found.notes...)
	// For a move, a difference from another controller is to be known of, and is no failure.
	isMove := r.Options.ChecksMove()
	count, failure := len(slices.Collect(table.Routes())), report.failure(isMove)
	if failure == nil && count == 0 && found.missed {
		failure = errors.New("nothing in the input would be served")
	}
	if c.Output.Output == "json" {
		return errors.Join(WriteJSON(out, report), failure)
	}

	var rows [][]string
	for _, note := range report.Unserved {
		rows = append(rows, []string{note})
	}
	if isMove {
		return errors.Join(writeTable(out, append(rows, report.moveRows(r.Options.IngressAuth)...)), failure)
	}
	rows = append(rows, report.problemRows()...)
	switch total := counted(count, "route") + " in " + counted(len(files), "file"); {
	case failure != nil:
	case len(rows) > 0:
		rows = append(rows, []string{"no problem in the rest: " + total})
	default:
		rows = [][]string{{"ok: " + total}}
	}
	return errors.Join(writeTable(out, rows), failure)
}

func (c *Check) readFiles(in io.Reader) (files []*manifest.File, failures []error) {
	documents := 0
	reader := manifest.Reader{GatewayAPI: c.GatewayAPI}
	keep := func(file *manifest.File, err error) {
		if err != nil {
			failures = append(failures, err)
		} else {
			documents += file.Documents
			files = append(files, file)
		}
	}
	for _, path := range c.Paths {
		if path == "-" {
			if text, err := livefile.Text(in, manifest.MaxBytes); err != nil {
				keep(nil, fmt.Errorf("standard input: %w", err))
			} else {
				keep(reader.Parse("standard input", text))
			}
			continue
		}
		found, err := manifest.List(path)
		if err == nil && len(found) == 0 {
			err = fmt.Errorf("%s has no .yaml, .yml or .json file; folders in it are not read", path)
		}
		if err != nil {
			keep(nil, err)
			continue
		}
		for _, name := range found {
			keep(reader.Read(name))
		}
	}
	if documents == 0 && len(failures) == 0 { // as when the program before us in a pipe has failed
		failures = append(failures, errors.New("there is no Kubernetes object in "+strings.Join(c.Paths, ", ")))
	}
	return files, failures
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
