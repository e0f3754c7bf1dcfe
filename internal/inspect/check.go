package inspect

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/livefile"
	"github.com/gateway/gateway/internal/manifest"
	"github.com/gateway/gateway/internal/store"
)

// Check is the command that validates manifests offline.
type Check struct {
	Paths []string `arg:"" name:"path" help:"Files or folders of YAML or JSON; - is standard input. Folders in a folder are not read."`
	config.Routing
}

// Run implements the command. It fails if it finds any problem.
func (c *Check) Run(in io.Reader, out io.Writer) error {
	r, err := newPipeline(c.Routing, nil)
	if err != nil {
		return err
	}
	r.Options.SecretsUnknown = true
	files, failures := c.readFiles(in)
	if err := r.Sources.SetFiles(files); err != nil {
		failures = append(failures, err)
	}
	r.Build()

	var rows [][]string
	for _, failure := range failures {
		rows = append(rows, []string{failure.Error()})
	}
	paths := map[store.Key]string{}
	for _, file := range files {
		for _, object := range file.Objects {
			paths[store.KeyOf(object)] = file.Path
		}
	}
	table := r.Live.Table()
	for _, problem := range table.Problems() {
		path := paths[store.Key{Kind: problem.Source.Kind, Object: problem.Source.Object}]
		rows = append(rows, []string{fmt.Sprintf("%s: %s: %s", path, problem.Source, problem.Message)})
	}
	if len(rows) == 0 {
		count := len(slices.Collect(table.Routes()))
		_, err := fmt.Fprintf(out, "ok: %s in %s\n", counted(count, "route"), counted(len(files), "file"))
		return err
	}
	return errors.Join(writeTable(out, rows), errors.New(counted(len(rows), "problem")))
}

func (c *Check) readFiles(in io.Reader) (files []*manifest.File, failures []error) {
	documents := 0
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
				keep(manifest.Parse("standard input", text))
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
			keep(manifest.Read(name))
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
